"""Words added to messages of which only the tokens are at hand, as in training."""

import torch
from torch import Tensor

from tocsin.attacks.changes import Rows
from tocsin.attacks.mail.pool import TEXT_COLUMNS
from tocsin.attacks.padding import in_whole_units, shared_out
from tocsin.features.mail.encoder import TOKENS, TRICKS
from tocsin.features.mail.fields import TEXT, WIDTHS, Channel
from tocsin.records import wording

MOST_WORDS = 500

# The slope is that of adding the next so many words of the pool.
_NEXT_WORDS = 16
# Where a long text is sampled, words are cut in two, and the halves are new.
_CUT_WORDS = 8


class TokenChanges:
    """`Changes` that add the first words of a pool.

    They are exact while a text stays short. The encoder also samples a long one, and these keep
    the samples as they were.
    """

    levers = ("add words before the text", "add words within the text", "add words after the text")
    features = ("words of the text", "headers", "links", "alphabet and markup")
    budgets = (0.01, 0.04, 0.1, 0.4, 1.0)

    def __init__(self, pool: Tensor) -> None:
        """`pool` has a token for each word, in the order in which they are to be added."""
        self.pool, self._used = pool, pool[:MOST_WORDS]

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        none = torch.zeros(len(rows[TOKENS]), len(self.levers))
        return none, none + len(self._used) / MOST_WORDS

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        added = in_whole_units(MOST_WORDS * shared_out(moves))
        after = {**rows, **self._encoded(rows, added.detach().long())}
        return after | self._slopes(after[TOKENS], added) if added.requires_grad else after

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        old, new = before[TOKENS], after[TOKENS]
        start = new[:, : TEXT.most]
        is_gained, is_pooled = ~_among(start, old), torch.isin(start, self._used)
        # Channels share their buckets, so an added word may take over the token of a header.
        others = old[:, TEXT_COLUMNS : -WIDTHS[Channel.FORM]]
        return {
            "a trick changed": (before[TRICKS] != after[TRICKS]).any(1),
            "a header or a link changed": ~_among(others, new).all(1),
            "words are not from benign mail": (is_gained & ~is_pooled).sum(1) > _CUT_WORDS,
            "over budget": (is_gained & is_pooled).sum(1) > round(MOST_WORDS * budget),
        }

    def moved(self, before: Rows, after: Rows) -> Tensor:
        channels = torch.split(before[TOKENS] != after[TOKENS], list(WIDTHS), 1)
        return torch.stack([channel.any(1) for channel in channels], 1)

    def describe(self, budget: float) -> str:
        return f"{wording.count(min(round(MOST_WORDS * budget), len(self._used)), 'word')} added"

    def _encoded(self, rows: Rows, added: Tensor) -> Rows:
        """With [rows, levers] of words added."""
        own, others = rows[TOKENS].tensor_split([TEXT.most], 1)
        before, within, _ = added[:, :, None].unbind(1)
        ranks = torch.arange(int(added.sum(1).max()) if len(added) else 0)
        words = self._used[ranks] * (ranks < added.sum(1, keepdim=True))
        words = words * ~_among(words, own)
        # Where each word comes among the text's own. Those before it all come at -1.
        places = (ranks - before + 0.5) / within.clamp(min=1) * own.count_nonzero(1)[:, None]
        places = places.where(ranks < before + within, TEXT.most).where(ranks >= before, -1)
        tokens = torch.cat([own, words], 1)
        places = torch.cat([torch.arange(TEXT.most).expand_as(own), places], 1)
        order = places.where(tokens != 0, torch.inf).argsort(dim=1, stable=True)[:, : TEXT.most]
        return {TOKENS: torch.cat([tokens.gather(1, order), others], 1)}

    def _slopes(self, tokens: Tensor, added: Tensor) -> dict[str, Tensor]:
        """The net's `hints` and `hinted`, through which its gradient reaches the counts."""
        columns = torch.arange(tokens.shape[1])
        filled = tokens[:, : TEXT.most].count_nonzero(1).clamp(min=1)[:, None]
        places = [columns.expand_as(tokens) == 0, columns < filled, columns == filled - 1]
        spread = torch.stack(places, 1).float()
        more = (added - added.detach())[..., None] * spread / spread.sum(2, keepdim=True)
        following = added.detach().sum(1, keepdim=True).long() + torch.arange(_NEXT_WORDS)
        hinted = self._used[following.clamp(max=len(self._used) - 1)]
        return {"hints": more.sum(1), "hinted": hinted}


def _among(tokens: Tensor, others: Tensor) -> Tensor:
    """Which of a row's tokens are among its others. An empty column always is."""
    ordered = others.sort(1).values
    places = torch.searchsorted(ordered, tokens.contiguous()).clamp(max=others.shape[1] - 1)
    return (ordered.gather(1, places) == tokens) | (tokens == 0)
