import random

import pytest

from tests.readers.text_logs.samples import ACCEPTED, FAILED, PAM_FAILED, PAM_ITEMS, read, syslog

A = "192.0.2.1"
RUN = "TTY=pts/0 ; PWD=/home/al ; USER=root ; COMMAND=/bin/cat /etc/shadow"
LOCAL = "logname=al uid=1000 euid=0 tty=/dev/pts/0 ruser=al rhost=  user=root"
FIELDS = ("action", "outcome", "user", "origin", "target_user", "object", "method", "status")
# Each message's `FIELDS`, between bars.
MEANINGS = {
    f"sshd[1]: {ACCEPTED}": f"Accepted logon|success|root|{A}|||password|",
    "sshd[1]: Accepted publickey for al from 2001:db8::1 port 5 ssh2: RSA SHA256:abc": (
        "Accepted logon|success|al|2001:db8::1|||publickey|"
    ),
    f"sshd[1]: Failed password for invalid user  from ::ffff:{A} port 5 ssh2": (
        f"Failed logon|failure||{A}|||password|invalid user"
    ),
    f"sshd[1]: Invalid user a b from {A} port 5": f"Invalid user|failure|a b|{A}||||invalid user",
    f"sshd[1]: User al from {A} not allowed because not listed in AllowUsers": (
        f"User not allowed|failure|al|{A}||||not allowed"
    ),
    f"sshd[1]: Received disconnect from {A} port 5:11: Bye": f"Received disconnect|||{A}||||",
    f"sshd[1]: Disconnected from user al {A} port 5": f"Disconnected||al|{A}||||",
    f"sshd(pam_unix)[1]: authentication failure; {PAM_ITEMS}": (
        f"authentication failure|failure|root|{A}|||password|"
    ),
    f"sudo:       al : {RUN}": "command|success|al||root|/bin/cat||",
    "sudo: al : PWD=/ ; USER=db ; ENV=A=b ; COMMAND=/tmp/job.12345": (
        "command|success|al||db|/tmp/job.<*>||"
    ),
    f"sudo: al : user NOT in sudoers ; {RUN}": (
        "command refused|failure|al||root|/bin/cat||user NOT in sudoers"
    ),
    f"sudo: al : 3 incorrect password attempts ; {RUN}": (
        "incorrect password|failure|al||root|/bin/cat|password|"
    ),
    f"su[1]: pam_unix(su:auth): authentication failure; {LOCAL}": (
        "authentication failure|failure|al||root||password|"
    ),
    "su[1]: pam_unix(su-l:session): session opened for user root(uid=0) by al(uid=1000)": (
        "session opened|success|al||root|||"
    ),
    "su[1]: FAILED SU (to root) al on pts/0": "FAILED su|failure|al||root||password|",
    "su[1]: (to root) al on pts/0": "su|success|al||root|||",
    f"login[1]: FAILED LOGIN (1) on '/dev/pts/1' from '{A}' FOR 'al', Authentication failure": (
        f"FAILED LOGIN|failure|al|{A}|||password|"
    ),
    "login[1]: FAILED LOGIN 1 FROM tty1 FOR al, Authentication failure": (
        "FAILED LOGIN|failure|al||||password|"
    ),
    "login[1]: ROOT LOGIN  on '/dev/tty1'": "LOGIN|success|root|||||",
    "useradd[1]: new user: name=bo, UID=0, GID=0, home=/b": "new user|success|||bo|||",
    "usermod[1]: add 'bo' to group 'sudo'": "add to group|success|||bo|sudo||",
    "usermod[1]: change user 'bo' UID from '5' to '0'": "change user|success|||bo|UID||",
    "gpasswd[1]: user bo added by al to group wheel": "add to group|success|al||bo|wheel||",
    "groupadd[1]: new group: name=ops, GID=5": "new group|success||||ops||",
    "passwd[1]: pam_unix(passwd:chauthtok): password changed for bo": (
        "password changed|success|||bo|||"
    ),
    "CRON[1]: (root) CMD (   /bin/job --now)": "CMD||root|||/bin/job||",
    "crontab[1]: (al) REPLACE (root)": "crontab REPLACE|success|al||root|||",
    "systemd-logind[1]: New session 5 of user a.b.": "New session||a.b|||||",
    f"app[1]: {ACCEPTED}": "Accepted password for root from <*> port <*>|||||||",
}


def test_meanings(tmp_path):
    rows = read(tmp_path, syslog(*MEANINGS)).rows(*FIELDS)
    assert ["|".join(value or "" for value in row) for row in rows] == list(MEANINGS.values())


def test_a_name_forges_nothing(tmp_path):
    chance = random.Random(0)
    bits = [" from 10.6.6.6", " port 22", " ssh2", ": ", " [preauth]", " rhost=10.6.6.6 ", "]"]
    bits += [" user=root", " 10.6.6.6", "Accepted password for root", "message repeated 9 times: ["]
    names = ["x" + "".join(chance.choices(bits, k=chance.randint(1, 5))) + "x" for _ in range(300)]
    forms = [
        f"Failed password for invalid user {{}} from {A} port 5 ssh2",
        f"Invalid user {{}} from {A} port 5",
        f"Invalid user {{}} from {A}",
        f"Connection closed by invalid user {{}} {A} port 5 [preauth]",
        f"error: PAM: Authentication failure for illegal user {{}} from {A}",
        PAM_FAILED.removesuffix("root") + "{}",
    ]
    log = read(tmp_path, syslog(*(f"sshd[1]: {form.format(n)}" for form in forms for n in names)))
    assert set(log.rows("origin", "outcome", "repeats")) == {(A, "failure", 1)}
    assert log.column("user") == names * len(forms)


def test_a_field_with_two_readings_is_left_empty(tmp_path):
    forged = "from 10.6.6.6 port 1 ssh2"
    log = read(
        tmp_path,
        syslog(
            f"sshd[1]: Failed publickey for x from {A} port 5 ssh2: RSA-CERT ID y {forged} CA z",
            "auth: pam_unix(dovecot:auth): authentication failure; logname= uid=0 euid=0 "
            f"tty=dovecot ruser=x rhost=10.6.6.6  user=y rhost={A}",
            "sudo: al : TTY=pts/0 ; PWD=/a ; USER=al ; COMMAND=/bin/ls ; USER=root ; COMMAND=/sh",
        ),
    )
    assert log.rows("outcome", "origin", "object") == [
        ("failure", None, None),
        ("failure", None, None),
        ("success", None, None),
    ]


INVALID = f"sshd[1]: Invalid user x from {A} port 5"
KEY = f"sshd[1]: Failed publickey for root from {A} port 5 ssh2: RSA SHA256:abc"
MORE = f"sshd[1]: PAM 2 more authentication failures; {PAM_ITEMS}"
OPENED = "sshd[1]: pam_unix(sshd:session): session opened for user root by (uid=0)"
# Each message, and how many attempts it stands for.
STORIES = {
    "passwords": [
        (INVALID, 0),
        (f"sshd[1]: {PAM_FAILED}", 0),
        (f"sshd[1]: {FAILED}", 1),
        (f"sshd[1]: message repeated 2 times: [ {FAILED}]", 2),
        (MORE, 0),
    ],
    "only PAM": [(f"sshd[1]: {PAM_FAILED}", 1), (MORE, 2), (OPENED, 1)],
    "only keys": [
        (INVALID, 1),
        (INVALID.replace("[1]", "[2]"), 1),
        (f"sshd[1]: Connection closed by invalid user x {A} port 5 [preauth]", 0),
        (f"sshd[3]: Connection closed by authenticating user root {A} port 5 [preauth]", 1),
    ],
    "several keys": [(KEY, 1), (KEY, 0)],
    "a key and then a password": [(KEY, 0), (f"sshd[1]: {ACCEPTED}", 1), (OPENED, 0)],
    "a directory user": [
        (f"sshd[1]: {PAM_FAILED}", 0),
        (f"sshd[1]: pam_sss(sshd:auth): authentication success; {PAM_ITEMS}", 1),
        (OPENED, 0),
    ],
    "keyboard-interactive": [
        (f"sshd[2]: {PAM_FAILED}", 0),
        (f"sshd[1]: error: PAM: Authentication failure for root from {A}", 1),
        (f"sshd[1]: Failed keyboard-interactive/pam for root from {A} port 5 ssh2", 0),
    ],
    "sudo": [
        (f"sudo: pam_unix(sudo:auth): authentication failure; {LOCAL}", 0),
        (f"sudo: al : 3 incorrect password attempts ; {RUN}", 3),
        (f"sudo: al : {RUN}", 0),
    ],
    "su": [
        (f"su[1]: pam_unix(su:auth): authentication failure; {LOCAL}", 0),
        ("su[1]: FAILED su for root by al", 1),
        ("su[2]: Successful su for root by al", 1),
        ("su[3]: Successful su for news by root", 0),
    ],
}


@pytest.mark.parametrize("story", STORIES)
def test_each_attempt_counts_once(tmp_path, story):
    messages, attempts = zip(*STORIES[story], strict=True)
    rows = read(tmp_path, syslog(*messages)).rows("category", "repeats")
    assert tuple(repeats if category else 0 for category, repeats in rows) == attempts


def test_another_host_or_hour_is_another_attempt(tmp_path):
    verdict = syslog(f"sshd[1]: {FAILED}")
    data = syslog(f"sshd[1]: {PAM_FAILED}") + verdict.replace("web", "db")
    assert read(tmp_path, data + verdict.replace("10:", "11:")).column("category") == ["logon"] * 3


def test_a_message_means_the_same_alone_as_among_others(tmp_path):
    messages = [
        f"sshd[1]: {FAILED}",
        "sshd[2]: Failed publickey for a from 192.0.2.9 port 1 from ::ffff:192.0.2.1 port 2 ssh2",
        "sshd[3]: Invalid user x port 7 from ::ffff:192.0.2.1 port 9",
        f"dovecot: {PAM_FAILED}",
        "sudo: ops : TTY=pts/0 ; PWD=/srv ; USER=root ; COMMAND=/opt/job-20240101 now",
        "systemd[1]: Started session 12.",
    ]
    fields = ("program", "action", "user", "origin", "object", "status", "outcome", "category")
    alone = [read(tmp_path, syslog(message)).rows(*fields)[0] for message in messages]
    assert alone == read(tmp_path, syslog(*messages)).rows(*fields)
    assert alone[2][2:4] == ("x port 7", "192.0.2.1")
