"""Synthetic mail."""

import random

from tocsin.readers.mail.columns import message_table
from tocsin.readers.mail.message import parse_message

WORDS = {
    "ham": "meeting agenda budget patch review minutes lunch draft release schedule notes printer",
    "spam": "cheap pills winner lottery mortgage discount casino bonus offer guaranteed cash prize",
    "phishing": "verify account password suspended confirm login urgent identity locked bank",
}
FILLER = "the and for you this that with have will from about your more when what there"


def message(text="hello", *, html=False, first="", **headers):
    fields = {"From": "desk@example.com", "To": "staff@site.test", "Subject": "news"}
    fields |= {name.replace("_", "-"): value for name, value in headers.items()}
    fields["Content-Type"] = f"text/{'html' if html else 'plain'}; charset=utf-8"
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items())
    return f"{first}{lines}\n{text}\n".encode()


def table(*messages):
    return message_table([parse_message(raw) for raw in messages])


def prose(label, seed):
    draw = random.Random(f"{label} {seed}")
    words = draw.sample(WORDS[label].split(), 6) + draw.sample(FILLER.split(), 8)
    draw.shuffle(words)
    return " ".join(words)


def write_classes(folder, count=20, marks=lambda label: {}):
    """A folder for each class, whose messages get the headers that `marks` gives."""
    for label in WORDS:
        (folder / label).mkdir(parents=True)
        for seed in range(count):
            raw = message(prose(label, seed), **marks(label))
            (folder / label / f"{seed:03}.eml").write_bytes(raw)
    return folder
