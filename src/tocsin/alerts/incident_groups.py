"""Alerts to behaviours, and a behaviour's alerts outside the windows to stretches of time."""

from datetime import timedelta

import polars as pl

from tocsin.alerts.incident_tally import OUTSIDE

# This many services are a sweep, and this many actors a crowd.
_MANY = 10
# In a sweep, a service is an attack of its own with this many times the others' alerts.
_HEAVY = 5
_PAUSE_GAPS = 10
_LEAST_PAUSE, _MOST_PAUSE = timedelta(minutes=2), timedelta(hours=1)


def grouped(alerts: pl.DataFrame) -> pl.DataFrame:
    """Alerts that have a `pattern`, with their `group`: one class, pattern and service or sweep."""
    service, pattern = pl.col("service"), pl.col("pattern")
    alerts = alerts.with_columns(swept=_is_swept(alerts, "threat", "target"))
    is_crowd = pl.col("actor").n_unique().over("threat", "target", "aim") >= _MANY
    # An attack's first records, before its context has built up, look unlike the later ones.
    # So a strand takes its commonest pattern. Where no service is named, time parts strands.
    strand = pl.struct(
        "threat",
        "target",
        "aim",
        actor=pl.when(~is_crowd).then("actor"),
        minute=pl.when(service.is_null()).then(pl.col("time").dt.truncate("1m")),
        alone=pl.when(pl.col("actor").is_null()).then("pattern"),
    )
    votes = pl.col("votes")
    alerts = (
        alerts.with_columns(aim=pl.when(~pl.col("swept")).then(service))
        .with_columns(strand=strand.hash())
        .with_columns(votes=pl.len().over("strand", "pattern"))
        .with_columns(pattern=pl.when(votes == votes.max().over("strand")).then(pattern))
        .with_columns(pattern.min().over("strand"))
    )
    aim = pl.when(~_is_swept(alerts, "threat", "pattern", "actor")).then("aim")
    group = pl.struct("threat", "pattern", aim).hash()
    return alerts.with_columns(group=group).drop("swept", "aim", "strand", "votes", "pattern")


def _is_swept(alerts: pl.DataFrame, *keys: str) -> pl.Series:
    """Whether each alert's service is only one of many among the alerts with its keys."""
    uses = pl.col("uses")
    typical = pl.when(pl.col("is_first")).then(uses).median().over(keys)
    channel = list(dict.fromkeys([*keys, "actor", "service"]))
    return (
        alerts.with_columns(
            uses=pl.len().over(channel), is_first=pl.struct(channel).hash().is_first_distinct()
        )
        .select(
            (pl.col("service").n_unique().over(keys) >= _MANY)
            & (uses < (_HEAVY * typical).clip(_MANY))
        )
        .to_series()
    )


def stretched(alerts: pl.DataFrame) -> pl.DataFrame:
    """The alerts outside, each with its `stretch` and that one's `other`, `follows`, `precedes`."""
    is_inside = pl.col("window") != OUTSIDE
    gap = pl.col("time").diff()
    window = pl.when(is_inside).then("window")
    alerts = (
        alerts.sort("time", "id", "window")
        .with_columns(
            other=~is_inside.any().over("group", "actor"),
            crowd=pl.col("actor").filter(is_inside).n_unique().over("group") >= _MANY,
        )
        # A crowd is the same crowd outside, though its members change.
        .with_columns(other=pl.col("other") & ~pl.col("crowd"))
        .with_columns(gap=gap.over("group", "other"))
    )
    usual_gap = pl.col("gap").filter(pl.col("gap") > timedelta(0)).median().over("group")
    pause = (_PAUSE_GAPS * usual_gap).clip(_LEAST_PAUSE, _MOST_PAUSE).fill_null(_LEAST_PAUSE)
    run = ("group", "other", "run")
    return (
        alerts.with_columns(paused=(pl.col("gap") > pause).fill_null(False))
        .with_columns(run=pl.col("paused").cum_sum().over("group", "other"))
        .with_columns(
            stretch=(pl.col("paused") | is_inside).cum_sum().over("group", "other"),
            follows=window.forward_fill().over(run),
            precedes=window.backward_fill().over(run),
        )
        .filter(~is_inside)
        .sort(-pl.col("score"), "id")
    )
