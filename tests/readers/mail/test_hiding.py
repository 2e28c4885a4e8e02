"""Whatever a mail program might show is read, or else the message is marked unread."""

import base64
import binascii
import hashlib
import struct
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.mail.test_messages import SEEDED, multipart
from tocsin.readers.mail import limits
from tocsin.readers.mail.decoding import decode_transfer
from tocsin.readers.mail.limits import Unread
from tocsin.readers.mail.message import parse_message
from tocsin.readers.mail.reader import Found, batches_of
from tocsin.records.reading import ReadOptions, SourceReport

FILE = b"MZ\0" + bytes(range(256)) + b"\0"
BASE64 = base64.encodebytes(FILE)
AS_BASE64 = b"Content-Transfer-Encoding: base64\n\n"
BINARY = b"Content-Type: application/octet-stream\n"


def uuencoded(data, backtick=False):
    lines = (binascii.b2a_uu(data[n : n + 45], backtick=backtick) for n in range(0, len(data), 45))
    return b"begin 644 a.exe\n" + b"".join(lines) + b"`\nend\n"


def tnef(*attributes):
    packed = (struct.pack("<BII", 2, tag, len(data)) + data + b"\0\0" for tag, data in attributes)
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(packed)


def hashes(raw):
    found = [Found(SourceReport("one"), 0, parse_message(raw))]
    _, *attached = batches_of(found, ReadOptions(file_fields=frozenset({"sha256"})))
    return [digest for batch in attached for digest in batch.table["sha256"]]


ATTACHING = {
    "encoded message": b"Content-Type: message/rfc822\n" + AS_BASE64 + BASE64,
    "named message": b"Content-Type: message/rfc822; name=a.exe\n\n" + FILE,
    "nameless": b"Content-Type: text/html\nContent-Disposition: attachment\n\n" + FILE,
    "odd disposition": b"Content-Disposition: save\n\n" + FILE,
    "other text": b"Content-Type: text/vbscript\n\n" + FILE,
    "comment": BINARY + b"Content-Transfer-Encoding: (x (y)) base64\n\n" + BASE64,
    "uuencoding": BINARY + b"Content-Transfer-Encoding: x-uuencode\n\n" + uuencoded(FILE),
    "within the text": b"\nSee below.\n" + uuencoded(FILE),
    "early padding": BINARY + AS_BASE64 + b"TQ==!" + base64.encodebytes(FILE[1:]),
    "after the end": b"\nhello\n--b--\n--b\n" + BINARY + b"\n" + FILE,
    "encoded multipart": b"Content-Type: multipart/mixed; boundary=c\n"
    + AS_BASE64
    + base64.encodebytes(b"--c\n" + BINARY + b"\n" + FILE + b"\n--c--\n"),
    "winmail.dat": b"Content-Type: application/ms-tnef\n"
    + AS_BASE64
    + base64.encodebytes(tnef((0x18010, b"a.exe\0"), (0x6800F, FILE))),
}


@pytest.mark.parametrize("how", ATTACHING)
def test_the_file_that_would_be_saved_is_judged(how):
    raw = multipart(ATTACHING[how])
    assert hashlib.sha256(FILE).hexdigest() in hashes(raw)
    assert parse_message(raw).overruns == set()


def test_an_empty_attachment_is_no_file():
    assert hashes(multipart(BINARY + b"\n", BINARY + AS_BASE64 + b"\n")) == []


@SEEDED
@given(st.binary(max_size=200), st.booleans())
def test_uuencoding_is_undone_even_without_its_last_spaces(data, backtick):
    lines = (line.rstrip(b" ") for line in uuencoded(data, backtick).split(b"\n"))
    assert decode_transfer(b"\r\n".join(lines), "x-uuencode") == data


@pytest.mark.parametrize(
    "raw",
    [
        AS_BASE64 + b"aGk=\n-- \nbuy pills\n",
        AS_BASE64 + b"aGk=!" + base64.b64encode(b" buy pills"),
        b"Content-Type: message/rfc822\n\nSubject: buy pills\n\nhello",
        b"Content-Type: text/html\n\n<!--[if mso]><p>buy pills</p><![endif]-->",
        b"Content-Type: text/html\n\n<!--[if mso]><style><![endif]-->buy pills",
        b"Content-Type: text/plain; charset=us-ascii\n\n\xff\xfe buy pills now",
    ],
)
def test_the_text_that_would_be_shown_is_read(raw):
    assert "buy pills" in parse_message(raw).text


@pytest.mark.parametrize(
    ("raw", "overrun"),
    [
        (b"Content-Transfer-Encoding: x-gzip64\n\nH4sI", Unread.ENCODING),
        (AS_BASE64 + b"TQ==!" + BASE64 * 20, Unread.ENCODING),
        (b"Content-Type: message/partial; number=1\n\nhalf", Unread.ENCODING),
        (b"\n=ybegin line=128 size=1 name=a.exe\nw\n=yend", Unread.ENCODING),
        (b"Content-Transfer-Encoding: 7bit\n" + AS_BASE64 + BASE64, Unread.AMBIGUOUS),
        (b"Content-Type: text/plain\n" + multipart(BINARY), Unread.AMBIGUOUS),
        (b"Content-Type: multipart/mixed; boundary=a; boundary=b\n\n", Unread.AMBIGUOUS),
        (b"Content-Type: message/rfc822; name=a\n\n" * 50, Unread.DEPTH),
        (b"\n" + b"begin 644 a\n" * (limits.PARTS + 1), Unread.PARTS),
        (b"Content-Transfer-Encoding: 7bit\nContent-Transfer-Encoding: 8bit\n\nhello", None),
        (b"Content-Type: text/html\nContent-Type: text/html\n\nhello", None),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_marked(raw, overrun):
    assert parse_message(raw).overruns == {overrun} - {None}


@pytest.mark.parametrize(
    ("encoding", "unit"), [(b"base64", b"YQ==\n"), (b"quoted-printable", b"a= \n")]
)
def test_so_is_an_encoding_with_too_many_faults_to_mend(encoding, unit, monkeypatch):
    monkeypatch.setattr("tocsin.readers.mail.decoding.REPAIRS", 4)
    raw = BINARY + b"Content-Transfer-Encoding: %b\n\n" % encoding + unit * 5
    assert parse_message(raw).overruns == {Unread.ENCODING}


@pytest.mark.parametrize("unit", [b"<!--[if ", b"<!--[if x]>", b"begin 644 a", b"\n=ybegin "])
def test_these_readings_take_linear_time(unit):
    parse_message(b"Content-Type: text/html\n\n")
    started = time.process_time()
    parse_message(multipart(b"Content-Type: text/html\n\n" + unit * 50_000, b"\n" + unit * 50_000))
    assert time.process_time() - started < 1
