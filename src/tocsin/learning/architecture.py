"""What each family of nets supplies, so that the loop and the objectives work for any of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tocsin.learning.loop import Augmentation, Draw, Inputs, Net, Schedule


class Usual(NamedTuple):
    """The rows that an anomaly is measured from.

    Attributes:
        chances: float64 [rows], in proportion to how much each counts.
        among: The learned rows of every class, which novelty is measured from, if there are more.
    """

    inputs: Inputs
    chances: Tensor
    among: "Usual | None" = None


class Lesson(NamedTuple, Generic[Net]):
    """A new net, how often to draw each row, and the loss of each row of a draw."""

    net: Net
    chances: Tensor
    objective: Callable[[Net, Draw], Tensor]


class Architecture(Protocol[Net]):
    """One family of nets, sized for an encoder and a method. `fit.architecture_for` makes one.

    Its nets return `Scores`. Call it within `loop.repeatable`: it draws PyTorch's random numbers.
    """

    @property
    def augmentations(self) -> Sequence[Augmentation]: ...

    def schedule(self, rows: int) -> Schedule: ...

    def points(self, inputs: Inputs) -> NDArray[np.float32]:
        """[rows, axes] in comparable units and without NaN, for clustering and trees."""

    def new_net(self, benign: tuple[bool, ...], usual: Usual) -> Net:
        """An untrained net, given for each class whether it is benign."""

    def without_labels(self, history: Inputs) -> Lesson[Net]:
        """How to learn what is usual. `InputError` if these nets cannot."""

    def logits(self, net: Net, inputs: Inputs) -> Tensor:
        """[rows, members, classes], without the work that the other `Scores` take."""

    def settle(self, net: Net, usual: Usual) -> None:
        """After training, places whatever part of the anomaly depends on the trained layers."""

    def describe(self, net: Net) -> dict[str, Any]:
        """The net's shape, as JSON."""

    def blank_net(self, description: Mapping[str, Any]) -> Net:
        """A net of a described shape, to load weights into."""
