"""What each character is to a word, and the plain letter that it may be passing for."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

# An entry of the table is a folded character, one of these sorts, and flags.
FOLDED = (1 << 21) - 1
SORT_SHIFT, SORT_MASK = 21, 7
SPACE, LETTER, DIGIT, IDEOGRAPH, SIGN, UNSEEN = range(6)
CAPITAL = 1 << 24
# A Greek or Cyrillic twin of a Latin letter, and a Latin one in a decorative form.
TWIN, DECORATED = 1 << 25, 1 << 26

# Characters past the table are ideographs or unassigned.
TABLE_SIZE = 0x20000

_SPACES = ((0, 0xC0), (0x2000, 0x2070), (0x3000, 0x3005), (0x3008, 0x3021), (0xFFF0, 0x10000))
_SIGNS = ((0xA2, 0xA6), (0x20A0, 0x2C00), (0x1F000, 0x1FB00))
# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese, Chinese and Korean.
_WITHOUT_SPACES = (
    (0xE00, 0x10A0),
    (0x1780, 0x1800),
    (0x2E80, 0xA4D0),
    (0xAC00, 0xD7B0),
    (0xF900, 0xFB00),
    (0xFF66, 0xFFA0),
)
# Soft hyphens, combining accents, zero widths, direction marks and variation selectors.
_UNSEEN = (
    (0xAD, 0xAE),
    (0x300, 0x370),
    (0x200B, 0x2010),
    (0x202A, 0x202F),
    (0x2060, 0x2070),
    (0xFE00, 0xFE10),
    (0xFEFF, 0xFF00),
)
_CASED = ((0x30, 0x7B), (0xC0, 0x250), (0x370, 0x590), (0x1E00, 0x1F00))
# Circled, full-width and mathematical letters.
_DECORATIVE = ((0x24B6, 0x24EA), (0xFF01, 0xFF5F), (0x1D400, 0x1D800), (0x1F130, 0x1F14A))

_TWINS = dict(
    zip(
        "авсԁеһніјкӏморԛѕтԝхуαβεηικμνορτυχγζıɑɡ",
        "abcdehhijklmopqstwxyabenikmvoptuxyziag",
        strict=True,
    )
)


def plain(text: str) -> str:
    """In lower case, without accents, and with Latin letters for their twins."""
    letters = unicodedata.normalize("NFKD", text).lower()
    return "".join(_TWINS.get(c, c) for c in letters if not unicodedata.combining(c))


@cache
def letter_table() -> NDArray[np.int32]:
    """[TABLE_SIZE], by code point. Unicode never changes a decomposition, so neither does this."""
    sorts = np.full(TABLE_SIZE, LETTER, np.int32)
    for sort, ranges in (
        (IDEOGRAPH, _WITHOUT_SPACES),
        (SPACE, _SPACES),
        (SIGN, _SIGNS),
        (UNSEEN, _UNSEEN),
    ):
        for start, end in ranges:
            sorts[start:end] = sort
    sorts[list(b"!$%*?")] = SIGN
    table = np.arange(TABLE_SIZE, dtype=np.int32) | sorts << SORT_SHIFT
    for blocks, flag in ((_CASED, 0), (_DECORATIVE, DECORATED)):
        for code in (code for start, end in blocks for code in range(start, end)):
            character = chr(code)
            folded = plain(character)[:1]
            if not folded.isalnum():
                table[code] = table[ord(folded)] if folded and folded.isascii() else SPACE
                continue
            table[code] = (
                ord(folded)
                | (DIGIT if folded.isdigit() else LETTER) << SORT_SHIFT
                | CAPITAL * character.isupper()
                | TWIN * (character.lower() in _TWINS and code >= 0x370)
                | flag
            )
    return table
