"""Scanning, from inputs to ranked cases."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product

import polars as pl

from tocsin.alerts.cases import Case, group_cases, rank
from tocsin.alerts.days import Days
from tocsin.alerts.evidence import weigh_alerts
from tocsin.alerts.items import ItemLedger
from tocsin.features.kinds import KINDS
from tocsin.model.model import Model
from tocsin.pipeline.ahead import ahead
from tocsin.pipeline.baselines import Baselines
from tocsin.pipeline.intake import Intake
from tocsin.pipeline.observers import Observer, observed
from tocsin.pipeline.progress import Progress, counted, silent
from tocsin.pipeline.scoring import ScoreSink, Scoring, without_context
from tocsin.pipeline.spool import Spool
from tocsin.pipeline.watchers import Watchers
from tocsin.records import files
from tocsin.records.batch import PROVENANCE, Batch
from tocsin.records.errors import InputError
from tocsin.records.evidence import Finding
from tocsin.records.reading import ReadOptions, SourceReport

_Findings = dict[str, list[Finding]]


@dataclass(frozen=True)
class ScanOptions:
    """How to turn evidence into cases.

    Attributes:
        home_net: The site's own networks. By default they are inferred.
        budget: The most cases for one UTC day. High severity is never cut.
        seed: For learning what is usual, where there is no model.
        rules: Files and folders of Sigma rules, YARA rules and lists of indicators.
        days: Also rank each entity's days.
    """

    home_net: Sequence[str] = ()
    budget: int = 10
    seed: int = 0
    rules: Sequence[str | os.PathLike[str]] = ()
    days: bool = False

    def __post_init__(self) -> None:
        if self.budget < 0:
            raise InputError("the daily budget cannot be negative")


@dataclass(frozen=True)
class ScanResult:
    """Everything that a scan found, and the account of what it read.

    Attributes:
        cases: Worst first.
        over_budget: The cases that the daily budget cut, likewise.
        unscored: For each source that no given model could score, why not.
        scored: How many scores the models gave; `alerts` of them were over the threshold.
        stray_alerts: Those of them that are in no case.
        remarks: Counts worth knowing, by a plural phrase.
        notes: Whatever else bears on the result, as sentences.
        days: If asked for, a row for each entity and UTC day: those in cases first, by
            severity, and then by score.
    """

    cases: tuple[Case, ...]
    over_budget: tuple[Case, ...]
    sources: tuple[SourceReport, ...]
    unscored: Mapping[str, str]
    scored: int
    alerts: int
    stray_alerts: int
    remarks: Counter[str]
    notes: tuple[str, ...]
    days: pl.DataFrame | None = field(default=None, compare=False)

    @property
    def errors(self) -> dict[str, str]:
        """The sources that could not be read or scored, with why."""
        return {r.name: r.error for r in self.sources if r.error} | dict(self.unscored)


def open_models(given: Sequence[Model | str | os.PathLike[str]]) -> dict[str, Model]:
    """The models, by their folders' names or their places in the list."""
    return {
        f"model {place}" if isinstance(model, Model) else os.fspath(model): (
            model if isinstance(model, Model) else Model.load(model)
        )
        for place, model in enumerate(given, start=1)
    }


def reading_for(models: Mapping[str, Model], options: ReadOptions) -> ReadOptions:
    """A model remembers its kind, its entity and what it reads of payloads and files."""
    if any(model.reads_payload for model in models.values()):
        options = replace(options, payload=True)
    entities = {model.manifest.entity for model in models.values()} - {None}
    if options.entity is None and len(entities) > 1:
        raise InputError("the models were trained with different --entity: scan with one at a time")
    options = replace(options, entity=options.entity or next(iter(entities), None))
    if of_files := [model for model in models.values() if model.kind.name == files.KIND]:
        read = chain.from_iterable(model.encoder.names for model in of_files)
        options = replace(options, file_fields=files.LEARNED_FROM.intersection(read))
    kinds = {_kind_read(model) for model in models.values()}
    if kinds == {files.KIND, files.BYTEPLOTS}:
        kinds = {files.KIND}
    return replace(options, kind=options.kind or kinds.pop()) if len(kinds) == 1 else options


def _kind_read(model: Model) -> str:
    is_drawn = files.DRAWN.name in model.manifest.training.layouts
    return files.BYTEPLOTS if is_drawn else model.kind.name


def _reading_with(watchers: Watchers, options: ReadOptions, *, has_models: bool) -> ReadOptions:
    """Signatures add what they search of files. By themselves, they take every input for one."""
    if watchers.file_fields is None:
        return options
    kind = options.kind or (None if has_models or watchers.reads_records else files.KIND)
    return replace(
        options, kind=kind, file_fields=watchers.file_fields.union(options.file_fields or ())
    )


def scan(
    intake: Intake,
    models: Mapping[str, Model],
    options: ScanOptions,
    *,
    sink: ScoreSink | None = None,
    progress: Progress = silent,
    observers: Sequence[Observer] = (),
) -> ScanResult:
    """Scan with the named models or, if there are none, against what is usual in the input."""
    watchers = Watchers(options.home_net, options.rules)
    intake.options = _reading_with(watchers, intake.options, has_models=bool(models))
    days = Days() if options.days else None
    if models:
        scoring = Scoring(models, sink, names_model=len(models) > 1, days=days, observers=observers)
        batches = intake.records_in_context(except_kinds=without_context(models.values()))
        batches = observed(ahead(watchers.watching(batches)), observers)
        for batch in counted(batches, "Scanning", progress):
            scoring.score(batch, list(models))
        findings = watchers.finish()
        _name_askers(intake.reports, models)
    else:
        scoring, findings = _learn_then_score(
            intake, watchers, options.seed, sink, days, progress, observers
        )

    ledgers, in_findings = scoring.ledgers.values(), 0
    for ledger in ledgers:
        if isinstance(ledger, ItemLedger):
            used = ledger.alerts
            for kind, finding in ledger.findings():
                findings.setdefault(kind, []).append(finding)
        else:
            kind, is_home = ledger.model.kind.name, watchers.home.contains
            findings[kind], used = weigh_alerts(ledger, findings.get(kind, []), is_home)
        in_findings += used
    cases = chain.from_iterable(group_cases(kind, found) for kind, found in findings.items())
    shown, over_budget = rank(cases, options.budget)
    for ledger in ledgers:
        shown = ledger.explained(shown) if isinstance(ledger, ItemLedger) else shown
    _account_for_missing_models(scoring, intake.options, has_rules=bool(options.rules))
    ranked_days = days.ranked([*shown, *over_budget]) if days else None
    remarks = intake.remarks() + watchers.remarks() + scoring.remarks()
    return ScanResult(
        cases=shown,
        over_budget=over_budget,
        sources=intake.reports,
        unscored=scoring.unscored,
        scored=sum(ledger.records for ledger in ledgers),
        alerts=sum(ledger.alerts for ledger in ledgers),
        stray_alerts=sum(ledger.alerts for ledger in ledgers) - in_findings,
        remarks=remarks + days.remarks if days else remarks,
        notes=(*watchers.notes(), *scoring.notes),
        days=ranked_days,
    )


def _account_for_missing_models(scoring: Scoring, reading: ReadOptions, *, has_rules: bool) -> None:
    """What nothing has judged is an error, or "no cases" would hide it."""
    for source, kind in scoring.without_model.items():
        if reading.file_fields is not None or (has_rules and kind != files.KIND):
            scoring.notes[f"No model of {kind} was given, so none was used."] = None
        else:
            scoring.unscored[source] = (
                f"it takes a model of {kind}, or --rules, to scan it. "
                "`tocsin train FOLDER --label folder` makes a model"
            )


def _identities_only(batches: Iterable[Batch]) -> Iterator[Batch]:
    """No baseline is learned from files or mail, so their content need not wait on disk."""
    for batch in batches:
        if (kind := KINDS[batch.layout.kind]).stands_alone:
            batch = Batch(batch.layout, batch.table.select(*PROVENANCE, *kind.identity))
        yield batch


def _name_askers(reports: Sequence[SourceReport], models: Mapping[str, Model]) -> None:
    """A reader knows which kind was asked for, but not that a model asked."""
    for report, (name, model) in product(reports, models.items()):
        if report.error and report.error.endswith(f"{model.kind.name} were asked for"):
            report.error += f": {name} is a model of {model.kind.name}"


def _learn_then_score(
    intake: Intake,
    watchers: Watchers,
    seed: int,
    sink: ScoreSink | None,
    days: Days | None,
    progress: Progress,
    observers: Sequence[Observer],
) -> tuple[Scoring, _Findings]:
    with Spool() as spool, Baselines(seed) as baselines:
        batches = ahead(intake.records_in_context(except_kinds=without_context(())))
        batches = spool.keeping(_identities_only(observed(watchers.watching(batches), observers)))
        for batch in counted(batches, "Reading", progress):
            baselines.add(batch)
        findings = watchers.finish()
        baselines.learn(list(chain.from_iterable(findings.values())), progress)
        models = {family: first for family, (first, *_) in baselines.models.items()}
        scoring = Scoring(models, sink, kinds=baselines.kinds, days=days, observers=observers)
        scoring.notes |= dict.fromkeys(baselines.notes)
        baselines.score(counted(spool, "Scanning", progress), scoring)
    return scoring, findings
