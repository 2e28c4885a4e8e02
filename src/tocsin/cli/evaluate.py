"""`tocsin evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console, options, storing
from tocsin.records.reading import ReadOptions


def evaluate(
    inputs: options.Inputs,
    model: Annotated[Path, typer.Option(metavar="DIR", help="A model from `tocsin train`.")],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The labels' column, or `folder` for each file's."),
    ] = None,
    windows: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Incident windows, as a rough truth without labels."),
    ] = None,
    benign: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A label that is benign. May be repeated."),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Compare the error rates of its values; `src_ip/24` for subnets. May be repeated.",
        ),
    ] = None,
    base_rate: Annotated[
        float | None,
        typer.Option(
            metavar="R", help="The share of your records that are threats, such as 0.001."
        ),
    ] = None,
    records_per_day: Annotated[
        float | None,
        typer.Option(metavar="N", help="Your volume. By default, that of the input's times."),
    ] = None,
    training: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT",
            help="What the model learned from, for exact leaks and a fair baseline. "
            "May be repeated.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")
    ] = None,
    home_net: storing.HomeNet = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For samples and intervals.")] = 0,
    kind: options.Kind = None,
    entity: options.Entity = None,
    timezone: options.Timezone = "UTC",
    day_first: options.DayFirst = None,
) -> None:
    """Measure a model on labelled records, and say whether to deploy it.

    Exits 0 whatever the verdict, and 2 on an error.
    """
    from tocsin.api.evaluating import evaluated
    from tocsin.assess.evaluation.run import EvaluationOptions
    from tocsin.reports import summary
    from tocsin.reports.evaluation import evaluation_lines

    settings = EvaluationOptions(
        label,
        benign or (),
        windows,
        group or (),
        seed=seed,
        home_net=storing.networks(home_net),
        base_rate=base_rate,
        records_per_day=records_per_day,
    )
    reading = ReadOptions(kind, timezone, day_first, entity=entity)
    with console.progress_bar() as progress:
        found, scan = evaluated(
            inputs, model, settings, training or None, report, reading, progress
        )
    if as_json:
        with console.standard_output() as stream:
            stream.write(f"{json.dumps(found.as_dict(), allow_nan=False)}\n".encode())
    else:
        console.show(evaluation_lines(found))
    written = [f"Wrote the report to {report}."] if report else []
    console.say([*summary.reading(scan.sources), *scan.notes, *written])
