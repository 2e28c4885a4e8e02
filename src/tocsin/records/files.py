"""The columns of files, whether they lie on disk, are attached to mail or were drawn as plots."""

import polars as pl

from tocsin.records import file_measures
from tocsin.records.batch import Layout

KIND = "files"
# What `--kind` calls files that are already drawn as pictures.
BYTEPLOTS = "byteplots"

# `name` is an attachment's. A plot's `sha256` is of the picture, and its `size` is its pixels.
IDENTITY = pl.Schema({"sha256": pl.String(), "size": pl.Int64(), "name": pl.String()})

PLOT_SIDE, HEAD_BYTES = 64, 256
# Binary: the bytes in whole rows of `WIDTH`, as grey pixels, resized to a square of `PLOT_SIDE`.
PLOT, WIDTH = "plot", "width"
# Binary: the first `HEAD_BYTES`, or of a picture its first pixels.
HEAD = "head"
# Arrays of the bytes' measures, and of an executable's headers and imports: see `file_measures`.
# The second is null for any other file. Pictures have neither.
STATISTICS, STRUCTURE = "statistics", "structure"
# Binary: the whole file, for signatures. Null if it is too large to hold: `path`, which is
# Binary because a name need not be UTF-8, then finds it.
CONTENT, PATH = "content", "path"
MD5, SHA1 = "md5", "sha1"

# What a reader works out only if `ReadOptions.file_fields` asks for it. `WIDTH` comes with `PLOT`.
LEARNED_FROM = frozenset({PLOT, HEAD, STATISTICS, STRUCTURE})
FOR_SIGNATURES = frozenset({CONTENT, MD5, SHA1})

FIELDS = pl.Schema(
    {
        PLOT: pl.Binary(),
        WIDTH: pl.Int64(),
        HEAD: pl.Binary(),
        STATISTICS: pl.Array(pl.Float32(), len(file_measures.STATISTICS)),
        STRUCTURE: pl.Array(pl.Float32(), len(file_measures.STRUCTURE)),
        CONTENT: pl.Binary(),
        PATH: pl.Binary(),
        MD5: pl.String(),
        SHA1: pl.String(),
    }
)

ON_DISK = Layout("file", KIND)
DRAWN = Layout("byte plot", KIND)
# It has its message's `source`, `record`, `time`, `sender` and `recipient`.
ATTACHED = Layout("mail attachment", KIND)
