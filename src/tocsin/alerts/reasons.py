"""Why a model flagged a record: put features back to usual values and score again."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tocsin.features.feature import Feature
from tocsin.model.model import Model

_MOST_REASONS = 3
# A group is named only if it matters at least this much, next to the one that matters most.
_LEAST_EFFECT = 0.2


def explain(model: Model, inputs: Mapping[str, Any]) -> tuple[str, ...]:
    """The features behind one record's score, as observed against usual values."""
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
    effects = _effects(model, seen, usual, [*members, *([name] for name in singles)])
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


def _effects(
    model: Model,
    seen: Mapping[str, Any],
    usual: Mapping[str, Any],
    subsets: Sequence[Collection[str]],
) -> np.ndarray[Any, Any]:
    """What each subset adds to the score.

    Undoing a subset shows nothing where another would raise the score as well, so its effect
    on an otherwise usual record counts equally.
    """
    everything = set(seen)
    observed = [everything, set(), *(everything - set(s) for s in subsets), *map(set, subsets)]
    trials = pl.DataFrame(
        pl.Series(
            name,
            [seen[name] if name in kept else usual[name] for kept in observed],
            pl.String if model.features[name].is_category else pl.Float64,
        )
        for name in seen
    )
    scores = model.run(trials).score
    undone, alone = np.split(scores[2:], 2)
    return np.asarray((scores[0] - undone + alone - scores[1]) / 2)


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
    return f"{phrase.replace('{}', observed or '{}')}; usually {typical}"
