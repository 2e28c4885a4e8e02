"""The Python API. Each function takes paths or polars, pandas and Arrow tables, or a list."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from tocsin.alerts.incidents import Review
from tocsin.alerts.ranking import Ranker
from tocsin.model.folder import check_destination
from tocsin.model.model import Model
from tocsin.pipeline import scan as scanning
from tocsin.pipeline import train as training
from tocsin.pipeline.ahead import ahead
from tocsin.pipeline.continuing import going_on
from tocsin.pipeline.convert import tables_for, uniform_tables
from tocsin.pipeline.intake import Inputs, Intake
from tocsin.pipeline.overview import Overview, fingerprints
from tocsin.pipeline.ranking import Given, open_with_ranker
from tocsin.pipeline.review import review_inputs
from tocsin.pipeline.scan import ScanOptions, ScanResult
from tocsin.pipeline.scoring import Scoring, without_context
from tocsin.pipeline.train_options import TrainOptions
from tocsin.readers.windows import WindowsInput, read_windows
from tocsin.records.allowing import Suppression
from tocsin.records.errors import InputError, InputWarning
from tocsin.records.given import listed
from tocsin.records.reading import ReadOptions, SourceReport
from tocsin.reports import files, summary
from tocsin.reports.ranking import doubts
from tocsin.service.cluster import scan_function
from tocsin.store import Store, ranking
from tocsin.store.keeping import Keeping
from tocsin.store.timelines import Pivot, Timeline, read_timeline, stored_timeline

PathLike = str | os.PathLike[str]
Models = Given | Sequence[Given] | None


def read(
    inputs: Inputs, *, payload: bool = False, reading: ReadOptions = ReadOptions()
) -> pl.DataFrame:
    """The records as one table. A file of which nothing can be read raises `InputError`."""
    intake = _intake(inputs, reading, payload)
    table = pl.concat(uniform_tables(intake))
    intake.refuse_unread()
    _warn(summary.losses(intake.reports))
    return table


def convert(
    inputs: Inputs, out: PathLike, *, payload: bool = False, reading: ReadOptions = ReadOptions()
) -> tuple[SourceReport, ...]:
    """Write the records as `.parquet` or `.csv`, and return what became of each input."""
    intake = _intake(inputs, reading, payload)
    intake.refuse_overwriting(out)
    files.write_tables(tables_for(out, intake), out)
    _warn_of_sources(intake.reports)
    return intake.reports


def train(
    inputs: Inputs,
    out: PathLike | None = None,
    *,
    label: str | None = None,
    windows: WindowsInput | None = None,
    bag: str | None = None,
    benign: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    false_alarm_rate: float | None = None,
    method: str = TrainOptions.method,
    start: Model | PathLike | None = None,
    payload: bool = False,
    seed: int = 0,
    reading: ReadOptions = ReadOptions(),
) -> Model:
    """Learn a model, and save it if `out` is given.

    It learns from the column `label`, from incident `windows`, from the labels of the bags that
    the column `bag` names, or from no labels.
    With `payload`, it learns from each flow's first 784 bytes in place of its other fields.
    With `start`, it revises that model by exported verdicts, or goes on training a language
    model of logs, and keeps its settings.
    Otherwise the false-alarm rate is 0.001 unless given.
    """
    if out is not None:
        check_destination(Path(out))
    options = TrainOptions(
        label, listed(benign), listed(ignore), method=method, seed=seed, windows=windows, bag=bag
    )
    options, reading = going_on(start, false_alarm_rate, options, reading)
    result = training.train(_intake(inputs, reading, payload), options)
    _warn([*summary.losses(result.sources), *summary.doubts(result)])
    if out is not None:
        result.model.save(out)
    return result.model


def train_ranking(
    inputs: Inputs = None,
    out: PathLike | None = None,
    *,
    model: Models = None,
    windows: WindowsInput | None = None,
    store: PathLike | None = None,
    rules: PathLike | Sequence[PathLike] = (),
    home_net: str | Sequence[str] = (),
    benign: str | Sequence[str] = (),
    seed: int = 0,
    reading: ReadOptions = ReadOptions(),
) -> Ranker:
    """Learn to order cases, and save that if `out` is given. `scan` takes it among its models.

    It learns from the cases of `inputs` and their incident `windows`, or from a `store`'s verdicts.
    """
    paths = listed(rules)
    options = ScanOptions(listed(home_net), seed=seed, rules=paths)
    result = ranking.train_ranking(
        inputs, out, _models(model), windows, listed(benign), store, options, reading
    )
    _warn(summary.losses(result.scan.sources if result.scan else ()))
    _warn([*result.notes, *doubts(result.ranker)])
    return result.ranker


def review(
    inputs: Inputs,
    model: Model | PathLike,
    windows: WindowsInput,
    *,
    benign: str | Sequence[str] = (),
    reading: ReadOptions = ReadOptions(),
) -> Review:
    """What the model finds in incident windows, and where else it finds the same."""
    models = scanning.open_models([model])
    intake = Intake(inputs, scanning.reading_for(models, reading))
    typed = read_windows(windows, reading, listed(benign))
    result = review_inputs(intake, next(iter(models.values())), typed)
    _warn(summary.losses(intake.reports))
    return result


def load(path: PathLike) -> Model:
    """Open a model folder. A damaged one raises `ModelError`."""
    return Model.load(path)


def scan(
    inputs: Inputs,
    model: Models = None,
    *,
    home_net: str | Sequence[str] = (),
    budget: int = ScanOptions.budget,
    rules: PathLike | Sequence[PathLike] = (),
    allow: PathLike | Suppression | Sequence[PathLike | Suppression] = (),
    store: PathLike | None = None,
    scores: PathLike | None = None,
    report: PathLike | None = None,
    days: bool = False,
    cluster: str | None = None,
    by_sensor: bool = False,
    seed: int = 0,
    reading: ReadOptions = ReadOptions(),
) -> ScanResult:
    """Ranked cases. Without a model, what is usual is first learned from the input itself.

    `allow` takes suppressions and allow-list files. `store` keeps the cases, and adds its own
    suppressions. `report` is an HTML file to write. With `days`, the result also ranks each
    entity's days. `cluster` is the address of a Dask scheduler, whose workers then do the work.
    With `by_sensor`, each named folder is scanned by itself, and the cases are joined.
    """
    models, ranker = open_with_ranker(_models(model))
    intake = Intake(inputs, scanning.reading_for(models, reading))
    outputs = [path for path in (scores, report) if path is not None]
    intake.refuse_clashing(outputs, "scores and report")
    paths = listed(rules)
    options = ScanOptions(listed(home_net), budget, seed, paths, days, ranker=ranker)
    allowed = listed(allow)
    given = [each for each in allowed if isinstance(each, Suppression)]
    lists = [each for each in allowed if not isinstance(each, Suppression)]
    overview = Overview()
    with Keeping(intake, store, lists, outputs) as keeping:
        options = replace(options, allow=[*given, *keeping.allow])
        observers = [*keeping.observers, *([] if report is None else [overview])]
        with nullcontext() if report is None else files.replacing(report) as page:
            with files.csv_file(scores) as sink:
                scan = scan_function(cluster, by_sensor=by_sensor)
                result = scan(intake, models, options, sink=sink, observers=observers)
            if page:
                from tocsin.reports.html.report import as_html

                hashes = fingerprints(intake.inputs)
                page.write(as_html(result.cases, result, overview, hashes).encode())
        _warn(keeping.keep(result, list(summary.scanning(result)), given)[1:])
    _warn(summary.expiries(result.sifted))
    _warn_of_sources(result.sources)
    _warn(f"{name}: {why}" for name, why in result.unscored.items())
    return result


def score(
    inputs: Inputs, model: Model | PathLike, *, reading: ReadOptions = ReadOptions()
) -> pl.DataFrame:
    """A row per record, as `--scores` writes them, without the work of making cases."""
    models = scanning.open_models([model])
    intake = Intake(inputs, scanning.reading_for(models, reading))
    rows: list[pl.DataFrame] = []
    scoring = Scoring(models, rows.append)
    for batch in ahead(intake.records_in_context(except_kinds=without_context(models.values()))):
        scoring.score(batch, list(models))
    intake.refuse_unread()
    for name, why in scoring.unscored.items():
        raise InputError(f"{name}: {why}")
    for name, kind in scoring.without_model.items():
        raise InputError(f"{name}: it takes a model of {kind} to score it")
    _warn(summary.losses(intake.reports))
    return pl.concat(rows)


def timeline(
    source: Store | Inputs,
    *,
    host: str | None = None,
    user: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = Pivot.limit,
    reading: ReadOptions = ReadOptions(),
) -> Timeline:
    """One host's, network's or user's records in order; from a store, with their findings."""
    pivot = Pivot(host, user, since, until, limit)
    if isinstance(source, Store):
        return stored_timeline(source, pivot)
    intake = Intake(source, reading)
    found = read_timeline(ahead(intake.records()), pivot)
    intake.refuse_unread()
    _warn(summary.losses(intake.reports))
    return found


def _intake(inputs: Inputs, reading: ReadOptions, payload: bool) -> Intake:
    return Intake(inputs, replace(reading, payload=payload or reading.payload))


def _models(given: Models) -> Sequence[Given]:
    return [] if given is None else listed(given)


def _warn_of_sources(reports: Sequence[SourceReport]) -> None:
    _warn([*summary.losses(reports), *(f"{r.name}: {r.error}" for r in reports if r.error)], 4)


def _warn(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=stacklevel)
