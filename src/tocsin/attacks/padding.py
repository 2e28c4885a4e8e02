"""What the changes to mail, files and payloads share: an intruder can only add to a record."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tocsin.attacks.attack import Found, Room, in_batches, keep_better, nothing_yet
from tocsin.attacks.changes import Changes, Rows, take, through
from tocsin.attacks.goals import Goal
from tocsin.attacks.search import Search

# Starts the names of what rows carry for their `Changes`. No net reads these.
NOTE = " "
# [rows], each one's place in the table of features, which holds what an encoder leaves out.
PLACE = f"{NOTE}place"


def shared_out(moves: Tensor) -> Tensor:
    """[rows, levers] that add up to the greatest move, so a budget limits all that is added."""
    total = moves.sum(1, keepdim=True)
    is_still = total == 0
    parts = moves * moves.amax(1, keepdim=True) / total.masked_fill(is_still, 1)
    return torch.where(is_still, moves, parts)


def in_whole_units(amounts: Tensor) -> Tensor:
    """[rows, levers], rounded so that their sum is rounded down."""
    ends = (amounts.detach().double().cumsum(1) * (1 + 1e-6)).floor()
    return through(ends.diff(prepend=torch.zeros_like(ends[:, :1])).to(amounts), amounts)


def spread(among: int, most: int) -> Tensor:
    """At most so many places, evenly spread."""
    return torch.linspace(0, among - 1, min(most, among)).long()


@dataclass(frozen=True)
class EachAlone(Search):
    """Spends the whole budget on each lever in turn, which a search at random seldom tries."""

    def __call__(
        self, changes: Changes, rows: Rows, goal: Goal, budget: float, *, seed: int = 0
    ) -> Found:
        def attack(rows: Rows, goal: Goal) -> Found:
            room = Room.around(changes, rows, budget, self.norm)
            best = nothing_yet(room)
            for alone in torch.eye(len(changes.levers)):
                places = (~best.is_met).nonzero()[:, 0]
                if len(places):
                    moves = room.high[places] * alone
                    standing = goal(changes.apply(take(rows, places), moves), places)
                    keep_better(best, places, Found(moves, *standing))
            return best

        with torch.no_grad():
            return in_batches(attack, rows, goal, self.batch_rows)
