"""A synthetic company's log: each person has a desk, a few servers and a few things to do."""

import numpy as np
import polars as pl

START, DAY = 1_700_006_400, 86_400  # a midnight in UTC
ACTIONS = ("logon", "read", "write", "logoff", "print", "share")


def days(first, last, *, people=range(20), events=30, seed=0):
    """The working days from `first` up to `last`."""
    random = np.random.default_rng([seed, first])
    day = np.arange(first, last).repeat(len(people) * events)
    person = np.tile(np.repeat(people, events), last - first)
    server = (person + random.choice(3, len(day), p=[0.6, 0.3, 0.1])) % 8
    return pl.DataFrame(
        {
            "time": START + day * DAY + random.integers(8 * 3600, 17 * 3600, len(day)),
            "who": [f"user{n}" for n in person],
            "desk": [f"desk{n}" for n in person],
            "server": [f"server{n}" for n in server],
            "action": random.choice(ACTIONS, len(day), p=[0.2, 0.35, 0.2, 0.2, 0.03, 0.02]),
            "ticket": [f"{n:x}" for n in random.integers(1 << 48, size=len(day))],
            "size": random.lognormal(8, 1, len(day)).round().astype(int),
        }
    ).sort("time")


def planted(day, count, *, step_s=120, **fields):
    """Events of user3 at 10:00 that are ordinary but for these fields."""
    ordinary = {"who": "user3", "desk": "desk3", "server": "server3", "action": "read"}
    times = START + day * DAY + 10 * 3600 + step_s * np.arange(count)
    columns = {"time": times, **ordinary, "ticket": "planted", "size": 3000} | fields
    return pl.DataFrame(columns).cast({"size": pl.Int64})


def together(*tables):
    return pl.concat(tables).sort("time", maintain_order=True)
