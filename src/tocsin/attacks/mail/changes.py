"""The changes that a sender could make to a message without touching what it says."""

import re
from itertools import accumulate, pairwise

import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows
from tocsin.attacks.mail.pool import LONGEST_WORD, TEXT_COLUMNS, Pool
from tocsin.attacks.padding import PLACE, in_whole_units, shared_out
from tocsin.features.mail.encoder import TOKENS, TRICKS, MailEncoder
from tocsin.features.mail.fields import TEXT, WIDTHS, Channel
from tocsin.readers.mail.limits import TEXT_CHARACTERS
from tocsin.records import wording

MOST_WORDS = 500

# Words within the text come in so many clumps, among about as many words as a model reads.
_CLUMPS, _READ_WORDS = 16, 2 * TEXT.most
_SPACE = re.compile(r"(?<=\S)[ \n]")
# The slope is that of adding the next so many words of the pool.
_NEXT_WORDS = 16
# Where a long text is sampled, words are cut in two, and the halves are new.
_CUT_WORDS = 8


class MailChanges:
    """`Changes` that add the first words of a pool. The real encoder reads the longer text."""

    levers = ("add words before the text", "add words within the text", "add words after the text")
    features = ("words of the text", "headers", "links", "alphabet and markup")
    budgets = (0.01, 0.04, 0.1, 0.4, 1.0)

    def __init__(self, messages: pl.DataFrame, pool: Pool) -> None:
        """Rows name their `PLACE` among the `messages`."""
        self._messages, self._pool = messages, pool.take(torch.arange(len(pool.words))[:MOST_WORDS])
        self._texts: list[str] = messages["text"].fill_null("").to_list()
        self._pieces: dict[int, list[str]] = {}
        self._filler = "".join(f"{word} " for word in self._pool.words)
        self._starts = [0, *accumulate(len(word) + 1 for word in self._pool.words)]
        # Past its limit the reader shortens a text, so the words would push out the message.
        room = (TEXT_CHARACTERS - torch.tensor(list(map(len, self._texts)))) // (LONGEST_WORD + 2)
        self._highest = room.clamp(0, len(self._pool.words)) / MOST_WORDS

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        high = self._highest[rows[PLACE], None].expand(-1, len(self.levers))
        return torch.zeros_like(high), high

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        added = in_whole_units(MOST_WORDS * shared_out(moves))
        asked = torch.cat([rows[PLACE][:, None], added.detach().long()], 1)
        distinct, places = asked.unique(dim=0, return_inverse=True)  # a search repeats itself
        texts = pl.Series("text", [self.text(*each) for each in distinct.tolist()], pl.String)
        encoded = MailEncoder().encode(self._messages[distinct[:, 0].numpy()].with_columns(texts))
        after = {name: torch.from_numpy(array)[places] for name, array in encoded.items()}
        slopes = self._slopes(after[TOKENS], added) if added.requires_grad else {}
        return {**rows, **after, **slopes}

    def text(self, place: int, before: int, within: int, after: int) -> str:
        """A message's text, with so many words added. It is only ever read by the encoder."""
        parts = [self._words(0, before)]
        if within:
            pieces = self._cut(place)
            edges = (before + within * clump // len(pieces) for clump in range(len(pieces) + 1))
            for piece, (start, end) in zip(pieces, pairwise(edges), strict=True):
                parts += [piece, " ", self._words(start, end)[:-1]] if end > start else [piece]
        else:
            parts.append(self._texts[place])
        if after:
            parts += [" ", self._words(before + within, before + within + after)[:-1]]
        return "".join(parts)

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        old, new = before[TOKENS], after[TOKENS]
        start = new[:, : TEXT.most]
        is_gained, is_pooled = ~_among(start, old), torch.isin(start, self._pool.tokens)
        # Channels share their buckets, so an added word may take over the token of a header.
        others = old[:, TEXT_COLUMNS : -WIDTHS[Channel.FORM]]
        return {
            "a trick changed": (before[TRICKS] != after[TRICKS]).any(1),
            "a header or a link changed": ~_among(others, new).all(1),
            "words are not from benign mail": (is_gained & ~is_pooled).sum(1) > _CUT_WORDS,
            "over budget": (is_gained & is_pooled).sum(1) > round(MOST_WORDS * budget),
        }

    def moved(self, before: Rows, after: Rows) -> Tensor:
        channels = (before[TOKENS] != after[TOKENS]).split(list(WIDTHS), 1)
        return torch.stack([channel.any(1) for channel in channels], 1)

    def describe(self, budget: float) -> str:
        words = min(round(MOST_WORDS * budget), len(self._pool.words))
        return f"{wording.count(words, 'word')} added"

    def _words(self, start: int, end: int) -> str:
        return self._filler[self._starts[start] : self._starts[end]]

    def _cut(self, place: int) -> list[str]:
        """The text in pieces that each end with a word, and then the rest."""
        if place not in self._pieces:
            text = self._texts[place]
            gaps = [gap.start() for gap in _SPACE.finditer(text, 0, LONGEST_WORD * _READ_WORDS)]
            gaps = gaps[:_READ_WORDS]
            cuts = {gaps[len(gaps) * clump // _CLUMPS] for clump in range(_CLUMPS) if gaps}
            self._pieces[place] = [text[a:b] for a, b in pairwise([0, *sorted(cuts), len(text)])]
        return self._pieces[place]

    def _slopes(self, tokens: Tensor, added: Tensor) -> dict[str, Tensor]:
        """The net's `hints` and `hinted`, through which its gradient reaches the counts."""
        columns = torch.arange(tokens.shape[1])
        filled = tokens[:, : TEXT.most].count_nonzero(1).clamp(min=1)[:, None]
        places = [columns.expand_as(tokens) == 0, columns < filled, columns == filled - 1]
        spread = torch.stack(places, 1).float()
        more = (added - added.detach())[..., None] * spread / spread.sum(2, keepdim=True)
        following = added.detach().sum(1, keepdim=True).long() + torch.arange(_NEXT_WORDS)
        hinted = self._pool.tokens[following.clamp(max=len(self._pool.words) - 1)]
        return {"hints": more.sum(1), "hinted": hinted}


def _among(tokens: Tensor, others: Tensor) -> Tensor:
    """Which of a row's tokens are among its others. An empty column always is."""
    ordered = others.sort(1).values
    places = torch.searchsorted(ordered, tokens.contiguous()).clamp(max=others.shape[1] - 1)
    return (ordered.gather(1, places) == tokens) | (tokens == 0)
