import json
import random

from tests.readers.logs import at, lines
from tests.readers.text_logs.samples import FAILED, PAM_FAILED, read


def entry(message, **more):
    header = {"__REALTIME_TIMESTAMP": "1700000000000001", "_HOSTNAME": "web", "_PID": "7"}
    return json.dumps(header | {"_COMM": "sshd", "MESSAGE": message} | more)


def test_entries_are_read_as_syslog_is(tmp_path):
    log = read(tmp_path, lines(entry(PAM_FAILED), "", entry(FAILED, SYSLOG_IDENTIFIER="sshd-auth")))
    assert log.layout.name == "journald log"
    time = at(0).replace(microsecond=1)
    assert log.rows("line", "time", "host", "program", "user", "category") == [
        (1, time, "web", "sshd", "root", None),
        (3, time, "web", "sshd", "root", "logon"),
    ]
    assert log.column("fields")[0] == entry(PAM_FAILED)


def test_messages_that_are_not_plain_strings(tmp_path):
    messages = [
        list(b"\x1b[1mbad \xff"),
        "[104, 105]",
        None,
        ["a", "b"],
        [[104], "b"],
        "é😀\nb",
        [],
    ]
    log = read(tmp_path, lines(*map(entry, messages)))
    assert log.column("message") == ["bad \ufffd", "[104, 105]", "", "a", "h", "é😀\nb", ""]


def test_a_line_break_in_a_name_forges_nothing(tmp_path):
    log = read(tmp_path, lines(entry("Invalid user x from 10.6.6.6\n from 192.0.2.1")))
    assert log.column("origin") == ["192.0.2.1"]


def test_damaged_lines_cost_only_themselves(tmp_path):
    chance, sound = random.Random(0), entry(list(b"hi"), A="é😀", B=None)
    places = [chance.randrange(len(sound)) for _ in range(1000)]
    damaged = [sound[:n] + chance.choice('"\\{}[],:9 d') + sound[n + 1 :] for n in places]
    log = read(tmp_path, lines(*[sound] * 200, *damaged, '{"MESSAGE":' + "[" * 9999, sound))
    assert log.table.height + log.report.skipped["lines that are not journal entries"] == 1202
    assert log.rows("line", "message")[-1] == (1202, "hi")
    assert all(json.loads(fields) for fields in log.column("fields"))
