"""How many threats a stored model catches, as they are and under attack."""

import numpy as np
import torch

from tocsin.attacks.additions import adapted
from tocsin.attacks.changes import Changes
from tocsin.attacks.evasions import ATTACKS, evade
from tocsin.attacks.stored import stored_output, to_go_unnoticed
from tocsin.features.encoders import Encoder
from tocsin.learning.fit import as_tensors, rebuild
from tocsin.learning.hardening.fit import Material
from tocsin.learning.loop import repeatable, take
from tocsin.model.hardening import Outcome
from tocsin.model.model import Model
from tocsin.model.tails import Tail


def caught_alike(models: tuple[Model, Model], tried: Material) -> tuple[int, int]:
    """The threats that each catches, if it may raise as many false alarms as the first does."""
    counts, allowed = [], None
    for model in models:
        (scores,) = model.fetch(dict(tried.inputs), ["score"])
        limit, benign = model.manifest.calibrations[0].threshold, scores[tried.is_benign]
        assert limit is not None
        allowed = int(np.sum(benign > limit)) if allowed is None else allowed
        if len(benign):
            limit = min(limit, Tail.of(benign).reached_by(allowed))
        counts.append(int(np.sum(scores[tried.is_threat] > limit)))
    return counts[0], counts[1]


def outcome(model: Model, tried: Material, changes: Changes, budget: float, seed: int) -> Outcome:
    """By the audit's two strongest attacks, of which training uses neither."""
    assert isinstance(model.encoder, Encoder)
    aim = to_go_unnoticed(model, rebuild(model.encoder, model.manifest.net, model.weights))
    (scores,) = model.fetch(dict(tried.inputs), ["score"])
    alerts = scores > model.manifest.calibrations[0].threshold
    rows = as_tensors(tried.inputs)
    left = torch.from_numpy(alerts & tried.is_threat).nonzero()[:, 0]
    caught = len(left)
    changes = adapted(changes, take(rows, left), stored_output(model, "score"), probes=4)
    with repeatable(seed):
        for attack, goal in ((ATTACKS["search"], aim.judge), (ATTACKS["APGD"], aim.goal)):
            own = take(rows, left)
            found = evade(changes, own, attack, goal, aim.judge, budgets=[budget], seed=seed)
            left = left[found.caught_at(budget)]
    false_alarms = int((alerts & tried.is_benign).sum())
    return Outcome(false_alarms=false_alarms, caught=caught, caught_under_attack=len(left))
