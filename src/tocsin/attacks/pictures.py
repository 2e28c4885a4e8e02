"""Small changes to every pixel of a picture, and a search that suits them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tocsin.attacks.attack import Found, Room, in_batches, keep_better, nothing_yet
from tocsin.attacks.changes import Box, Changes, Rows, take, whole
from tocsin.attacks.goals import Goal
from tocsin.attacks.search import Search

# The rows' only tensor: [rows, channels, height, width], from 0 to 1.
PICTURES = "pictures"
LEVELS = 255

# The share of a picture that a square covers in the first round, and in the last.
_FIRST_AREA, _LAST_AREA = 0.2, 0.01


class Pixels(Box):
    """A pixel moves by whole levels, so a changed picture could be saved as it is."""

    @classmethod
    def of(cls, pictures: Tensor) -> "Pixels":
        return cls(pictures[0].numel(), name=PICTURES)

    @property
    def levers(self) -> tuple[str, ...]:
        return ("change a pixel",) * self.size

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        return super().apply(rows, whole(moves * LEVELS) / LEVELS)

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        steps = (after[PICTURES] - before[PICTURES]).flatten(1) * LEVELS
        is_between = (steps - steps.round()).abs() > 1e-3
        return super().faults(before, after, budget) | {"not a whole level": is_between.any(1)}

    def describe(self, budget: float) -> str:
        return f"every pixel moved by up to {budget * LEVELS:.0f} of {LEVELS} levels"


@dataclass(frozen=True)
class Squares(Search):
    """The Square attack in L-infinity (Andriushchenko and others, 2020).

    A net averages away noise in single pixels. So this starts with stripes, and then tries squares
    of one colour, which shrink from round to round.
    """

    rounds: int = 300
    brood: int = 1

    def __call__(
        self, changes: Changes, rows: Rows, goal: Goal, budget: float, *, seed: int = 0
    ) -> Found:
        random = torch.Generator().manual_seed(seed)
        channels, height, width = rows[PICTURES].shape[1:]

        def signs(*shape: int) -> Tensor:
            return budget * (2.0 * torch.randint(2, shape, generator=random) - 1)

        def span(count: int, length: int, side: int) -> Tensor:
            starts = torch.randint(max(length - side, 0) + 1, (count, 1), generator=random)
            return (torch.arange(length) >= starts) & (torch.arange(length) < starts + side)

        def attack(rows: Rows, goal: Goal) -> Found:
            room = Room.around(changes, rows, budget, self.norm)
            best = nothing_yet(room)
            for done in range(self.rounds * self.brood):
                places = (~best.is_met).nonzero()[:, 0]
                if not (count := len(places)):
                    break
                moves = best.moves[places].view(count, channels, height, width)
                if done:
                    late = math.sqrt(done / (self.rounds * self.brood))
                    area = _FIRST_AREA * (_LAST_AREA / _FIRST_AREA) ** late
                    side = max(round(math.sqrt(area * height * width)), 1)
                    down, across = span(count, height, side), span(count, width, side)
                    is_inside = down[:, None, :, None] & across[:, None, None, :]
                    moves = torch.where(is_inside, signs(count, channels, 1, 1), moves)
                else:
                    moves = signs(count, channels, 1, width).expand_as(moves)
                moves = room.take(places).project(moves.flatten(1))
                standing = goal(changes.apply(take(rows, places), moves), places)
                keep_better(best, places, Found(moves, *standing))
            return best

        with torch.no_grad():
            return in_batches(attack, rows, goal, self.batch_rows)
