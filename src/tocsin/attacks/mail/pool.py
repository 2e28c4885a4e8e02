"""The words of benign mail that a model trusts most (Lowd and Meek, 2005)."""

import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows, count, take
from tocsin.attacks.goals import Output
from tocsin.attacks.padding import spread
from tocsin.features.mail.encoder import TOKENS, MailEncoder
from tocsin.features.mail.fields import BUCKETS, WIDTHS, Channel

TEXT_COLUMNS = WIDTHS[Channel.WORDS]
LONGEST_WORD = 20

# In scripts without spaces, the encoder takes a pair of characters for a word.
_PAIR = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]{2}"
_WORD = rf"{_PAIR}|\b\p{{L}}{{2,{LONGEST_WORD}}}\b"
_READ_CHARACTERS = 4000
_CANDIDATES = 3000
# A word is tried in so many threats, in place of every fourth of their own.
_PROBES, _EVERY = 4, 4


def common_words(texts: pl.Series) -> dict[int, str]:
    """The words that most of these texts have, the commonest first, by the token of each."""
    found = texts.str.head(_READ_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)
    counts = found.list.unique().explode().drop_nulls().alias("text").value_counts()
    words = counts.sort("count", "text", descending=[True, False]).head(_CANDIDATES)
    tokens = MailEncoder().encode(words.select("text"))[TOKENS]
    words = words.select(token=tokens[:, 0], word="text")
    words = words.filter((tokens[:, 0] > 0) & (tokens[:, 1] == 0))
    return dict(words.unique("token", keep="first", maintain_order=True).rows())


def common_tokens(tokens: Tensor) -> Tensor:
    """The same from encoded messages, where the words themselves are gone."""
    text = tokens[:, :TEXT_COLUMNS]
    counts = text[text > 0].bincount(minlength=BUCKETS)
    commonest = counts.argsort(descending=True, stable=True)[:_CANDIDATES]
    return commonest[counts[commonest] > 0].to(tokens.dtype)


@torch.no_grad()
def by_trust(words: Tensor, threats: Rows, score: Output, probes: int = _PROBES) -> Tensor:
    """These tokens, first those that lower the scores of the wordier threats most."""
    if not count(threats):
        return words
    totals = torch.zeros(len(words))
    wordiest = (
        threats[TOKENS][:, :TEXT_COLUMNS].count_nonzero(1).argsort(descending=True, stable=True)
    )
    for probe in wordiest[spread(len(wordiest) // 2 + 1, probes)]:
        rows = take(threats, probe.expand(len(words)))
        text = rows[TOKENS][:, :TEXT_COLUMNS]
        text[:, : max(int(text[0].count_nonzero()), 1) : _EVERY] = words[:, None]
        totals += score(rows)
    return words[totals.argsort(stable=True)]
