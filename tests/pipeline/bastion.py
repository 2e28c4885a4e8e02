"""A synthetic auth.log: twelve people log on from a desk or from home, and three use sudo."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2024, 3, 4, tzinfo=UTC)
PEOPLE = [f"user{letter}" for letter in "abcdefghijkl"]
COMMANDS = ["/usr/bin/apt update", "/usr/bin/docker ps", "/usr/bin/du /var"]
LOOTING = ["/usr/bin/cat /etc/shadow", "/usr/bin/wget example.org", "/bin/bash"]


def at(day, hour):
    return START + timedelta(days=day, hours=hour)


def failure(time, user, origin):
    pam = f"authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost={origin}"
    return [
        (time, f"sshd[7]: pam_unix(sshd:auth): {pam}  user={user}"),
        (time, f"sshd[7]: Failed password for {user} from {origin} port 5000 ssh2"),
    ]


def visit(time, user, origin, commands=()):
    texts = [
        f"sshd[7]: Accepted password for {user} from {origin} port 5000 ssh2",
        f"sshd[7]: pam_unix(sshd:session): session opened for user {user}(uid=9) by (uid=0)",
        *(f"sudo: {user} : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND={c}" for c in commands),
        f"sshd[7]: Disconnected from user {user} {origin} port 5000",
        f"sshd[7]: pam_unix(sshd:session): session closed for user {user}",
    ]
    return [(time + timedelta(minutes=n), text) for n, text in enumerate(texts)]


def days(first, last):
    lines = []
    for day in range(first, last):
        draw = random.Random(day)
        for n, user in enumerate(PEOPLE):
            origin = f"10.1.0.{n}" if (day + n) % 3 else f"81.{n}.7.7"
            for hour in (9, 12, 15):
                commands = draw.choices(COMMANDS, k=draw.randint(0, 3)) if n < 3 else ()
                lines += visit(at(day, hour + draw.random()), user, origin, commands)
    return lines


def guessing(first, last):
    """Outside addresses fail as the first few people, all day."""
    draw, lines = random.Random(first), []
    for n in range(30 * (last - first)):
        time = at(draw.uniform(first, last), 0)
        lines += failure(time, draw.choice(PEOPLE[:4]), f"45.{n % 250}.{n // 250}.1")
    return lines


def written(path, *parts):
    lines = sorted((line for part in parts for line in part), key=lambda line: line[0])
    path.write_text("".join(f"{time.isoformat()} bastion {text}\n" for time, text in lines))
    return path
