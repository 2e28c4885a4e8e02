"""Events per CPU-second of the rules for logs alone, on synthetic events and synthetic rules.

python benchmarks/log_rules.py [--events N] [--rules N]
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from tocsin.records import events, limits
from tocsin.records.batch import TIME, Batch, Layout
from tocsin.rules.logs.sigma.parsing import read_rules
from tocsin.rules.logs.watch import LogRules

WORDS = [f"word{n:04}" for n in range(5000)]
SYSMON = "Microsoft-Windows-Sysmon/Operational"
_random = np.random.default_rng(0)


def drawn(values: list[str], count: int) -> pl.Series:
    return pl.Series(values)[_random.integers(len(values), size=count)]


def numbered(prefix: str, distinct: int, count: int) -> pl.Series:
    return prefix + pl.Series(_random.integers(distinct, size=count)).cast(pl.String)


def logons(count: int) -> pl.DataFrame:
    """10,000 users, each at one of three machines; 1% fail."""
    user = _random.integers(10_000, size=count)
    return pl.DataFrame(
        {
            "user": "U" + pl.Series(user).cast(pl.String),
            "origin": "C" + pl.Series(user + _random.integers(3, size=count)).cast(pl.String),
            "host": numbered("C", 500, count),
            "outcome": drawn(["failure"] + ["success"] * 99, count).cast(events.OUTCOME),
        }
    ).with_columns(category=pl.lit(events.LOGON))


def guessing(count: int) -> pl.DataFrame:
    """Only failures, from 5,000 addresses as 1,000 names."""
    origin = numbered("198.18.", 20, count) + numbered(".", 250, count)
    return pl.DataFrame({"user": numbered("name", 1000, count), "origin": origin}).with_columns(
        host=pl.lit("web1"),
        program=pl.lit("sshd"),
        action=pl.lit("Failed"),
        outcome=pl.lit("failure", events.OUTCOME),
        category=pl.lit(events.LOGON),
        message="Failed password for " + pl.col("user") + " from " + pl.col("origin"),
    )


def processes(count: int) -> pl.DataFrame:
    """Only Sysmon's process creations, and no command line twice."""
    image, parent = ("C:\\Windows\\" + drawn(WORDS[:400], count) + ".exe" for _ in range(2))
    line = image + " -" + drawn(WORDS, count) + " " + numbered("C:\\Users\\file", 10**9, count)
    fields = pl.DataFrame({"Image": image, "ParentImage": parent, "CommandLine": line}).select(
        pl.lit(1).alias("EventID"),
        pl.lit(SYSMON).alias("Channel"),
        *(pl.lit(f"value of field {n}").alias(f"Field{n}") for n in range(15)),
        pl.all(),
    )
    text = fields.to_struct().struct.json_encode()
    return pl.DataFrame({"user": numbered("u", 300, count), "message": line, "fields": text})


def calls(count: int) -> pl.DataFrame:
    """Calls of 400 names."""
    table = pl.DataFrame(
        {
            "user": numbered("u", 300, count),
            "action": drawn(WORDS[:400], count),
            "name": drawn(WORDS, count) + numbered("-", 10**9, count),
        }
    )
    record = pl.struct(
        *(pl.lit(f"value of field {n}").alias(f"field{n}") for n in range(20)),
        eventName="action",
        requestParameters=pl.struct("name"),
    )
    return table.select("user", "action", fields=record.struct.json_encode())


def synthetic_rule(layout: str, number: int) -> dict[str, object]:
    draw = random.Random(number)
    if layout == events.WINDOWS:
        source = {"product": "windows", "category": "process_creation"}
        selection = {
            "Image|endswith": [f"\\{word}.exe" for word in draw.sample(WORDS[:800], 3)],
            "CommandLine|windash|contains": [f" -{word}" for word in draw.sample(WORDS, 5)],
        }
        if number % 10 == 0:
            selection["CommandLine|re"] = rf"file\d+{number % 7}$"
        excused = {"ParentImage|contains": draw.sample(WORDS[:400], 4)}
    elif layout == events.CLOUDTRAIL:
        source = {"product": "aws", "service": "cloudtrail"}
        selection = {
            "eventName": draw.sample(WORDS[:800], 2),
            "requestParameters.name|contains": draw.sample(WORDS, 5),
        }
        excused = {"field3": "something"}
    else:
        source = {"product": "linux"}
        selection = {"|contains": [f"for {word}*from" for word in draw.sample(WORDS, 5)]}
        excused = {"user": "root"}
    detection = {
        "selection": selection,
        "excused": excused,
        "condition": "selection and not excused",
    }
    return {"title": f"Synthetic {number}", "logsource": source, "detection": detection}


def measure(layout: str, make: Callable[[int], pl.DataFrame], total: int, rules: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.yml")
        path.write_text(yaml.safe_dump_all(synthetic_rule(layout, n) for n in range(rules)))
        started = time.process_time()
        watch = LogRules(read_rules([path]) if rules else None)
        loading, spent = time.process_time() - started, 0.0
    for first in range(0, total, limits.BATCH_RECORDS):
        table = make(min(limits.BATCH_RECORDS, total - first))
        record = first + pl.int_range(pl.len(), dtype=pl.Int64)
        table = table.with_columns(
            source=pl.lit("log"), record=record, time=(record * 100_000).cast(TIME), entity="user"
        )
        started = time.process_time()
        watch.observe(Batch(Layout(layout, events.KIND), table))
        spent += time.process_time() - started
    started = time.process_time()
    found = watch.finish()
    spent += time.process_time() - started
    return (
        f"{make.__name__:10} {rules:5} rules given: {total / spent:11,.0f} events per CPU-second; "
        f"loaded in {loading:.2f} s; {len(found):,} findings"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rules", type=int, default=300)
    options = parser.parse_args()
    print(measure("logons", logons, options.events, 0))
    for layout, make in (
        (events.SYSLOG, guessing),
        (events.WINDOWS, processes),
        (events.CLOUDTRAIL, calls),
    ):
        for rules in (0, options.rules):
            print(measure(layout, make, options.events, rules), flush=True)


if __name__ == "__main__":
    main()
