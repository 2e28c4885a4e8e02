"""Cuts passages into words and hashes them. Stored models depend on every step of this."""

import numpy as np

from tocsin.compiled import Array, Bytes, Record, entry_point, inlined, signed
from tocsin.features.mail.fields import BUCKETS, Style
from tocsin.features.mail.letters import (
    CAPITAL,
    DECORATED,
    DIGIT,
    FOLDED,
    IDEOGRAPH,
    LETTER,
    SIGN,
    SORT_MASK,
    SORT_SHIFT,
    SPACE,
    TABLE_SIZE,
    TWIN,
    UNSEEN,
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
# What stands for a word of the recipient's, a month or weekday, and a word too long to be one.
_OWN_WORD, _DATE_WORD, _LONG_WORD = 1, 2, 3
# These tell a word's further tokens from its own.
_IN_CAPITALS, _DISGUISED = 4, 5
_LONGEST_WORD = 24
_LONGEST_SHAPE = 24
_LEAST_SPELLED = 4
# The letter that each digit passes for. i, l and 1 are all one letter.
_LEET = np.frombuffer(b"olzeasgtbg", np.uint8)
_I, _L, _A, _S, _ZERO, _DOT, _AT, _DOLLAR, _BANG = b"ilas0.@$!"


@inlined
def _mix(state: int, value: int) -> int:
    """A step of 32-bit FNV-1a, which takes whole characters."""
    return ((state ^ value) * 0x01000193) & 0xFFFFFFFF


@inlined
def _scatter(state: int) -> int:
    """Lets every bit of a hash reach its low bits."""
    state = ((state ^ state >> 16) * 0x45D9F3B) & 0xFFFFFFFF
    state = ((state ^ state >> 16) * 0x45D9F3B) & 0xFFFFFFFF
    return state ^ state >> 16


@inlined
def _character(text: Bytes, at: int, letters: Array) -> tuple[int, int]:
    """The table's entry for the character at a place in valid UTF-8, and where the next one is."""
    lead = signed(text[at])
    if lead < 0x80:
        return signed(letters[lead]), at + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> size)
    for place in range(at + 1, at + size):
        code = code << 6 | signed(text[place]) & 0x3F
    if code < TABLE_SIZE:
        return signed(letters[code]), at + size
    return code | (IDEOGRAPH if code < 0x40000 else UNSEEN) << SORT_SHIFT, at + size


@inlined
def _sort(entry: int) -> int:
    return entry >> SORT_SHIFT & SORT_MASK


@inlined
def _stands_for(text: Bytes, at: int, end: int, letters: Array) -> int:
    """The letter for a sign within a word, as in "ca$h", or 0. An address's @ is none."""
    sign = text[at]
    if sign != _AT and sign != _DOLLAR and sign != _BANG:
        return 0
    after = at + 1
    while after < min(end, at + _LONGEST_WORD) and _sort(signed(letters[text[after]])) == LETTER:
        after += 1
    if after == at + 1 or (after + 1 < end and text[after] > 0x20 and text[after + 1] > 0x20):
        return 0
    return _A if sign == _AT else _S if sign == _DOLLAR else _L


@inlined
def _word(text: Bytes, at: int, end: int, letters: Array) -> tuple[int, int, int, bool, bool]:
    """A word's hash, end and length, and whether it is in capitals, and in disguise."""
    spelled = shaped = 0x811C9DC5
    length = digits = capitals = latin = flags = 0
    is_broken = is_split = False
    while at < end:
        entry, after = _character(text, at, letters)
        sort, code = _sort(entry), entry & FOLDED
        if sort == LETTER:
            code = _L if code == _I else code
            spelled, shaped = _mix(spelled, code), _mix(shaped, code)
            capitals += (entry & CAPITAL) != 0
            latin += after == at + 1
            flags |= entry
        elif sort == DIGIT:
            spelled = _mix(spelled, signed(_LEET[(code - _ZERO) % 10]))
            shaped = _mix(shaped, _ZERO)
            digits += 1
        elif sort == UNSEEN:
            is_split, at = is_split or code >= 0x370, after
            continue
        else:
            code = _stands_for(text, at, end, letters)
            if not code or not latin:
                break
            spelled, shaped, is_broken = _mix(spelled, code), _mix(shaped, code), True
        is_broken = is_broken or (is_split and latin > 1)
        length, at = length + 1, after
    # Numbers keep only their form, so that no year or serial number is learned.
    word = spelled if 2 * digits < length and digits <= 3 else shaped
    if length > _LONGEST_WORD or (digits > 3 and digits < length):
        word = _mix(_LONG_WORD, min(length // 8, 6))
    is_disguised = is_broken or (flags & DECORATED) != 0 or (latin > 0 and (flags & TWIN) != 0)
    return word, at, length, length > 2 and capitals == length, is_disguised


@inlined
def _shape(text: Bytes, at: int, end: int, letters: Array) -> int:
    """The hash of a passage's punctuation, and of the sorts of the runs between."""
    shape = run = marks = 0
    while at < end and marks < _LONGEST_SHAPE:
        entry, at = _character(text, at, letters)
        sort = _sort(entry)
        if sort in (SPACE, SIGN):
            shape, run, marks = _mix(_mix(shape, run), entry & FOLDED), 0, marks + 1
        else:
            run |= 1 << sort
    return _mix(shape, run)


@inlined
def _emit(
    cursor: Record, token: int, start: int, end: int, seen: Array, tokens: Array, spans: Array
) -> None:
    bucket = max(_scatter(_scatter(token) ^ cursor.salt) & (BUCKETS - 1), 1)
    if cursor.column < cursor.stop and seen[bucket] != cursor.stamp:
        seen[bucket] = cursor.stamp
        tokens[cursor.row, cursor.column] = bucket
        if len(spans):
            span = spans[cursor.row, cursor.column]
            span[0], span[1], span[2] = cursor.passage, start, end
        cursor.column += 1


@entry_point
def hash_calendar(text: Bytes, letters: Array, calendar: Array) -> None:
    """Enters words, each followed by one space, in a table of `CALENDAR_SLOTS` hashes."""
    at = 0
    while at < len(text):
        word, end, _, _, _ = _word(text, at, len(text), letters)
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
            token = _shape(text, at, end, letters) if rule.style == _SHAPE else 0
            if rule.style == _WHOLE:
                for place in range(at, end):
                    token = _mix(token, signed(text[place]))
            _emit(cursor, token, at, end, seen, tokens, spans)
        filled[rule.channel] = cursor.column - rule.first


@inlined
def _note_own(text: Bytes, at: int, end: int, letters: Array, own: Array) -> None:
    count = 0
    while at < end and count < OWN_WORDS:
        word, after, length, _, _ = _word(text, at, end, letters)
        if length > 1:
            own[count], count = word, count + 1
        at = after if after > at else _character(text, at, letters)[1]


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
        entry, at = _character(text, at, letters)
        if lead >= 0x80 and _sort(entry) != SPACE:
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
        entry, at = _character(text, at, letters)
        sort = _sort(entry)
        if sort == IDEOGRAPH:
            # With no spaces to go by, each pair of neighbours counts as a word.
            following, after = _character(text, at, letters) if at < end else (0, at)
            if _sort(following) == IDEOGRAPH:
                _emit(cursor, _mix(_mix(0, entry), following), start, after, seen, tokens, spans)
        elif sort == SIGN and is_prose:
            repeats = 0
            while at < end and text[at] == entry & FOLDED:
                at, repeats = at + 1, repeats + 1
            _emit(cursor, _mix(entry, min(repeats, 2) << 8), start, at, seen, tokens, spans)
        elif sort in (LETTER, DIGIT):
            word, at, length, in_capitals, is_disguised = _word(text, start, end, letters)
            if length == 1 and is_prose and sort == LETTER:
                spelled, after, count = _spelled_out(text, start, end, letters)
                if count >= _LEAST_SPELLED:
                    word, at, is_disguised = spelled, after, True
            if calendar[word % CALENDAR_SLOTS] == word:
                word, in_capitals = _DATE_WORD, False
            for place in range(OWN_WORDS):
                if own[place] == word:
                    word = _OWN_WORD
            _emit(cursor, word, start, at, seen, tokens, spans)
            if in_capitals and is_prose:
                _emit(cursor, _mix(word, _IN_CAPITALS << 21), start, at, seen, tokens, spans)
            if is_disguised and is_prose:
                _emit(cursor, _DISGUISED, start, at, seen, tokens, spans)


@inlined
def _spelled_out(text: Bytes, at: int, end: int, letters: Array) -> tuple[int, int, int]:
    """The hash, end and length of a word written "l i k e" or "t.h.i.s"."""
    word, count = 0x811C9DC5, 0
    gap, last = text[min(at + 1, end - 1)], at
    while at < end and text[at] < 0x80 and _sort(signed(letters[text[at]])) == LETTER:
        follower = text[at + 1] if at + 1 < end else 0
        if follower >= 0x80 or _sort(signed(letters[follower])) in (LETTER, DIGIT):
            break
        code = signed(letters[text[at]]) & FOLDED
        word, count, last = _mix(word, _L if code == _I else code), count + 1, at + 1
        if follower != gap:
            break
        at += 2
    return word, last, count
