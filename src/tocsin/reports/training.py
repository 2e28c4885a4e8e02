"""What a training learned, and why it may be doubted, as sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tocsin.learning import balances
from tocsin.model.manifest import Separation, Training
from tocsin.model.thresholds import is_extrapolated
from tocsin.records import wording
from tocsin.reports.summary import counts, reading

if TYPE_CHECKING:
    from tocsin.pipeline.train import TrainResult


def training(result: "TrainResult") -> Iterator[str]:
    yield from reading(result.sources)
    yield from (f"{note}." for note in result.notes)
    yield from counts("Also", result.remarks)
    manifest = result.model.manifest
    learned = manifest.training
    features = wording.count(len(manifest.inputs), "feature")
    features = "their payloads" if result.model.reads_payload else features
    basis = f"from {wording.count(learned.records, 'record')} and {features}"
    if (kind := result.model.kind).stands_alone:
        basis = f"from {wording.count(learned.records, kind.noun)}"
    if manifest.classes:
        pairs = list(zip(manifest.classes, manifest.benign, strict=True))
        benign = wording.listing([name for name, is_benign in pairs if is_benign])
        threats = wording.listing([name for name, is_benign in pairs if not is_benign], most=12)
        yield f"Learned {basis}. Threats: {threats}. Benign: {benign or 'none'}."
    else:
        yield f"Learned what is usual {basis}."
    yield from _invented(learned)
    if result.unused:
        yield f"Not learned from, as labels, ids or details: {wording.listing(result.unused, 12)}."
    if result.partial:
        yield f"Not learned from, as some inputs lack them: {wording.listing(result.partial, 12)}."
    if manifest.classes and not any(manifest.benign):
        yield "No class is benign, so every record will be an alert. --benign names one."
        return
    rate, held_out = manifest.false_alarm_rate, wording.count(learned.held_out, "held-out record")
    yield f"The threshold is set for {wording.share(rate)} false alarms, on {held_out}."
    if is_extrapolated(learned.held_out, rate):
        yield "That is too few to observe such a rate, so the threshold is extrapolated."
        if kind.stands_alone and not learned.trial:
            yield f"New {kind.noun}s can raise false alarms well over that rate."
    if trial := learned.trial:
        yield (
            f"There it raised {wording.count(trial.false_alarms, 'false alarm')}, "
            f"and caught {trial.caught:,} of {wording.count(trial.threats, 'held-out threat')}."
        )
    if learned.separation and not learned.separation.is_chance:
        yield f"{_separation(learned, learned.separation)}."
        if learned.separation.are_cut and learned.objective == "windows":
            yield "A harmless one-off would set a window apart as well: check what stands out."
    yield from doubts(result)


def doubts(result: "TrainResult") -> Iterator[str]:
    """Why a model from windows or bags may have learned nothing, or the wrong thing."""
    learned = result.model.manifest.training
    if learned.separation and learned.separation.is_chance:
        yield (
            f"{_separation(learned, learned.separation)}, which is no better than chance. "
            "Either they share no behaviour of their own, or they are too few to show it. "
            "The model rests on what was rare in them: take its alerts as leads."
        )
    if result.has_own_hours:
        yield (
            "The time outside the windows lacks their hours of the day. Whatever is routine only "
            "in those hours is learned as an attack, and raises alerts beyond the stated rate: "
            "add an ordinary day."
        )
    if result.shift:
        yield result.shift.advice


def _invented(learned: Training) -> Iterator[str]:
    if learned.invented:
        yield (
            f"A GAN made extra rows of {wording.listing(learned.invented, 12)}. "
            "They were used only for learning, and are not kept."
        )
    elif learned.balance and balances.named(learned.balance).invents_rows:
        yield (
            f"No class has under {balances.RARE_BELOW} records and under half of the largest, "
            "so the GAN made no rows."
        )


def _separation(learned: Training, found: Separation) -> str:
    is_timed = learned.objective == "windows"
    held = "window" if is_timed else "attack bag"
    held = f"slices of the {held}s" if found.are_cut else f"{held}s"
    others = "stretches outside" if is_timed else "benign bags"
    chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.2g}"
    return (
        f"Held-out {held} ({found.attack_bags:,}) are told from {others} "
        f"({found.benign_bags:,}) with AUC {found.auc:.2f}, {chance}"
    )
