"""The fields of sudo's lines: `ann : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/id -u`."""

import polars as pl

from tocsin.rules.logs.columns import column

_ITEMS = ("USER", "GROUP", "COMMAND", "PWD", "TTY")
# Only in capitals, as sudo writes them: `user` is the schema's column, and says who ran it.
RENAMES = {item: f"sudo.{item}" for item in _ITEMS}
FIELDS = {name: item for item, name in RENAMES.items()}


def readings(table: pl.DataFrame, name: str) -> pl.Series:
    """A folder's name can imitate an item, so each event has a list with every reading."""
    item = FIELDS[name]
    message = pl.when(column(table, "program") == "sudo").then(column(table, "message"))
    rests = message.str.replace(" : ", " ; ", literal=True).str.split(f" ; {item}=").list.slice(1)
    if item != "COMMAND":
        rests = rests.list.eval(pl.element().str.replace("(?s) ; .*", ""))
    return table.with_columns(readings=rests)["readings"]
