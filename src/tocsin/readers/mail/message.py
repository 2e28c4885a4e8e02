"""One message, from its bytes to the values of its columns."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import AnyStr, NamedTuple

from tocsin.readers.mail import headers, limits
from tocsin.readers.mail.decoding import charset_named_in, decode_text
from tocsin.readers.mail.markup import Link, read_html
from tocsin.readers.mail.mime import HTML, Part, parts_of

# As far as a browser looks for a page's own declaration.
_META_BYTES = 1024


class Message(NamedTuple):
    """Most of these are the columns of `records.mail`.

    Attributes:
        seconds: Its time, since 1970.
        plain: The text of the parts that are not HTML, in which links are yet to be found.
        links: Those of the HTML.
    """

    seconds: float | None
    sender: str | None
    recipient: str | None
    subject: str | None
    message_id: str | None
    sender_name: str | None
    reply_to: str | None
    headers: str
    text: str
    markup: str
    plain: str
    links: list[Link]
    parts: list[Part]
    overruns: limits.Overruns


def parse_message(raw: bytes, zone: tzinfo = UTC) -> Message:
    overruns: limits.Overruns = set()
    if len(raw) > limits.MESSAGE_BYTES:
        overruns.add(limits.Unread.SIZE)
        raw = raw[: limits.MESSAGE_BYTES]
    header = headers.read_header(raw, 0, overruns)
    fields = header.fields
    parts = parts_of(raw, header, overruns)
    sender_name, sender = headers.first_mailbox(fields.get("from"))
    return Message(
        headers.seconds_of(fields, zone),
        sender,
        headers.first_mailbox(fields.get("to"))[1],
        headers.shown_value(fields.get("subject")),
        headers.shown_value(fields.get("message-id")),
        sender_name,
        headers.first_mailbox(fields.get("reply-to"))[1],
        header.decoded(),
        *_read_texts([part for part in parts if part.is_text], overruns),
        parts,
        overruns,
    )


def _read_texts(parts: list[Part], overruns: limits.Overruns) -> tuple[str, str, str, list[Link]]:
    """Parts with a file name count too, or naming the body would hide it."""
    contents = [part.content() for part in parts]
    if sum(map(len, contents)) > limits.TEXT_READ_BYTES:
        overruns.add(limits.Unread.TEXT)
        contents = _shared_out(contents, limits.TEXT_READ_BYTES)
    texts, plain, markups, links = [], [], [], []
    for part, content in zip(parts, contents, strict=True):
        charset = part.charset
        if not charset and part.type == HTML and not content.isascii():
            charset = charset_named_in(content[:_META_BYTES])
        text = decode_text(content, charset)
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if part.type == HTML:
            page = read_html(text)
            texts.append(page.text)
            markups.append(page.markup)
            links += page.links
        else:
            texts.append(text.strip())
            plain.append(text)
    return _kept(texts, overruns), _kept(markups, overruns), "\n".join(plain), links


def _kept(texts: list[str], overruns: limits.Overruns) -> str:
    if not texts:
        return ""
    if sum(map(len, texts)) > limits.TEXT_CHARACTERS:
        overruns.add(limits.Shortened.TEXT)
        texts = _shared_out([_without_padding(text) for text in texts], limits.TEXT_CHARACTERS)
    return "\n".join(filter(None, texts))


def _without_padding(text: str) -> str:
    """Each word once, and none at great length, so that repeating filler pushes nothing out."""
    return " ".join(dict.fromkeys(word[: limits.VALUE_CHARACTERS] for word in text.split()))


def _shared_out(texts: Sequence[AnyStr], room: int) -> list[AnyStr]:
    """Short texts stay whole. Long ones get equal shares of the rest, from both of their ends."""
    kept = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(shortest_first):
        text, half = texts[index], room // (len(texts) - done) // 2
        if len(text) > 2 * half:
            kept[index] = text[:half] + text[len(text) - half :]
        room -= len(kept[index])
    return kept
