"""What a hardening gained and cost, as sentences."""

from collections.abc import Iterator

from tocsin.model.hardening import Basis, Hardening, tolerated
from tocsin.records import wording

_TRIED: dict[Basis, str] = {
    "held out": "{} that it did not learn from",
    "learned": "{} that it learned from, which flatters it",
    "stand-ins": "{}, new ones and stand-ins for old ones, most of which it learned from",
}
# Times the false alarms, and one more: a few come and go by chance.
_FAR_MORE = 2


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
    before, after, noise = record.before, record.after, tolerated(record.threats)
    advice = "--constraints FILE can narrow what an intruder may change, --attack-budget how far."
    if after.false_alarms > _FAR_MORE * (before.false_alarms + 1):
        yield (
            f"Hardening raised the false alarms in {record.benign:,} held-out benign records "
            f"from {before.false_alarms:,} to {after.false_alarms:,}."
        )
    if record.strength < 1:
        done = f"held back to {record.strength:.0%} strength" if record.strength else "given up"
        yield f"Hardening was {done}, as more of it lost threats that are caught now. {advice}"
    elif (lost := before.caught - after.caught) > noise:
        yield f"Hardening cost {lost:,} of {record.threats:,} threats as they are. {advice}"
    elif (evading := after.caught - after.caught_under_attack) > max(after.caught / 2, noise):
        yield f"Even hardened, {evading:,} of the {after.caught:,} it caught can evade. {advice}"
