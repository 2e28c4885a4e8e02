"""`tocsin convert`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console, options
from tocsin.records.reading import ReadOptions


def convert(
    inputs: options.Inputs,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .parquet or .csv file to write.")],
    kind: options.Kind = None,
    timezone: options.Timezone = "UTC",
    day_first: options.DayFirst = None,
) -> None:
    """Write the records as read, as one table."""
    from tocsin.pipeline.convert import uniform_tables
    from tocsin.pipeline.intake import Intake
    from tocsin.reports import files, summary

    intake = Intake(inputs, ReadOptions(kind, timezone, day_first))
    intake.refuse_overwriting(out)
    with console.progress_bar() as progress:
        files.write_tables(uniform_tables(intake, progress), out)
    console.say([*summary.reading(intake.reports), f"Wrote {out}."])
    intake.refuse_unread()
