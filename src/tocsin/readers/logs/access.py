"""Access logs of Apache and nginx: the common, combined and vhost_combined formats."""

from collections.abc import Iterable, Iterator

import polars as pl

from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.templates import LONGEST, MASK, per_distinct, without_ids
from tocsin.readers.tables.table import Pass
from tocsin.records.batch import TIME
from tocsin.records.events import REQUEST_FIELDS

MALFORMED = "lines that are not requests"
NO_REQUEST, BAD_REQUEST = "no request", "malformed request"

# Both servers escape a client's quotes, so the first `] "` is their own, whatever the user name.
_TIME_END = '] "'
_TIME_LENGTH = len("[10/Oct/2000:13:55:36 -0700")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINE = (
    r'^[^ "]+,? [^"]*(?:""|(?:\\"[^"]*)*) '
    r"\[[0-9]{2}/[A-Za-z]{3}/[0-9]{4}(?::[0-9]{2}){3} [-+][0-9]{4}\] "
    rf"{_QUOTED} [0-9]{{3}} "
)
# Of a list of forwarded addresses, only the last was not written by the client.
_CLIENT = (
    r"^(?:(?<host>[^ ,]+?)(?::[0-9]+)? )??(?:[^ ]+, )*(?<origin>[^ ]+) -(?: (?<user>.*))?$"
    r"|^(?<identified>[^ ]+) [^ ]+ (?<named>.*)$"
)
_REQUEST = r"^[A-Z][A-Z_-]{1,19} [^ ]"
_ESCAPES = {r"\\": r"\x5C", r"\"": r"\x22"}


def recognise(lines: pl.Series) -> bool:
    return lines.str.contains(_LINE).sum() * 2 > len(lines)


def read(lines: Iterable[pl.DataFrame], this: Pass) -> Iterator[pl.DataFrame]:
    for part in lines:
        header, rest = part["text"].str.splitn(_TIME_END, 2).struct.unnest()
        time = header.str.tail(_TIME_LENGTH).str.to_datetime(
            "[%d/%b/%Y:%H:%M:%S %z", time_unit="us", strict=False
        )
        rows = part.select(
            "line", time=time.cast(TIME), who=header.str.head(-_TIME_LENGTH - 1), rest=rest
        )
        rows = this.keep(rows, part["text"].str.contains(_LINE) & time.is_not_null(), MALFORMED)
        if rows.height:
            yield _events(rows)


def _events(rows: pl.DataFrame) -> pl.DataFrame:
    quoted = rows["rest"].str.replace_many(_ESCAPES).str.splitn('"', 6).struct.unnest()
    request, numbers, referer, _, agent, _ = quoted
    rows = rows.with_columns(
        *per_distinct(rows["who"], *_client(pl.col("who"))),
        *per_distinct(request.alias("request"), *_request(pl.col("request"))),
        *per_distinct(agent.alias("agent"), *_agent(pl.col("agent"))),
        status=numbers.str.slice(1, 3),
        code=numbers.str.slice(1, 3).cast(pl.Int16),
        size=numbers.str.slice(5).str.splitn(" ", 2).struct[0].cast(pl.Int64, strict=False),
        referer=referer.replace(["-", ""], None),
    )
    is_refused_user = (pl.col("code") == 401) & pl.col("user").is_not_null()
    fields = {
        "c-ip": "origin",
        "cs-host": "host",
        "cs-username": "user",
        "cs-method": "verb",
        "cs-uri": "target",
        "cs-uri-stem": "path",
        "cs-uri-query": "query",
        "sc-status": "code",
        "sc-bytes": "size",
        "cs-referer": "referer",
        "cs-user-agent": "full_agent",
    }
    return rows.select(
        *("line", "time", "host", "action", "user", "origin", "object", "agent", "status"),
        outcome=outcome(pl.col("code") < 400, pl.col("code") >= 400),
        category=logon_if(is_refused_user),
        message='"' + pl.col("rest"),
        fields=pl.struct(
            pl.col(fields[name]).alias(name) for name in REQUEST_FIELDS
        ).struct.json_encode(),
    )


def _client(who: pl.Expr) -> list[pl.Expr]:
    parts = who.str.extract_groups(_CLIENT).struct
    user = pl.coalesce(parts["user"], parts["named"]).replace(["-", '""', ""], None)
    origin = pl.coalesce(parts["origin"], parts["identified"]).replace("-", None)
    return [parts["host"], origin.alias("origin"), user.alias("user")]


def _request(request: pl.Expr) -> list[pl.Expr]:
    is_request = request.str.contains(_REQUEST)
    words = pl.when(is_request).then(request).str.splitn(" ", 2).struct
    target = _unescaped(words[1].str.replace(" HTTP/[0-9.]+$", ""))
    halves = target.str.splitn("?", 2).struct
    other = pl.when(request.is_in(["", "-"])).then(pl.lit(NO_REQUEST))
    return [
        words[0].fill_null(other.otherwise(pl.lit(BAD_REQUEST))).alias("action"),
        words[0].alias("verb"),
        target.alias("target"),
        halves[0].alias("path"),
        halves[1].alias("query"),
        without_ids(halves[0].str.replace(";.*", "")).alias("object"),
    ]


def _agent(agent: pl.Expr) -> list[pl.Expr]:
    """Without its versions, so that an update does not make a browser new."""
    agent = _unescaped(agent.replace(["-", ""], None))
    plain = agent.str.replace_all(r"[0-9a-fA-F-]{16,}|[0-9]+(?:[._][0-9]+)*", MASK)
    return [plain.str.head(LONGEST), agent.alias("full_agent")]


def _unescaped(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many([r"\x5C", r"\x22"], ["\\", '"'])
