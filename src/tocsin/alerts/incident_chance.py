"""Which alerts the false-alarm rate does not explain. docs/review.md has the reasoning."""

import math

import polars as pl

from tocsin.alerts.incident_tally import FACETS, IS_INSIDE, Tally

# Powers of ten by which alerts must be less likely than chance. A window is known to hold
# something, so less is asked there.
_LEAST_SURPRISE_INSIDE, _LEAST_SURPRISE_OUTSIDE = 2.0, 3.0
# A set's weaker alerts go with its best if they alone are this many times what chance gives.
_CLEAR_EXCESS = 5


def beyond_chance(alerts: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Those of the alerts, which come highest score first, that stand out with their `group`."""
    inside, outside = alerts.filter(IS_INSIDE), alerts.filter(~IS_INSIDE)
    found, rest = _sift(inside.with_columns(expected=False), tally, _LEAST_SURPRISE_INSIDE)
    # Alerts that have nothing in common may still be too many for their window.
    rest = rest.filter(~pl.col("window").is_in(found["window"].implode()))
    scattered = _surprising(rest, ["window"], None, tally, _LEAST_SURPRISE_INSIDE)
    found = pl.concat([found, rest.filter(scattered)])
    known = found.select("group", "actor", expected=True).drop_nulls().unique()
    outside = outside.filter(pl.col("group").is_in(found["group"].implode()))
    outside = outside.join(known, ["group", "actor"], "left", maintain_order="left")
    same, _ = _sift(outside, tally, _LEAST_SURPRISE_OUTSIDE)
    return pl.concat([found, same]).drop("expected").sort(-pl.col("score"), "id", "window")


def _sift(alerts: pl.DataFrame, tally: Tally, least: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The alerts that stand out, and the rest.

    The narrowest tests come first and take their alerts away, so that one host's attack does
    not carry the false alarms of the whole window with it.
    """
    found = []
    for facet in (*FACETS, None):
        keys = ["window", "group", *([facet] if facet else [])]
        stands_out = _surprising(alerts, keys, facet, tally, least)
        if facet:
            stands_out &= alerts[facet].is_not_null()
        found.append(alerts.filter(stands_out))
        alerts = alerts.filter(~stands_out)
    return pl.concat(found), alerts


def _surprising(
    alerts: pl.DataFrame, keys: list[str], facet: str | None, tally: Tally, least: float
) -> pl.Series:
    """Whether each alert is among the best `rank` of its set, where those are too many."""
    rank, chance, surprise = pl.col("rank"), pl.col("chance"), pl.col("surprise")
    mean = chance * (-pl.col("margin").clip(0) / tally.tail_scale()).clip(-500).exp()
    # Chernoff's bound on a Poisson count, tempered because false alarms come in clumps.
    bound = (rank * (rank / mean).log() - rank + mean) / math.log(10) / (1 + rank.log())
    # A set that is a hundredth of the traffic is one of about a hundred that were tried,
    # unless it is of a host that was already known to do this.
    tried = (pl.col("everything") / pl.col("among")).log10()
    if facet == "actor":
        tried = pl.when("expected").then(_LEAST_SURPRISE_INSIDE - least).otherwise(tried)
    best = surprise.max().over("set")
    cut = pl.col("cut").max().over("set")
    is_clear = rank.max().over("set") - cut >= _CLEAR_EXCESS * chance
    return (
        alerts.select("margin", "expected", set=pl.struct(keys).hash())
        .with_columns(among=tally.volume(alerts, facet), everything=tally.volume(alerts, None))
        .with_columns(
            rank=pl.int_range(1, pl.len() + 1).over("set"),
            chance=pl.col("among") * tally.model.manifest.false_alarm_rate,
        )
        .with_columns(surprise=pl.when(rank > mean).then(bound - tried).otherwise(0))
        .with_columns(cut=pl.when(surprise == best).then(rank))
        .select((best >= least) & (is_clear | (rank <= cut)))
        .to_series()
    )
