"""The one trainer of generative adversarial nets, for any generator and critic.

The loss is the relativistic one of Jolicoeur-Martineau (2018), which compares each fake row with a
real one. Zero-centred gradient penalties on both (Mescheder and others, 2018) damp the circling
that two nets chasing each other fall into.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from tocsin.learning.loop import (
    Augmentation,
    Descent,
    Draw,
    Inputs,
    Progress,
    Schedule,
    train,
    training_device,
)

# A penalty needs second derivatives, so it is paid seldom and in larger sums.
_STEPS_PER_PENALTY = 8


@dataclass(frozen=True)
class Game:
    """Two nets, and what each is to gain.

    Attributes:
        generator: From a draw's `Inputs` to as many fake rows, as `Inputs`. It draws its own
            noise, on the CPU, and may read the real rows as conditions or ignore them.
        critic: From real or fake `Inputs` to [rows], higher for those it takes for real.
            Each row is judged alone. Fakes may carry more tensors than it reads.
        extra_loss: [rows], added to the generator's loss, from the draw and its fakes.
        smoothing: The weight of the penalty on the critic's squared slope.
    """

    generator: nn.Module
    critic: nn.Module
    extra_loss: Callable[[Draw, Inputs], Tensor] | None = None
    smoothing: float = 0.1


def train_gan(
    game: Game,
    real: Inputs,
    *,
    chances: Tensor,
    schedule: Schedule,
    augmentations: Sequence[Augmentation] = (),
    progress: Progress | None = None,
) -> None:
    """Trains both nets in place, a step each in turn. Call it within `loop.repeatable`.

    Args:
        chances: [rows], in proportion to how often each real row is to be drawn.
        schedule: For both nets. A momentum of 0.5 or less suits them.
        augmentations: Applied in turn to make what both nets see of the real rows.
    """
    critic = game.critic.to(training_device()).train()
    descent = Descent(critic, schedule)

    def generator_loss(generator: nn.Module, draw: Draw) -> Tensor:
        fake = generator(draw.seen)
        real_marks = critic.requires_grad_(True)(draw.seen)
        detached = {name: tensor.detach() for name, tensor in fake.items()}
        loss = softplus(critic(detached) - real_marks).mean()
        if game.smoothing and descent.steps_done % _STEPS_PER_PENALTY == 0:
            slopes = _squared_slope(critic, draw.seen) + _squared_slope(critic, detached)
            loss = loss + game.smoothing * _STEPS_PER_PENALTY / 2 * slopes
        descent.step(loss)
        losses = softplus(real_marks.detach() - critic.requires_grad_(False)(fake))
        return losses + game.extra_loss(draw, fake) if game.extra_loss else losses

    train(
        game.generator,
        real,
        chances=chances,
        objective=generator_loss,
        augmentations=augmentations,
        schedule=schedule,
        progress=progress,
    )
    critic.requires_grad_(True).cpu().eval()


def _squared_slope(critic: nn.Module, rows: Inputs) -> Tensor:
    """The mean over the rows, along all their floating-point values."""
    free = {n: t.detach().requires_grad_() for n, t in rows.items() if t.is_floating_point()}
    marks: Tensor = critic(rows | free)
    slopes = torch.autograd.grad(
        marks.sum(), [*free.values()], create_graph=True, allow_unused=True
    )
    return torch.stack([s.square().sum() for s in slopes if s is not None]).sum() / len(marks)
