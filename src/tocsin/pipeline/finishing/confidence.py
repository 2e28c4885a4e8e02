"""Fits a model's `Confidence` to its held-out rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.model.confidence import REVIEW_SHARE, Confidence, Scale
from tocsin.model.curves import log_odds_curve, p_value_curve
from tocsin.model.entropies import Entropies, entropies
from tocsin.model.manifest import Calibration
from tocsin.model.model import Model
from tocsin.pipeline.finishing.experience import Experience

# Of the usual rows and of the threats: with all the features, and for each poorer layout.
_MOST_ROWS, _MOST_FOR_POORER_LAYOUTS = 20_000, 1000
# Less doubt than the first is never marked, and more than the second always is.
_SLIGHT_DOUBT, _EVEN_DOUBT = 0.02, 0.5
# Where all classes are threats there are no usual records, and this is the limit.
_DOUBT_OF_A_NAME = 0.4
# An update is calibrated anew only with this many held-out rows of the usual, and of the threats.
_ENOUGH_USUAL, _ENOUGH_THREATS = 1000, 50


class _Tried(NamedTuple):
    """What a net said of some rows, each [rows]. `labels` and `parts` need classes."""

    rows: NDArray[np.intp]
    scores: NDArray[np.float32]
    labels: NDArray[np.intp] | None
    parts: Entropies | None


def fit_confidence(
    model: Model, experience: Experience, base_rate: float | None = None
) -> Confidence | None:
    """`base_rate` takes the place of the share of threats among these rows."""
    is_held, is_threat = experience.is_held, ~experience.is_usual
    if not (is_held & experience.is_usual).any():
        return None
    own_rate, is_held_out = _base_rate(model, experience), True
    base_rate = own_rate and (base_rate or own_rate)
    if base_rate is not None and not (is_held & is_threat).any():
        if experience.held_scores is None:  # no class could spare any
            experience, is_held_out = experience._replace(is_held=is_held | is_threat), False
        else:
            base_rate = None
    scales = (_scale(model, experience, c, base_rate) for c in model.manifest.calibrations)
    return Confidence(scales=tuple(scales), base_rate=base_rate, is_held_out=is_held_out)


def update_confidence(old: Model, model: Model, experience: Experience) -> Confidence | None:
    """For a model that went on learning from these rows, which may be very few."""
    before, is_held = old.manifest.confidence, experience.is_held
    usual, threats = (
        (is_held & side).sum() for side in (experience.is_usual, ~experience.is_usual)
    )
    needs_threats = before is not None and before.base_rate is not None
    if usual < _ENOUGH_USUAL or (needs_threats and threats < _ENOUGH_THREATS):
        return before
    # Rows that are chosen to teach a class say nothing of how common threats are.
    return fit_confidence(model, experience, before.base_rate if before else None)


def _base_rate(model: Model, experience: Experience) -> float | None:
    if experience.classes is None:
        return None
    sizes = _class_sizes(model, experience)
    share = float(sizes[~np.array(model.manifest.benign)].sum() / sizes.sum())
    return share if 0 < share < 1 else None


def _class_sizes(model: Model, experience: Experience) -> NDArray[np.int64]:
    if experience.class_sizes is not None:
        return experience.class_sizes
    assert experience.classes is not None
    return np.bincount(experience.classes, minlength=len(model.manifest.classes))


def _scale(
    model: Model, experience: Experience, calibration: Calibration, base_rate: float | None
) -> Scale:
    tried, threshold = _tried(model, experience, calibration.without), calibration.threshold
    scores = tried.scores
    is_usual = np.ones(len(scores), bool) if model.knowledge else experience.is_usual[tried.rows]
    log_odds = None
    if experience.classes is not None and tried.labels is not None:
        classes = experience.classes[tried.rows]
        # Sampling and holding out have each taken another share of each class.
        weights = _class_sizes(model, experience)[classes] / np.bincount(classes)[classes]
        if base_rate is not None:
            log_odds = log_odds_curve(scores, ~is_usual, weights, base_rate)
        elif threshold is None:
            log_odds = log_odds_curve(scores, tried.labels == classes, weights)
    scale = Scale(
        without=calibration.without,
        log_odds=log_odds,
        log_p_value=None if threshold is None else p_value_curve(scores[is_usual]),
        review_over=_DOUBT_OF_A_NAME,
    )
    if threshold is None:
        return scale
    doubts = scale.figures(scores, threshold, tried.parts)["doubt"]
    doubts = np.where(scores > threshold, 0, doubts)[is_usual]
    # A hair more, so that rounding cannot mark the many records that may tie at the limit.
    limit = float(np.quantile(doubts, 1 - REVIEW_SHARE, method="higher")) * (1 + 1e-5)
    limit = min(max(limit, _SLIGHT_DOUBT), _EVEN_DOUBT)
    share = float((doubts > limit).mean())
    return scale.model_copy(update={"review_over": limit, "review_share": share})


def _tried(model: Model, experience: Experience, without: tuple[str, ...]) -> _Tried:
    if experience.held_scores is not None:
        rows = np.flatnonzero(experience.is_held)
        scores, logits = experience.held_scores, experience.held_logits
    else:
        most = _MOST_FOR_POORER_LAYOUTS if without else _MOST_ROWS
        sides = (experience.is_usual, ~experience.is_usual)
        held = [np.flatnonzero(experience.is_held & side) for side in sides]
        rows = np.concatenate([side[:: len(side) // most + 1] for side in held])
        scores, _, logits = model.run(experience.table.drop(without)[rows])
    if logits is None or len(model.manifest.classes) < 2:
        return _Tried(rows, scores, None, None)
    labels = logits.mean(axis=1).argmax(axis=1)
    return _Tried(rows, scores, labels, entropies(logits, labels, model.manifest.benign))
