"""Arguments and options that several commands take."""

from typing import Annotated

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...",
        help="Captures, logs, tables, mail or any files; folders of them; - for standard input.",
        show_default=False,
    ),
]
Kind = Annotated[
    str | None,
    typer.Option(
        "--kind", metavar="flows|events|files|byteplots|mail", help="What to take the inputs for."
    ),
]
Entity = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that says whose events they are.")
]
Timezone = Annotated[
    str, typer.Option(metavar="ZONE", help="The zone of times that are written without one.")
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="How to read dates such as 01/02/2024, where the file does not settle it.",
        show_default=False,
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")]
