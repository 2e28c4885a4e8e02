"""Why a model flagged a record: put features back to usual values and score again."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tocsin.features.feature import Feature
from tocsin.model.model import Model
from tocsin.records.reading import PAYLOAD

Part = TypeVar("Part")
Effects = np.ndarray[Any, Any]

_MOST_REASONS = 3
_PLURAL = re.compile(r"^(\{\} (?:failed |evenly spaced )?[a-z]+)s\b")
# A group is named only if it matters at least this much, next to the one that matters most.
_LEAST_EFFECT = 0.2
_MOST_RANGES, _LEAST_RANGE_BYTES = 14, 8


def explain(model: Model, inputs: Mapping[str, Any]) -> tuple[str, ...]:
    """The features behind one record's score, as observed against usual values."""
    if model.knowledge:
        return model.knowledge.explain(inputs)
    if model.reads_payload:
        return _byte_ranges(model, inputs[PAYLOAD])
    manifest = model.manifest
    profile = manifest.usual_by_group.get(inputs.get(model.kind.peer_group, ""), manifest.usual)
    features = [model.features[name] for name in inputs]
    seen = {feature.name: _plain(feature, inputs[feature.name]) for feature in features}
    usual = {name: profile.get(name) for name in seen}
    groups = defaultdict(list)
    for feature in features:
        if _shown(feature, seen[feature.name]) != _shown(feature, usual[feature.name]):
            groups[feature.group].append(feature.name)
    if not groups:
        return ()
    members = list(groups.values())
    singles = [name for names in members for name in names]
    score = partial(_score_blends, model, seen, usual)
    effects = _effects(score, set(seen), [*members, *([name] for name in singles)])
    of_group = effects[: len(members)]
    of_single = dict(zip(singles, effects[len(members) :], strict=True))
    reasons: dict[object, str] = {}
    for place in np.argsort(-of_group, kind="stable")[:_MOST_REASONS]:
        if reasons and of_group[place] <= max(0, _LEAST_EFFECT * of_group.max()):
            break
        name = max(members[place], key=lambda n: (seen[n] is not None, of_single[n]))
        # Features that measure one thing twice, such as bytes and payload, make one reason.
        same = (seen[name], usual[name]) if seen[name] is not None else name
        reasons.setdefault(same, _word(model.features[name], seen[name], usual[name]))
    return tuple(reasons.values())


def _byte_ranges(model: Model, payload: bytes) -> tuple[str, ...]:
    """Where in a payload its score comes from, found by zeroing ranges. Never what they hold."""
    content = np.frombuffer(payload.rstrip(b"\0") or payload, np.uint8)
    width = max(-(-len(content) // _MOST_RANGES), _LEAST_RANGE_BYTES)
    range_of_byte = np.arange(len(content)) // width

    def score(trials: Sequence[set[int]]) -> Effects:
        masked = [(content * np.isin(range_of_byte, list(kept))).tobytes() for kept in trials]
        return model.run(pl.DataFrame({PAYLOAD: masked})).score

    ranges = range(range_of_byte[-1] + 1)
    effects = _effects(score, set(ranges), [[place] for place in ranges])
    matters = np.pad(effects > max(0, _LEAST_EFFECT * effects.max()), 1)
    stretches = np.flatnonzero(np.diff(matters)).reshape(-1, 2).tolist()
    stretches.sort(key=lambda stretch: -effects[slice(*stretch)].sum())
    return tuple(
        f"payload bytes {first * width} to {min(end * width, len(content)) - 1} "
        f"add {effects[first:end].sum():.1f} to the score"
        for first, end in stretches[:_MOST_REASONS]
    ) or ("no one part of the payload stands out",)


def _effects(
    score: Callable[[Sequence[set[Part]]], Effects],
    everything: set[Part],
    subsets: Sequence[Collection[Part]],
) -> Effects:
    """What each subset adds to the score, given a way to score records that keep only some parts.

    Undoing a subset shows nothing where another would raise the score as well, so its effect
    on an otherwise usual record counts equally.
    """
    scores = score([everything, set(), *(everything - set(s) for s in subsets), *map(set, subsets)])
    undone, alone = np.split(scores[2:], 2)
    return np.asarray((scores[0] - undone + alone - scores[1]) / 2)


def _score_blends(
    model: Model, seen: Mapping[str, Any], usual: Mapping[str, Any], trials: Sequence[set[str]]
) -> Effects:
    blends = pl.DataFrame(
        pl.Series(
            name,
            [seen[name] if name in kept else usual[name] for kept in trials],
            pl.String if model.features[name].is_category else pl.Float64,
        )
        for name in seen
    )
    return model.run(blends).score


def _plain(feature: Feature, value: Any) -> float | str | None:
    if value is None:
        return None
    if feature.is_category:
        return str(value)
    try:
        number = float(value)
    except ValueError:
        return None
    return None if np.isnan(number) else number


def _shown(feature: Feature, value: float | str | None) -> str | None:
    return value if value is None or isinstance(value, str) else feature.show(value)


def _word(feature: Feature, seen: float | str | None, usual: float | str | None) -> str:
    observed = _shown(feature, seen)
    phrase = f"{feature.name} not recorded" if observed is None else feature.phrase
    typical = _shown(feature, usual) or "not recorded"
    if observed == "1":
        phrase = _PLURAL.sub(r"\1", phrase)
    return f"{phrase.replace('{}', observed or '{}')}; usually {typical}"
