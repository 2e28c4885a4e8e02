"""`train --from`: what a training takes over from the stored model that it goes on from."""

import os
from dataclasses import replace

from tocsin.features.language.encoder import LanguageEncoder
from tocsin.model.model import Model
from tocsin.pipeline.scan import open_models, reading_for
from tocsin.pipeline.train_options import TrainOptions
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions


def going_on(
    start: Model | str | os.PathLike[str] | None,
    false_alarm_rate: float | None,
    options: TrainOptions,
    reading: ReadOptions,
) -> tuple[TrainOptions, ReadOptions]:
    """The settings, with the method, kind and entity of `start`, and its rate if none is given."""
    if start is not None:
        models = open_models([start])
        (model,) = models.values()
        _check(model, options, reading)
        method, rate = model.manifest.training.method, model.manifest.false_alarm_rate
        options = replace(options, start=model, method=method, false_alarm_rate=rate)
        reading = reading_for(models, reading)
    if false_alarm_rate is not None:
        options = replace(options, false_alarm_rate=false_alarm_rate)
    return options, reading


def _check(model: Model, options: TrainOptions, reading: ReadOptions) -> None:
    manifest = model.manifest
    method = manifest.training.method
    if not isinstance(model.encoder, LanguageEncoder):
        raise InputError(
            "--from goes on only from a language model of logs, such as --method lstm. This is a "
            f"{method} model of {manifest.kind}: train on the old and the new inputs together"
        )
    if options.label or options.windows is not None:
        raise InputError("--from goes on without labels: leave out --label, --bag and --windows")
    if options.method not in (TrainOptions.method, method):
        raise InputError(f"the model of --from is a {method}, and cannot become a {options.method}")
    if manifest.entity and reading.entity not in (None, manifest.entity):
        raise InputError(f"the model of --from was trained with --entity {manifest.entity}")
    if options.ignore:
        raise InputError("with --from, the fields are those of that model: leave out --ignore")
