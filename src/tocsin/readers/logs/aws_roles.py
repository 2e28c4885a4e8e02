"""Who is behind a session of an AWS role, from the call that opened it."""

from collections import OrderedDict
from datetime import datetime, timedelta

import polars as pl

from tocsin.records import limits
from tocsin.records.batch import TIME

_LONGEST_SESSION = timedelta(hours=12)
_GRANTS = pl.Schema({"handle": pl.String(), "row": pl.Int64(), "who": pl.String(), "since": TIME})
# A key belongs to one session. A session's name can be used again, by somebody else.
_HANDLES = ("key", "session")


class Sessions:
    def __init__(self) -> None:
        self._open: OrderedDict[str, tuple[str, datetime]] = OrderedDict()

    def who_acted(self, calls: pl.DataFrame) -> pl.Series:
        """Each call's `actor`, or whoever assumed its role. Calls must come in order of time."""
        is_unnamed = (pl.col("type") == "AssumedRole") & pl.col("source_identity").is_null()
        calls = calls.select(
            *("time", "actor", "granted_key", "granted_session"),
            *(pl.when(is_unnamed).then(name) for name in _HANDLES),
            row=pl.int_range(pl.len(), dtype=pl.Int64),
        )
        used = pl.concat([calls[name] for name in _HANDLES]).drop_nulls().unique()
        grants = [(handle, -1, *self._open[handle]) for handle in used if handle in self._open]
        grants += self._note_grants(calls.drop_nulls("granted_session"))
        known = pl.DataFrame(grants, schema=_GRANTS, orient="row")
        behind = [
            calls.select("row", "time", handle=name)
            .join_asof(known, on="row", by="handle", check_sortedness=False)
            .select(pl.when(pl.col("time") - pl.col("since") <= _LONGEST_SESSION).then("who"))
            .to_series()
            for name in _HANDLES
        ]
        return calls.select(pl.coalesce(*behind, "actor")).to_series()

    def _note_grants(self, calls: pl.DataFrame) -> list[tuple[str, int, str, datetime]]:
        """One at a time, since a role can be assumed from another."""
        grants = []
        for call in calls.iter_rows(named=True):
            time = call["time"]
            sessions = filter(None, (self._open.get(call[name]) for name in _HANDLES))
            live = (who for who, since in sessions if time - since <= _LONGEST_SESSION)
            who = next(live, call["actor"])
            for handle in filter(None, (call["granted_key"], call["granted_session"])):
                self._open[handle] = who, time
                self._open.move_to_end(handle)
                grants.append((handle, call["row"] + 1, who, time))
            while len(self._open) > limits.KNOWN_IDENTITIES:
                self._open.popitem(last=False)
        return grants
