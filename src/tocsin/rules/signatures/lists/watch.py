"""The user's lists, watching a stream of every kind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import polars as pl

from tocsin.records import events, files, mail, sightings, wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding
from tocsin.rules.signatures.exhibits import Exhibits, Hit
from tocsin.rules.signatures.lists import meetings, telling, values
from tocsin.rules.signatures.lists.index import Entry, Index
from tocsin.rules.signatures.lists.seeking import in_values
from tocsin.rules.signatures.tally import MOST_CELLS, Tally

_TALLIES = 4
_HASH_COLUMNS = {values.SHA256: "sha256", values.SHA1: files.SHA1, values.MD5: files.MD5}
# The sorts of entry that a column of flows or sightings can meet.
_MET_IN = {
    **dict.fromkeys(("src_ip", "dst_ip"), (values.ADDRESS, values.NETWORK)),
    **{"server_name": (values.DOMAIN,), "url": (values.URL,), "hashes": values.HASHES},
}


class Lists:
    NOT_STATE = ("_index", "file_fields")

    def __init__(self, index: Index) -> None:
        self._index = index
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._exhibits = Exhibits()
        # The entries that were met, which may outlive their list in a stream that is resumed.
        self._met = index.entries(pl.Series(dtype=pl.UInt32))
        self._sought: set[str] = set()
        # A sensor's sightings repeat the addresses of its flows, so count only if there are none.
        self._by_sighted_addresses: Tally | None = Tally()
        hashes = {column for sort, column in _HASH_COLUMNS.items() if index.has(sort)}
        self.file_fields = frozenset(hashes - {"sha256"}) if hashes else None

    def observe(self, batch: Batch) -> None:
        kind, table, index = batch.layout.kind, batch.table, self._index
        if kind == files.KIND:
            self._observe_files(batch)
        elif kind == events.KIND:
            self._count(self._tallies[kind], meetings.of_events(index, batch))
            self._sought.update(index.counts)
        elif kind == mail.KIND:
            self._count(self._tallies[kind], meetings.of_mail(index, table))
            self._sought.update(set(index.counts) - set(values.HASHES))
        else:
            self._observe_traffic(table, is_sighted=kind == sightings.KIND)

    def finish(self, stands_alone: Callable[[str], bool]) -> dict[str, list[Finding]]:
        found = defaultdict(list, {k: list(v) for k, v in self._exhibits.findings.items()})
        for kind, tally in self._every_tally():
            met = self._met.filter(pl.col("subject").is_in(tally.subjects().implode()))
            entries = {subject: Entry.of(row) for subject, *row in met.iter_rows()}
            found[kind] += telling.tell(kind, tally.cells(), entries.__getitem__, stands_alone)
        return found

    def remarks(self) -> Counter[str]:
        unkept = sum(tally.unkept() for _, tally in self._every_tally())
        return self._exhibits.remarks + Counter(
            {"list hits that there was no room to tell": unkept}
        )

    def notes(self) -> Iterator[str]:
        counts = self._index.counts
        indicators = wording.count(sum(counts.values()), "indicator")
        sorts = ", ".join(f"{sort}: {count:,}" for sort, count in counts.items())
        yield f"Read {indicators} from {wording.listing(self._index.lists)} ({sorts})."
        if idle := [sort for sort in counts if sort not in self._sought]:
            yield f"The input had nothing to hold these indicators against: {', '.join(idle)}."

    def _count(self, tally: Tally, hits: pl.DataFrame) -> None:
        if hits.is_empty():
            return
        tally.add(hits)
        met = self._met.vstack(self._index.entries(hits["entry"].unique()))
        self._met = met.unique("subject", keep="last")
        if len(self._met) > 2 * _TALLIES * MOST_CELLS:
            kept = pl.concat(own.subjects() for _, own in self._every_tally())
            self._met = self._met.filter(pl.col("subject").is_in(kept.implode()))

    def _every_tally(self) -> Iterator[tuple[str, Tally]]:
        yield from self._tallies.items()
        if self._by_sighted_addresses:
            yield "flows", self._by_sighted_addresses

    def _observe_traffic(self, table: pl.DataFrame, *, is_sighted: bool) -> None:
        if not is_sighted:
            self._by_sighted_addresses = None
            self._count(self._tallies["flows"], meetings.of_addresses(self._index, table))
        elif self._by_sighted_addresses:
            self._count(self._by_sighted_addresses, meetings.of_addresses(self._index, table))
        self._count(self._tallies["flows"], meetings.of_names(self._index, table))
        for name in _MET_IN if is_sighted else ("src_ip", "dst_ip", "server_name"):
            if name in table and table[name].count():
                self._sought.update(_MET_IN[name])

    def _observe_files(self, batch: Batch) -> None:
        table = batch.table
        sorts = [sort for sort, name in _HASH_COLUMNS.items() if name in table]
        self._sought.update(sorts)
        found = pl.concat(in_values(self._index, table[_HASH_COLUMNS[sort]]) for sort in sorts)
        for row, number, _ in found.unique("row", keep="first").sort("row").iter_rows():
            entry = self._index.entry(number)
            hit = Hit(
                rule=f"the list {entry.list}",
                behaviour="listed_file",
                deed=f"has a listed {entry.sort}",
                severity=entry.severity,
                reasons=(telling.cited(entry),),
                techniques=telling.techniques([entry]),
            )
            self._exhibits.add(batch, table.row(row, named=True), hit)
