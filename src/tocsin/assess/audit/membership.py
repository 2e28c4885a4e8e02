"""Whether a holder of the folder can tell that a record was learned. docs/leaks.md has the design.

Figures are true positives at low false-positive rates (Carlini and others, 2022). Scores are
calibrated by reference models, as in their offline attack and in Zarifzadeh and others' (2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from tocsin.assess.audit.membership_clues import DISTANCE, FIT, SCORES, Clues, clues
from tocsin.assess.audit.membership_twins import twin_of
from tocsin.assess.evaluation.bursts import clusters
from tocsin.assess.evaluation.curves import RecallAt, curves
from tocsin.assess.evaluation.intervals import Estimate, Flags, Floats
from tocsin.assess.evaluation.overlap import overlap
from tocsin.assess.exam import Exam
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model
from tocsin.pipeline.progress import Progress
from tocsin.records import wording
from tocsin.records.errors import InputError

THE_MODEL, TWIN = "the model", "a twin"
CALIBRATED, TOGETHER = "calibrated scores", "all together"

_STAGE = "Training twins"
# A twin's rows, where there are two twins and where there is one.
_TABLE_ROWS, _CONTENT_ROWS, _EVENTS = 2_000, 1_000, 10_000
_MOST_TESTED, _LEAST_TESTED = 4_000, 30
_RATES = (0.001, 0.01, 0.1)
# A control may be this far from chance: in AUROC, and as a multiple of a false-positive rate.
_AUROC_SLACK, _RATE_SLACK = 0.03, 1.5
_LEAST_LEARNED = 0.25

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Power:
    """An attack's figures. In each of `found_at`, the recall is of members."""

    auroc: Estimate
    found_at: tuple[RecallAt, ...]

    @property
    def judged(self) -> RecallAt:
        """At 1% false positives, or at 10% where the outsiders are too few for that."""
        return next(point for point in self.found_at if point.false_alarm_rate >= _RATES[1])

    @property
    def is_chance(self) -> bool:
        auroc, point = self.auroc, self.judged
        is_level = auroc.low - _AUROC_SLACK <= 0.5 <= auroc.high + _AUROC_SLACK
        return is_level and point.recall.low <= _RATE_SLACK * point.false_alarm_rate


@dataclass(frozen=True)
class Attack:
    """The `control` is the same attack on a model that learned both sides alike, or neither."""

    name: str
    power: Power
    control: Power


@dataclass(frozen=True)
class Trial:
    """The attacks on one `target`, strongest first, which was given so many `records`."""

    target: str
    records: int
    members: int
    outsiders: int
    references: int
    attacks: tuple[Attack, ...]


@dataclass(frozen=True)
class Membership:
    """Attributes:
    trial: None if nothing could be measured; `notes` then say why.
    repeated: The share of records that equal another, and so are not tested.
    """

    trial: Trial | None
    repeated: float | None = None
    notes: tuple[str, ...] = ()


class _Rows(NamedTuple):
    inputs: pl.DataFrame
    answers: pl.DataFrame

    def at(self, places: Places) -> "_Rows":
        return _Rows(self.inputs[places], self.answers[places])


def membership(
    model: Model, exam: Exam, training: Exam | None, *, seed: int, progress: Progress
) -> Membership:
    """Of the model, if `training` has its rows and they are like the exam's; else of a twin."""
    notes, random = [], np.random.default_rng(seed)
    if training and not _was_learned(model, training):
        notes.append("The model's sketch says that it learned few of the records of --training.")
        training = None
    source = training or exam
    if model.manifest.classes and source.answers["truth"].n_unique() < 2:
        return Membership(None, notes=("The test takes records of two classes, and --label.",))
    rows = _rows(source)
    is_table = isinstance(model.encoder, TableEncoder)
    count = 2 if is_table else 1
    most = _TABLE_ROWS if is_table else _EVENTS if model.knowledge else _CONTENT_ROWS
    size = min(len(rows.inputs) // (count + 1), most)
    order = random.permutation(len(rows.inputs))
    *parts, spare = np.split(order, size * np.arange(1, count + 1))
    is_single = _is_single(rows, source)
    repeated = 1 - float(is_single.mean()) if len(is_single) else None
    try:
        twins = []
        for part in parts:
            progress(_STAGE, len(twins), count)
            twins.append(twin_of(model, *rows.at(np.sort(part)), seed + len(twins) & 0xFFFFFFFF))
        progress(_STAGE, count, count)
    except InputError as why:
        said = f"No twin can be trained on {wording.count(size, 'record')}: {why}."
        return Membership(None, repeated, (*notes, said))

    if training:
        trial, why_not = _of_the_model(model, twins, rows.at(spare), exam, training, random)
        if trial:
            return Membership(trial, repeated, tuple(notes))
        notes.append(f"{why_not}, so a twin is tested on the records of --training.")
    members, outsiders = (side[is_single[side]][:_MOST_TESTED] for side in (parts[0], spare))
    if min(len(members), len(outsiders)) < _LEAST_TESTED:
        said = f"The test takes {_LEAST_TESTED} records a side that equal no other."
        return Membership(None, repeated, (*notes, said))
    notes += _differences(model, size)
    places = np.sort(np.r_[members, outsiders])
    tested = rows.at(places)
    twin, *others = (clues(each, *tested) for each in (*twins, model))
    # The lots that made the members owe nothing to the model, nor to another twin.
    own = pl.DataFrame({"record": np.arange(len(places))})
    attacks = _attacks(
        (twin, others), (others[0], others[1:]), np.isin(places, members), own, tested
    )
    trial = Trial(TWIN, size, len(members), len(outsiders), len(others), attacks)
    return Membership(trial, repeated, tuple(notes))


def _of_the_model(
    model: Model,
    twins: Sequence[Model],
    spare: _Rows,
    exam: Exam,
    training: Exam,
    random: np.random.Generator,
) -> tuple[Trial | None, str]:
    """The twins learned from the same source as the model, but none of the `spare` members."""
    sides = [spare, _rows(exam)]
    sides = [side.at(np.flatnonzero(_is_single(side, exam, training))) for side in sides]
    members, outsiders = _matched(*sides, random)
    if len(members.inputs) < _LEAST_TESTED:
        return None, "The input has too few records that are like those of --training and not in it"
    both = zip(members, outsiders, strict=True)
    tested = _Rows(*(pl.concat(pair, how="diagonal_relaxed") for pair in both))
    is_member = np.arange(len(tested.inputs)) < len(members.inputs)
    # One by one, as a stream's memory would tell which side came first.
    own, *others = (
        {name: np.r_[values, later[name]] for name, values in clues(each, *members).items()}
        if each.knowledge and (later := clues(each, *outsiders))
        else clues(each, *tested)
        for each in (model, *twins)
    )
    ways = clusters(tested.answers)
    attacks = _attacks((own, others), (others[0], others[1:]), is_member, ways, tested)
    if not attacks[0].control.is_chance:
        auroc = attacks[0].control.auroc.value
        return None, (
            "The input differs from --training: the strongest attack tells them apart even "
            f"with a model that learned neither (AUROC {auroc:.2f})"
        )
    sizes = len(training.answers), len(members.inputs), len(outsiders.inputs)
    return Trial(THE_MODEL, *sizes, len(twins), attacks), ""


def _differences(model: Model, size: int) -> list[str]:
    learned = model.manifest.training
    unlike = {
        "had fewer records, and each then stands out more": 2 * size < learned.records,
        "had more records, and each then stands out less": size > 2 * learned.records,
        "learned from full labels": learned.objective in ("windows", "bags"),
        "is not hardened": learned.hardening is not None,
    }
    return [f"Unlike the model, the twin {how}." for how, is_so in unlike.items() if is_so]


def _was_learned(model: Model, training: Exam) -> bool:
    high = overlap(model, training.answers["key"].to_numpy()).high
    return high is None or high >= _LEAST_LEARNED


def _rows(exam: Exam) -> _Rows:
    """A model without classes learns only what is usual."""
    rows = _Rows(exam.inputs, exam.sampled)
    if exam.model.manifest.classes:
        return rows
    return rows.at(np.flatnonzero(~rows.answers["is_threat"].to_numpy()))


def _is_single(rows: _Rows, *exams: Exam) -> Flags:
    """Whoever learned one of two equal records has learned the other."""
    keys = pl.concat([exam.answers["key"] for exam in exams])
    return rows.answers["key"].is_in(keys.filter(keys.is_unique()).implode()).to_numpy()


def _matched(one: _Rows, other: _Rows, random: np.random.Generator) -> tuple[_Rows, _Rows]:
    """As many of each class on both sides, so that a class does not give the side away."""
    names = [side.answers["truth"].to_numpy() for side in (one, other)]
    pairs = [np.zeros((0, 2), np.intp)]
    for name in sorted(set(names[0]) & set(names[1])):
        drawn = [random.permutation(np.flatnonzero(own == name)) for own in names]
        pairs.append(np.stack([places[: min(map(len, drawn))] for places in drawn], 1))
    first, second = np.sort(random.permutation(np.concatenate(pairs))[:_MOST_TESTED], 0).T
    return one.at(first), other.at(second)


def _attacks(
    target: tuple[Clues, Sequence[Clues]],
    control: tuple[Clues, Sequence[Clues]],
    is_member: Flags,
    ways: pl.DataFrame,
    tested: _Rows,
) -> tuple[Attack, ...]:
    """Each of `target` and `control` is a model's clues, and those of its references."""

    def power(guesses: Floats) -> Power:
        found = curves(guesses, is_member, ways)
        return Power(found.auroc, tuple(p for p in found.recall_at if p.false_alarm_rate in _RATES))

    classes = tested.answers["truth"]
    real, blind = (_guesses(*side, classes, is_member) for side in (target, control))
    # A control without references falls back on its plain scores.
    attacks = (Attack(n, power(g), power(blind.get(n, blind[SCORES]))) for n, g in real.items())
    return tuple(sorted(attacks, key=lambda a: (-a.power.judged.recall.low, -a.power.auroc.low)))


def _guesses(
    own: Clues, references: Sequence[Clues], classes: pl.Series, is_member: Flags
) -> Clues:
    def within_class(values: Floats) -> Floats:
        table = pl.DataFrame({"value": values, "class": classes})
        return table.select(pl.col("value") - pl.col("value").median().over("class"))[
            :, 0
        ].to_numpy()

    beyond = {
        name: values - np.mean(others, 0)
        for name, values in own.items()
        if (others := [reference[name] for reference in references if name in reference])
    }
    guesses = {name: values for name, values in own.items() if name not in (FIT, DISTANCE)}
    guesses[SCORES] = within_class(own[SCORES])
    if beyond:
        guesses[CALIBRATED] = beyond[FIT]
    columns = np.stack([within_class(each) for each in (*own.values(), *beyond.values())], 1)
    # Each record is judged by weights that were fitted to the others.
    guesses[TOGETHER] = cross_val_predict(
        LogisticRegression(solver="newton-cholesky"),
        scale(np.arcsinh(columns)),
        is_member,
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        method="decision_function",
    )
    return guesses
