"""Training, from inputs to a model."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

from tocsin.model.model import Model
from tocsin.pipeline.ahead import ahead
from tocsin.pipeline.fitting import TrainOptions, fit_model
from tocsin.pipeline.intake import Intake
from tocsin.pipeline.progress import Progress, counted, silent
from tocsin.pipeline.sample import Sample
from tocsin.pipeline.watchers import Watchers
from tocsin.records import limits, wording
from tocsin.records.errors import InputError
from tocsin.records.reading import SourceReport, payload_column

# The net draws no more rows than these in its longest training.
PAYLOAD_RECORDS = 250_000


@dataclass(frozen=True)
class TrainResult:
    """A model, and the account of its training.

    Attributes:
        unused: The columns that are no features, beside identities and those ignored.
        partial: Those left out because only some inputs have them.
    """

    model: Model
    sources: tuple[SourceReport, ...]
    remarks: Counter[str]
    unused: tuple[str, ...]
    partial: tuple[str, ...]


def train(intake: Intake, options: TrainOptions, progress: Progress = silent) -> TrainResult:
    payload = intake.options.payload
    if payload:
        _check_for_payloads(options)
    sample = Sample(
        label=options.label,
        ignore=options.ignore,
        seed=options.seed,
        rows=PAYLOAD_RECORDS if payload else limits.TRAINING_RECORDS,
        payload=payload,
    )
    watchers = Watchers(())
    records = intake.records() if payload else intake.records_in_context()
    batches = counted(ahead(records), "Reading", progress)
    for batch in batches if options.label else watchers.watching(batches):
        sample.add(batch)
    intake.refuse_unread()
    if sample.layouts and sample.unseen_ignores:
        raise InputError(
            f"there is no column {', '.join(sorted(sample.unseen_ignores))} to ignore. "
            f"As read, the features are {wording.listing(sample.features, 100)}"
        )
    suspects = list(chain.from_iterable(watchers.finish().values()))
    model, left_out = fit_model(sample, suspects, options, progress, portable=True)
    return TrainResult(
        model,
        intake.reports,
        intake.remarks() + left_out,
        tuple(sample.unused),
        tuple(sample.partial),
    )


def _check_for_payloads(options: TrainOptions) -> None:
    if options.label is None:
        raise InputError("--payload trains a classifier, so it needs --label, --windows or --bag")
    if payload_column([options.label, *options.ignore]):
        raise InputError("with --payload, the payload can be neither the label nor ignored")
