"""The changes that a sender could make to a message without touching what it says."""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise

import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows
from tocsin.attacks.mail.pool import LONGEST_WORD
from tocsin.attacks.mail.tokens import MOST_WORDS, TokenChanges
from tocsin.attacks.padding import PLACE
from tocsin.features.mail.encoder import MailEncoder
from tocsin.features.mail.fields import TEXT
from tocsin.readers.mail.limits import TEXT_CHARACTERS

# Words within the text come in so many clumps, among about as many words as a model reads.
_CLUMPS, _READ_WORDS = 16, 2 * TEXT.most
_SPACE = re.compile(r"(?<=\S)[ \n]")


class MailChanges(TokenChanges):
    """Exact for any text, as the real encoder reads the longer one."""

    def __init__(self, messages: pl.DataFrame, pool: Tensor, words: Mapping[int, str]) -> None:
        """Rows name their `PLACE` among the `messages`. `words` spell the tokens of the pool."""
        super().__init__(pool)
        self._messages, self._texts = messages, messages["text"].fill_null("").to_list()
        self._pieces: dict[int, list[str]] = {}
        spelled = [f"{words[token]} " for token in self._used.tolist()]
        self._filler, self._starts = "".join(spelled), [0, *accumulate(map(len, spelled))]
        # Past its limit the reader shortens a text, so the words would push out the message.
        room = TEXT_CHARACTERS - 1 - torch.tensor(list(map(len, self._texts)))
        self._highest = (room // (LONGEST_WORD + 1)).clamp(min=0) / MOST_WORDS

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        low, high = super().bounds(rows)
        return low, high.minimum(self._highest[rows[PLACE], None])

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
            parts += [" ", self._words(before + within, before + within + after)[:-1], "\n"]
        return "".join(parts)

    def _encoded(self, rows: Rows, added: Tensor) -> Rows:
        asked = torch.cat([rows[PLACE][:, None], added], 1)
        distinct, places = torch.unique(asked, dim=0, return_inverse=True)  # a search repeats
        texts = pl.Series("text", [self.text(*each) for each in distinct.tolist()], pl.String)
        encoded = MailEncoder().encode(self._messages[distinct[:, 0].numpy()].with_columns(texts))
        return {name: torch.from_numpy(array)[places] for name, array in encoded.items()}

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
