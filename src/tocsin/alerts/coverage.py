"""Which records a finding already accounts for."""

from collections.abc import Sequence

import polars as pl

from tocsin.records.batch import TIME
from tocsin.records.evidence import TARGETS_KEPT, Finding


def covering(records: pl.DataFrame, findings: Sequence[Finding]) -> pl.Series:
    """For each row of `actor`, `target` and `time`, the index of a finding about it, or null."""
    spans = pl.DataFrame(
        [
            (index, finding.actor, target, finding.start, finding.end)
            for index, finding in enumerate(findings)
            # A full list may have been cut short, and then any target counts.
            for target in (finding.targets if 0 < len(finding.targets) < TARGETS_KEPT else [None])
        ],
        {"finding": pl.Int64, "actor": pl.String, "target": pl.String, "start": TIME, "end": TIME},
        orient="row",
    ).sort("start")
    rows = records.select("actor", "target", "time").with_row_index().sort("time")
    found = pl.repeat(None, len(rows), dtype=pl.Int64, eager=True)
    for keys, among in (
        (["actor", "target"], spans.drop_nulls("target")),
        (["actor"], spans.filter(pl.col("target").is_null())),
    ):
        latest = rows.join_asof(
            among, left_on="time", right_on="start", by=keys, check_sortedness=False
        )
        within = latest.select(pl.when(pl.col("time") <= pl.col("end")).then("finding"))
        found = found.fill_null(within.to_series())
    return found.gather(rows["index"].arg_sort()).alias("finding")
