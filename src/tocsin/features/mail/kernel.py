"""Turns passages into tokens. Stored models depend on every step of this."""

import numpy as np

from tocsin.compiled import Array, Bytes, Record, entry_point, inlined, signed
from tocsin.features.mail.fields import BUCKETS, Style
from tocsin.features.mail.letters import (
    DIGIT,
    FOLDED,
    IDEOGRAPH,
    LETTER,
    SIGN,
    SPACE,
)
from tocsin.features.mail.words import (
    hash_shape,
    mix,
    read_character,
    read_spelled_out,
    read_word,
    sort_of,
)

# A field, as the kernel needs it. Its channel is the columns from `first` up to `last`.
RULE = np.dtype(
    [(name, np.int64) for name in ("salt", "style", "most", "channel", "first", "last")]
)
# The passage in hand: its next free column, the column at which it must stop, and its stamp.
CURSOR = np.dtype(
    [(name, np.int64) for name in ("passage", "row", "column", "stop", "stamp", "salt")]
)
OWN_WORDS = 4
CALENDAR_SLOTS = 1 << 12

_PROSE, _WORDS, _SHAPE, _MARK, _WHOLE, _ALPHABETS, _OWN = map(int, Style)
# What stands for a word of the recipient's, and for a month or weekday.
_OWN_WORD, _DATE_WORD = 1, 2
# These tell a word's further tokens from its own.
_IN_CAPITALS, _DISGUISED = 4, 5
_LEAST_SPELLED = 4


@inlined
def _scatter(state: int) -> int:
    """Lets every bit of a hash reach its low bits."""
    state = ((state ^ state >> 16) * 0x45D9F3B) & 0xFFFFFFFF
    state = ((state ^ state >> 16) * 0x45D9F3B) & 0xFFFFFFFF
    return state ^ state >> 16


@inlined
def _emit(
    cursor: Record, token: int, start: int, end: int, seen: Array, tokens: Array, spans: Array
) -> None:
    bucket = max(_scatter(_scatter(token) ^ cursor.salt) & (BUCKETS - 1), 1)
    if cursor.column < cursor.stop:
        # Whether a token is new cannot be predicted, so nothing branches on it.
        is_new = seen[np.uint64(bucket)] != cursor.stamp
        seen[np.uint64(bucket)] = cursor.stamp
        tokens[np.uint64(cursor.row), np.uint64(cursor.column)] = bucket * is_new
        if len(spans) and is_new:
            span = spans[cursor.row, cursor.column]
            span[0], span[1], span[2] = cursor.passage, start, end
        cursor.column += is_new


@entry_point
def hash_calendar(text: Bytes, letters: Array, calendar: Array) -> None:
    """Enters words, each followed by one space, in a table of `CALENDAR_SLOTS` hashes."""
    at = 0
    while at < len(text):
        word, end, _, _, _ = read_word(text, at, len(text), letters)
        calendar[word % CALENDAR_SLOTS], at = word, end + 1


@entry_point
def hash_passages(
    text: Bytes,
    ends: Array,
    rows: Array,
    fields: Array,
    rules: Array,
    letters: Array,
    calendar: Array,
    own: Array,
    cursors: Array,
    filled: Array,
    seen: Array,
    tokens: Array,
    spans: Array,
) -> None:
    """Gives each message its distinct tokens. Passages come message by message.

    Args:
        text: All the passages, each up to its place in `ends`.
        own, cursors, filled, seen: Zeros to work in: [OWN_WORDS], [1], [channels], [BUCKETS].
        tokens: [messages, columns], zeros.
        spans: [messages, columns, 3] for each token's passage, start and end; or empty.
    """
    cursor = cursors[0]
    for passage in range(len(ends)):
        rule = rules[fields[passage]]
        at, end = signed(ends[passage - 1]) if passage else 0, signed(ends[passage])
        if cursor.stamp != rows[passage] + 1:
            cursor.row, cursor.stamp = rows[passage], rows[passage] + 1
            for place in range(OWN_WORDS):
                own[place] = -1
            for place in range(len(filled)):
                filled[place] = 0
        cursor.passage, cursor.salt = passage, rule.salt
        cursor.column = rule.first + filled[rule.channel]
        cursor.stop = min(cursor.column + rule.most, rule.last)
        if rule.style == _OWN:
            _note_own(text, at, end, letters, own)
        elif rule.style <= _WORDS:
            _emit_words(
                text, at, end, rule.style, letters, calendar, own, cursor, seen, tokens, spans
            )
        elif rule.style == _ALPHABETS:
            _emit_alphabets(text, at, end, letters, cursor, seen, tokens, spans)
        else:
            token = hash_shape(text, at, end, letters) if rule.style == _SHAPE else 0
            if rule.style == _WHOLE:
                for place in range(at, end):
                    token = mix(token, signed(text[place]))
            _emit(cursor, token, at, end, seen, tokens, spans)
        filled[rule.channel] = cursor.column - rule.first


@inlined
def _note_own(text: Bytes, at: int, end: int, letters: Array, own: Array) -> None:
    count = 0
    while at < end and count < OWN_WORDS:
        word, after, length, _, _ = read_word(text, at, end, letters)
        if length > 1:
            own[count], count = word, count + 1
        at = after if after > at else read_character(text, at, letters)[1]


@inlined
def _emit_alphabets(
    text: Bytes,
    at: int,
    end: int,
    letters: Array,
    cursor: Record,
    seen: Array,
    tokens: Array,
    spans: Array,
) -> None:
    while at < end:
        lead, start = signed(text[at]), at
        entry, at = read_character(text, at, letters)
        if lead >= 0x80 and sort_of(entry) != SPACE:
            _emit(cursor, lead, start, at, seen, tokens, spans)


@inlined
def _emit_words(
    text: Bytes,
    at: int,
    end: int,
    style: int,
    letters: Array,
    calendar: Array,
    own: Array,
    cursor: Record,
    seen: Array,
    tokens: Array,
    spans: Array,
) -> None:
    is_prose = style == _PROSE
    while at < end and cursor.column < cursor.stop:
        start = at
        entry, at = read_character(text, at, letters)
        sort = sort_of(entry)
        if sort == IDEOGRAPH:
            # With no spaces to go by, each pair of neighbours counts as a word.
            following, after = read_character(text, at, letters) if at < end else (0, at)
            if sort_of(following) == IDEOGRAPH:
                _emit(cursor, mix(mix(0, entry), following), start, after, seen, tokens, spans)
        elif sort == SIGN and is_prose:
            repeats = 0
            while at < end and text[at] == entry & FOLDED:
                at, repeats = at + 1, repeats + 1
            _emit(cursor, mix(entry, min(repeats, 2) << 8), start, at, seen, tokens, spans)
        elif sort in (LETTER, DIGIT):
            word, at, length, in_capitals, is_disguised = read_word(text, start, end, letters)
            if length == 1 and is_prose and sort == LETTER:
                spelled, after, count = read_spelled_out(text, start, end, letters)
                if count >= _LEAST_SPELLED:
                    word, at, is_disguised = spelled, after, True
            if calendar[np.uint64(word & (CALENDAR_SLOTS - 1))] == word:
                word, in_capitals = _DATE_WORD, False
            for place in range(OWN_WORDS):
                if own[place] == word:
                    word = _OWN_WORD
            _emit(cursor, word, start, at, seen, tokens, spans)
            if in_capitals and is_prose:
                _emit(cursor, mix(word, _IN_CAPITALS << 21), start, at, seen, tokens, spans)
            if is_disguised and is_prose:
                _emit(cursor, _DISGUISED, start, at, seen, tokens, spans)
