"""Which failed logons are attacks, and which of those got in.

Each function gives a row for each attack, with `tries` (its rows in the ledger) and `entries`
(the successes that it led to).
"""

import polars as pl

from tocsin.rules.logs.logons.ledger import (
    DAY,
    HOUR,
    LEAST_FAILURES,
    LEAST_NAMES,
    LEAST_STRANGE_FAILURES,
    LONG_GRUDGE,
    MINUTE,
    SLOT,
)
from tocsin.rules.logs.logons.origins import got_in_before

QUIET = 6 * HOUR
# A stranger's failures are held against it for this long.
_GRUDGE = 7 * DAY
# Failures in one slot: more than a person types, and more than a service usually retries.
BRISK, _FRANTIC = 30, 125
LEAST_UNREWARDED = 20
# Some logs never say where a success came from, and there a person's mistakes add up too.
LEAST_SCATTERED = 50
LEAST_ORIGINS = 5
# A gateway or a terminal server passes on the typing mistakes of many people.
_GATEWAY_USERS, _GATEWAY_NAMES, _GATEWAY_QUIET = 5, 15, 2 * MINUTE

_ENTRY = ("pair", "account", "user", "origin", "host", "program", "method", "at")
_POINTER = ("source", "record", "line")

_failures, _start, _end, _at = map(pl.col, ("failures", "start", "end", "at"))
_TOTALS = (_failures.sum(), _start.min(), _end.max(), pl.col("index").alias("tries"))


def runs(tries: pl.DataFrame) -> pl.DataFrame:
    """One origin failing as one account, until it succeeds or falls silent.

    `is_stale` marks those that look like a program with an old password. `at_a_sitting` is the
    most failures that were never `QUIET` apart. `is_stolen` marks those from an origin that had
    only guessed its way in, which does not make it usual.
    """
    found = _runs(tries, pl.lit(False))
    is_doubtful = (_failures < LEAST_FAILURES) | pl.col("is_slow") & pl.col("is_private")
    is_break_in = pl.col("entries").is_not_null() & ~pl.col("is_stale") & ~is_doubtful
    stolen = found.filter(is_break_in, ~pl.col("is_usual"))["pair"]
    if stolen.is_empty():
        return found
    is_recent = got_in_before("pair") & (_start - pl.col("pair_since") <= LONG_GRUDGE)
    return _runs(tries, pl.col("pair").is_in(stolen.implode()) & is_recent)


def with_sequels(found: pl.DataFrame, tries: pl.DataFrame) -> pl.DataFrame:
    """Runs that got in, each also with the first success on every other host that soon followed."""
    own = found.select("run", "entries").explode("entries").drop_nulls().unnest("entries")
    every = tries.filter(_failures == 0).pipe(_pointed).select(*_ENTRY, *_POINTER)
    sequels = (
        every.sort("at", maintain_order=True)
        .join_asof(
            own.select("pair", "at", "run").sort("at", maintain_order=True),
            on="at",
            by="pair",
            tolerance=QUIET,
            check_sortedness=False,
        )
        .drop_nulls("run")
    )
    entries = (
        pl.concat([own, sequels], how="diagonal")
        .unique(["run", "host"], keep="first", maintain_order=True)
        .group_by("run")
        .agg(entries=pl.struct(*_ENTRY, *_POINTER))
    )
    return found.drop("entries").join(entries, "run", "left", maintain_order="left")


def _pointed(successes: pl.DataFrame) -> pl.DataFrame:
    return successes.with_columns(pl.col("pointers").list.first().struct.unnest())


def _runs(tries: pl.DataFrame, is_stolen: pl.Expr) -> pl.DataFrame:
    pair, is_success = pl.col("pair"), _failures == 0
    lasted, peak = _end - _start, pl.col("peak")
    is_usual, is_private = got_in_before("pair") & ~is_stolen, pl.col("is_private")
    # sudo logs a wrong password and never a right one, so the machine itself is never strange.
    is_strange = ~is_usual & ~pl.col("is_local")
    was_in_use = (pl.col("account_since") < pl.coalesce("pair_since", "end")).fill_null(False)
    is_enough = (
        (pl.col("at_a_sitting") >= LEAST_FAILURES)
        | (_failures >= LEAST_UNREWARDED)
        | is_strange & was_in_use & (_failures >= LEAST_STRANGE_FAILURES)
    )

    def numbered(quiet: int | pl.Expr) -> pl.Expr:
        is_new = (pair != pair.shift()) | is_success.shift() | (_start - _end.shift() > quiet)
        return is_new.fill_null(True).cum_sum()

    is_slow, is_lasting = peak < BRISK, lasted >= 15 * MINUTE
    is_stale = (
        pl.col("user").str.ends_with("$")  # a Windows machine, whose password nobody can guess
        | is_usual & (is_slow | is_lasting & (peak <= _FRANTIC) | is_private & (lasted >= HOUR))
        # The log may have begun after the password changed.
        | is_private & ~got_in_before("account") & is_slow & is_lasting
    )
    rows = (
        tries.filter(_failures.sum().over("pair") >= LEAST_STRANGE_FAILURES)
        .sort("pair", "start", maintain_order=True)
        .with_columns(
            run=numbered(pl.when(is_strange).then(LONG_GRUDGE).otherwise(QUIET)),
            sitting=numbered(QUIET),
        )
    )
    entries = (
        rows.filter(is_success)
        .pipe(_pointed)
        .group_by("run")
        .agg(entries=pl.struct(*_ENTRY, *_POINTER))
    )
    history = pl.col("pair", "user", "origin", "is_private", "is_local", "^.*_since$")
    return (
        rows.filter(~is_success)
        .with_columns(
            peak=_failures.sum().over("run", "slot"), at_a_sitting=_failures.sum().over("sitting")
        )
        .group_by("run", maintain_order=True)
        .agg(*_TOTALS, history.first(), pl.col("peak", "at_a_sitting").max())
        .filter(is_enough)
        .with_columns(peak=pl.when(lasted <= SLOT).then(_failures).otherwise(peak))
        .with_columns(is_stale=is_stale, is_slow=is_slow & is_lasting, is_usual=is_usual)
        .with_columns(was_in_use=was_in_use, is_stolen=is_stolen)
        .join(entries, "run", "left", maintain_order="left")
    )


def sprays(tries: pl.DataFrame, arrivals: pl.DataFrame) -> pl.DataFrame:
    """One origin failing as accounts that have never logged on from it."""
    is_refused = pl.col("pair_since").is_null()
    names = pl.col("account").filter(is_refused).n_unique()
    users = pl.col("origin_users")
    is_gateway = (users >= _GATEWAY_USERS) & (4 * users >= names.over("origin"))
    is_stranger = ~pl.col("is_private") & ~got_in_before("origin")
    quiet = (
        pl.when("is_stranger")
        .then(_GRUDGE)
        .when("is_gateway")
        .then(_GATEWAY_QUIET)
        .otherwise(QUIET)
    )
    least = pl.when("is_gateway").then(_GATEWAY_NAMES).otherwise(LEAST_NAMES)
    is_persistent = pl.col("is_stranger") & (pl.col("refusals") >= BRISK)
    found = (
        _unfamiliar(tries)
        .filter(pl.col("is_private") | (users > 0))  # the rest is the Internet's background
        .with_columns(is_gateway=is_gateway, is_stranger=is_stranger)
        .pipe(_in_episodes, "origin", quiet)
        .group_by("episode", maintain_order=True)
        .agg(
            *_TOTALS,
            pl.col("origin", "is_private", "is_gateway", "is_stranger", "origin_since").first(),
            names=names,
            refusals=_failures.filter(is_refused).sum(),
        )
        .with_columns(is_wide=pl.col("names") >= least)
        .filter(pl.col("is_wide") | is_persistent)
    )
    grace = pl.when("is_gateway").then(_GATEWAY_QUIET).otherwise(HOUR)
    is_return = pl.col("is_stranger") & (_at == pl.col("origin_since")) & (_at <= _end + _GRUDGE)
    is_entry = (_at >= _start) & ((_at <= _end + grace) | is_return)
    return _with_entries(found, arrivals, "origin", is_entry)


def swarms(tries: pl.DataFrame, arrivals: pl.DataFrame) -> pl.DataFrame:
    """Many origins failing as one account, and then a success from a new one."""
    origin = pl.col("origin")
    strange = _unfamiliar(tries).filter(pl.col("account_since").is_not_null())
    found = (
        strange.pipe(_in_episodes, "account", pl.lit(HOUR))
        .with_columns(
            is_enough=(origin.is_first_distinct().cum_sum().over("episode") >= LEAST_ORIGINS)
            & (_failures.cum_sum().over("episode") >= LEAST_UNREWARDED)
        )
        .group_by("episode", maintain_order=True)
        .agg(
            *_TOTALS,
            pl.col("account", "account_since").first(),
            enough=_start.filter("is_enough").first(),
            methods=pl.col("method").drop_nulls().unique(),
            from_inside=pl.col("is_private").any(),
        )
        .drop_nulls("enough")
    )
    methods = pl.col("methods")
    is_entry = (
        _at.is_between("enough", _end + HOUR)
        & (_at == pl.col("origin_since"))
        & (pl.col("from_inside") | ~pl.col("is_private"))
        # A key is not found by guessing passwords.
        & (pl.col("method").is_null() | (methods.list.len() == 0) | pl.col("method").is_in(methods))
    )
    arrivals = arrivals.drop("account_since")
    return _with_entries(found, arrivals, "account", is_entry).drop_nulls("entries")


def background(tries: pl.DataFrame) -> pl.DataFrame:
    """The ledger's rows for outside addresses that never got in."""
    return tries.filter(~pl.col("is_private"), pl.col("origin_users") == 0)


def _unfamiliar(tries: pl.DataFrame) -> pl.DataFrame:
    return tries.filter(_failures > 0, ~got_in_before("pair"))


def _in_episodes(rows: pl.DataFrame, key: str, quiet: pl.Expr) -> pl.DataFrame:
    is_new = _start - _end.cum_max().shift().over(key) > quiet
    rows = rows.sort(key, "start", maintain_order=True)
    return rows.with_columns(episode=is_new.fill_null(True).cum_sum())


def _with_entries(
    found: pl.DataFrame, arrivals: pl.DataFrame, key: str, is_entry: pl.Expr
) -> pl.DataFrame:
    """Each arrival is set against the last episode that began before it."""
    episodes = found.drop("tries", *(set(found.columns) & set(arrivals.columns) - {key}))
    entries = (
        arrivals.sort("at", maintain_order=True)
        .join_asof(
            episodes.sort("start"), left_on="at", right_on="start", by=key, check_sortedness=False
        )
        .filter(is_entry)
        .group_by("episode")
        .agg(entries=pl.struct(*_ENTRY, *_POINTER))
    )
    return found.join(entries, "episode", "left", maintain_order="left")
