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
from tocsin.records.reading import SourceReport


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
    sample = Sample(
        label=options.label, ignore=options.ignore, seed=options.seed, rows=limits.TRAINING_RECORDS
    )
    watchers = Watchers(())
    batches = counted(ahead(intake.records_in_context()), "Reading", progress)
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
