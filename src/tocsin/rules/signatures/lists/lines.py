"""Lists with an indicator first on each line: plain ones, hosts files and checksum files."""

import polars as pl

from tocsin.rules.signatures.lists import values

COMMENT = r"^\s*(?:$|[#;!]|//|\[[A-Za-z ]+[0-9. ]*\]$)"

_BLOCKED_HOSTS = r"^(?:0\.0\.0\.0|127\.0\.0\.1|::1?)\s+"
# What every hosts file begins with.
_OWN_NAMES = r"(?:^|\s)(?:localhost|localhost\.localdomain|local|broadcasthost|ip6-\w+|0\.0\.0\.0)$"
_HASH = "[0-9A-Fa-f]{32,64}"
_REWRITES = (
    (r"^[-*•]\s+", ""),
    (_BLOCKED_HOSTS, ""),
    (r"^\|\|([^\s^]+)\^(?:\$\S*)?$", "$1"),  # Adblock
    (rf"^(?:MD5|SHA-?1|SHA2?-?256) ?\((.*)\) ?= ({_HASH})$", "$2 $1"),  # BSD's and OpenSSL's
    (rf"(?i)^(?:(?:md5|sha-?1|sha-?256)\s*[:=]\s*|\\)({_HASH})", "$1"),
    (rf"^({_HASH})(?::[0-9*]+:| \*)", "$1 "),  # ClamAV's, and sha256sum's binary mode
    (r"^([0-9.]{7,15}|\S*:\S*:\S*)\s*[-\u2013]\s*([0-9.]{7,15}|\S*:\S*:\S*)(\s|$)", "$1-$2$3"),
    (r"^([0-9.]{7,15})\s+(255\.[0-9.]{5,11})(\s|$)", "$1/$2$3"),
)
_GAP = r"\s,;|\"'`"
_WORD = rf"[^{_GAP}]*://[^\s\"`]*[^{_GAP}]|[^{_GAP}]+"
_MOST_ON_A_LINE = 1 << 16
# A line of these characters alone needs no rewriting.
_BARE = r"^[0-9A-Za-z._/]+(?:-[0-9A-Za-z._/-]*)?$"


def from_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """From `line` and `text`: `line`, `written`, `sort`, `value` and `note`, an indicator a row."""
    text = pl.col("text")
    lines = lines.filter(~text.str.contains(COMMENT)).with_columns(text.str.strip_chars())
    is_bare = text.str.contains(_BARE)
    bare = lines.filter(is_bare).select("line", written=text, note=pl.lit(None, pl.String))
    bare = bare.hstack(values.recognise(bare["written"]))
    return pl.concat([bare, _dressed(lines.filter(~is_bare))]).sort("line", maintain_order=True)


def _dressed(lines: pl.DataFrame) -> pl.DataFrame:
    text = values.refanged(pl.col("text"))
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    lines = lines.select("line", text)
    uncommented = pl.col("text").str.replace(r"\s(?:#|//).*|^([^/]*)#.*", "$1").str.strip_chars()
    parts = (
        lines.with_columns(uncommented=uncommented)
        .filter(~pl.col("uncommented").str.contains(_OWN_NAMES))
        .select(
            "line",
            written=pl.col("uncommented").str.extract_all(_WORD).list.head(_MOST_ON_A_LINE),
            note=pl.col("text")
            .str.replace(rf"^[{_GAP}]*(?:{_WORD})", "")
            .str.strip_chars(" \t,;|\"'`#/-:"),
        )
    )
    firsts = parts.with_columns(pl.col("written").list.first())
    firsts = firsts.hstack(values.recognise(firsts["written"]))
    # Later words count only if they are of the first's sort: a file's name can look like a domain.
    plausible = pl.col("written").str.contains(rf"[.:]\S|^{_HASH}$")
    later = (
        parts.select("line", pl.col("written").list.slice(1), first=firsts["sort"])
        .explode("written")
        .filter(plausible, pl.col("first").is_not_null())
    )
    later = later.hstack(values.recognise(later["written"]))
    later = later.filter(_family(pl.col("sort")) == _family(pl.col("first")))
    note = pl.when(pl.col("note") != "", ~pl.col("line").is_in(later["line"].implode())).then(
        "note"
    )
    return pl.concat([firsts.with_columns(note), later.drop("first")], how="diagonal")


def _family(sort: pl.Expr) -> pl.Expr:
    alike = {values.NETWORK: values.ADDRESS, values.URL: values.DOMAIN}
    return sort.cast(pl.String).replace(alike | dict.fromkeys(values.HASHES, values.MD5))
