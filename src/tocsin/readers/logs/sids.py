"""The names behind Windows' security identifiers, as the logs themselves give them."""

import polars as pl

from tocsin.readers.logs.windows_names import WELL_KNOWN_RIDS, WELL_KNOWN_SIDS
from tocsin.records import limits
from tocsin.records.batch import TIME

_NAMINGS = pl.Schema({"sid": pl.String(), "name": pl.String(), "time": TIME})
NOBODY = "S-1-0-0"


class Sids:
    """Accounts can be renamed, so each name is kept with the time when it was first seen."""

    def __init__(self) -> None:
        self._namings = _NAMINGS.to_frame()

    def learn(self, namings: pl.DataFrame) -> None:
        """From `sid`, `name` and `time`. Past the limit, the earliest are kept."""
        is_account = pl.col("sid").str.contains(r"^S-1-(?:5-21|5-80|12-1)-[\d-]{1,80}$")
        new = namings.filter(is_account, pl.col("name").str.len_bytes() <= 256)
        if new.height:
            self._namings = (
                pl.concat([self._namings, new.select(_NAMINGS.names())])
                .group_by("sid", "name")
                .agg(pl.col("time").min())
                .sort("time", "sid", "name")
                .head(limits.KNOWN_IDENTITIES)
            )

    def names(self, sids: pl.Series, times: pl.Series) -> pl.Series:
        """The name at that time, or else the first that follows. Times must be in order."""
        asked = pl.DataFrame({"sid": sids, "time": times})
        then, later = (
            asked.join_asof(
                self._namings, on="time", by="sid", strategy=way, check_sortedness=False
            )
            for way in ("backward", "forward")
        )
        rid = sids.str.extract(r"^S-1-5-21-\d+-\d+-\d+-(\d+)$")
        return pl.select(
            pl.coalesce(
                sids.replace_strict(WELL_KNOWN_SIDS, default=None),
                then["name"],
                later["name"],
                rid.replace_strict(WELL_KNOWN_RIDS, default=None),
            )
        ).to_series()
