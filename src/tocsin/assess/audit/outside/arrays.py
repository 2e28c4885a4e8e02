"""Records and their labels as arrays: in memory, or in an .npz file."""

import re
import zipfile
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tocsin.records import wording
from tocsin.records.columns import find_column
from tocsin.records.errors import InputError
from tocsin.records.labels import label_text

UNPACKED_BYTES = 2 << 30
_NAMES = re.compile("classes|(class|label|target)_?names")


def as_array(given: Any) -> NDArray[Any]:
    if not isinstance(given, torch.Tensor):
        return np.asarray(given)
    return (given.float() if given.is_floating_point() else given).numpy(force=True)


def labels_for(values: NDArray[Any], labels: NDArray[Any]) -> pl.Series:
    """As text. They may be given as a column, or one-hot."""
    if values.ndim < 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError("the values must be numbers, with a row or a picture for each record")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.shape != values.shape[:1]:
        raise InputError(f"there are {len(values):,} records, and labels of {list(labels.shape)}")
    if labels.dtype.kind == "f":
        return label_text(pl.Series(labels.astype(np.float64), nan_to_null=True))
    return label_text(pl.Series(_texts(labels.astype(int) if labels.dtype == bool else labels)))


def read_npz(path: str, label: str | None) -> tuple[NDArray[Any], NDArray[Any], list[str]]:
    """The values that go with the array `label`, that array, and the names of the classes."""
    arrays, pickled = _loaded(path)
    listed = wording.listing([f"{name} {list(one.shape)}" for name, one in arrays.items()], 12)
    if label and (name := find_column(pickled, label)):
        raise InputError(f"{name} is pickled, and Tocsin never unpickles; save numbers or text")
    if not label or not (name := find_column(arrays, label)):
        raise InputError(
            f"say with --label which array holds the labels; it has {listed or 'none'}"
        )
    labels = arrays.pop(name)
    fitting = [n for n, a in arrays.items() if a.ndim > 1 and a.shape[:1] == labels.shape[:1]]
    # As x_test goes with y_test.
    alike = [n for n in fitting if _words(n) & _words(name)] if len(fitting) > 1 else fitting
    if len(alike) != 1:
        unread = f" ({wording.listing(pickled)}: pickled, and so not read)" * bool(pickled)
        raise InputError(
            f"exactly one array must have a record for each of {name}: {listed}{unread}"
        )
    names = [a for n, a in arrays.items() if _NAMES.fullmatch(n) and a.dtype.kind in "SU"]
    return arrays[alike[0]], labels, _texts(names[0].ravel()) if names else []


def _loaded(path: str) -> tuple[dict[str, NDArray[Any]], list[str]]:
    arrays, pickled = {}, []
    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if one.filename.endswith(".npy")]
            if sum(member.file_size for member in members) > UNPACKED_BYTES:
                raise InputError(f"it unpacks to over {UNPACKED_BYTES >> 30} GiB; save a sample")
            if not members:
                raise InputError("it is an archive without arrays; unpack it, or save it as CSV")
            for member in members:
                name = member.filename.removesuffix(".npy")
                try:
                    with archive.open(member) as stream:
                        arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
                except ValueError as error:
                    if "allow_pickle" not in str(error):
                        raise
                    pickled.append(name)
    except InputError:
        raise
    except Exception as error:  # each decompressor, and the parser of headers, has its own
        raise InputError(f"it is damaged ({error!s:.200})") from None
    return arrays, pickled


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]{2,}", name.lower()))


def _texts(array: NDArray[Any]) -> list[str]:
    return [t.decode(errors="replace") if isinstance(t, bytes) else str(t) for t in array.tolist()]
