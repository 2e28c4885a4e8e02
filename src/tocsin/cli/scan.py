"""`tocsin scan`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console, options
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    OCSF = "ocsf"


def scan(
    inputs: options.Inputs,
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A model from `tocsin train`. May be repeated."),
    ] = None,
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="How to write the cases.")
    ] = Format.TABLE,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the cases to this file.")
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write each record's score, as CSV.")
    ] = None,
    days: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also rank each user's or host's days, as CSV."),
    ] = None,
    home_net: Annotated[
        list[str] | None,
        typer.Option(metavar="CIDR,...", help="Your own networks. By default they are inferred."),
    ] = None,
    budget: Annotated[
        int, typer.Option(metavar="N", help="The most cases a day. High severity is never cut.")
    ] = 10,
    rules: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Sigma or YARA rules, or lists of indicators. May be repeated."
        ),
    ] = None,
    seed: options.Seed = 0,
    kind: options.Kind = None,
    entity: options.Entity = None,
    timezone: options.Timezone = "UTC",
    day_first: options.DayFirst = None,
) -> None:
    """Print ranked cases, with reasons.

    Without a model, first learn what is usual from the input itself.
    Exits 0 with no case, 1 with cases and 2 on an error.
    """
    from tocsin.pipeline import scan as scanning
    from tocsin.pipeline.intake import Intake
    from tocsin.reports import files, formats, summary, text

    networks = [part.strip() for given in home_net or () for part in given.split(",")]
    settings = scanning.ScanOptions(
        [part for part in networks if part], budget, seed, rules or (), days is not None
    )
    models = scanning.open_models(model or [])
    reading = ReadOptions(kind, timezone, day_first, entity=entity)
    intake = Intake(inputs, scanning.reading_for(models, reading))
    outputs = [path for path in (out, scores, days) if path]
    for path in outputs:
        intake.refuse_overwriting(path)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--days, --out and --scores need a file each")
    with files.replacing(out) if out else console.standard_output() as destination:
        with files.csv_file(scores) as sink, files.csv_file(days) as write_days:
            with console.progress_bar() as progress:
                result = scanning.scan(intake, models, settings, sink=sink, progress=progress)
            if write_days and result.days is not None:
                write_days(result.days)
        if format is Format.TABLE and not out:
            console.show(text.table_lines(result.cases))
        else:
            destination.write(formats.render(result.cases, format).encode())
    console.say(summary.scanning(result))
    if result.errors:
        raise InputError("\n".join(f"{name}: {why}" for name, why in result.errors.items()))
    if result.cases or result.over_budget:
        raise typer.Exit(console.EXIT_CASES)
