"""`tocsin convert`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console, options
from tocsin.records.reading import ReadOptions


def convert(
    inputs: options.Inputs,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .parquet or .csv file to write.")],
    payload: Annotated[
        bool, typer.Option("--payload", help="Also write each flow's first 784 bytes of content.")
    ] = False,
    kind: options.Kind = None,
    entity: options.Entity = None,
    timezone: options.Timezone = "UTC",
    day_first: options.DayFirst = None,
) -> None:
    """Write the records as read, as one table."""
    from tocsin.pipeline.convert import tables_for
    from tocsin.pipeline.intake import Intake
    from tocsin.reports import files, summary

    intake = Intake(inputs, ReadOptions(kind, timezone, day_first, payload, entity))
    intake.refuse_overwriting(out)
    with console.progress_bar() as progress:
        files.write_tables(tables_for(out, intake, progress), out)
    console.say([*summary.reading(intake.reports), f"Wrote {out}."])
    intake.refuse_unread()
