"""What a hardening gained and cost, as sentences."""

from collections.abc import Iterator

from tocsin.model.hardening import Basis, Hardening
from tocsin.records import wording

_TRIED: dict[Basis, str] = {
    "held out": "{} that it did not learn from",
    "learned": "{} that it learned from, which flatters it",
    "stand-ins": "{}, new ones and stand-ins for old ones, most of which it learned from",
}
# A loss of more than this share of the threats, and of more than one, is warned of.
_TOLERATED = 0.01


def account(record: Hardening | None) -> Iterator[str]:
    if not record:
        return
    before, after = record.before, record.after
    yield f"Hardened against an intruder who may use {record.allowed}."
    yield f"Tried on {_TRIED[record.basis].format(wording.count(record.threats, 'threat'))}:"
    yield f"  caught under attack: {before.caught_under_attack:,} to {after.caught_under_attack:,}"
    yield f"  caught as they are: {before.caught:,} to {after.caught:,}"
    if record.benign:
        benign = wording.count(record.benign, "held-out benign record")
        yield f"  false alarms in {benign}: {before.false_alarms:,} to {after.false_alarms:,}"
    yield "That was a quick trial: `tocsin audit` tries more attacks, on newer records."


def doubts(record: Hardening | None) -> Iterator[str]:
    if not record:
        return
    before, after, noise = record.before, record.after, max(_TOLERATED * record.threats, 1)
    advice = "--constraints FILE can narrow what an intruder may change, --attack-budget how far."
    if (lost := before.caught - after.caught) > noise:
        yield f"Hardening cost {lost:,} of {record.threats:,} threats as they are. {advice}"
    elif (evading := after.caught - after.caught_under_attack) > max(after.caught / 2, noise):
        yield f"Even hardened, {evading:,} of the {after.caught:,} it caught can evade. {advice}"
