"""Where links really lead, and the ways in which they and senders pass for something else."""

import polars as pl

from tocsin.features.mail import fields
from tocsin.features.mail.domains import brand_in, domain_of, survey
from tocsin.features.mail.fields import Field

Piece = tuple[pl.LazyFrame, Field, pl.Expr]

_LINK_CHARACTERS = 200
# As a browser takes it: slashes may lean either way, and the host follows the last @.
_AUTHORITY = r"^(?:https?:[/\\]*|ftp:[/\\]*|//)[^/\\?#]+|^www\.[^/\\?#]+"
_SCHEME, _PORT = r"^(?:[a-z]+:)?[/\\]*", r":[0-9]*$"
# A link's text that reads as an address. With any ending, "report.pdf" would be one.
_SHOWN_HOST = (
    r"^\W*(?:https?://[^\s/?#:@]+|www\.[\w.-]+"
    r"|(?:[\w-]+\.)+(?:com|net|org|gov|edu|co\.[a-z]{2})(?:\.[a-z]{2})?\b)"
)
_HOST_CHARACTERS = 253


def links_and_tricks(table: pl.DataFrame) -> list[Piece]:
    """The passages about links and senders. A trick's passage is the wording of its reason."""
    col = pl.col
    links = _links(table)
    claimed = col("sender_name").str.to_lowercase().str.extract(r"@((?:[\w-]+\.)+[a-z]{2,})")
    parties = table.select(
        "row",
        "sender",
        "reply_to",
        "sender_name",
        from_host=domain_of(col("sender")).str.tail(_HOST_CHARACTERS),
        to_host=domain_of(col("recipient")).str.tail(_HOST_CHARACTERS),
        reply_host=domain_of(col("reply_to")).str.tail(_HOST_CHARACTERS),
        claimed_host=claimed.str.tail(_HOST_CHARACTERS),
    )
    hosts = survey(pl.concat([c for t in (links, parties) for c in t if c.name.endswith("_host")]))
    parties = _surveyed(parties, hosts)
    around = parties.select("from_site", "to_site", "to_name", "to_look")
    links = _surveyed(links, hosts).hstack(around[links["row"]])

    def trick(rows: pl.DataFrame, field: Field, is_so: pl.Expr, text: pl.Expr) -> Piece:
        return rows.lazy().filter(is_so), field, text

    def instead(role: str) -> pl.Expr:
        return col(f"{role}_site") != col("from_site")

    brand, link = brand_in(col("sender_name")), col("link_host")
    return [
        trick(
            parties,
            fields.REPLY_ELSEWHERE,
            instead("reply"),
            pl.format("{}, not to the sender's domain {}", "reply_to", "from_site"),
        ),
        trick(
            parties,
            fields.NAME_IS_ADDRESS,
            instead("claimed"),
            pl.format("an address at {}, but it is from {}", "claimed_host", "from_host"),
        ),
        trick(
            parties,
            fields.NAME_IS_BRAND,
            ~col("from_name").str.starts_with(brand),
            pl.format("{}, but it is from {}", brand, "from_host"),
        ),
        trick(parties, fields.SENDER_IMITATES, *_imitation("from")),
        trick(
            links,
            fields.LINK_MISLEADS,
            col("shown_site") != col("link_site"),
            pl.format("{} but leads to {}", "shown_host", link),
        ),
        trick(links, fields.LINK_IMITATES, *_imitation("link")),
        trick(
            links,
            fields.LINK_USERINFO,
            col("authority").str.contains("@", literal=True),
            pl.format("an @: {} leads to {}", col("authority").str.head(60), link),
        ),
        trick(links, fields.LINK_ADDRESS, col("link_is_address"), link),
        trick(links, fields.LINK_ENCODED, link.str.contains(r"xn--|%|[^\x00-\x7f]"), link),
        trick(
            links,
            fields.LINK_PORT,
            ~col("port").is_in(["", "80", "443"]),
            pl.format("{} of {}", "port", link),
        ),
        trick(
            links,
            fields.LINK_SCRIPT,
            col("target").str.contains(r"^(?:javascript:|vbscript:|data:text)"),
            col("target"),
        ),
        trick(links, fields.LINK_HOME, col("link_site") == col("from_site"), link),
        trick(links, fields.SITE, col("link_site").ne_missing(col("to_site")), col("link_site")),
        trick(links, fields.TARGET, col("is_html"), col("target").str.head(_LINK_CHARACTERS)),
    ]


def _links(table: pl.DataFrame) -> pl.DataFrame:
    target, place = pl.col("target"), pl.col("place")
    shown = pl.col("shown").str.to_lowercase().str.extract(_SHOWN_HOST, 0)
    return (
        table.lazy()
        .select("row", "links")
        .explode("links")
        .unnest("links")
        .drop_nulls("target")
        .with_columns(target.str.strip_chars().str.to_lowercase())
        .with_columns(authority=target.str.extract(_AUTHORITY, 0).str.replace(_SCHEME, ""))
        .with_columns(place=_tidy(pl.col("authority").str.split("@").list.last()))
        .select(
            "row",
            "target",
            "authority",
            port=place.str.extract(_PORT, 0).str.slice(1),
            is_html=pl.col("shown").is_not_null(),
            link_host=_tidy(place.str.replace(_PORT, "")),
            shown_host=_tidy(shown.str.replace(r"^\W*(?:https?://)?", "")),
        )
        .collect(engine="in-memory")
    )


def _tidy(host: pl.Expr) -> pl.Expr:
    return host.str.strip_chars_end(".,;)>").str.tail(_HOST_CHARACTERS)


def _surveyed(table: pl.DataFrame, hosts: pl.DataFrame) -> pl.DataFrame:
    """With the survey's columns for each column of hosts: `from_site` for `from_host`."""
    for column in [name for name in table.columns if name.endswith("_host")]:
        named = hosts.select(pl.all().name.prefix(column.removesuffix("host")))
        table = table.join(named, column, how="left", maintain_order="left")
    return table


def _imitation(role: str) -> tuple[pl.Expr, pl.Expr]:
    """Whether a host imitates a brand or the recipient's domain, and the words for that."""
    host, site, name, look, brand = (
        pl.col(f"{role}_{column}") for column in ("host", "site", "name", "look", "brand")
    )
    ours = pl.col("to_site")
    is_twin = (look == pl.col("to_look")) & (name != pl.col("to_name"))
    is_prefixed = (site != ours) & host.str.starts_with(ours + ".")
    imitated = pl.when(is_twin | is_prefixed).then(ours).otherwise(brand)
    return imitated.is_not_null(), pl.format("{} imitates {}", host, imitated)
