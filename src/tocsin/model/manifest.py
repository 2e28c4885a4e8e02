"""Everything about a model but its weights, as it is stored in `manifest.json`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tocsin.model.confidence import Confidence
from tocsin.model.footprint import Footprint
from tocsin.model.heritage import Heritage
from tocsin.model.reference import Reference
from tocsin.model.stored import Stored

# Changes whenever a stored model would be read, or its features computed, differently.
FORMAT = 1
# The `kind` of a model that orders cases, and scores no records.
RANKING = "ranking"
# From this p-value up, bags count as not told apart.
_CHANCE = 0.01

Objective = Literal["labels", "windows", "bags", "none"]
Profile = dict[str, float | str | None]


class Input(Stored):
    """One feature. `convention` is how the training layout measured it, where tools differ."""

    name: str
    is_category: bool
    convention: str | None = None


class Calibration(Stored):
    """Thresholds for records that lack the features in `without`.

    Attributes:
        threshold: A higher score is an alert. None where every class is a threat.
        unknown_threshold: A higher anomaly score is unlike anything in training.
        among_strangers: Where no class is benign, the intercept and the slope that turn a score
            into the log-odds of a right label if half of all records are of new classes.
    """

    without: tuple[str, ...]
    threshold: float | None
    unknown_threshold: float
    among_strangers: tuple[float, float] | None = None


class Separation(Stored):
    """How well held-out attack bags, or slices of windows, were told from benign ones.

    Attributes:
        p_value: The chance of so high an AUC from bags that do not differ.
        are_cut: Windows or bags were too few or too long to be held out whole.
        weights: Each candidate's part in finding the attacks within them.
    """

    auc: float
    p_value: float
    attack_bags: int
    benign_bags: int
    are_cut: bool
    weights: dict[str, float]

    @property
    def is_chance(self) -> bool:
        return self.p_value >= _CHANCE


class Trial(Stored):
    """What the threshold made of the held-out benign records, and of `threats` held-out threats."""

    false_alarms: int
    threats: int
    caught: int


class Training(Stored):
    """How a model was learned.

    Attributes:
        balance: How rare classes were helped. None without full labels, and for files.
        invented: The classes of which a GAN made extra rows.
    """

    objective: Objective
    method: str
    seed: int
    layouts: tuple[str, ...]
    records: int
    held_out: int
    separation: Separation | None = None
    trial: Trial | None = None
    balance: str | None = None
    invented: tuple[str, ...] = ()


class Manifest(Stored):
    """A model's description.

    Attributes:
        is_plain: The inputs are a plain table's own columns, whatever their names suggest.
        entity: The column that `--entity` named in training.
        usual: The typical benign value of each input.
        usual_by_group: The same among comparable records, such as flows to one port.
        net: What, with the encoder, rebuilds the PyTorch net.
    """

    format: int = FORMAT
    kind: str
    training: Training
    classes: tuple[str, ...]
    benign: tuple[bool, ...]
    false_alarm_rate: float = Field(gt=0, lt=1)
    is_plain: bool
    entity: str | None = None
    inputs: tuple[Input, ...]
    calibrations: tuple[Calibration, ...]
    usual: Profile
    usual_by_group: dict[str, Profile]
    encoder: dict[str, Any]
    net: dict[str, Any]
    confidence: Confidence | None = None
    reference: Reference | None = None
    footprint: Footprint | None = None
    heritage: Heritage | None = None

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        if len(self.classes) != len(self.benign):
            raise ValueError("`classes` and `benign` differ in length")
        return self
