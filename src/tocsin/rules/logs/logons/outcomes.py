"""Logon outcomes: a success after failures outranks any failed attack."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding
from tocsin.rules.logs.columns import is_logon
from tocsin.rules.logs.logons import attacks, telling
from tocsin.rules.logs.logons.ledger import EARLIEST_TIME, HOUR, LEAST_FAILURES, Accounts, Ledger
from tocsin.rules.logs.logons.origins import got_in_before, with_history

# Of each sort of attack. Those that got in are told first.
_MOST_TOLD = 500
_NO_LOGONS = (
    "The layout {!r} does not say which events are logons, so password guessing cannot be named. "
    "If its rows are all attempts to log on, name their column of success and failure "
    "`login_result`. If only some are, give those `logon` in a column `action`."
)


class LogonOutcomes:
    def __init__(self) -> None:
        self._ledger = Ledger()
        self._remarks: Counter[str] = Counter()
        # For each plain layout, whether any of its events was a logon with a result.
        self._has_logons: dict[str, bool] = {}
        self._notes: list[str] = []

    def observe(self, batch: Batch) -> None:
        table, name = batch.table, batch.layout.name
        if {"category", "outcome"} <= set(table.columns):
            self._ledger.observe(table)
        if batch.layout.is_plain and not self._has_logons.get(name):
            self._has_logons[name] = table.with_columns(is_it=is_logon(table))["is_it"].any()

    def finish(self) -> list[Finding]:
        self._remarks, self._notes = Counter(), []
        accounts = self._ledger.accounts()
        if accounts is None or accounts.tries.is_empty():
            return []
        self._remarks["old failed logons that the rules could no longer judge"] = (
            accounts.lost_failures
        )
        self._remarks["usual origins that the rules had to forget"] = accounts.lost_arrivals
        if (accounts.tries["start"] < EARLIEST_TIME).any():
            self._notes.append(
                "Logons without times were judged by their order alone, "
                "so a program with an old password may look like guessing."
            )
        return list(self._judge(accounts))

    def remarks(self) -> Counter[str]:
        return +self._remarks

    def notes(self) -> Iterator[str]:
        yield from (_NO_LOGONS.format(name) for name, has in self._has_logons.items() if not has)
        yield from self._notes

    def _judge(self, accounts: Accounts) -> Iterator[Finding]:
        tries = with_history(accounts.tries, accounts).with_row_index()
        is_concerned = pl.any_horizontal(
            pl.col(key).is_in(tries[key].unique().implode()) for key in ("origin", "account")
        )
        arrivals = with_history(accounts.arrivals.filter(is_concerned), accounts)
        got_in = pl.col("entries").is_not_null()

        runs = attacks.runs(tries)
        is_brief = pl.col("failures") < LEAST_FAILURES
        if not (stale := runs.filter("is_stale", ~is_brief)).is_empty():
            self._notes.append(telling.stale(stale))
        runs = runs.filter(~pl.col("is_stale"))
        guessed = attacks.with_sequels(runs.filter(got_in, ~is_brief), tries)
        yield from map(telling.run, self._attacks(guessed, tries, accounts))

        arrivals = _without(arrivals, guessed)
        sprays = attacks.sprays(_untold(tries, guessed), arrivals).filter(
            got_in | pl.col("is_wide")
        )
        yield from map(telling.spray, self._attacks(sprays, tries, accounts))

        arrivals = _without(arrivals, sprays)
        swarms = attacks.swarms(tries, arrivals)
        # An account's first logon in the logs is always from a new origin.
        first_entry = pl.col("entries").list.first().struct.field("at")
        swarms = swarms.filter(
            (pl.col("account_since") < first_entry) | (pl.col("end") - first_entry <= HOUR)
        )
        yield from map(telling.swarm, self._attacks(swarms, tries, accounts))

        # A few failures say less than the spray or swarm that they were part of.
        unexplained = pl.col("pair").is_in(_without(arrivals, swarms)["pair"].implode())
        brief = attacks.with_sequels(runs.filter(got_in, is_brief, unexplained), tries)
        yield from map(telling.run, self._attacks(brief, tries, accounts))

        sprayed = _told(sprays)
        refused = runs.filter(
            ~got_in,
            (pl.col("at_a_sitting") >= attacks.LEAST_UNREWARDED)
            | (pl.col("failures") >= attacks.LEAST_SCATTERED),
            pl.col("is_private") | got_in_before("origin"),
            ~pl.col("tries").list.first().is_in(sprayed),
        )
        yield from map(telling.run, self._attacks(refused, tries, accounts))

        every = pl.concat([accounts.tries, accounts.summed], how="diagonal")
        background = attacks.background(with_history(every, accounts))
        if background["failures"].sum() >= attacks.LEAST_UNREWARDED:
            yield telling.background(background)

    def _attacks(
        self, found: pl.DataFrame, tries: pl.DataFrame, accounts: Accounts
    ) -> Iterator[telling.Attack]:
        self._remarks["lesser attacks on passwords left untold"] += max(len(found) - _MOST_TOLD, 0)
        worth = (pl.col("entries").is_not_null(), "failures")
        gravest = found.sort(worth, descending=True, maintain_order=True).head(_MOST_TOLD)
        for facts in gravest.iter_rows(named=True):
            entries = facts["entries"] or ()
            yield telling.Attack(facts, tries[facts["tries"]], entries, accounts.deeds)


def _told(found: pl.DataFrame) -> pl.Series:
    """The ledger's rows that belong to these attacks, as one list."""
    return found["tries"].explode().drop_nulls().implode()


def _untold(tries: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    return tries.filter(~pl.col("index").is_in(_told(found)))


def _without(arrivals: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The arrivals that these attacks do not explain."""
    explained = found["entries"].explode().drop_nulls().struct.field("pair")
    return arrivals.filter(~pl.col("pair").is_in(explained.implode()))
