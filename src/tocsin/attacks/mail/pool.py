"""The words of benign mail that a model trusts most (Lowd and Meek, 2005)."""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows, count, take
from tocsin.attacks.goals import Output
from tocsin.features.mail.encoder import TOKENS, MailEncoder
from tocsin.features.mail.fields import WIDTHS, Channel

TEXT_COLUMNS = WIDTHS[Channel.WORDS]
LONGEST_WORD = 20

# In scripts without spaces, the encoder takes a pair of characters for a word.
_WORD = rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Hangul}}]{{2}}|\b\p{{L}}{{2,{LONGEST_WORD}}}\b"
_READ_CHARACTERS = 4000
_CANDIDATES = 3000
# A word is tried in so many threats, in place of every fourth of their own.
_PROBES, _EVERY = 4, 4


class Pool(NamedTuple):
    """Words, and [words] of the one token that each makes."""

    words: list[str]
    tokens: Tensor

    def take(self, places: Tensor) -> "Pool":
        return Pool([self.words[place] for place in places.tolist()], self.tokens[places])


def common_words(texts: pl.Series) -> Pool:
    """The words that most of these texts have, the commonest first."""
    found = texts.str.head(_READ_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)
    counts = found.list.unique().explode().drop_nulls().alias("text").value_counts()
    words = counts.sort("count", "text", descending=[True, False]).head(_CANDIDATES)
    tokens = MailEncoder().encode(words.select("text"))[TOKENS]
    words = words.with_columns(token=tokens[:, 0]).filter((tokens[:, 0] > 0) & (tokens[:, 1] == 0))
    words = words.unique("token", keep="first", maintain_order=True)
    return Pool(words["text"].to_list(), torch.tensor(words["token"].to_numpy()))


@torch.no_grad()
def by_trust(pool: Pool, threats: Rows, score: Output) -> Pool:
    """First the words that lower the scores of these threats most."""
    totals = torch.zeros(len(pool.words))
    wordiest = (threats[TOKENS][:, :TEXT_COLUMNS] != 0).sum(1).argsort(descending=True, stable=True)
    half = count(threats) // 2
    for probe in wordiest[torch.linspace(0, half, _PROBES).long().unique()]:
        rows = take(threats, probe.expand(len(totals)))
        text = rows[TOKENS][:, :TEXT_COLUMNS]
        text[:, : max(int(text[0].count_nonzero()), 1) : _EVERY] = pool.tokens[:, None]
        totals += score(rows)
    return pool.take(totals.argsort(stable=True))
