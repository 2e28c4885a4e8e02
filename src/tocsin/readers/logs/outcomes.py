"""The columns `outcome` and `category`, from conditions on a format's own."""

import polars as pl

from tocsin.records import events


def outcome(is_success: pl.Expr, is_failure: pl.Expr) -> pl.Expr:
    words = pl.when(is_failure).then(pl.lit("failure")).when(is_success).then(pl.lit("success"))
    return words.cast(events.OUTCOME)


def logon_if(is_logon: pl.Expr) -> pl.Expr:
    return pl.when(is_logon).then(pl.lit(events.LOGON))
