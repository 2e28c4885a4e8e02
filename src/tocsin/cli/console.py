"""Results to standard output; progress, summaries and errors to standard error."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

import typer

if TYPE_CHECKING:
    from tocsin.alerts.cases import Case
    from tocsin.pipeline.progress import Progress
    from tocsin.reports.text import Line

EXIT_CASES, EXIT_ERROR = 1, 2


def say(lines: Iterable[str]) -> None:
    from tocsin.reports.escaping import for_terminal

    for line in lines:
        typer.echo(for_terminal(line), err=True)


def say_error(message: str) -> None:
    say(f"tocsin: {line}" for line in message.splitlines())


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """Holds results back to the end. A reader that has left, as `head` does, is no error."""
    held = io.BytesIO()
    yield held
    try:
        sys.stdout.buffer.write(held.getvalue())
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # or Python would try again, and complain, as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(lines: Iterable["Line"]) -> None:
    """Print a table in colour, wrapped to the terminal; or as it is, into a file or pipe."""
    if not sys.stdout.isatty():
        from tocsin.reports.text import plain

        with standard_output() as stream:
            stream.write(plain(lines).encode())
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    for line in lines:
        row = Table.grid()
        row.add_column(no_wrap=True, min_width=len(line.margin))
        row.add_column(overflow="fold")
        margin = Text(line.margin)
        margin.highlight_regex(r"\S.*\S", line.margin_style)
        row.add_row(margin, Text(line.text, line.style))
        console.print(row)


def announce(cases: Sequence["Case"], format: str) -> None:
    """Print some cases at once, in a format that has no header and no end."""
    from tocsin.reports import formats, text

    if cases and format == "table":
        show(text.table_lines(cases))
    elif cases:
        with standard_output() as stream:
            stream.write(formats.render(cases, format).encode())


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar that vanishes when the job ends, shown only to a person."""
    if not sys.stderr.isatty():
        from tocsin.pipeline.progress import silent

        yield silent
        return

    from rich import progress
    from rich.console import Console

    columns = (progress.TextColumn("{task.description}"), progress.BarColumn())
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                for finished in tasks.values():
                    bar.remove_task(finished)
                tasks.clear()
                tasks[stage] = bar.add_task(stage, total=total)
            label = f"{stage}: {done:,} records" if done and total is None else stage
            bar.update(tasks[stage], description=label, completed=done, total=total)

        yield update
