"""Lists with an indicator first on each line: plain ones, hosts files and checksum files."""

import polars as pl

from tocsin.rules.signatures.lists import values

COMMENT = r"^\s*(?:$|[#;!]|//|\[[A-Za-z ]+[0-9. ]*\]$)"
# What PowerShell prints over its hashes, and any rule under a heading.
_HEADING = r"^\s*(?:Algorithm\s+Hash\s+Path\s*|[-=]{2}[-=\s]*)$"

_NOWHERE = r"(?:0\.0\.0\.0|127\.0\.0\.1|::1?)"
# What every hosts file begins with.
_OWN_NAMES = (
    r"^(?:(?:255\.[0-9.]+|f[ef]\w\w:\S*)\s+)?"
    r"(?:(?:localhost\d?(?:\.localdomain\d?)?|local|broadcasthost|ip6-\w+|0\.0\.0\.0)\s*)+$"
)
_HASH = "[0-9A-Fa-f]{32,64}"
_REWRITES = (
    (r"^[-*•]\s+", ""),
    (rf"^{_NOWHERE}\s+", ""),
    (rf"[\s,;]+{_NOWHERE}(\s|$)", "$1"),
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
_LIKE_AN_ADDRESS = r"^(?:[0-9]{1,3}\.){3}"
_MAY_BE_A_SOURCE = (
    "follows an indicator of another sort, so may be only its source: "
    "give it a line of its own, or put # before it"
)
# A line of these characters alone needs no rewriting.
_BARE = r"^[0-9A-Za-z._/]+(?:-[0-9A-Za-z._/-]*)?$"


def from_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """From `line` and `text`: `line`, `written`, `sort`, `value` and `note`, an indicator a row.

    `why` is given for one that is in doubt.
    """
    text = pl.col("text")
    lines = lines.filter(~text.str.contains(f"{COMMENT}|{_HEADING}")).with_columns(
        text.str.strip_chars()
    )
    is_bare = text.str.contains(_BARE)
    bare = lines.filter(is_bare).select("line", written=text, note=pl.lit(None, pl.String))
    bare = bare.hstack(values.recognise(bare["written"]))
    found = pl.concat([bare, _dressed(lines.filter(~is_bare))], how="diagonal")
    return found.sort("line", maintain_order=True)


def _dressed(lines: pl.DataFrame) -> pl.DataFrame:
    text = values.refanged(pl.col("text"))
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    lines = lines.select("line", text)
    uncommented = pl.col("text").str.replace(r"\s(?:#|//).*|^([^/]*)#.*", "$1").str.strip_chars()
    lines = lines.with_columns(uncommented=uncommented)
    lines = lines.filter(~pl.col("uncommented").str.contains(_OWN_NAMES))
    meant = _meant(_words(lines)).join(lines, on="line", maintain_order="left")
    note = (
        pl.when(pl.col("place") == 0)
        .then(pl.col("text").str.replace(rf"^[{_GAP}]*(?:{_WORD})", ""))
        .otherwise(pl.col("text").str.replace_all(rf"\b{_HASH}\b", ""))
        .str.strip_chars(" \t,;|\"'`#/-:")
    )
    note = pl.when(note != "", ~pl.col("line").is_duplicated()).then(note)
    return meant.select("line", "written", note.alias("note"), "sort", "value", "why")


def _words(lines: pl.DataFrame) -> pl.DataFrame:
    """Each word with its `place` on its line, and what it would be as an indicator."""
    written, place = pl.col("written"), pl.col("place")
    words = (
        lines.select(
            "line", written=pl.col("uncommented").str.extract_all(_WORD).list.head(_MOST_ON_A_LINE)
        )
        .with_columns(place=pl.int_ranges(written.list.len()))
        .explode("written", "place", empty_as_null=True)
        .with_columns(place.fill_null(0))
        .filter((place == 0) | ~written.is_in(["and", "or", "&"]))
    )
    plausible = pl.when((place == 0) | written.str.contains(rf"[.:]\S|^{_HASH}$")).then(written)
    words = words.hstack(values.recognise(words.select(plausible).to_series()))
    has_hash = pl.col("sort").is_in(values.HASHES).any().over("line")
    return words.with_columns(is_file=values.is_file_name(has_hash))


def _meant(words: pl.DataFrame) -> pl.DataFrame:
    """The indicators that open each line, or the hashes of a line that opens with none."""
    sort, place, written = pl.col("sort"), pl.col("place"), pl.col("written")
    is_hash = sort.is_in(values.HASHES).fill_null(False)
    words = words.with_columns(first=pl.when(~pl.col("is_file")).then(sort).first().over("line"))
    first = pl.col("first")
    # What follows a checksum is its file's path, whatever that looks like.
    is_name = sort.is_in([values.DOMAIN, values.URL, values.EMAIL])
    is_path = first.is_in(values.HASHES) & is_name & ~written.str.contains("://", literal=True)
    is_prose = sort.is_null() & ~written.str.contains(_LIKE_AN_ADDRESS)
    ends = pl.when(is_prose | is_path | pl.col("is_file")).then(place).min().over("line")
    is_meant = (
        pl.when(first.is_not_null())
        .then(place < ends.fill_null(_MOST_ON_A_LINE))
        .when(is_hash.any().over("line"))
        .then(is_hash)
        .otherwise(place == 0)
    )
    why = pl.when(is_name & (sort != first)).then(pl.lit(_MAY_BE_A_SOURCE))
    return words.filter(is_meant).with_columns(why=why)
