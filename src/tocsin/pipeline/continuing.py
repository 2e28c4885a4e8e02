"""`train --from`: what a training takes over from the stored model that it goes on from."""

import os
from dataclasses import replace

from tocsin.features.language.encoder import LanguageEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model
from tocsin.pipeline.scan import open_models, reading_for
from tocsin.pipeline.train_options import TrainOptions
from tocsin.pipeline.verdicts import WITHOUT_REVISING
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
        if options.label and false_alarm_rate not in (None, model.manifest.false_alarm_rate):
            raise InputError("verdicts keep the model's threshold: leave out --false-alarm-rate")
        method, rate = model.manifest.training.method, model.manifest.false_alarm_rate
        options = replace(options, start=model, method=method, false_alarm_rate=rate)
        reading = reading_for(models, reading)
    if false_alarm_rate is not None:
        options = replace(options, false_alarm_rate=false_alarm_rate)
    return options, reading


def _check(model: Model, options: TrainOptions, reading: ReadOptions) -> None:
    manifest = model.manifest
    method = manifest.training.method
    if isinstance(model.encoder, LanguageEncoder):
        if options.label or options.windows is not None:
            raise InputError(
                "a language model goes on without labels: leave out --label, --bag and --windows. "
                f"{WITHOUT_REVISING}"
            )
    elif manifest.kind != "flows" or not isinstance(model.encoder, TableEncoder):
        what = "payloads" if model.reads_payload else manifest.kind
        raise InputError(
            "--from goes on only from a language model of logs, such as --method lstm, or with "
            f"verdicts from a model of flows or tables. This is a {method} model of {what}: "
            f"train on the old and the new inputs together. {WITHOUT_REVISING}"
        )
    elif not options.label or options.bag or reading.payload:
        raise InputError(
            "--from goes on from a model of flows or tables only with verdicts: give the file of "
            "`tocsin export labels` and --label label, without --windows, --bag or --payload. "
            "To learn more traffic, train on the old and the new inputs together"
        )
    elif manifest.calibrations[0].threshold is None:
        raise InputError(
            "the model of --from has no benign class, so every record is an alert whatever the "
            "verdicts: train it again with benign records"
        )
    if options.method not in (TrainOptions.method, method):
        raise InputError(f"the model of --from is a {method}, and cannot become a {options.method}")
    if manifest.entity and reading.entity not in (None, manifest.entity):
        raise InputError(f"the model of --from was trained with --entity {manifest.entity}")
    if options.ignore:
        raise InputError("with --from, the fields are those of that model: leave out --ignore")
