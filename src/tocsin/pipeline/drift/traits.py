"""What is watched for drift: a table's features, or plain measures of bytes and of mail."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features import cells
from tocsin.features.feature import Feature
from tocsin.features.files.encoder import MEASURES
from tocsin.model.model import Model
from tocsin.records import file_measures, files, mail, wording
from tocsin.records.file_measures import Measure, Unit
from tocsin.records.reading import PAYLOAD

EMPTY = -(1 << 15)
# So many of the encoders' bins make one, which is then 13% wide.
_COARSER = 4
# A copy, because a few cells would keep their whole batch's text alive.
_SHORT_COPY = pl.first().fill_null("").str.head(200) + ""
_BYTES_MEASURED = 1024
_PRINTABLE = [*b"\t\n\r", *range(0x20, 0x7F)]
# Series of hundreds of bins say little to a reader, and would swell the manifest.
_WORDED = {
    *(file_measures.SIZE, file_measures.ENTROPY, file_measures.STRINGS, file_measures.HEADER),
    *(file_measures.DEFENCES, file_measures.SECTIONS),
}
_SHOWS: Mapping[Unit, Callable[[float], str]] = {
    Unit.SHARE: wording.share,
    Unit.BYTES: wording.size,
}
_UNITS: Mapping[str, Callable[[float], str]] = {
    **dict.fromkeys(("payload length", "length of the text", "length of the HTML"), wording.size),
    **dict.fromkeys(("zero bytes", "printable bytes", "text beyond ASCII"), wording.share),
    **{m.wording: _SHOWS[m.unit] for own in MEASURES.values() for m in own if m.unit in _SHOWS},
}


def traits(model: Model, inputs: pl.DataFrame) -> pl.DataFrame:
    """The watched columns that can be had from these features."""
    if model.kind.name == mail.KIND:
        return _of_mail(inputs)
    if model.reads_payload:
        lengths = inputs[PAYLOAD].bin.size().alias("payload length")
        return pl.DataFrame([lengths, *_of_bytes(inputs[PAYLOAD])])
    if model.kind.name == files.KIND:
        picture, *measured = model.encoder.names
        measures = [each for name in measured if name in inputs for each in _measures(inputs[name])]
        return pl.DataFrame(measures or _of_bytes(inputs[picture]))
    # Slow context grows with the age of the stream, whatever its records are like.
    names = (name for name in model.features if name not in model.kind.slow_context)
    return pl.DataFrame([inputs.get_column(name) for name in names if name in inputs])


def described(model: Model, name: str) -> Feature:
    return model.features.get(name) or Feature(name, name, show=_UNITS.get(name, wording.number))


def reading(column: pl.Series, *, is_category: bool) -> pl.Series:
    """Text or Float32, with "" or NaN where empty. Null is left to mean a lack of the column."""
    if not is_category:
        return pl.Series(column.name, cells.numbers(column))
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        column = pl.repeat("", len(column), eager=True).alias(column.name)
    return column.cast(pl.String).to_frame().select_seq(_SHORT_COPY).to_series()


def binned(readings: pl.Series) -> NDArray[np.int64]:
    """Each reading's bin or hash bucket, or `EMPTY`."""
    if readings.dtype == pl.String:
        buckets = cells.buckets(readings)
        return np.where(buckets == cells.MISSING_BUCKET, EMPTY, buckets)
    return _bins(readings.to_numpy())


def value_in(place: int) -> float:
    """The roundest number in a bin."""
    middle = cells.value_at(place * _COARSER)
    rounded = np.array([float(f"{middle:.{digits}g}") for digits in (1, 2, 3)])
    return float(rounded[(_bins(rounded.astype(np.float32)) == place).argmax()])


def _bins(values: NDArray[np.float32]) -> NDArray[np.int64]:
    bins = np.full(len(values), EMPTY, np.int64)
    bins[~np.isnan(values)] = (cells.log_bins(values) + _COARSER // 2) // _COARSER
    return bins


def _of_bytes(column: pl.Series) -> list[pl.Series]:
    counts = np.zeros((len(column), 256), np.float32)
    for row, content in enumerate(column.fill_null(b"")):
        even = np.frombuffer(content, np.uint8)[:: len(content) // _BYTES_MEASURED | 1]
        counts[row] = np.bincount(even, minlength=256)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return [
        pl.Series("entropy of the bytes", -(shares * np.log2(shares.clip(1e-9))).sum(axis=1)),
        pl.Series("mean byte", (shares * np.arange(256)).sum(axis=1)),
        pl.Series("zero bytes", shares[:, 0]),
        pl.Series("printable bytes", shares[:, _PRINTABLE].sum(axis=1)),
    ]


def _measures(column: pl.Series) -> list[pl.Series]:
    def one(place: int, measure: Measure) -> pl.Series:
        values = column.arr.get(place).alias(measure.wording)
        return values > 0 if measure.unit is Unit.FLAG else values

    return [one(n, m) for n, m in enumerate(MEASURES[column.name]) if m.group in _WORDED]


def _of_mail(inputs: pl.DataFrame) -> pl.DataFrame:
    absent = (pl.lit(None, t).alias(name) for name, t in mail.SCHEMA.items() if name not in inputs)
    text, first_part = pl.col("text").fill_null(""), pl.col("parts").list.first().struct
    length, headers = text.str.len_bytes(), pl.col("headers")
    measures = {
        "sender's domain": pl.col("sender").str.extract("@(.*)"),
        "recipient's domain": pl.col("recipient").str.extract("@(.*)"),
        "mail program": headers.str.extract(r"(?m)^(?:x-mailer|user-agent): *([^\s/]+)"),
        "is a reply": headers.str.contains("(?m)^in-reply-to:"),
        "has a Reply-To": pl.col("reply_to").is_not_null(),
        "type of the first part": first_part.field("type"),
        "character set": first_part.field("charset"),
        "transfer encoding": first_part.field("encoding"),
        "length of the text": length,
        "length of the HTML": pl.col("markup").str.len_bytes().fill_null(0),
        "text beyond ASCII": (1 - text.str.len_chars() / length).round(2),
        "links": pl.col("links").list.len().fill_null(0),
        "parts": pl.col("parts").list.len().fill_null(0),
    }
    return inputs.with_columns(absent).select(**measures)
