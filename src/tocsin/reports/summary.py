"""What a run read, what it skipped and why, as sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tocsin.model.manifest import Separation, Training
from tocsin.model.thresholds import is_extrapolated
from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.records.reading import SourceReport

if TYPE_CHECKING:  # `convert` has no need to load the models' code
    from tocsin.alerts.suppression import Sifted
    from tocsin.pipeline.scan import ScanResult
    from tocsin.pipeline.train import TrainResult


def reading(sources: Sequence[SourceReport]) -> Iterator[str]:
    by_layout: dict[str, list[SourceReport]] = {}
    for report in sources:
        if report.layout and not (report.error or report.passed_over):
            by_layout.setdefault(report.layout, []).append(report)
    for layout, reports in by_layout.items():
        records = wording.count(sum(report.records for report in reports), "record")
        packets = sum(report.packets for report in reports)
        within = f" in {wording.count(packets, 'packet')}" if packets else ""
        origin = reports[0].name if len(reports) == 1 else f"{len(reports):,} files"
        yield f"Read {records}{within} from {origin} ({layout})."
    yield from losses(sources)
    yield from _counts("Also", sum((r.remarks for r in sources if r.remarks), Counter()))


def losses(sources: Sequence[SourceReport]) -> Iterator[str]:
    """What was left out of the sources that could be read."""
    yield from _counts("Skipped", sum((r.skipped for r in sources if r.skipped), Counter()))
    passed: dict[str, list[str]] = {}
    for report in sources:
        if report.passed_over:
            passed.setdefault(report.passed_over, []).append(report.name)
        elif report.damage and not report.error:
            yield f"{report.name} was read only in part: {report.damage}."
    for why, names in passed.items():
        yield f"Passed over {wording.listing(names)}: {why}."


def streaming(result: "ScanResult") -> Iterator[str]:
    """All but the count of cases, of which a long stream remembers only the latest."""
    yield from reading(result.sources)
    yield from _counts("Also", result.remarks)
    yield from result.notes
    if result.scored:
        alerts = wording.count(result.alerts, "alert")
        if result.stray_alerts:
            alerts += f", {result.stray_alerts:,} of them too scattered for a case (see --scores)"
        yield f"{wording.count(result.scored, 'score')} raised {alerts}."
    yield from suppressing(result.sifted)


def scanning(result: "ScanResult") -> Iterator[str]:
    yield from streaming(result)
    severities = Counter(case.severity for case in result.cases)
    split = ", ".join(f"{severities[s]} {s}" for s in reversed(Severity) if severities[s])
    where = " in what could be scanned" if result.errors else ""
    cases = wording.count(len(result.cases), "case")
    verdict = f"{cases}{where}: {split}" if split else f"No cases{where}"
    if result.over_budget:
        verdict += f"; {len(result.over_budget):,} more over the daily budget (see --budget)"
    yield f"{verdict}."


def suppressing(sifted: "Sifted") -> Iterator[str]:
    if sifted.findings:
        whole = wording.count(len(sifted.suppressed), "whole case")
        yield f"Suppressed: {wording.count(sifted.findings, 'finding')} ({whole})."
    yield from expiries(sifted)


def expiries(sifted: "Sifted") -> Iterator[str]:
    expired = [f"{rule} (since {rule.expires:%Y-%m-%d %H:%M} UTC)" for rule in sifted.expired]
    if expired:
        yield f"Expired, and no longer suppressed: {wording.listing(expired, 20)}."


def training(result: "TrainResult") -> Iterator[str]:
    yield from reading(result.sources)
    yield from (f"{note}." for note in result.notes)
    yield from _counts("Also", result.remarks)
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


def _counts(lead: str, counts: Counter[str]) -> Iterator[str]:
    if counts:
        yield f"{lead}: {'; '.join(f'{what}: {n:,}' for what, n in counts.most_common())}."
