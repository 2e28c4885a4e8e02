"""An attack that needs only scores. Where it beats the gradient attacks, gradients are masked."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tocsin.attacks.attack import Found, Norm, Room, in_batches, keep_better, nothing_yet
from tocsin.attacks.changes import Changes, Rows, take
from tocsin.attacks.goals import Goal

# The smallest moves tried are this many halvings of the largest.
_HALVINGS = 12


@dataclass(frozen=True)
class Search:
    """Evolves each row's moves: a round redraws some of them in several ways, and keeps the best.

    Early rounds redraw nearly all of them, and late ones only one or two.

    Attributes:
        brood: Candidates for each row in a round. A row is scored `1 + rounds * brood` times.
    """

    rounds: int = 20
    brood: int = 8
    norm: Norm = "linf"
    batch_rows: int = 512

    def __call__(
        self, changes: Changes, rows: Rows, goal: Goal, budget: float, *, seed: int = 0
    ) -> Found:
        random = torch.Generator().manual_seed(seed)

        def attack(rows: Rows, goal: Goal) -> Found:
            room = Room.around(changes, rows, budget, self.norm)
            best, levers = nothing_yet(room), room.low.shape[1]
            places = (~best.is_met).nonzero()[:, 0]
            if len(places):
                keep_better(best, places, Found(best.moves, *goal(rows, places)))
            for done in range(self.rounds if levers else 0):
                places = (~best.is_met).nonzero()[:, 0]
                if not len(places):
                    break
                copies = places.repeat_interleave(self.brood)
                share = levers ** -(done / max(self.rounds - 1, 1))
                moves = _redrawn(best.moves[copies], room.take(copies), share, random)
                loss, is_met = goal(changes.apply(take(rows, copies), moves), copies)
                ranks = loss.nan_to_num(torch.inf).masked_fill(is_met, -torch.inf)
                firsts = torch.arange(0, len(copies), self.brood, device=copies.device)
                chosen = firsts + ranks.view(-1, self.brood).argmin(1)
                keep_better(best, places, Found(moves[chosen], loss[chosen], is_met[chosen]))
            return best

        with torch.no_grad():
            return in_batches(attack, rows, goal, self.batch_rows)


def _redrawn(moves: Tensor, room: Room, share: float, random: torch.Generator) -> Tensor:
    """A redrawn move goes to a bound, anywhere, near zero, or near where it was."""
    chance, way, amount, side = torch.rand((4, *moves.shape), generator=random).to(moves)
    is_redrawn = (chance < share) | (chance == chance.amin(1, keepdim=True))
    width = room.high - room.low
    bound = torch.where(side < 0.5, room.low, room.high)
    drawn = torch.where(way < 0.4, bound, room.low + amount * width)
    drawn = torch.where(way > 0.65, bound * torch.exp2(-_HALVINGS * amount), drawn)
    drawn = torch.where(way > 0.8, moves + (2 * amount - 1) ** 3 * width / 4, drawn)
    return room.project(torch.where(is_redrawn, drawn, moves))
