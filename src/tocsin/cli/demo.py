"""`tocsin demo`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import console
from tocsin.cli.scan import scan


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write the synthetic logs.")
    ] = Path("tocsin-demo"),
) -> None:
    """Write a synthetic site with planted incidents, and scan it."""
    from tocsin.synthetic import incidents, site

    history, today = site.write_site(out)
    planted = [f"  {incident.story}" for incident in incidents.PLANTED]
    console.say([f"Wrote a synthetic office to {out}. Planted in {today.name}:", *planted, ""])
    with suppress(typer.Exit):  # here, cases are what was hoped for
        scan([str(today)])
    model = shlex.quote(str(out / "model"))
    console.say(
        [
            "",
            "Next, learn from the day before and scan with that:",
            f"  tocsin train {shlex.quote(str(history))} --out {model}",
            f"  tocsin scan {shlex.quote(str(today))} --model {model}",
        ]
    )
