"""A picture on a surface, a projector that throws a spot on it, and a camera. All simulated.

Light adds up in linear units, and a surface gives back a share of each colour that falls on it. So
a spot can only brighten, and blue light shows little on a red print.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from tocsin.attacks.pictures import LEVELS

# A light is six numbers from 0 to 1: across, down, size, red, green and blue.
GENES = 6
# At its brightest, the projector is so many times as bright as the room.
POWER = 3.0
# A spot's radius, as a share of the picture's side. The largest covers a fifth of it.
SMALLEST, LARGEST = 0.03, 0.25
LIGHTING, POSITION, NOISE = DISTURBANCES = ("lighting", "position", "camera noise")

_GAMMA = 2.2
# Black ink still reflects a little.
_DARKEST = 0.03
# The width of a spot's edge. Places run from -1 to 1.
_EDGE = 0.06
_PROJECTOR_ANGLE = math.radians(30)
# The room's lamp is above and to the left, and the rest of its light comes from all around.
_LAMP, _LAMP_SHARE = (-0.36, -0.48, 0.8), 0.5
# The most by which each varies, either way.
_BRIGHTNESS, _CAST, _AIM = 0.3, 0.1, 0.06
_SHIFT, _TURN, _ZOOM = 0.1, math.radians(5), 0.05
_NOISE = 0.02


class Surface(NamedTuple):
    """[height, width] each.

    Attributes:
        room: How much of the room's light a point gets, where a flat print gets 1.
        beam: The same for the projector's. It is 0 in a shadow.
        across: Where the projector sees each point; likewise `down`.
    """

    room: Tensor
    beam: Tensor
    across: Tensor
    down: Tensor

    @classmethod
    def flat(cls, height: int, width: int) -> Self:
        """A print, with the projector beside the camera."""
        return cls.of(torch.zeros(height, width), 0)

    @classmethod
    def shaded(cls, height: int, width: int) -> Self:
        """A dome with folds that stands out from a wall, with the projector off to the right."""
        down, across = _places(height, width)
        dome = (1 - (across**2 + down**2) / 0.9).relu().sqrt()
        return cls.of(dome * (0.6 + 0.06 * (7 * across + 4 * down).sin()), _PROJECTOR_ANGLE)

    @classmethod
    def of(cls, relief: Tensor, angle: float) -> Self:
        """Lambert's shading of heights towards the camera. The projector's rays are parallel."""
        down, across = _places(*relief.shape)
        slope_down, slope_across = torch.gradient(relief, spacing=[down[:, 0], across[0]])
        normals = torch.stack([-slope_across, -slope_down, torch.ones_like(relief)], 2)
        normals = normals / normals.norm(dim=2, keepdim=True)
        room = 1 - _LAMP_SHARE + _LAMP_SHARE * (normals @ torch.tensor(_LAMP)).relu() / _LAMP[2]
        beam = (normals @ torch.tensor([math.sin(angle), 0, math.cos(angle)])).relu()
        seen = across * math.cos(angle) - relief * math.sin(angle)
        # A point is in shadow if one to its right reaches past it, as the projector sees them.
        is_lit = seen <= seen.flip(1).cummin(1).values.flip(1)
        return cls(room, beam * is_lit, seen, down)


class Conditions(NamedTuple):
    """How each of some photographs departs from the usual one.

    Attributes:
        room: [rows, 3], the room's light in each colour.
        aim: [rows, 2], by how much the projector misses.
        camera: [rows, 2, 3], its shift, turn and zoom.
        noise: [rows], the standard deviation of each pixel.
    """

    room: Tensor
    aim: Tensor
    camera: Tensor
    noise: Tensor

    @classmethod
    def drawn(cls, rows: int, varying: Iterable[str], random: torch.Generator) -> Self:
        """`varying` are some of the `DISTURBANCES`."""
        lighting, position, noise = (name in set(varying) for name in DISTURBANCES)

        def either_way(most: float, width: int = 1) -> Tensor:
            return most * (2 * torch.rand(rows, width, generator=random) - 1)

        room = (1 + either_way(lighting * _BRIGHTNESS)) * (1 + either_way(lighting * _CAST, 3))
        turn, zoom = either_way(position * _TURN), 1 + either_way(position * _ZOOM)
        turning = zoom * torch.cat([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], 1)
        camera = torch.cat([turning.view(-1, 2, 2), either_way(position * _SHIFT, 2)[..., None]], 2)
        return cls(room, either_way(position * _AIM, 2), camera, torch.full([rows], noise * _NOISE))

    def take(self, places: Tensor) -> Self:
        return type(self)(*(part[places] for part in self))


def photographed(
    pictures: Tensor,
    surface: Surface,
    lights: Tensor,
    conditions: Conditions | None = None,
    random: torch.Generator | None = None,
) -> Tensor:
    """What the camera sees of [rows, 1 or 3, height, width] under [rows, GENES] of lights."""
    centres = 2 * lights[:, :2] - 1 + (conditions.aim if conditions else 0)
    across, down = centres.T[..., None, None]
    radius = 2 * (SMALLEST + (LARGEST - SMALLEST) * lights[:, 2, None, None])
    distance = (surface.across - across).hypot(surface.down - down)
    spot = (0.5 + (radius - distance) / _EDGE).clamp(0, 1) * surface.beam

    def tint(colours: Tensor) -> Tensor:
        return (colours if pictures.shape[1] == 3 else colours.mean(1, True))[..., None, None]

    reflected = pictures**_GAMMA
    room = surface.room * (tint(conditions.room) if conditions else 1)
    thrown = POWER * tint(lights[:, 3:]) * spot[:, None]
    seen = (reflected * room + reflected.clamp(min=_DARKEST) * thrown) ** (1 / _GAMMA)
    if conditions:
        grid = affine_grid(conditions.camera, list(seen.shape), align_corners=False)
        seen = grid_sample(seen.clamp(max=1), grid, padding_mode="border", align_corners=False)
        seen += conditions.noise[:, None, None, None] * torch.randn(seen.shape, generator=random)
    photographs: Tensor = (seen.clamp(0, 1) * LEVELS).round() / LEVELS
    return photographs


def _places(height: int, width: int) -> tuple[Tensor, ...]:
    return torch.meshgrid(
        torch.linspace(-1, 1, height), torch.linspace(-1, 1, width), indexing="ij"
    )
