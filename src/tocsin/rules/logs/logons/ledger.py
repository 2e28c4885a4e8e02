"""What a stream remembers of logons: who failed from where, and who first got in from where.

Events are taken in blocks of a fixed size, each in time order. So it does not matter how the
stream was cut, and the files of several machines may follow one another.
"""

from dataclasses import dataclass, replace

import polars as pl

from tocsin.records.batch import TIME
from tocsin.records.evidence import POINTERS_KEPT
from tocsin.records.horizon import Horizon
from tocsin.rules.logs.columns import column, is_logon, kept, position, repeats

# The ledger's clock counts microseconds.
SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
SLOT = 10 * MINUTE
# Events without a time are set a second apart, long before any date.
_UNTIMED, EARLIEST_TIME = -(1 << 62), -(1 << 61)

LEAST_FAILURES = 10
# From an origin that is new to an account in use. A client of SSH asks three times.
LEAST_STRANGE_FAILURES = 5
LEAST_NAMES = 8
AFTERMATH = HOUR
# How long failures as one account are held against an origin that has never logged on as it.
LONG_GRUDGE = 30 * DAY

BLOCK_EVENTS = 1 << 17
MOST_TRIES = 1 << 17
MOST_ARRIVALS = 1 << 18
_MOST_ORIGINS = 1 << 16
_MOST_PARTS = 64
_PRICELESS = 1 << 62
_MOST_DEEDS, _DEEDS_EACH = 1 << 14, 10

_WHO = ("user", "origin", "host", "program", "method")
_WHERE = ("source", "record", "line")


@dataclass(frozen=True)
class Accounts:
    """The ledger's tables. `account` is a user however spelled, and `pair` one at one origin.

    Attributes:
        tries: For each pair, its failures in one `SLOT`; and, with no failures, each success
            that ended some, or that soon followed many and was the first on its host.
        arrivals: Each pair's first success, and the time of its last.
        deeds: What accounts did just after a success that may have been guessed.
        summed: The tries that no longer fitted, as a total for each of the busiest origins.
        lost_failures: How many failures no longer fitted; likewise `lost_arrivals`.
    """

    tries: pl.DataFrame
    arrivals: pl.DataFrame
    deeds: pl.DataFrame
    summed: pl.DataFrame
    lost_failures: int = 0
    lost_arrivals: int = 0


class Ledger:
    def __init__(self) -> None:
        self._waiting: list[pl.DataFrame] = []
        self._waiting_events = self._taken = 0
        self._settled: Accounts | None = None

    def observe(self, table: pl.DataFrame) -> None:
        rows = _rows(table, self._taken)
        if rows.is_empty():
            return
        self._taken += len(rows)
        self._waiting.append(rows)
        if len(self._waiting) > _MOST_PARTS:
            self._waiting = [pl.concat(self._waiting, rechunk=True)]
        self._waiting_events += len(rows)
        while self._waiting_events >= BLOCK_EVENTS:
            waiting = pl.concat(self._waiting)
            self._settled = _settle(self._settled, waiting[:BLOCK_EVENTS])
            self._waiting = [waiting[BLOCK_EVENTS:]]
            self._waiting_events -= BLOCK_EVENTS

    def accounts(self) -> Accounts | None:
        """Everything so far, if there was anything. The stream may go on afterwards."""
        if not self._waiting_events:
            return self._settled
        return _settle(self._settled, pl.concat(self._waiting))

    def retire(self, horizon: Horizon) -> None:
        """Old failures stay in the totals of their origins, and every first success stays."""
        if (accounts := self.accounts()) is None:
            return
        end = pl.col("end")
        forgiven = pl.when(end > EARLIEST_TIME).then((end + LONG_GRUDGE).cast(TIME))
        is_past = horizon.has_passed(forgiven, "origin")
        summed = pl.concat([accounts.summed, accounts.tries.filter(is_past)], how="diagonal")
        tries = accounts.tries.filter(~is_past)
        self._settled = replace(accounts, tries=tries, summed=_by_origin(summed))
        self._waiting, self._waiting_events = [], 0


def _rows(table: pl.DataFrame, taken: int) -> pl.DataFrame:
    """Logons, and the other events in which a user did something to something: `failed` is null."""
    user, outcome = column(table, "user"), column(table, "outcome")
    is_attempt = is_logon(table)
    thing = pl.coalesce(column(table, "object"), column(table, "target_user"))
    rows = (
        table.lazy()
        .with_columns(
            *(column(table, name) for name in ("host", "program", "method")),
            *position(table),
            at=column(table, "time").dt.epoch("us"),
            user=user.fill_null(""),
            # A logon from nowhere was made at the machine itself.
            origin=pl.coalesce(column(table, "origin"), column(table, "host"), pl.lit("")),
            is_local=column(table, "origin").is_null(),
            failed=pl.when(is_attempt).then(outcome == "failure"),
            repeats=repeats(table),
            action=pl.when(~is_attempt).then(column(table, "action")),
            object=pl.when(~is_attempt).then(thing),
        )
        .filter(pl.col("failed").is_not_null() | (pl.col("user") != "") & thing.is_not_null())
        .select("at", *_WHO, "is_local", "failed", "repeats", "action", "object", *_WHERE)
        .with_columns(pl.col("at").fill_null(_UNTIMED + (taken + _place()) * SECOND))
        .collect(engine="in-memory")
    )
    is_sparse = 4 * len(rows) < len(table)
    return rows.with_columns(pl.col(pl.String) + "") if is_sparse else rows


def _place() -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.Int64)


def _settle(before: Accounts | None, block: pl.DataFrame) -> Accounts:
    users = block["user"].unique()
    accounts = users.str.to_lowercase().str.replace(r"^.*\\", "").hash()
    block = (
        block.sort("at", maintain_order=True)
        .with_columns(account=pl.col("user").replace_strict(users, accounts))
        .with_columns(pair=pl.col("origin").hash(seed=1) ^ pl.col("account"))
    )
    logons = block.drop_nulls("failed")
    tries, arrivals = _tries(logons, before), _arrivals(logons, before)
    deeds = _deeds(block.filter(pl.col("failed").is_null()), tries, arrivals)
    if before:
        deeds = before.deeds.vstack(deeds)
    deeds = deeds.unique(
        ["account", "since", "action", "object"], keep="first", maintain_order=True
    )
    deeds = deeds.filter(_place().over("account", "since") < _DEEDS_EACH).tail(_MOST_DEEDS)
    tries, others = _fewer_tries(tries, arrivals)
    fewer_arrivals = _fewer_arrivals(arrivals, tries)
    older = [before.summed] if before else []
    return Accounts(
        tries,
        fewer_arrivals,
        deeds,
        _by_origin(pl.concat([*older, others], how="diagonal")),
        int(others["failures"].sum()) + (before.lost_failures if before else 0),
        len(arrivals) - len(fewer_arrivals) + (before.lost_arrivals if before else 0),
    )


def _tries(logons: pl.DataFrame, before: Accounts | None) -> pl.DataFrame:
    failed, pair, is_sequel = pl.col("failed"), pl.col("pair"), pl.col("is_sequel")
    unended = pl.Series([], dtype=pl.UInt64)
    if before:
        latest = before.tries.select("pair", "failures").unique("pair", keep="last")
        unended = latest.filter(pl.col("failures") > 0)["pair"]
    logons = logons.with_columns(is_sequel=_place().is_in(_sequels(logons, before).implode()))
    failing = pl.concat([unended, logons.select(pair.filter(failed | is_sequel))["pair"]])
    follows_failure = (
        pl.when(pair == pair.shift()).then(failed.shift()).otherwise(pair.is_in(unended.implode()))
    )
    tries = (
        logons.filter(pair.is_in(failing.implode()))
        .sort("pair", maintain_order=True)
        .filter(failed | follows_failure | is_sequel)
        .with_columns(stretch=pl.struct(pair, failed).rle_id(), slot=pl.col("at") // SLOT)
        .group_by("stretch", "slot", "host", maintain_order=True)
        .agg(
            pl.col("pair", "account", "user", "origin", "program", "method", "is_local").first(),
            start=pl.col("at").first(),
            end=pl.col("at").last(),
            failures=(pl.col("repeats") * failed).sum(),
            has_guessed=_offers_a_password().any(),
            pointers=pl.struct("at", *_WHERE).head(POINTERS_KEPT),
        )
        .drop("stretch")
        .with_columns(kept(pl.col(_WHO)))
    )
    return before.tries.vstack(tries) if before else tries


def _sequels(logons: pl.DataFrame, before: Accounts | None) -> pl.Series:
    """The places of the successes with which a guessed password may have reached other hosts."""
    failures, at = pl.col("failures"), pl.col("at")
    counted = pl.col("repeats") * pl.col("failed")
    rows = logons.select("pair", "host", "at", failures=counted, place=_place())
    if before:
        older = before.tries.select("pair", "host", at="end", failures=failures)
        rows = pl.concat([older, rows], how="diagonal_relaxed")
    totals = rows.filter(failures > 0).group_by("pair").agg(failures.sum())
    troubled = totals.filter(failures >= LEAST_STRANGE_FAILURES)["pair"]
    got_in = logons.filter(~pl.col("failed"), pl.col("pair").is_in(troubled.implode()))["pair"]
    last_failure = pl.when(failures > 0).then(at).cum_max().forward_fill()
    return (
        rows.filter(pl.col("pair").is_in(got_in.implode()))
        .with_columns(so_far=failures.cum_sum().over("pair"), since=last_failure.over("pair"))
        .filter(failures == 0, pl.col("so_far") >= LEAST_STRANGE_FAILURES)
        .filter((at - pl.col("since")).is_between(0, AFTERMATH))
        .unique(["pair", "so_far", "host"], keep="first", maintain_order=True)["place"]
        .drop_nulls()
    )


def _offers_a_password() -> pl.Expr:
    """sshd names a method whenever there was one. Other logs often name none."""
    is_key = pl.col("method").str.contains("^(?:publickey|hostbased|gssapi)")
    return ~is_key.fill_null(pl.col("program").eq_missing("sshd"))


def _arrivals(logons: pl.DataFrame, before: Accounts | None) -> pl.DataFrame:
    successes = logons.filter(~pl.col("failed"))
    lasts = successes.select("pair", last="at")
    firsts = successes.filter(pl.col("pair").is_first_distinct())
    firsts = firsts.select("pair", "account", "at", *_WHO, "is_local", *_WHERE)
    if before:
        lasts = before.arrivals.select("pair", "last").vstack(lasts)
        known = before.arrivals.select("pair", known="at")
        firsts = firsts.join(known, "pair", "left", maintain_order="left")
        firsts = firsts.filter((pl.col("at") < pl.col("known")).fill_null(True)).drop("known")
    firsts = firsts.with_columns(kept(pl.col(_WHO)))
    if before:
        older = before.arrivals.drop("last")
        firsts = older.filter(~pl.col("pair").is_in(firsts["pair"].implode())).vstack(firsts)
    return firsts.join(lasts.group_by("pair").max(), "pair", "left", maintain_order="left")


def _deeds(others: pl.DataFrame, tries: pl.DataFrame, arrivals: pl.DataFrame) -> pl.DataFrame:
    """The events that closely follow a success after many failures."""
    if others.is_empty():
        tries, arrivals = tries.clear(), arrivals.clear()

    def troubled(key: str, least: int) -> pl.Expr:
        totals = tries.group_by(key).agg(pl.col("failures").sum())
        return pl.col(key).is_in(totals.filter(pl.col("failures") >= least)[key].implode())

    endings = tries.filter(pl.col("failures") == 0, troubled("pair", LEAST_STRANGE_FAILURES))
    entries = arrivals.filter(troubled("origin", LEAST_NAMES) | troubled("account", LEAST_NAMES))
    since = endings.select("account", since="start").vstack(entries.select("account", since="at"))
    return (
        others.select("account", "at", "action", "object", "host")
        .join_asof(
            since.sort("since"),
            left_on="at",
            right_on="since",
            by="account",
            tolerance=AFTERMATH,
            check_sortedness=False,
        )
        .drop_nulls("since")
        .with_columns(kept(pl.col(pl.String)))
    )


def _fewer_tries(tries: pl.DataFrame, arrivals: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What fits, and the rest. The newest half stays, then origins that got in, then the busy."""
    if len(tries) <= MOST_TRIES:
        return tries, tries.clear()
    failures = pl.col("failures").sum()
    worth = (
        pl.when(_place() >= len(tries) - MOST_TRIES // 2)
        .then(_PRICELESS)
        .when(pl.col("origin").is_in(arrivals["origin"].unique().implode()))
        .then(_PRICELESS // 2 + failures.over("pair"))
        .otherwise(failures.over("origin"))
    )
    is_kept = _is_among_best(tries, worth, MOST_TRIES)
    return tries.filter(is_kept), tries.filter(~is_kept)


def _by_origin(tries: pl.DataFrame) -> pl.DataFrame:
    totals = tries.group_by("origin", maintain_order=True).agg(
        pl.col("host", "program", "is_local", "pointers").first(),
        pl.col("failures").sum(),
        pl.col("has_guessed").any(),
        pl.col("start").min(),
        pl.col("end").max(),
    )
    totals = totals.filter(pl.col("failures") > 0)
    return totals.filter(_is_among_best(totals, pl.col("failures"), _MOST_ORIGINS))


def _fewer_arrivals(arrivals: pl.DataFrame, tries: pl.DataFrame) -> pl.DataFrame:
    if len(arrivals) <= MOST_ARRIVALS:
        return arrivals
    has_failed = pl.col("pair").is_in(tries["pair"].implode())
    worth = pl.when(has_failed).then(_PRICELESS).otherwise("last")
    return arrivals.filter(_is_among_best(arrivals, worth, MOST_ARRIVALS))


def _is_among_best(rows: pl.DataFrame, worth: pl.Expr, most: int) -> pl.Series:
    """Of rows that are worth the same, the later are better."""
    return rows.select(worth.rank("ordinal") > len(rows) - min(most, len(rows))).to_series()
