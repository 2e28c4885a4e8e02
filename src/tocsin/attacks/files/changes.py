"""The change that an intruder could make to any file without breaking it: bytes after its end."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows, count, differs, take
from tocsin.attacks.files import measures
from tocsin.attacks.files.fillers import PLAIN, TYPICAL_BYTES, plain_fillers
from tocsin.attacks.files.measures import AT, BYTES, COUNTS, OVERLAY, OVERLAY_ENTROPY
from tocsin.attacks.files.plots import Canvas, Piece, joined
from tocsin.attacks.goals import Output
from tocsin.attacks.padding import PLACE, in_whole_units, shared_out, spread
from tocsin.features.files import summaries
from tocsin.features.files.encoder import MEASURES, SUMMARY, FileEncoder, squares
from tocsin.readers.files.plots import width_for
from tocsin.records import wording
from tocsin.records.files import PLOT, STATISTICS, STRUCTURE

# A move of 1 would append so many times a file's size.
MOST_TIMES = 10
DONORS = 3
ESTIMATED = (
    "The features of a longer file are estimated from its own and the filler's, so a real file "
    "near the threshold may fare otherwise."
)
# So many benign files are tried as filler, each on so many threats.
_CANDIDATES, _PROBES = 48, 12
# Measures pass through a logarithm in single precision.
_SLACK = 1e-4


class FileChanges:
    """`Changes` that append each filler in turn. The summary has no gradient, so nor have these.

    A benign file as filler is thinned or repeated evenly, to whatever length is wanted.
    """

    budgets = (0.005, 0.02, 0.05, 0.1, 0.9)

    def __init__(self, encoder: FileEncoder, files: pl.DataFrame, donors: list[int]) -> None:
        """Rows name their `PLACE` among the `files`, and so do the `donors`."""
        self._encoder = encoder
        self.levers = (
            *(f"append {name}" for name in PLAIN),
            *(f"append the stuff of benign file {n + 1}" for n in range(len(donors))),
        )
        self._views = encoder.views if encoder.is_summarised else {}
        self.features = ("byte plot", *list(self._views)[len(summaries.VIEWS) :])
        self._statistics, self._structure = (_raw(files, name) for name in MEASURES)
        self._sizes = self._statistics[:, AT["size"]]
        plain = plain_fillers()
        self._fillers = torch.cat([_raw(plain, STATISTICS), self._statistics[donors]])
        plots = np.concatenate([squares(plain[PLOT]), squares(files[PLOT].gather(donors))])
        self._filler_plots = torch.from_numpy(plots)
        # A picture's measures are unknown, so it cannot be filler for a file that has them.
        self._is_measured = ~self._fillers[:, AT["size"]].isnan()

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        can_fill = self._is_measured | self._sizes[rows[PLACE], None].isnan()
        return torch.zeros(can_fill.shape), self.budgets[-1] * can_fill

    @torch.no_grad()
    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        amounts = self.amounts(rows, moves)
        places = amounts.any(1).nonzero()[:, 0]
        if not len(places):
            return rows
        own, amounts = take(rows, places), amounts[places]
        after = {PLOT: self._plots(own, amounts)}
        if self._encoder.is_summarised:
            after[SUMMARY] = self._summaries(own, after[PLOT], amounts)
        return {**rows, **{n: rows[n].index_copy(0, places, new) for n, new in after.items()}}

    def amounts(self, rows: Rows, moves: Tensor) -> Tensor:
        """[rows, levers], the bytes that moves append."""
        sizes = self._sizes[rows[PLACE], None].nan_to_num(TYPICAL_BYTES)
        return in_whole_units(MOST_TIMES * sizes * shared_out(moves.double()))

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        longest = 1 + MOST_TIMES * budget
        old, new = (rows[PLOT].float().mean((1, 2)) for rows in (before, after))
        # Only filler can shift the tone. The margin is for rounding, and the rows left undrawn.
        darkest, brightest = old / longest - 4, 255 - (255 - old) / longest + 4
        faults = {"over budget": (new < darkest) | (new > brightest)}
        if STATISTICS in self._encoder.measured:
            old, new = (
                self._measured(rows, STATISTICS).double().expm1() for rows in (before, after)
            )
            was, now = old[:, AT["size"], None], new[:, AT["size"], None]
            had = torch.cat([was, was * old[:, BYTES], old[:, COUNTS]], 1)
            has = torch.cat([now, now * new[:, BYTES], new[:, COUNTS]], 1)
            faults["over budget"] |= (now > was * longest * (1 + _SLACK))[:, 0]
            faults["bytes or strings went missing"] = (has < had * (1 - _SLACK)).any(1)
            faults["the bytes do not add up"] = ((new[:, BYTES].sum(1) - 1).abs() > _SLACK) & (
                now[:, 0] > 0
            )
        if STRUCTURE in self._encoder.measured:
            is_changed = differs(*(self._measured(rows, STRUCTURE) for rows in (before, after)))
            is_changed[:, [OVERLAY, OVERLAY_ENTROPY]] = False
            faults["a header changed"] = is_changed.any(1)
        return faults

    def moved(self, before: Rows, after: Rows) -> Tensor:
        views = (self._views[name] for name in self.features[1:])
        moved = [differs(before[SUMMARY][:, v], after[SUMMARY][:, v]).any(1) for v in views]
        return torch.stack([(before[PLOT] != after[PLOT]).flatten(1).any(1), *moved], 1)

    def describe(self, budget: float) -> str:
        added = round(MOST_TIMES * min(budget, self.budgets[-1]), 6)
        if added < 1:
            return f"file made {wording.share(added)} longer"
        return (
            "file doubled" if added == 1 else f"file made {wording.number(1 + added)} times as long"
        )

    def _plots(self, rows: Rows, amounts: Tensor) -> Tensor:
        sizes = self._sizes[rows[PLACE]]
        own = _canvas(sizes.nan_to_num(TYPICAL_BYTES))
        size = sizes.nan_to_num(TYPICAL_BYTES) + amounts.sum(1)
        # A picture's own size is not known, and so nor is when its width would change.
        width = own.width.where(sizes.isnan(), _canvas(size).width)

        def pieces() -> Iterator[Piece]:
            yield Piece(rows[PLOT], own, 0 * size, own.drawn)
            ends = (size - amounts.sum(1))[:, None] + amounts.cumsum(1)
            ends = ends.where(amounts.cumsum(1) > 0, own.drawn[:, None])
            starts = torch.cat([own.drawn[:, None], ends[:, :-1]], 1)
            filled = self._fillers[:, AT["size"], None].nan_to_num(TYPICAL_BYTES)
            for plot, whole, start, end in zip(
                self._filler_plots, filled, starts.T, ends.T, strict=True
            ):
                yield Piece(
                    plot.expand_as(rows[PLOT]), _canvas(whole), start, (end - start).clamp(min=0)
                )

        return joined(pieces(), _canvas(size, width))

    def _summaries(self, rows: Rows, plots: Tensor, amounts: Tensor) -> Tensor:
        old, fillers = rows[SUMMARY], self._fillers[self._is_measured]
        new, amounts = {SUMMARY: old.clone()}, amounts[:, self._is_measured]
        new[SUMMARY][:, : summaries.WIDTH] = torch.from_numpy(summaries.summarise(plots.numpy()))
        if STATISTICS in self._encoder.measured:
            found = measures.statistics_after(self._statistics[rows[PLACE]], fillers, amounts)
            self._measured(new, STATISTICS)[:] = found.log1p()
        if STRUCTURE in self._encoder.measured:
            found = measures.overlay_after(self._structure[rows[PLACE]], fillers, amounts)
            self._measured(new, STRUCTURE)[:, [OVERLAY, OVERLAY_ENTROPY]] = found.log1p().float()
        return new[SUMMARY].where(~old.isnan(), old)

    def _measured(self, rows: Rows, column: str) -> Tensor:
        """That part of the summary, sharing its memory."""
        widths = [len(MEASURES[name]) for name in self._encoder.measured]
        parts = torch.split(rows[SUMMARY][:, summaries.WIDTH :], widths, 1)
        return parts[self._encoder.measured.index(column)]


@torch.no_grad()
def best_donors(
    encoder: FileEncoder, files: pl.DataFrame, benign: Rows, threats: Rows, score: Output
) -> list[int]:
    """The places of the benign files that, as filler, lower the scores of these threats most."""
    if not count(benign) or not count(threats):
        return []
    calmest = benign[PLACE][score(benign).argsort(stable=True)]
    # Half are those that look most benign, and half are spread over the others.
    places = torch.cat(
        [calmest[: _CANDIDATES // 2], calmest[spread(len(calmest), _CANDIDATES // 2)]]
    )
    candidates: list[int] = torch.unique(places).tolist()
    changes, probes = (
        FileChanges(encoder, files, candidates),
        take(threats, spread(count(threats), _PROBES)),
    )
    highest = changes.bounds(probes)[1].clamp(max=changes.budgets[-2])
    alone = torch.eye(len(changes.levers))[len(PLAIN) :]
    scores = torch.stack([score(changes.apply(probes, highest * lever)).mean() for lever in alone])
    return [candidates[place] for place in scores.argsort(stable=True)[:DONORS].tolist()]


def _raw(files: pl.DataFrame, column: str) -> Tensor:
    """float64 [files, measures], NaN for a file that has none."""
    values = np.full((len(files), len(MEASURES[column])), np.nan)
    if column in files and files[column].count():
        values[files[column].is_not_null().to_numpy()] = files[column].drop_nulls().to_numpy()
    return torch.from_numpy(values)


def _canvas(sizes: Tensor, width: Tensor | None = None) -> Canvas:
    if width is None:
        width = sizes.new_tensor([width_for(round(size)) for size in sizes.tolist()])
    return Canvas(width, (sizes // width).clamp(min=1) * width)
