"""Who ran a Linux account tool. Its own line does not say, but sudo's comes just before it."""

from datetime import timedelta

import polars as pl

from tocsin.rules.logs.columns import column, kept

_TOOLS = ["useradd", "adduser", "usermod", "gpasswd"]
_JUST_BEFORE = timedelta(seconds=10)
_HOSTS = 1 << 14

INVOKER, CLUE = " invoker", " clue"


class Invokers:
    def __init__(self) -> None:
        self._latest: pl.DataFrame | None = None

    def annotate(self, table: pl.DataFrame) -> pl.DataFrame:
        """Adds `INVOKER` and, where that was inferred, a `CLUE` that says how."""
        program, user = column(table, "program"), column(table, "user")
        is_command = (program == "sudo") & (column(table, "action") == "command")
        is_tool = program.is_in(_TOOLS) & (user.fill_null("root") == "root")
        rows = (
            table.with_columns(
                column(table, "time"),
                column(table, "host"),
                row=pl.when(is_tool).then(pl.int_range(pl.len())),
                is_command=is_command,
                user=user,
                object=column(table, "object"),
            )
            .filter(pl.col("is_command") | pl.col("row").is_not_null())
            .select("row", "time", kept(pl.col("host")), sudo=_sudo())
        )
        rows = rows if self._latest is None else self._latest.vstack(rows)
        commands = rows.filter(pl.col("row").is_null())
        self._latest = commands.unique("host", keep="last", maintain_order=True).tail(_HOSTS)
        sudo = pl.col("sudo").struct.field
        is_near = (pl.col("time") - sudo("time")).is_between(timedelta(0), _JUST_BEFORE)
        tools = (
            rows.with_columns(pl.col("sudo").forward_fill().over("host"))
            .drop_nulls("row")
            .select(
                "row",
                pl.when(is_near).then(sudo("user")).fill_null("root").alias(INVOKER),
                pl.when(is_near)
                .then(sudo("user") + " is named for having just run sudo " + sudo("command"))
                .alias(CLUE),
            )
        )
        nothing = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        return table.with_columns(
            nothing.clone().scatter(tools["row"], tools[name]).alias(name)
            for name in (INVOKER, CLUE)
        )


def _sudo() -> pl.Expr:
    command = kept(pl.col("object").fill_null(""))
    return pl.when("is_command").then(pl.struct("time", kept(pl.col("user")), command=command))
