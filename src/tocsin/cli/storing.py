"""Options that the commands of the store share."""

from pathlib import Path
from typing import Annotated

import typer

Store = Annotated[Path, typer.Option(metavar="FILE", envvar="TOCSIN_STORE", help="The case store.")]
Allow = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="An allow-list: CSV of what to suppress. May be repeated."),
]
HomeNet = Annotated[
    list[str] | None,
    typer.Option(metavar="CIDR,...", help="Your own networks. By default they are inferred."),
]


def networks(home_net: list[str] | None) -> list[str]:
    parts = (part.strip() for given in home_net or () for part in given.split(","))
    return [part for part in parts if part]
