"""Small synthetic text logs, and a way to read them."""

import os
from datetime import UTC, datetime

from tests.readers.logs import Read, lines
from tocsin.readers.logs.text import read_text
from tocsin.readers.sources import Source
from tocsin.readers.tables.content import Content
from tocsin.records.reading import ReadOptions

FAILED = "Failed password for root from 192.0.2.1 port 4000 ssh2"
ACCEPTED = "Accepted password for root from 192.0.2.1 port 4000 ssh2"
PAM_ITEMS = "logname= uid=0 euid=0 tty=ssh ruser= rhost=192.0.2.1  user=root"
PAM_FAILED = f"pam_unix(sshd:auth): authentication failure; {PAM_ITEMS}"
REQUEST = '192.0.2.1 - - [10/Oct/2023:13:55:36 -0700] "GET /a HTTP/1.1" 200 5'


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def write(path, data, written="2023-06-01"):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    os.utime(path, (utc(written).timestamp(),) * 2)
    return path


def read_file(path, **options):
    source = Source(str(path))
    source.head()
    return Read(list(read_text(Content(source), source, ReadOptions(**options))), source.report)


def read(folder, data, written="2023-06-01", **options):
    return read_file(write(folder / "input", data, written), **options)


def syslog(*messages):
    return lines(*(f"Mar  7 10:00:00 web {message}" for message in messages))
