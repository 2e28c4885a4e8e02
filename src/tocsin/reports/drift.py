"""Drift as sentences. Data that is steady, or too little to judge, gets none."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tocsin.records import wording

if TYPE_CHECKING:
    from tocsin.pipeline.drift import Drift

_FEATURES_TOLD = 5
_TIMES_AS_OFTEN = 2
# A sample cannot tell rates below this from the stated one.
_LEAST_RISE = 0.005
_NOTABLE_SHARE = 0.05


def sentences(drift: "Drift") -> Iterator[str]:
    if not drift.shifts:
        return
    yield f"{lead(drift)}: {finding(drift)}"
    yield from (f"  {shift}" for shift in drift.shifts[:_FEATURES_TOLD])
    if rest := [shift.feature for shift in drift.shifts[_FEATURES_TOLD:]]:
        yield f"  Also: {wording.listing(rest, 8)}"
    yield from (f"  {sentence}" for sentence in consequences(drift))


def lead(drift: "Drift") -> str:
    return "Drift" if drift.state == "drifted" else "Drift or an attack"


def finding(drift: "Drift") -> str:
    records = f"{'the last' if drift.is_recent else 'these'} {drift.records:,} {drift.noun}s"
    features = wording.count(len(drift.shifts), "feature")
    return f"{records} differ from what {_model(drift)} learned, in {features}."


def consequences(drift: "Drift") -> Iterator[str]:
    """What became of the scores and the alerts, and what to do."""
    if effects := " ".join([*_scores(drift), *_alerts(drift)]):
        yield effects
    label = " --label ..." if drift.has_labels else ""
    command = f"`tocsin train INPUT{label} --from MODEL --out NEW`"
    if not drift.is_updatable:
        command = f"`tocsin train OLD_INPUT INPUT{label} --out NEW`"
    if drift.state == "unclear":
        yield f"An attack would look the same: {drift.why}. Look into the cases first."
        yield f"Only input that proves to be harmless is fit to learn from: {command}."
        return
    if drift.attack_share >= _NOTABLE_SHARE:
        yield f"Possible attacks ({wording.share(drift.attack_share)}) were not compared."
    attacks = "any attacks labelled" if drift.has_labels else "no attack in it"
    yield f"If the change is harmless and lasting, learn recent input with {attacks}: {command}."


def going_on(drift: "Drift") -> str:
    features = wording.listing([shift.feature for shift in drift.shifts])
    return f"The {drift.noun}s still differ from what {_model(drift)} learned, in {features}."


def ending(drift: "Drift") -> str:
    return (
        f"Drift has ended: the last {drift.records:,} {drift.noun}s are like those that "
        f"{_model(drift)} learned."
    )


def _model(drift: "Drift") -> str:
    """One that was given as an object is called "model 1" already."""
    return drift.model if drift.model.startswith("model ") else f"the model {drift.model}".strip()


def _scores(drift: "Drift") -> Iterator[str]:
    now, was = drift.high_share, drift.usual_high_share
    if now is None or was is None:
        return
    if now > _TIMES_AS_OFTEN * was + _NOTABLE_SHARE:
        shares = f"{wording.share(now)} are high, against {wording.share(was)} in training"
        yield f"Scores rose with it: {shares}."
    else:
        yield "Scores rose little, if at all."


def _alerts(drift: "Drift") -> Iterator[str]:
    now, stated = drift.alert_share, drift.stated_rate
    if now is None or stated is None:
        return
    if now > _TIMES_AS_OFTEN * stated + _LEAST_RISE:
        expected = f"false alarms should be {wording.share(stated)}"
        yield f"About {wording.share(now)} of all {drift.noun}s raised alerts; {expected}."
    else:
        yield "Alerts are about as rare as they should be."
