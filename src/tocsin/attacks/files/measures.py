"""The measures of pieces laid end to end, from the measures of the pieces.

Sizes and counts of bytes are exact. Local entropy and strings are but for the seams.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tocsin.attacks.files.plots import overlaps
from tocsin.records.file_measures import PARTS, STATISTICS, STRUCTURE, WINDOW_BYTES, Measure, Unit

AT = {measure.name: place for place, measure in enumerate(STATISTICS)}
BYTES = slice(AT["byte_0"], AT["byte_255"] + 1)
CUT_SHORT, OVERLAY, OVERLAY_ENTROPY = (
    [measure.name for measure in STRUCTURE].index(name)
    for name in ("is_cut_short", "overlay_bytes", "overlay_entropy")
)
# The reader gives a shorter overlay no entropy.
_LEAST_FOR_ENTROPY = 512


def _places(is_wanted: Callable[[Measure], bool]) -> list[int]:
    return [place for place, measure in enumerate(STATISTICS) if is_wanted(measure)]


COUNTS = _places(lambda measure: measure.unit == Unit.COUNT)
_PARTS = _places(lambda measure: measure.name.startswith("part_entropy"))


def statistics_after(own: Tensor, fillers: Tensor, amounts: Tensor) -> Tensor:
    """[files, measures], once [files, fillers] of bytes like [fillers, measures] are appended."""
    lengths = torch.cat([own[:, AT["size"], None], amounts], 1)
    size = lengths.sum(1)
    weights = lengths / size[:, None].clamp(min=1)

    def each(name: str) -> Tensor:
        return torch.cat([own[:, AT[name], None], fillers[:, AT[name]].expand_as(amounts)], 1)

    new = weights[:, :1] * own + weights[:, 1:] @ fillers  # right for shares and means
    densities = fillers[:, COUNTS] / fillers[:, AT["size"], None]
    new[:, COUNTS] = own[:, COUNTS] + (amounts @ densities).round()
    squares = (weights * (each("entropy_spread") ** 2 + each("mean_entropy") ** 2)).sum(1)
    is_seen = lengths >= WINDOW_BYTES
    is_seen[:, 0] = True
    in_strings = new[:, AT["string_share"]] * size
    for name, value in {
        "size": size,
        "entropy": _bits(new[:, BYTES]),
        "lowest_entropy": each("lowest_entropy").where(is_seen, torch.inf).amin(1),
        "highest_entropy": (each("highest_entropy") * is_seen).amax(1),
        "entropy_spread": (squares - new[:, AT["mean_entropy"]] ** 2).clamp(min=0).sqrt(),
        "mean_string": in_strings / new[:, AT["strings"]].clamp(min=1),
        "longest_string": (each("longest_string") * is_seen).amax(1),
    }.items():
        new[:, AT[name]] = value
    new[:, _PARTS] = 0
    pieces = [own[:, _PARTS, None], *fillers[:, _PARTS, None]]
    for parts, end, length in zip(pieces, lengths.cumsum(1).T, lengths.T, strict=True):
        shares = overlaps(end - length, length, size.clamp(min=1), PARTS)
        new[:, _PARTS] += (shares @ parts.float())[..., 0]
    return new


def overlay_after(structure: Tensor, fillers: Tensor, amounts: Tensor) -> Tensor:
    """[files, 2], its bytes and its entropy. What is added to a file cut short is no overlay."""
    old, bits = structure[:, OVERLAY], structure[:, OVERLAY_ENTROPY]
    size = old + amounts.sum(1)
    counts = old[:, None] * _with_entropy(bits) + amounts @ fillers[:, BYTES]
    entropy = _bits(counts / size[:, None].clamp(min=1)) * (size >= _LEAST_FOR_ENTROPY)
    is_whole = structure[:, CUT_SHORT, None] == 0
    return torch.stack([size, entropy], 1).where(is_whole, torch.stack([old, bits], 1))


def _bits(shares: Tensor) -> Tensor:
    return (-torch.xlogy(shares, shares).sum(-1) / math.log(2)).clamp(min=0)


def _with_entropy(bits: Tensor) -> Tensor:
    """[files, 256] of shares, as of zeros among random bytes. An overlay's own are not measured."""

    def mixed(random: Tensor) -> Tensor:
        return random[:, None] / 256 + (1 - random[:, None]) * (torch.arange(256) == 0)

    grid = torch.linspace(0, 1, 256, dtype=torch.float64)
    return mixed(
        torch.from_numpy(np.interp(bits.numpy(), _bits(mixed(grid)).numpy(), grid.numpy()))
    )
