"""Adds files and classes to the default net, which has only the places of its old files.

The views and the CNNs stay as they are, so those places and the kept logits stay true. The votes
have a closed form, and are fitted again to old and new files alike.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tocsin.features.files import summaries
from tocsin.features.files.contrasts import merged_contrasts
from tocsin.features.files.duplicates import near_duplicates
from tocsin.features.files.encoder import SUMMARY
from tocsin.learning.files import holding_out, weighing
from tocsin.learning.files.exemplars import (
    MOST_EXEMPLARS,
    MOST_FITTED,
    MOST_VOTERS,
    fill_in,
    fit_exemplars,
    placed,
    widened,
)
from tocsin.learning.files.fit import digests, packed
from tocsin.learning.files.folds import Folds, Indices
from tocsin.learning.files.holding_out import HeldOut
from tocsin.learning.files.kept import UNTESTED, Kept
from tocsin.learning.fit import FittedScorer, as_tensors
from tocsin.learning.loop import in_parts, repeatable
from tocsin.nets.files.exemplars import AXES, Exemplars
from tocsin.nets.files.net import FileNet
from tocsin.records.files import PLOT

# A new file that is this like an exemplar of its class is taken for a near-duplicate of it.
_NEAR = 0.8
_ROWS_AT_ONCE = 128


class NewFiles(NamedTuple):
    """Encoded files, with their classes, of which `benign` lists the old ones first."""

    inputs: Mapping[str, NDArray[Any]]
    classes: Indices
    sha256: Sequence[str]
    benign: tuple[bool, ...]


def update_files(
    net: FileNet, kept: Kept, staying: Indices, new: NewFiles, seed: int
) -> tuple[FittedScorer, HeldOut]:
    """Uses up `net`. The held-out rows count the exemplars that are `staying`, then the new."""
    with repeatable(seed):
        return _Update(net, kept.of(staying), staying, new, seed).run()


class _Update:
    def __init__(
        self, old: FileNet, kept: Kept, staying: Indices, new: NewFiles, seed: int
    ) -> None:
        self._old, self._kept, self._new, self._staying = old, kept, new, torch.tensor(staying)
        self._inputs, self._first_new = as_tensors(new.inputs), len(staying)
        self._values = self._inputs[SUMMARY]
        is_filled = fill_in(old.views, self._values).repeat_interleave(AXES)
        for member in old.classifiers:  # which never saw those views, and is to answer as it did
            member.get_parameter("from_views.weight").detach()[:, is_filled] = 0
        places = placed(old.views, self._values, torch.arange(len(self._values)))
        self._places = torch.cat([old.exemplars.recalled(old.views.weights)[self._staying], places])
        classes = np.r_[old.exemplars.classes.numpy()[staying], new.classes]
        was_tested = np.pad(kept.named != UNTESTED, (0, len(places)))
        self._folds = Folds(classes, self._groups(places), seed, was_tested)
        self._weights = torch.tensor(self._folds.weights)
        count = len(classes)
        shape = replace(
            old.shape,
            benign=new.benign,
            exemplars=min(count, MOST_EXEMPLARS),
            voters=min(count, MOST_VOTERS),
        )
        self._net = FileNet(shape).eval()
        self._flattery = self._flattery_of_views(torch.tensor(was_tested))

    def run(self) -> tuple[FittedScorer, HeldOut]:
        old, net, folds, kept, new = self._old, self._net, self._folds, self._kept, self._new
        seen = {PLOT: self._inputs[PLOT], "places": self._places[self._first_new :]}
        said = in_parts(seen, lambda part: old.classify(*part.values()), rows_at_once=_ROWS_AT_ONCE)
        stored = torch.tensor(kept.logits)[:, None].expand(-1, said.shape[1], -1)
        logits = holding_out.untaught(torch.cat([stored, said]), folds)
        tried = holding_out.try_folds(net, folds, logits, self._consulted)
        classes = torch.tensor(folds.classes)
        matrix, constants = weighing.extension(tried.opinions, classes[tried.rows], old.blend)
        self._inherit_classifiers(matrix, constants)
        logits = logits @ matrix + constants
        tried = tried._replace(opinions=tried.opinions._replace(logits=logits[tried.rows, None]))
        held = holding_out.weigh(net, folds, tried, self._consulted)

        order = torch.tensor(folds.priority)
        remembered = order[:MOST_EXEMPLARS]
        net.views = widened(old.views, self._new_among(order))
        net.exemplars = self._exemplars(order, net)
        sha256 = torch.cat([old.exemplars.sha256[self._staying], digests(new.sha256)])
        net.exemplars.sha256.copy_(sha256[remembered])
        net.exemplars.classes.copy_(classes[remembered])
        if net.shape.measures:
            measures = new.inputs[SUMMARY][:, summaries.WIDTH :]
            usual = merged_contrasts(
                old.usual.numpy(), kept.sizes, measures, new.classes, new.benign
            )
            net.usual.copy_(torch.tensor(usual))
        sizes = np.bincount(new.classes, minlength=logits.shape[1])
        sizes[: len(kept.sizes)] += kept.sizes
        kept = holding_out.to_keep(folds, logits, held, sizes).of(remembered.numpy())
        return packed(net, self._inputs, kept), held

    def _groups(self, places: Tensor) -> Indices:
        """New files are grouped as in a training. A group then joins that of an old twin."""
        exemplars, new, old = self._old.exemplars, self._new, self._kept.groups

        def nearest(part: Mapping[str, Tensor]) -> Tensor:
            is_own = exemplars.classes == part["classes"][:, None]
            likeness, rows = (exemplars(part["places"]) * is_own)[:, self._staying].max(1)
            return torch.where(likeness > _NEAR, rows, -1)

        files = {"places": places, "classes": torch.tensor(new.classes)}
        twins = in_parts(files, nearest, rows_at_once=_ROWS_AT_ONCE).numpy()
        own = near_duplicates(new.inputs[PLOT], new.classes)
        numbers = old.max() + 1 + np.arange(own.max() + 1)
        np.minimum.at(numbers, own[twins >= 0], old[twins[twins >= 0]])
        return np.unique(np.r_[old, numbers[own]], return_inverse=True)[1]

    def _flattery_of_views(self, was_tested: Tensor) -> Tensor:
        """[files], by how much old files seem too familiar, since the views were laid out by them.

        Their kept doubts are free of that, so it is what those exceed the same test by.
        """
        flattery, doubts = torch.zeros(len(was_tested)), torch.tensor(self._kept.doubts)
        for others, rows in holding_out.splits(self._folds):
            others, rows = others[others < self._first_new], rows[was_tested[rows]]
            if len(others) and len(rows):
                flattery[rows] = doubts[rows] - self._asked(others, rows, self._old)[1]
        return flattery

    @torch.no_grad()
    def _consulted(self, others: Tensor, rows: Tensor) -> list[Tensor]:
        votes, doubts = self._asked(others, rows, self._net)
        views, is_new = widened(self._old.views, self._new_among(others)), rows >= self._first_new
        remoteness = torch.zeros(len(rows))
        remoteness[~is_new] = torch.tensor(self._kept.remoteness)[rows[~is_new]]
        remoteness[is_new] = views.remoteness(self._new_among(rows), self._places[rows[is_new]])
        return [votes, doubts + self._flattery[rows], remoteness]

    @torch.no_grad()
    def _asked(self, others: Tensor, rows: Tensor, net: FileNet) -> list[Tensor]:
        """The votes on these rows and their doubts, going by the others."""
        exemplars = self._exemplars(others, net)
        parts = torch.split(self._places[rows], _ROWS_AT_ONCE)
        said = [net.consult(exemplars, exemplars(places)) for places in parts]
        return [torch.cat(each) for each in zip(*said, strict=True)]

    def _exemplars(self, rows: Tensor, net: FileNet) -> Exemplars:
        rows = rows[:MOST_FITTED]
        classes = torch.tensor(self._folds.classes)[rows]
        targets = nn.functional.one_hot(classes, max(len(net.shape.benign), 1)).double()
        return fit_exemplars(self._places[rows], targets, self._weights[rows])

    def _new_among(self, rows: Tensor) -> Tensor:
        """The values of those of the rows that are new files."""
        return self._values[rows[rows >= self._first_new] - self._first_new]

    def _inherit_classifiers(self, matrix: Tensor, constants: Tensor) -> None:
        for heir, member in zip(self._net.classifiers, self._old.classifiers, strict=True):
            state = member.state_dict()
            state["head.weight"] = matrix.T @ state["head.weight"]
            state["head.bias"] = state["head.bias"] @ matrix + constants
            heir.load_state_dict(state)
