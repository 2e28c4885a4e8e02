"""Files that are already drawn, as the pictures in Malimg's folders are."""

import hashlib
import warnings
from io import BytesIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from tocsin.readers.files.formats import PICTURES
from tocsin.records import files
from tocsin.records.errors import InputError

# Checked in the header, before anything is decoded.
PIXELS, SIDE_PIXELS = 1 << 26, 1 << 20
_TOO_MANY = f"it has over {PIXELS:,} pixels, or over {SIDE_PIXELS:,} along a side"


def describe_picture(content: bytes) -> dict[str, object]:
    grey = _decode(content)
    rows = -(-files.HEAD_BYTES // grey.width)
    top = grey.crop((0, 0, min(grey.width, files.HEAD_BYTES), min(grey.height, rows)))
    return {
        "sha256": hashlib.sha256(content).hexdigest(),
        "size": grey.width * grey.height,
        files.PLOT: grey.resize((files.PLOT_SIDE,) * 2, Image.Resampling.BILINEAR).tobytes(),
        files.WIDTH: grey.width,
        files.HEAD: top.tobytes()[: files.HEAD_BYTES],
    }


def _decode(content: bytes) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            picture = Image.open(BytesIO(content), formats=list(PICTURES))
            if picture.width * picture.height > PIXELS or max(picture.size) > SIDE_PIXELS:
                raise InputError(_TOO_MANY)
            return _grey(picture)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_MANY) from error
    except UnidentifiedImageError as error:
        raise InputError("it is damaged (its header cannot be read)") from error
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise InputError(f"it is damaged ({error!s:.200})") from error


def _grey(picture: Image.Image) -> Image.Image:
    if not picture.mode.startswith(("I", "F")):
        return picture.convert("L")
    # Pillow would clip deeper pixels at 255. Some tools save bytes in them unscaled.
    pixels = np.asarray(picture)
    highest = pixels.max()
    if highest > 255:
        pixels = pixels // 256
    elif picture.mode == "F" and highest <= 1:
        pixels = np.round(pixels * 255)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
