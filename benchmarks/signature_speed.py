"""CPU time of lists, Suricata's alerts and YARA, on synthetic rules.

python benchmarks/signature_speed.py [--entries N] [--records N] [--files FOLDER]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from log_rules import calls, drawn, guessing, numbered, processes

from tocsin.pipeline.intake import Intake
from tocsin.records import events, files, flows, limits
from tocsin.records.batch import TIME, Batch, Layout
from tocsin.records.reading import ReadOptions
from tocsin.rules.home import HomeNet
from tocsin.rules.signatures.watch import SignatureWatch

_random = np.random.default_rng(0)


def addresses(count: int) -> pl.Series:
    text = numbered("1", 10, count) + "0"
    for _ in range(3):
        text += numbered(".", 256, count)
    return text


def domains(count: int) -> pl.Series:
    return numbered("site", 10**9, count) + ".test"


def hashes(count: int) -> pl.Series:
    return pl.Series([_random.bytes(32).hex() for _ in range(count)])


LISTS: dict[str, Callable[[int], pl.Series]] = {
    "addresses": addresses,
    "networks": lambda count: addresses(count) + "/30",
    "hosts file": lambda count: "0.0.0.0 " + domains(count),
    "checksums": lambda count: hashes(count) + numbered("  file", count, count),
    "CSV of URLs": lambda count: "http://" + domains(count) + '/a.php,"Lure, old",T1566',
}


def traffic(count: int) -> pl.DataFrame:
    """Each flow has a server of its own, which is the worst case, and every fifth a name."""
    names = pl.when(pl.int_range(pl.len()) % 5 == 0).then("www." + domains(count))
    ends = {"src_ip": numbered("10.0.0.", 250, count), "dst_ip": addresses(count)}
    outcome = drawn(["answered", "refused"], count).cast(flows.OUTCOME)
    return pl.DataFrame(ends).with_columns(server_name=names, outcome=outcome)


def batches(layout: Layout, make: Callable[[int], pl.DataFrame], total: int) -> Iterator[Batch]:
    for first in range(0, total, limits.BATCH_RECORDS):
        record = first + pl.int_range(pl.len(), dtype=pl.Int64)
        table = make(min(limits.BATCH_RECORDS, total - first))
        placed = {"source": pl.lit("input"), "record": record, "time": (record * 10**4).cast(TIME)}
        yield Batch(layout, table.with_columns(**placed))


def loaded(name: str, *paths: Path) -> SignatureWatch:
    started = time.process_time()
    watch = SignatureWatch(paths, HomeNet())
    print(f"{name}: loaded in {time.process_time() - started:.1f} s", flush=True)
    return watch


def spent_on(watch: SignatureWatch, stream: Iterable[Batch]) -> float:
    spent = 0.0
    for batch in stream:
        started = time.process_time()
        watch.observe(batch)
        spent += time.process_time() - started
    started = time.process_time()
    watch.beside({})
    return spent + time.process_time() - started


def measure_lists(folder: Path, entries: int, records: int) -> None:
    for name, make in LISTS.items():
        (folder / name).write_text("\n".join(make(entries)))
        loaded(f"{entries:,} {name}", folder / name)
    mixed = folder / "mixed"
    mixed.write_text("\n".join(pl.concat(m(entries // 3) for m in (addresses, domains, hashes))))
    for layout, make in (
        (Layout("flows"), traffic),
        (Layout(events.SYSLOG, events.KIND), guessing),
        (Layout(events.WINDOWS, events.KIND), processes),
        (Layout(events.CLOUDTRAIL, events.KIND), calls),
    ):
        spent = spent_on(loaded("mixed", mixed), batches(layout, make, records))
        print(f"{layout.name}: {records / spent:,.0f} records per CPU-second")


def measure_alerts(folder: Path, count: int) -> None:
    with (folder / "eve.json").open("w") as log:
        for n, source in enumerate(addresses(count)):
            alert = {"action": "allowed", "signature_id": n % 500, "signature": "S", "severity": 2}
            event = {"timestamp": f"2026-01-01T{n * 24 // count:02}:00:00.000000+0000"}
            ends = {"src_ip": source, "src_port": 40000, "dest_ip": "10.0.0.1", "dest_port": 80}
            print(json.dumps(event | {"event_type": "alert", "alert": alert} | ends), file=log)
    watch, started = SignatureWatch((), HomeNet()), time.process_time()
    spent_on(watch, Intake(folder / "eve.json", ReadOptions(sightings=watch.sightings)).records())
    print(f"alerts, with reading: {count / (time.process_time() - started):,.0f} per CPU-second")


def measure_yara(folder: Path, scanned: Path, rules: int = 3000) -> None:
    text = 'rule r{} {{ strings: $a = "{}" ascii wide $b = {{ {} }} condition: any of them }}\n'
    written = (text.format(n, h[:16], h[16:40]) for n, h in enumerate(hashes(rules)))
    (folder / "rules.yar").write_text("".join(written))
    watch = loaded(f"{rules:,} YARA rules", folder / "rules.yar")
    intake = Intake(scanned, ReadOptions(kind=files.KIND, file_fields=watch.file_fields))
    sizes = []

    def stream() -> Iterator[Batch]:
        for batch in intake.records():
            sizes.extend(batch.table["size"])
            yield batch

    spent = spent_on(watch, stream())
    print(f"YARA: {sum(sizes) / spent / 1e6:,.0f} MB per CPU-second over {len(sizes):,} files")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--files", type=Path, default=Path("/usr/bin"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure_lists(Path(folder), options.entries, options.records)
        measure_alerts(Path(folder), options.records)
        measure_yara(Path(folder), options.files)


if __name__ == "__main__":
    main()
