"""The intruder whom a net trains against.

A table net's ramps are flat in places and the moves are few, so trying several is both cheaper
and stronger than following a gradient. Each threat's best moves are kept for its next turn, so
the search deepens as training goes on.
"""

import torch
from torch import Tensor

from tocsin.attacks.additions import adapted
from tocsin.attacks.attack import Room
from tocsin.attacks.changes import Changes
from tocsin.attacks.goals import Output
from tocsin.learning.loop import Inputs, take

_CANDIDATES = 8
# A lever goes to a bound, anywhere, or near zero, up to these chances. Otherwise it rests.
_TO_A_BOUND, _ANYWHERE, _NEAR_ZERO = 0.3, 0.65, 0.82
_HALVINGS = 12
_KEPT_IN_A_VARIANT = 0.6


class Adversary:
    def __init__(self, changes: Changes, threats: Inputs, budget: float) -> None:
        self._changes, self._threats = changes, threats
        self._room = Room.around(changes, threats, budget, "linf")
        self._best = torch.zeros_like(self._room.low)

    @torch.no_grad()
    def disguised(self, places: Tensor, score: Output) -> Inputs:
        """These threats, each changed in the way that gives the lowest score of those tried."""
        copies, best = places.repeat_interleave(_CANDIDATES), self._best[places]
        moves = _random_moves(self._room.take(copies)).view(len(places), _CANDIDATES, -1)
        moves[:, 0] = best
        moves[:, 1] = best.where(torch.rand(best.shape) < _KEPT_IN_A_VARIANT, moves[:, 1])
        moves[:, 2] = self._room.take(places).project(best.roll(1, 0))  # what worked for another
        moves = moves.flatten(0, 1)
        changes = adapted(self._changes, take(self._threats, places[:2]), score, probes=1)
        changed = dict(changes.apply(take(self._threats, copies), moves))
        firsts = torch.arange(0, len(copies), _CANDIDATES)
        chosen = firsts + score(changed).view(-1, _CANDIDATES).argmin(1)
        # Which of a threat's turns is kept must not depend on the order of writing.
        turns = torch.arange(len(places))
        last = torch.zeros(len(self._best), dtype=torch.long).scatter_reduce(
            0, places, turns, "amax"
        )
        self._best[places] = moves[chosen[last[places]]]
        return take(changed, chosen)


@torch.no_grad()
def moved_at_random(changes: Changes, rows: Inputs, budget: float) -> Inputs:
    return dict(changes.apply(rows, _random_moves(Room.around(changes, rows, budget, "linf"))))


def _random_moves(room: Room) -> Tensor:
    """[rows, levers]. Corners and tiny moves come often: one more byte may be all it takes."""
    way, amount, side = torch.rand(3, *room.low.shape)
    bound = room.low.where((room.low < 0) & (side < 0.5), room.high)
    moves = bound.where(way < _TO_A_BOUND, room.low.lerp(room.high, amount))
    moves = moves.where(way < _ANYWHERE, bound * torch.exp2(-_HALVINGS * amount))
    return moves.masked_fill(way >= _NEAR_ZERO, 0)
