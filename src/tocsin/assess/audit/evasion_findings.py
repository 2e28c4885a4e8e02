"""The rules on evasion and transfer. docs/audit.md has them as a table."""

from collections.abc import Iterator

from tocsin.assess.audit import atlas
from tocsin.assess.audit.evasion import GRADIENTS, NO_ALERT, SCORES, Evasion
from tocsin.assess.audit.findings import Advice, Commands, Finding, Level
from tocsin.assess.audit.transfer import ANSWERS, SIMILAR_DATA, Transfer
from tocsin.assess.evaluation.phrases import named, percent, ranged
from tocsin.records import wording

LEAST_CAUGHT = 20
# Shares of what was caught that get through.
_EXPOSED, _WEAKENED = 0.5, 0.1
_MASKED, _LEANED_ON, _LEAST_IN_CLASS = 0.2, 0.3, 10
_WORTH_REVIEWING = 0.05
_TECHNIQUES = {
    GRADIENTS: (atlas.WHITE_BOX,),
    SCORES: (atlas.BLACK_BOX,),
    SIMILAR_DATA: (atlas.TRANSFER, atlas.FROM_DATA),
    ANSWERS: (atlas.TRANSFER, atlas.FROM_ANSWERS),
}


def level_of(lost: float) -> Level:
    return (
        Level.EXPOSED if lost >= _EXPOSED else Level.WEAKENED if lost >= _WEAKENED else Level.HOLDS
    )


def on_evasion(found: Evasion, commands: Commands | None) -> Iterator[Finding]:
    """Without `commands`, for a model that is not Tocsin's, there is no advice to retrain."""
    before, after = found.before, found.after
    tried = {_TECHNIQUES[curve.knows][0]: None for curve in found.attacks}
    techniques = (atlas.EVADE, *tried)
    figure = "Recall" if found.goal == NO_ALERT else "Accuracy"
    if before.count < LEAST_CAUGHT:
        text = (
            f"Unchanged, the model gets {before.count} of {before.of} attacked records right. "
            f"It takes {LEAST_CAUGHT} to judge evasion."
        )
        yield Finding("evasion", Level.CANNOT_TELL, text, techniques)
        return
    level = level_of(1 - after.count / before.count)
    change = f"falls from {percent(before.value)} to" if after.count < before.count else "stays at"
    text = f"{figure} {change} {ranged(after)} if an intruder may have {found.allows}."
    advice = () if level is Level.HOLDS else tuple(_remedies(found, commands))
    yield Finding("evasion", level, text, techniques, advice)
    if level is not Level.EXPOSED and (lost := _lost_classes(found)):
        text = f"Most of what it caught of these classes gets through: {wording.listing(lost)}."
        yield Finding("classes", Level.WEAKENED, text, (atlas.EVADE,), tuple(_hardening(commands)))
    if (aimed := found.targeted) and aimed.success.of >= LEAST_CAUGHT:
        text = f"{ranged(aimed.success)} can be given the label {named(aimed.label)}."
        aimed_level = max(level_of(aimed.success.value), Level.WEAKENED, key=list(Level).index)
        hardening = () if aimed_level is Level.HOLDS else tuple(_hardening(commands))
        yield Finding("targeted", aimed_level, text, (atlas.EVADE, *list(tried)[:1]), hardening)
    if level is not Level.HOLDS and (found.masked_share or 0) >= _MASKED:
        text = (
            f"Its gradients mislead: a search by scores finds {percent(found.masked_share or 0)} "
            "of the evasions at a lower budget. An audit by gradients alone would flatter it."
        )
        yield Finding("masked_gradients", Level.WEAKENED, text, (atlas.BLACK_BOX,))


def on_transfer(found: Transfer, commands: Commands | None) -> Iterator[Finding]:
    for learned_from in (SIMILAR_DATA, ANSWERS):
        sources = [s for s in found.sources if s.learned_from == learned_from and s.on_model]
        best = max(sources, key=lambda s: s.on_model.value if s.on_model else 0, default=None)
        if best is None or best.on_model is None:
            continue
        means = f"{best.rows:,} similar records and no access to the model"
        advice = list(_hardening(commands))
        if learned_from == ANSWERS:
            means = f"only the model's answers to {best.rows:,} records"
            advice.append(Advice("Let nobody outside learn which of their records raise alerts."))
        text = f"With {means}, an intruder gets {ranged(best.on_model)} of what it caught past it."
        level = level_of(best.on_model.value)
        level = Level.CANNOT_TELL if best.on_model.of < LEAST_CAUGHT else level
        needs_advice = level in (Level.EXPOSED, Level.WEAKENED)
        rule = f"transfer_{learned_from.split()[-1]}"
        yield Finding(rule, level, text, _TECHNIQUES[learned_from], tuple(advice) * needs_advice)


def _hardening(commands: Commands | None) -> Iterator[Advice]:
    if commands and commands.can_harden:
        yield Advice("Train against these changes, and audit the new model.", commands.harden())


def _remedies(found: Evasion, commands: Commands | None) -> Iterator[Advice]:
    yield from _hardening(commands)
    leaned_on = [lean for lean in found.features[:2] if (lean.needed or 0) >= _LEANED_ON]
    if commands and leaned_on:
        needs = " and ".join(f"{percent(f.needed or 0)} need {named(f.name)}" for f in leaned_on)
        yield Advice(
            f"Of the evasions, {needs} to change. "
            "Try a model without, and evaluate what that costs.",
            commands.train(*(word for lean in leaned_on for word in ("--ignore", lean.name))),
        )
    if (marks := found.flagged) and marks.recall.value - found.after.value >= _WORTH_REVIEWING:
        cost = f", and so has {percent(marks.benign.value)} of benign ones" if marks.benign else ""
        yield Advice(
            f"Review the records that it marks `review` or `unknown`. Even if an intruder tries to "
            f"avoid that, {percent(marks.recall.value)} have an alert or a mark{cost}."
        )


def _lost_classes(found: Evasion) -> list[str]:
    return [
        named(one.name)
        for one in found.classes
        if one.before.count >= _LEAST_IN_CLASS
        and level_of(1 - one.after.count / one.before.count) is Level.EXPOSED
    ]
