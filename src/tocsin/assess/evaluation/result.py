"""All that an evaluation found. docs/evaluate.md describes it as JSON."""

import math
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from pydantic import BaseModel

from tocsin.assess.evaluation.certainty import Reliability, Reviewing
from tocsin.assess.evaluation.classes import Classes
from tocsin.assess.evaluation.curves import Curves
from tocsin.assess.evaluation.detection import Detection
from tocsin.assess.evaluation.fairness import Fairness
from tocsin.assess.evaluation.incidents import Incident
from tocsin.assess.evaluation.insights import Insights
from tocsin.assess.evaluation.workload import Workload

# Changes whenever a field of the document goes, or changes its meaning.
FORMAT = 1
_DIGITS = 6


class Answer(StrEnum):
    """To "should I deploy this?". Each outranks those after it."""

    DO_NOT_DEPLOY = "do not deploy"
    CANNOT_TELL = "cannot tell"
    WITH_CARE = "with care"
    DEPLOY = "deploy"


@dataclass(frozen=True)
class Reason:
    """What the `rule` of this name found, and the best answer that it allows."""

    rule: str
    answer: Answer
    text: str


@dataclass(frozen=True)
class Subject:
    """The model. It `only_names` records if all its classes are threats."""

    kind: str
    noun: str
    learned_from: str
    method: str
    training_records: int
    classes: tuple[str, ...]
    only_names: bool


@dataclass(frozen=True)
class Data:
    """The records that count, and those that were left out.

    Attributes:
        records: Those with a label and a score. With windows, `threats` are those within one.
        unscored: Labelled ones without a score, of which `unscored_threats` are threats.
    """

    records: int
    benign: int
    threats: int
    unlabelled: int
    unscored: int
    unscored_threats: int


@dataclass(frozen=True)
class Measures:
    """A part is None where the model or the records cannot give it, and `notes` then say why."""

    model: Subject
    data: Data
    detection: Detection | None
    curves: Curves | None
    classes: Classes | None
    incidents: tuple[Incident, ...]
    workload: Workload | None
    fairness: tuple[Fairness, ...]
    reliability: Reliability | None
    reviewing: Reviewing | None
    insights: Insights
    notes: tuple[str, ...]
    scan_notes: tuple[str, ...]


@dataclass(frozen=True)
class Evaluation(Measures):
    """The measures, and the verdict on them. Its `reasons` come gravest first."""

    verdict: Answer
    reasons: tuple[Reason, ...]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them. A number that is not finite is None."""
        plain = _plain(self)
        first = {name: plain.pop(name) for name in ("verdict", "reasons")}
        insights = plain.pop("insights")
        return {"format": FORMAT, **first, **plain, **insights}


def _plain(value: object) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, BaseModel):
        return {name: _plain(part) for name, part in value}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None
    return str(value) if isinstance(value, StrEnum) else value
