"""Training a ranking, on a store's verdicts or on windows."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tocsin.alerts.cases import Case
from tocsin.model.folder import check_destination
from tocsin.pipeline import ranking
from tocsin.pipeline.intake import Inputs, Intake
from tocsin.pipeline.progress import Progress, silent
from tocsin.pipeline.scan import ScanOptions, reading_for
from tocsin.readers.windows import WindowsInput, read_windows
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions
from tocsin.store.store import Store
from tocsin.store.verdicts import Status


def train_ranking(
    inputs: Inputs,
    out: str | os.PathLike[str] | None,
    models: Sequence[ranking.Given],
    windows: WindowsInput,
    benign: Sequence[str],
    store: str | os.PathLike[str] | None,
    options: ScanOptions,
    reading: ReadOptions,
    progress: Progress = silent,
) -> ranking.RankingResult:
    for_scanning = {"INPUT": inputs is not None, "--windows": windows is not None}
    if store is None and not all(for_scanning.values()):
        raise InputError("--rank learns from INPUT... with --windows FILE, or from --store FILE")
    for_scanning |= {"--model": bool(models), "--rules": bool(options.rules)}
    for name in (name for name, is_given in for_scanning.items() if is_given and store):
        raise InputError(f"{name} is of no use with --store, which has the cases already")
    if out is not None:
        check_destination(Path(out))
        if os.path.realpath(out) in {
            os.path.realpath(each) for each in models if isinstance(each, str | os.PathLike)
        }:
            raise InputError(f"{out} is one of the models; write the ranking somewhere else")
    if store is not None:
        with Store(store) as opened:
            result = ranking.train_from_verdicts(verdicts(opened), options.seed, progress)
    else:
        named, _ = ranking.open_with_ranker(models)
        typed = read_windows(windows, reading, benign)
        intake = Intake(inputs, reading_for(named, reading))
        result = ranking.train_from_windows(intake, named, options, typed, progress)
    if out is not None:
        result.ranker.save(out)
    return result


def verdicts(store: Store) -> Iterator[tuple[Case, bool]]:
    """Each case that stands as true or false, and which."""
    for stored, _ in store.judged():
        if stored.status in (Status.TRUE, Status.FALSE):
            yield stored.case, stored.status is Status.TRUE
