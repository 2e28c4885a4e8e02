import pytest
import torch
from torch import nn

from tocsin.learning.gan.trainer import Game, train_gan
from tocsin.learning.loop import Schedule, repeatable

SIDES = torch.arange(400) % 2


class Shift(nn.Module):
    """Noise around a learned place for each side."""

    def __init__(self):
        super().__init__()
        self.places = nn.Parameter(torch.zeros(2))

    def forward(self, real):
        noise = 0.3 * torch.randn(len(real["side"]))
        return {"side": real["side"], "value": self.places[real["side"]] + noise}


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.slopes = nn.Parameter(torch.zeros(2))

    def forward(self, rows):
        return self.slopes[rows["side"]] * rows["value"]


def places_learned(steps=200, **options):
    with repeatable(0):
        real = {"side": SIDES, "value": 3.0 * SIDES - 1 + 0.3 * torch.randn(400)}
        game = Game(Shift(), Critic(), smoothing=1, **options)
        schedule = Schedule(steps, 64, 0.08, decay=0, momentum=0.5)
        train_gan(game, real, chances=torch.ones(400), schedule=schedule)
    return game.generator.places.tolist()


def test_the_critic_alone_leads_a_generator_to_each_condition():
    assert places_learned() == pytest.approx([-1, 2], abs=0.1)


def test_an_extra_loss_pulls_against_the_critic():
    places = places_learned(extra_loss=lambda draw, fake: 50 * (fake["value"] - 0.5) ** 2)
    assert places == pytest.approx([0.5, 0.5], abs=0.15)


def test_a_seed_repeats_the_training():
    assert places_learned(10) == places_learned(10)
