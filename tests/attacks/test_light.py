import math

import pytest
import torch

from tocsin.attacks.evasions import evade
from tocsin.attacks.goals import unnoticed
from tocsin.attacks.light import DISTURBANCES, GENES, Conditions, Surface, photographed
from tocsin.attacks.light_search import Scene, evolved, searched, searched_carefully
from tocsin.attacks.pictures import PICTURES, Pixels, Squares

FLAT = Surface.flat(17, 17)
WHITE_SPOT = torch.tensor([[0.5, 0.5, 1, 1, 1, 1]])


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def plain(*colour, rows=1):
    return torch.tensor(colour)[None, :, None, None].expand(rows, -1, 17, 17) / 255


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("make", [Surface.flat, Surface.shaded])
def test_light_only_brightens_and_covers_a_small_part(make, channels):
    pictures = torch.randint(256, (200, channels, 24, 32), generator=seeded()) / 255
    lights, surface = torch.rand(200, GENES, generator=seeded(1)), make(24, 32)
    unlit, lit = (photographed(pictures, surface, on * lights) for on in (0, 1))
    assert (lit >= unlit).all() and lit.max() == 1
    assert 0.1 < (lit > unlit).any(1).float().mean((1, 2)).max() < 0.3
    assert torch.equal(unlit, pictures) == (make == Surface.flat)


def test_a_surface_reflects_its_own_colours():
    lit = photographed(plain(100, 50, 0), FLAT, WHITE_SPOT)[0] * 255
    # Four times the light, through a gamma of 2.2. Black gives back 3% of the projector's.
    assert lit[:, 8, 8].round().tolist() == [188, 96, 85]
    assert lit[:, 0, 0].round().tolist() == [100, 50, 0]


def test_shading_follows_the_normals():
    facing_right = Surface.of(-torch.linspace(-1, 1, 9).expand(9, 9), math.radians(45))
    assert torch.allclose(facing_right.beam, torch.tensor(1.0))
    assert torch.allclose(Surface.of(torch.zeros(9, 9), math.radians(60)).beam, torch.tensor(0.5))
    assert facing_right.room.max() < FLAT.room.min() == pytest.approx(1)


def test_a_ridge_casts_a_shadow_away_from_the_projector():
    relief = torch.zeros(3, 21)
    relief[:, 10] = 0.45
    is_dark = Surface.of(relief, math.radians(45)).beam[1] == 0
    assert is_dark.nonzero()[:, 0].tolist() == [6, 7, 8, 9]


def test_each_disturbance_changes_a_photograph_and_none_leaves_it():
    pictures = torch.randint(256, (4, 3, 17, 17), generator=seeded()) / 255
    dark = torch.zeros(4, GENES)
    for varying in ([], *([one] for one in DISTURBANCES)):
        seen = photographed(pictures, FLAT, dark, Conditions.drawn(4, varying, seeded()), seeded())
        assert torch.equal(seen, pictures) == (not varying)


def test_evolution_finds_each_pictures_own_minimum():
    wanted = torch.rand(20, 1, GENES, generator=seeded())
    start = torch.rand(20, 16, GENES, generator=seeded(1))
    found = evolved(lambda lights: (lights - wanted).square().sum(2), start, 40, seeded(2))
    assert (found.best - wanted[:, 0]).abs().median() < 0.01


def test_the_search_finds_the_place_and_colour_that_matter():
    def score(rows):
        corner = rows[PICTURES][:, :, 2:5, 11:14].mean((2, 3))
        return 0.3 + corner[:, 0] - corner[:, 2]

    scene, random = Scene(plain(128, 128, 128, rows=8), FLAT, unnoticed(score, 0.0)), seeded()
    found = searched(scene, random)
    for best in (found.best, searched_carefully(scene, found, random).best):
        assert scene.standing(best[:, None]).is_met.all()
        assert (best[:, 0] > 0.5).all() and (best[:, 1] < 0.5).all()
        assert (best[:, 5] - best[:, 3] > 0.5).all()


def test_squares_evade_by_whole_levels_at_the_least_budget():
    rows = {PICTURES: plain(100, 100, 100, rows=6)}
    goal = unnoticed(lambda rows: rows[PICTURES][:, 0, 4:12, 4:12].mean((1, 2)), 97.5 / 255)
    changes = Pixels.of(rows[PICTURES])
    found = evade(changes, rows, Squares(rounds=150), goal, goal)
    assert (found.budget * 255).round().tolist() == [4] * 6 and not found.refused
    between = {PICTURES: rows[PICTURES] + 0.5 / 255}
    assert changes.faults(rows, between, 1)["not a whole level"].all()
