"""`tocsin train`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console, options
from tocsin.records.reading import ReadOptions


def train(
    inputs: options.Inputs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The labels' column, or `folder` for each file's."),
    ] = None,
    benign: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A label that is benign. May be repeated."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column not to learn from. May be repeated."),
    ] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(metavar="R", help="The share of benign records that may alert.")
    ] = 0.001,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="`default`, or `mlp` for the plain 128-64 net.")
    ] = "default",
    payload: Annotated[
        bool, typer.Option("--payload", help="Learn from each flow's first 784 bytes of content.")
    ] = False,
    seed: options.Seed = 0,
    kind: options.Kind = None,
    timezone: options.Timezone = "UTC",
    day_first: options.DayFirst = None,
) -> None:
    """Learn a model, with labels or without."""
    from tocsin.model.folder import check_destination
    from tocsin.pipeline import train as training
    from tocsin.pipeline.fitting import TrainOptions
    from tocsin.pipeline.intake import Intake
    from tocsin.reports import summary

    settings = TrainOptions(label, benign or (), ignore or (), false_alarm_rate, method, seed)
    check_destination(out)
    intake = Intake(inputs, ReadOptions(kind, timezone, day_first, payload))
    with console.progress_bar() as progress:
        result = training.train(intake, settings, progress)
    result.model.save(out)
    console.say([*summary.training(result), f"Wrote the model to {out}."])
