"""Which Windows events are attempts to log on, so that each attempt counts once.

The machine that is logged on to writes 4624 or 4625, and whichever checked the password writes
4768, 4771 or 4776. A domain controller's log often has only the latter, so those count too, unless
one of the former says the same of the same user at about the same time.
"""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from tocsin.readers.logs.outcomes import logon_if
from tocsin.records import events, limits

# The `category` of a check of credentials, until it is known whether it counts.
CHECK = "check"

_SAME_ATTEMPT = timedelta(seconds=2)


def counted_once(ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Holds back the last moments of each table, since a check comes before its logon."""
    held: pl.DataFrame | None = None
    logons: list[pl.DataFrame] = []
    for table in ordered:
        is_logon = pl.col("category") == events.LOGON
        logons.append(table.filter(is_logon).select("time", "user", "outcome", is_logged=True))
        table = table if held is None else pl.concat([held, table])
        horizon = table["time"][-1] - _SAME_ATTEMPT
        ready = max(int((table["time"] < horizon).sum()), table.height - limits.BATCH_RECORDS)
        yield _settled(table[:ready], recent := pl.concat(logons))
        held = table[ready:]
        logons = [
            recent.filter(pl.col("time") >= horizon - _SAME_ATTEMPT).tail(limits.BATCH_RECORDS)
        ]
    if held is not None:
        yield _settled(held, logons[0])


def _settled(table: pl.DataFrame, logons: pl.DataFrame) -> pl.DataFrame:
    is_logged = table.select("time", "user", "outcome").join_asof(
        logons,
        on="time",
        by=["user", "outcome"],
        strategy="nearest",
        tolerance=_SAME_ATTEMPT,
        check_sortedness=False,
    )["is_logged"]
    counts = (pl.col("category") == events.LOGON) | (
        (pl.col("category") == CHECK) & is_logged.is_null()
    )
    return table.with_columns(category=logon_if(counts))
