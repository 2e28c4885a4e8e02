"""The `statistics` of a batch of files, from counts taken as their bytes stream past."""

import numpy as np

from tocsin.compiled import Array, Bytes
from tocsin.readers.files import entropy, strings
from tocsin.records.file_measures import MARKERS, PARTS, SHORTEST_STRING, STATISTICS

_POSITIONS = {measure.name: position for position, measure in enumerate(STATISTICS)}


class Tallies:
    def __init__(self, files: int) -> None:
        self._values = np.zeros(files, entropy.TALLY)
        self._strings = np.zeros(files, strings.TALLY)
        self._counters = entropy.new_counters()

    def add(self, row: int, chunk: Bytes, length: int, offset: int, size: int) -> None:
        entropy.count_values(chunk, length, offset, size, self._counters, self._values, row)
        strings.count_strings(chunk, length, self._strings, row)

    def forget(self, row: int) -> None:
        self._values[row] = self._strings[row] = 0

    def finish(self, sizes: list[int]) -> Array:
        """Shape (files, measures), for as many rows as there are sizes."""
        values, text = self._values[: len(sizes)], self._strings[: len(sizes)]
        size = np.maximum(sizes, 1)
        shares = values["values"] / size[:, None]
        mean = values["parts"].sum(axis=1) / size
        # A series of measures goes by the name of its first.
        measured = {
            "size": np.array(sizes),
            "byte_0": shares,
            "entropy": (shares * np.log2(1 / np.where(shares, shares, 1))).sum(axis=1),
            "lowest_entropy": values["lowest"],
            "highest_entropy": values["highest"],
            "mean_entropy": mean,
            "entropy_spread": np.sqrt(np.maximum(values["squares"] / size - mean**2, 0)),
            "packed_share": values["packed"] / size,
            "padding_share": values["padding"] / size,
            "part_entropy_0": values["parts"] * PARTS / size[:, None],
            "byte_entropy_0": values["bands"] / size[:, None, None],
            "strings": text["strings"],
            "long_strings": text["long_strings"],
            "mean_string": text["bytes"] / np.maximum(text["strings"], 1),
            "longest_string": text["longest"] * (text["longest"] >= SHORTEST_STRING),
            "string_share": text["bytes"] / size,
            "wide_string_share": text["wide"] / size,
            **dict(zip(MARKERS, text["markers"].T, strict=True)),
        }
        in_order = [measured[name] for name in sorted(measured, key=_POSITIONS.__getitem__)]
        return np.hstack([part.reshape(len(sizes), -1) for part in in_order], dtype=np.float32)
