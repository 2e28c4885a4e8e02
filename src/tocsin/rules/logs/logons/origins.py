"""What the ledger knows of where each logon came from."""

import polars as pl

from tocsin.rules.home import PRIVATE
from tocsin.rules.logs.logons.ledger import Accounts

_ADDRESS = r"^(?:[0-9]{1,3}\.){3}[0-9]{1,3}$|:"
_LOCAL_DOMAIN = r"(?i)\.(?:local|localdomain|lan|home|corp|internal|intranet|arpa)$"


def is_private() -> pl.Expr:
    """Private addresses, bare machine names, and names in a local domain or the host's own."""
    origin = pl.col("origin").str.replace(r"(?i)^::ffff:", "")

    def domain(name: pl.Expr) -> pl.Expr:
        return name.str.to_lowercase().str.extract(r"\.([^.]+\.[^.]+)$")

    is_own_name = (
        ~origin.str.contains(".", literal=True)
        | origin.str.contains(_LOCAL_DOMAIN)
        | (domain(origin) == domain(pl.col("host"))).fill_null(False)
    )
    by_form = pl.when(origin.str.contains(_ADDRESS)).then(origin.str.contains(PRIVATE))
    return pl.col("is_local") | by_form.otherwise(is_own_name)


def with_history(rows: pl.DataFrame, accounts: Accounts) -> pl.DataFrame:
    """Adds when the pair, the origin and the account first got in, and how many use the origin."""
    arrivals, first = accounts.arrivals, pl.col("at").min()
    histories = {
        "pair": arrivals.select("pair", pair_since="at"),
        "origin": arrivals.group_by("origin").agg(origin_since=first, origin_users=pl.len()),
        "account": arrivals.group_by("account").agg(account_since=first),
    }
    for key, history in histories.items():
        rows = rows.join(history, key, "left", maintain_order="left")
    return rows.with_columns(pl.col("origin_users").fill_null(0), is_private=is_private())


def got_in_before(key: str) -> pl.Expr:
    return (pl.col(f"{key}_since") < pl.col("start")).fill_null(False)
