"""Which entry of the lists, if any, each of some values meets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from tocsin.records.evidence import Severity
from tocsin.rules.signatures import grading
from tocsin.rules.signatures.lists import values

_NUMBERED = (values.ADDRESS, values.NETWORK)
_BLOCK = {"entry": pl.UInt32(), "first": pl.UInt128(), "bits": pl.UInt8()}


class Entry(NamedTuple):
    list: str
    line: int
    sort: str
    value: str
    note: str | None
    tags: str | None
    severity: Severity

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Entry":
        return cls._make((*row[:-1], Severity(row[-1])))


class _Sorted:
    """Keys in order, so that a search costs nothing for the size of the list."""

    def __init__(self, keys: pl.Series, entries: pl.Series) -> None:
        table = pl.DataFrame({"key": keys, "entry": entries}).sort("key", "entry").rechunk()
        self._keys, self._entries = table["key"], table["entry"]

    def find(self, keys: pl.Series) -> pl.Series:
        if self._keys.is_empty():
            return self._entries.clear(len(keys))
        places = self._keys.search_sorted(keys, "left").clip(0, len(self._keys) - 1)
        return pl.select(
            pl.when(self._keys[places] == keys).then(self._entries[places])
        ).to_series()


class Index:
    """A value meets the narrowest entry that holds it, and of equal entries the gravest."""

    def __init__(self, entries: pl.DataFrame) -> None:
        grades = entries["grade"].drop_nulls().unique()
        severities = {
            grade: int(grading.severity_of(grade) or grading.UNSTATED) for grade in grades
        }
        severity = pl.col("grade").replace_strict(
            severities, default=int(grading.UNSTATED), return_dtype=pl.Int8
        )
        entries = entries.with_columns(severity=severity).drop("grade")
        self._entries = entries.sort("severity", descending=True, maintain_order=True).rechunk()
        self.counts: dict[str, int] = dict(entries["sort"].value_counts().sort("sort").rows())
        self.lists: list[str] = entries["list"].unique(maintain_order=True).to_list()
        rows = self._entries.select("sort", "value").with_row_index("entry")
        texts = rows.filter(~pl.col("sort").is_in(_NUMBERED))
        self._texts = _Sorted(texts["value"].hash(), texts["entry"])
        numbered = rows.filter(pl.col("sort").is_in(_NUMBERED))
        self.has_ipv6 = bool(numbered["value"].str.contains(":", literal=True).any())
        blocks = _blocks(numbered)
        self._blocks = {
            int(bits): _Sorted(some["first"], some["entry"])
            for (bits,), some in blocks.sort("bits").group_by("bits", maintain_order=True)
        }
        sizes = {bits: (1 << bits) - 1 for bits in self._blocks}
        last = pl.col("first") + pl.col("bits").replace_strict(sizes, return_dtype=pl.UInt128)
        self._spans = blocks.sort("first").select("first", reach=last.cum_max()).rechunk()

    def has(self, *sorts: str) -> bool:
        return any(sort in self.counts for sort in sorts)

    def entry(self, number: int) -> Entry:
        return Entry.of(self._entries.row(number))

    def entries(self, numbers: pl.Series) -> pl.DataFrame:
        """As in `Entry`, after a `subject` that stays the same when a list is edited."""
        subject = pl.struct("list", "value").hash().reinterpret(signed=True)
        return self._entries[numbers].select(subject.alias("subject"), pl.all())

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """For each distinct `text` that is listed, its `entry`, and its usual spelling as `met`."""
        texts = texts.drop_nulls().unique().alias("text")
        known = values.recognise(texts).with_columns(texts, met="value")
        sort = pl.col("sort")
        addresses = known.filter(sort == values.ADDRESS)
        found = [addresses.select("text", "met", entry=self._by_address(addresses["value"]))]
        rest = known.filter(~sort.is_in(_NUMBERED))
        while len(rest):
            rest = rest.with_columns(entry=self._by_text(rest["value"]))
            found.append(rest.select("text", "met", "entry").drop_nulls())
            rest = rest.filter(pl.col("entry").is_null()).with_columns(value=_WIDER)
            rest = rest.drop_nulls("value")
        return pl.concat(found).drop_nulls()

    def _by_text(self, texts: pl.Series) -> pl.Series:
        entries = self._texts.find(texts.hash())
        is_same = self._entries["value"].gather(entries) == texts
        return pl.select(pl.when(is_same).then(entries)).to_series()

    def _by_address(self, addresses: pl.Series) -> pl.Series:
        entries = pl.Series(dtype=pl.UInt32).clear(len(addresses))
        if self._spans.is_empty() or addresses.is_empty():
            return entries
        # One search rules out most addresses, and only the rest try each size of block.
        numbers = values.numbers(addresses)
        after = self._spans["first"].search_sorted(numbers, "right")
        reach = self._spans["reach"][after.clip(lower_bound=1) - 1]
        within = ((after > 0) & (numbers <= reach)).arg_true()
        numbers, narrowest = numbers[within], entries[within]
        for bits, blocks in self._blocks.items():
            if narrowest.null_count():
                firsts = numbers & pl.Series([(1 << 128) - (1 << bits)], dtype=pl.UInt128)
                narrowest = narrowest.fill_null(blocks.find(firsts))
        return entries.scatter(within, narrowest) if len(within) else entries


# What else may list a value: a URL without its query, a mail address's domain, a domain's parent.
_WIDER = (
    pl.when(pl.col("sort") == values.URL)
    .then(pl.col("value").str.extract(r"^([^?/]*/[^?]*[^?/])/?\?"))
    .otherwise(pl.col("value").str.extract(r"^(?:.*@|[^.]*\.)(.*\..*)$"))
)


def _blocks(rows: pl.DataFrame) -> pl.DataFrame:
    addresses = rows.filter(pl.col("sort") == values.ADDRESS)
    networks = rows.filter(pl.col("sort") == values.NETWORK).select("entry", "value").iter_rows()
    single = addresses.select("entry", first=values.numbers(addresses["value"]), bits=0)
    wide = [(entry, *block) for entry, network in networks for block in values.blocks(network)]
    return pl.concat([single.cast(pl.Schema(_BLOCK)), pl.DataFrame(wide, _BLOCK, orient="row")])
