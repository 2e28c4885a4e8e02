"""An ensemble's uncertainty in its two parts, from its members' logits."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_CELLS_AT_ONCE = 1 << 16
# A chance is kept above e to this power, where float32 is still quick and has all its digits.
_LEAST_LOGIT = -60


class Entropies(NamedTuple):
    """Each is [rows], and the entropies are in nats.

    Attributes:
        aleatoric: The mean of the members' entropies.
        epistemic: What the entropy of their mean has beyond that.
        dissent: Against a benign label, the chance that their mean gives to threats. Against a
            threat's name, the share of that chance that goes to other names.
        is_threat: The label is a threat.
    """

    aleatoric: Floats
    epistemic: Floats
    dissent: Floats
    is_threat: NDArray[np.bool_]


def entropies(logits: Floats, labels: NDArray[np.intp], benign: Sequence[bool]) -> Entropies:
    """From [rows, members, classes] and each row's class. No row's values depend on another."""
    step = max(_CELLS_AT_ONCE // (logits.shape[1] * logits.shape[2]), 1)
    found, threats = np.empty((3, len(logits)), np.float32), ~np.array(benign)
    for start in range(0, len(logits), step):
        part = slice(start, start + step)
        found[:, part] = _of_part(logits[part], labels[part], threats)
    aleatoric, epistemic, dissent = np.maximum(found, 0)
    return Entropies(aleatoric, epistemic, dissent, threats[labels])


def total(terms: Floats) -> Floats:
    """The sum over the first axis, in an order that numpy's `sum` keeps only for several rows."""
    return np.asarray(reduce(np.add, terms))


def _of_part(
    logits: Floats, labels: NDArray[np.intp], threats: NDArray[np.bool_]
) -> tuple[Floats, ...]:
    rows, members, _ = logits.shape
    chances = logits.transpose(2, 1, 0).copy()  # rows last, as work along a short axis is slow
    chances -= chances.max(axis=0)
    np.exp(np.maximum(chances, _LEAST_LOGIT, out=chances), out=chances)
    chances /= total(chances)
    by_member = chances.transpose(1, 0, 2)
    mean = total(by_member) / members
    # As a divergence of each member from the mean: a difference of entropies would lose its digits.
    ratios = by_member / mean
    epistemic = total(mean * total(ratios * np.log(ratios) - (ratios - 1))) / members
    aleatoric = -total(mean * np.log(mean)) - epistemic
    of_threats = total(mean[threats]) if threats.any() else np.zeros(rows, np.float32)
    own = mean[labels, np.arange(rows)]
    return (
        aleatoric,
        epistemic,
        np.where(threats[labels], 1 - own / np.maximum(of_threats, own), of_threats),
    )
