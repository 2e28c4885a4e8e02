"""How much of one message is read, and how the account names what went past that."""

from enum import StrEnum

MESSAGE_BYTES = 64 << 20
PARTS = 10_000
# Only attached messages that must be decoded count: other nesting is limited by `PARTS` alone.
ENCODED_DEPTH = 4
TEXT_READ_BYTES = 4 << 20
FIELD_BYTES = 8 << 10
# What may follow the end of base64: a mailing list's footer.
FOOTER_BYTES = 2 << 10
# Escaped lines, or faults in an encoding, that are mended in one body.
REPAIRS = 1 << 20

HEADER_BYTES = 64 << 10
TEXT_CHARACTERS = 128 << 10
LINKS = 1000
# Of an address, subject, name or link.
VALUE_CHARACTERS = 2048


class Unread(StrEnum):
    """Something in the message was not looked at. Ordinary mail hardly ever has these."""

    SIZE = f"messages over {MESSAGE_BYTES >> 20} MiB"
    PARTS = f"messages of over {PARTS:,} parts"
    DEPTH = f"messages encoded within messages over {ENCODED_DEPTH} deep"
    TEXT = f"messages with over {TEXT_READ_BYTES >> 20} MiB of text"
    FIELD = f"messages with a Content- field over {FIELD_BYTES >> 10} KiB"
    ENCODING = "messages with a part in an unknown or broken encoding"
    AMBIGUOUS = "messages with Content- fields that contradict each other"


class Shortened(StrEnum):
    """A column holds only some of what was read."""

    HEADER = f"headers shortened to {HEADER_BYTES >> 10} KiB"
    TEXT = f"texts shortened to {TEXT_CHARACTERS:,} characters"
    LINKS = f"lists of links shortened to {LINKS:,}"


Overruns = set[Unread | Shortened]
