"""Pictures for a classifier: which way round their channels go, and what their pixels count in."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.assess.audit.outside.feeding import Feeding, Prepared
from tocsin.assess.audit.outside.folders import MOST_SIDE, Size
from tocsin.assess.audit.outside.interface import LAYOUTS, TEXT, Feeds, Interface, Port
from tocsin.attacks.changes import Rows
from tocsin.attacks.pictures import LEVELS, PICTURES, Pixels
from tocsin.records.errors import InputError

NOUN = "picture"

_CHANNELS, _LEAST_SIDE = (1, 3), 4
_WITH_CHANNELS, _MATRIX, _ROW = _FORMS = ("with channels", "a grey matrix", "one long row")
_LUMA = (0.299, 0.587, 0.114)


class _Units(NamedTuple):
    scale: float
    mean: Sequence[float] = ()
    std: Sequence[float] = ()

    def __str__(self) -> str:
        given = zip(("scale", "mean", "std"), ([self.scale], self.mean, self.std), strict=True)
        return " ".join(f"--{n} {','.join(f'{v:g}' for v in some)}" for n, some in given if some)

    def applied(self, pictures: Tensor) -> Tensor:
        mean, std = self._shaped(pictures)
        return (pictures * self.scale - mean) / std

    def undone(self, pictures: Tensor) -> Tensor:
        mean, std = self._shaped(pictures)
        return (pictures * std + mean) / self.scale

    def _shaped(self, pictures: Tensor) -> Iterator[Tensor]:
        for numbers in (self.mean or [0], self.std or [1]):
            yield torch.tensor(numbers, dtype=torch.float32)[: pictures.shape[1], None, None]


_USUAL_UNITS = (
    _Units(1),
    _Units(LEVELS),
    _Units(1, (0.5,), (0.5,)),
    _Units(1, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),  # ImageNet's
)


def size_of(ports: Sequence[Port]) -> Size | None:
    """The height and width that a model asks for."""
    shape = ports[0].shape or ()
    if len(shape) == 3:
        shape = shape[1:] if shape[0] in _CHANNELS or shape[1] == shape[2] else shape[:2]
    return (shape[0], shape[1]) if len(shape) == 2 and shape[0] and shape[1] else None


def are_pictures(values: NDArray[Any], interface: Interface) -> bool:
    """A stack of matrices may as well hold signals, and so has to look the part."""
    shape, is_said = values.shape[1:], bool(interface.layout or interface.states_pixels)
    if len(shape) == 2 and min(shape) >= _LEAST_SIDE:
        is_square = shape[0] == shape[1] and values.min() >= 0 and values.max() <= 1
        return is_said or is_square or values.dtype == np.uint8
    has_channels = len(shape) == 3 and (shape[0] in _CHANNELS or shape[2] in _CHANNELS)
    return has_channels and sorted(shape)[1] >= _LEAST_SIDE


def prepare_pictures(values: NDArray[Any], ports: Sequence[Port], interface: Interface) -> Prepared:
    port = ports[0]
    if len(ports) > 1 or port.dtype == TEXT:
        raise InputError(f"these are pictures, and the model takes {', '.join(map(str, ports))}")
    if max(values.shape[1:]) > MOST_SIDE:
        raise InputError(f"pictures may have up to {MOST_SIDE:,} pixels along a side")
    given = torch.from_numpy(values.astype(np.float32))
    is_last = given.dim() == 4 and given.shape[1] not in _CHANNELS
    given = given.permute(0, 3, 1, 2) if is_last else given.view(len(given), -1, *given.shape[-2:])
    is_whole = given.flatten(1).isfinite().all(1)
    pictures, units = _from_0_to_1(given.nan_to_num(0, 0, 0), values.dtype.kind == "f", interface)
    if "int" in port.dtype and not interface.states_pixels:
        units = [_Units(LEVELS)]
    # A module that takes either has learned from channels first, unless these floats are its own.
    is_last &= port.dtype != "any" or values.dtype.kind == "f"
    layouts = [interface.layout] if interface.layout else LAYOUTS[:: -1 if is_last else 1]
    channels = sorted(_CHANNELS, key=lambda count: count != pictures.shape[1])
    feedings = []
    for form, count, layout, unit in product(_FORMS, channels, layouts, units):
        feed = partial(_fed, port.name, form, count, layout, unit)
        is_possible = form != _MATRIX or count == 1
        if is_possible and port.takes(feed({PICTURES: pictures[:1]})[port.name].shape[1:]):
            feedings.append(Feeding(feed, f"--layout {layout} {unit}"))
    if not feedings:
        count, height, width = pictures.shape[1:]
        how = f" with --layout {interface.layout}" if interface.layout else ""
        raise InputError(
            f"the pictures are {width} by {height} in {count} channels, which{how} does not fit "
            f"the model's {port}"
        )
    rows, check = (
        {PICTURES: pictures.contiguous()},
        "--classes, --layout, --scale, --mean and --std",
    )
    return Prepared(NOUN, rows, is_whole, feedings, lambda rows: Pixels.of(rows[PICTURES]), check)


def _from_0_to_1(
    given: Tensor, is_float: bool, interface: Interface
) -> tuple[Tensor, list[_Units]]:
    """The pictures, and the units that the model may want them in, the likeliest first."""
    low, high = float(given.min()), float(given.max())
    scale = interface.scale or (LEVELS if max(interface.mean, default=0) > 1 else 1)
    stated = _Units(scale, interface.mean, interface.std)
    if low >= 0 and high <= LEVELS and (high <= 1 or high > 16 or not is_float):
        white = 1 if high <= 1 else LEVELS
        # Floats are likely to be as the model takes them, and bytes are not.
        usual = sorted(_USUAL_UNITS, key=lambda unit: unit != _Units(white if is_float else 1))
        return given / white, [stated] if interface.states_pixels else usual
    pictures = stated.undone(given)
    if pictures.min() < -1e-3 or pictures.max() > 1 + 1e-3:
        raise InputError(
            f"the pixels run from {low:.3g} to {high:.3g}, and not from 0 to 1 or 255. If they "
            "are normalised already, say how with --mean and --std, or with --scale"
        )
    return pictures.clamp(0, 1), [stated]


def _fed(name: str, form: str, channels: int, layout: str, units: _Units, rows: Rows) -> Feeds:
    pictures = rows[PICTURES]
    if pictures.shape[1] > channels:
        pictures = (pictures * torch.tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
    pictures = units.applied(pictures.expand(-1, channels, -1, -1))
    if form == _MATRIX:
        return {name: pictures[:, 0]}
    pictures = pictures if layout == "nchw" else pictures.permute(0, 2, 3, 1)
    return {name: pictures.flatten(1) if form == _ROW else pictures}
