"""The projected-light attack (Nichols and Jasper, 2018), which needs only a classifier's scores.

Differential evolution (Storn and Price, 1997) runs for all the pictures at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tocsin.attacks.goals import Goal, Standing
from tocsin.attacks.light import DISTURBANCES, GENES, Conditions, Surface, photographed
from tocsin.attacks.pictures import PICTURES

MEMBERS, GENERATIONS = 16, 15
# A search that allows for disturbances goes on for so many more, with so many views of each light.
CAREFUL_GENERATIONS, VIEWS = 8, 4

_CROSSOVER, _ELITE = 0.9, 4
_VALUES_AT_ONCE = 1 << 20
# Whatever its loss, a light that fails in the usual view ranks below all that work.
_FAILING = 1e4

# From [pictures, members, GENES] to [pictures, members]. Lower is better.
Cost = Callable[[Tensor], Tensor]


class Population(NamedTuple):
    lights: Tensor  # [pictures, members, GENES]
    costs: Tensor  # [pictures, members]

    @property
    def best(self) -> Tensor:
        """[pictures, GENES]."""
        return self.lights[torch.arange(len(self.costs)), self.costs.argmin(1)]


@dataclass(frozen=True)
class Scene:
    """Some pictures on a surface, and what an intruder wants the classifier to make of them."""

    pictures: Tensor
    surface: Surface
    goal: Goal

    @torch.no_grad()
    def standing(
        self, lights: Tensor, conditions: Conditions | None = None, noise_seed: int = 0
    ) -> Standing:
        """[pictures, tries] each, for [pictures, tries, GENES]. `conditions` has a row for each."""
        shape, flat = lights.shape[:2], lights.flatten(0, 1)
        random, parts = torch.Generator().manual_seed(noise_seed), []
        step = max(_VALUES_AT_ONCE // self.pictures[0].numel(), 1)
        for tries in torch.split(torch.arange(len(flat)), step):
            places, own = tries // shape[1], conditions and conditions.take(tries)
            seen = photographed(self.pictures[places], self.surface, flat[tries], own, random)
            parts.append(self.goal({PICTURES: seen}, places))
        return Standing(*(torch.cat(each).view(shape) for each in zip(*parts, strict=True)))

    def cost(self, lights: Tensor) -> Tensor:
        return _cost(*self.standing(lights))


def evolved(cost: Cost, lights: Tensor, generations: int, random: torch.Generator) -> Population:
    """Each member moves towards one of the best, and by the difference between two others."""
    costs, shape = cost(lights), lights.shape[:2]
    pictures, members = torch.arange(shape[0])[:, None], shape[1]
    for _ in range(generations):
        elite = costs.argsort(stable=True)[pictures, torch.randint(_ELITE, shape, generator=random)]
        one = torch.randint(members, shape, generator=random)
        other = (one + torch.randint(1, members, shape, generator=random)) % members
        step = lights[pictures, elite] - lights + lights[pictures, one] - lights[pictures, other]
        mutants = lights + (0.5 + 0.5 * torch.rand(*shape, 1, generator=random)) * step
        is_crossed = torch.rand(lights.shape, generator=random) < _CROSSOVER
        trials = mutants.clamp(0, 1).where(is_crossed, lights)
        tried = cost(trials)
        # Equals replace their parents, so that members drift across flat stretches.
        lights, costs = trials.where((tried <= costs)[..., None], lights), tried.minimum(costs)
    return Population(lights, costs)


def random_lights(scene: Scene, tries: int, random: torch.Generator) -> Tensor:
    return torch.rand(len(scene.pictures), tries, GENES, generator=random)


def searched(scene: Scene, random: torch.Generator) -> Population:
    """It goes on after a light works, since one that only just does is lost to any disturbance."""
    return evolved(scene.cost, random_lights(scene, MEMBERS, random), GENERATIONS, random)


def searched_carefully(scene: Scene, start: Population, random: torch.Generator) -> Population:
    """From `start`, by the mean loss over some disturbed views (Athalye and others, 2018)."""
    count = len(scene.pictures)
    views = Conditions.drawn(count * VIEWS, DISTURBANCES, random)
    # All the lights on one picture are compared in the same views.
    shared = views.take(torch.arange(count * VIEWS).view(count, VIEWS).repeat(1, MEMBERS).flatten())

    def cost(lights: Tensor) -> Tensor:
        disturbed = scene.standing(lights.repeat_interleave(VIEWS, 1), shared).loss
        return _cost(disturbed.view(count, MEMBERS, VIEWS).mean(2), scene.standing(lights).is_met)

    # By now the members are much alike, so the worse half starts afresh.
    kept = start.costs.argsort(stable=True)[:, : MEMBERS // 2]
    better = start.lights[torch.arange(count)[:, None], kept]
    lights = torch.cat([better, random_lights(scene, MEMBERS // 2, random)], 1)
    return evolved(cost, lights, CAREFUL_GENERATIONS, random)


def _cost(loss: Tensor, is_met: Tensor) -> Tensor:
    return (loss.double() + _FAILING * ~is_met).nan_to_num(torch.inf)
