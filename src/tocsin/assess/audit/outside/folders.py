"""Pictures in a folder for each class."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tocsin.pipeline.folders import class_folders
from tocsin.readers.files import is_picture
from tocsin.readers.files.formats import PICTURES
from tocsin.readers.files.opening import open_regular
from tocsin.readers.files.pictures import PIXELS
from tocsin.readers.sources import Source
from tocsin.records.errors import InputError

# Height and width.
Size = tuple[int, int]

MOST_SIDE = 1_024


class Pictures:
    """Only those that are asked for are decoded. Without a `size`, all must have the same."""

    def __init__(self, sources: Sequence[Source], size: Size | None) -> None:
        for source in sources:
            if not (source.report.passed_over or source.report.error or is_picture(source.peek())):
                source.report.passed_over = "not a picture"
        self._sources = [s for s in sources if not (s.report.passed_over or s.report.error)]
        self._classes, self._is_resized = class_folders(self._sources), size is not None
        first = next(filter(None, map(_decoded, self._sources)), None)
        if first is None:
            raise InputError("none of the pictures could be read")
        self._size = size or (first.height, first.width)
        if max(self._size) > MOST_SIDE:
            raise InputError(f"pictures may have up to {MOST_SIDE:,} pixels along a side")
        self.shape = (*self._size, 3)

    def __len__(self) -> int:
        return len(self._sources)

    def read(self, places: Sequence[int]) -> tuple[NDArray[np.uint8], pl.Series, list[str]]:
        """[pictures, height, width, channels], their labels, and notes."""
        (height, width), resized = self._size, 0
        pictures, labels = [], []
        for source in (self._sources[place] for place in places):
            if (picture := _decoded(source)) is None:
                continue
            if picture.size != (width, height) and not self._is_resized:
                raise InputError(
                    f"{source.name} is {picture.width} by {picture.height}, and others {width} by "
                    f"{height}. The model does not say what it takes, so give them all that size"
                )
            resized += picture.size != (width, height)
            pictures.append(np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)))
            labels.append(self._classes[source.name])
            source.report.layout, source.report.records = "pictures", 1
        if not pictures:
            raise InputError("none of the pictures could be read")
        values = np.stack(pictures)
        is_grey = (values == values[..., :1]).all()
        notes = [f"{resized:,} pictures were resized to the model's {width} by {height}."]
        return values[..., :1] if is_grey else values, pl.Series(labels), notes * bool(resized)


def _decoded(source: Source) -> Image.Image | None:
    """Upright, in red, green and blue. One that is damaged is counted."""
    try:
        with open_regular(source.path)[0] as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            picture = Image.open(file, formats=list(PICTURES))
            if picture.width * picture.height > PIXELS:
                raise InputError
            upright = ImageOps.exif_transpose(picture)
            if upright.mode.startswith("I;16"):  # which Pillow would clip at 255
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGB")
    except Exception:  # each of Pillow's decoders has errors of its own
        source.report.skipped["pictures that are damaged or too large"] = 1
        return None
