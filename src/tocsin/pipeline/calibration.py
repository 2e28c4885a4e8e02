"""What a model learns from held-out records: its thresholds and its usual values."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.model.manifest import Calibration, Input, Profile
from tocsin.model.model import Model
from tocsin.model.thresholds import (
    benign_threshold,
    threshold_for_attacks,
    threshold_on_odds,
    trimmed_threshold,
)
from tocsin.records import mail
from tocsin.records.reading import PAYLOAD

# With these objectives, the held-out records may include some attacks.
_IMPURE = ("none", "windows")
_MOST_HELD_OUT = 50_000
_MOST_FOR_POORER_LAYOUTS = 10_000
_MOST_ATTACKS = 1000
_STRETCHES_HELD = 20
_LEAST_TO_SPARE = 50
_MOST_PEER_GROUPS = 32
_LEAST_PEER_GROUP = 30


class Roles(NamedTuple):
    """What the rows of a table are to a calibration. Each is [rows].

    Attributes:
        is_held: Kept from training. Those that are not usual may be attacks after all.
        is_attack: Found in bags, and to be kept above the threshold if that can be done.
    """

    is_usual: NDArray[np.bool_]
    is_held: NDArray[np.bool_]
    is_attack: NDArray[np.bool_] | None = None


def hold_out(eligible: NDArray[np.bool_], *, one_in: int = 5) -> NDArray[np.bool_]:
    """Up to a fifth of the eligible rows, in stretches spread over the stream.

    Neighbours share their context, so single rows would be too like the training ones.
    """
    rows = int(eligible.sum())
    one_in = max(one_in, -(-rows // _MOST_HELD_OUT))
    stretch = np.arange(rows) * min(rows, one_in * _STRETCHES_HELD) // max(rows, 1)
    held = np.zeros_like(eligible)
    held[eligible] = stretch % one_in == one_in // 2
    return held


def hold_out_threats(classes: NDArray[np.int64], is_threat: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A tenth of each class of threats that can spare it."""
    held = np.zeros_like(is_threat)
    for index in np.flatnonzero(np.bincount(classes[is_threat]) >= _LEAST_TO_SPARE):
        held |= hold_out(classes == index, one_in=10)
    return held


def calibrate(
    model: Model, table: pl.DataFrame, roles: Roles, *, portable: bool
) -> tuple[Calibration, ...]:
    """Thresholds for all the features and, if `portable`, for layouts that lack some."""
    manifest = model.manifest
    rate = manifest.false_alarm_rate
    threshold = trimmed_threshold if manifest.training.objective in _IMPURE else benign_threshold
    score_threshold = threshold_on_odds if manifest.kind == mail.KIND else threshold
    all_threats = bool(manifest.classes) and not any(manifest.benign)
    held, is_usual = table.filter(roles.is_held), roles.is_usual[roles.is_held]
    attacks = table.clear() if roles.is_attack is None else table.filter(roles.is_attack)
    attacks = attacks.gather_every(len(attacks) // _MOST_ATTACKS + 1)
    calibrations = []
    for without in _absences(model) if portable else [()]:
        step = -(-len(held) // _MOST_FOR_POORER_LAYOUTS) if without else 1
        outputs, usual = model.run(held.gather_every(step).drop(without)), is_usual[::step]
        limit = score_threshold(outputs.score, rate)
        if len(attacks) and usual.any():
            found = model.run(attacks.drop(without)).score
            cap = threshold_for_attacks(found, outputs.score[usual], rate)
            # Room to spare is shared, since the windows' benign records lean towards the attacks.
            limit = min(cap, (limit + cap) / 2)
        calibrations.append(
            Calibration(
                without=without,
                threshold=None if all_threats else limit,
                unknown_threshold=threshold(outputs.anomaly, rate),
            )
        )
    return tuple(calibrations)


def _absences(model: Model) -> Iterator[tuple[str, ...]]:
    optional = {name for name, feature in model.features.items() if feature.is_optional}
    blocks = [block & optional for block in model.kind.optional_blocks if block & optional]
    for count in range(len(blocks) + 1):
        for absent in combinations(blocks, count):
            if len(without := sorted(set().union(*absent))) < len(model.features):
                yield tuple(without)


def usual_values(benign: pl.DataFrame, inputs: Sequence[Input]) -> Profile:
    """Each input's median or commonest value; None if it is mostly missing."""
    if PAYLOAD in benign:  # no payload may be stored
        return {}
    columns = []
    for given in inputs:
        column = pl.col(given.name)
        if given.is_category:
            typical = column.cast(pl.String).drop_nulls().mode().min()
        else:
            column = column.cast(pl.Float64, strict=False)
            typical = column.filter(column.is_finite()).quantile(0.5, "lower")
        columns.append(pl.when(column.null_count() * 2 <= pl.len()).then(typical))
    return benign.select(columns).row(0, named=True)


def usual_by_group(benign: pl.DataFrame, inputs: Sequence[Input], key: str) -> dict[str, Profile]:
    if not any(given.name == key for given in inputs):
        return {}
    groups = benign.drop_nulls(key).group_by(key).len().filter(pl.col("len") >= _LEAST_PEER_GROUP)
    commonest = groups.sort("len", key, descending=True)[key].head(_MOST_PEER_GROUPS)
    return {str(v): usual_values(benign.filter(pl.col(key) == v), inputs) for v in commonest}
