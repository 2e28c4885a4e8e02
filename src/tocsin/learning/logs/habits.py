"""Learns the default model of logs."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter

from tocsin.features.logs.counts import Counts
from tocsin.features.logs.evidence import MOST_SURPRISE, Witness, backed_off, line_keys, share
from tocsin.features.logs.habits import HabitEncoder, Habits
from tocsin.features.logs.lines import CLASS_MASK, FIRST_CLASS, MOST_TOKENS, Field, key_lines
from tocsin.features.logs.traces import TOKENS_REMEMBERED, Floats
from tocsin.learning.fit import FittedScorer, as_tensors
from tocsin.learning.logs.counting import Counting, Followed, in_batches, tempered, usual_words
from tocsin.learning.logs.fields import choose_fields
from tocsin.learning.logs.methods import Learned, Past
from tocsin.learning.logs.recalling import recalled
from tocsin.learning.logs.scales import Held, set_scales
from tocsin.learning.loop import Inputs, Progress, Schedule, in_parts, repeatable, take, train
from tocsin.model.model import Model
from tocsin.nets.habits import RARITY, HabitNet, HabitShape
from tocsin.nets.scorer import to_onnx
from tocsin.records.errors import InputError

_BATCH_ROWS, _PEAK_RATE, _DECAY = 256, 1e-2, 0.5
_STEPS_PER_ROOT_ROW = 2
_LEAST_STEPS, _MOST_STEPS = 100, 1500
_CUT_SHARE = 0.1
# Neither period of an update is drowned by the other.
_ODDS_OF_THE_OLD = (0.25, 4)
# A routine's every value weighs this much for its entity, and its score is near its rarity.
_ROUTINE_WEIGHT, _NEAR = 5, 1
# A field is personal if so many of its values would be new for everybody, were their entity new.
_PERSONAL_SHARE = 0.1
_FICKLENESS = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100])


def learn(past: Past, method: str, seed: int, progress: Progress) -> Learned:
    """From a stored model, it keeps the fields, tokens and scales, and adds to the counts."""
    start = past.start
    old = start.knowledge if start and isinstance(start.knowledge, Habits) else None
    encoder = old.encoder if old else _new_encoder(past)
    counting = Counting(encoder)
    if old:
        counting.counts = deepcopy(old.counts)
    for events in past.older():
        counting.count(counting.follow(events))
    older = deepcopy(counting.counts) if past.earlier else Counts()
    early, late = (in_batches(past.recent.filter(side)) for side in (~past.is_held, past.is_held))
    learned, held_back = ([counting.follow(part) for part in side] for side in (early, late))
    for part in learned:
        counting.count(part)

    if not old:
        fields = _fitted(encoder.fields, counting.counts, held_back)
        encoder = encoder.model_copy(update={"fields": fields})

    with repeatable(seed):
        net = _trained(encoder, learned, start, progress)
        held = _held(encoder, counting.counts, late, held_back)
        if not old:
            set_scales(net, held)
        scores = in_parts(held.inputs, lambda part: net(**part).score).numpy()
        rarity = in_parts(held.inputs, lambda part: net(**part).embedding[:, RARITY]).numpy()
        earlier = tuple(_tried(net, encoder, older, past.recent, part) for part in past.earlier)
        onnx = to_onnx(net, take(held.inputs, torch.tensor([0, 0])))

    is_routine = np.concatenate([_is_familiar(counting.counts, part) for part in held_back])
    is_routine &= scores - rarity < _NEAR
    for part in held_back:
        counting.count(part)
    words = usual_words(encoder, [*early, *late], [*learned, *held_back])
    if start and old:
        is_longer = start.manifest.training.records > len(past.recent)
        words = old.words.over(words) if is_longer else words.over(old.words)
    tensors = {name: tensor.numpy() for name, tensor in net.state_dict().items()}
    weights = safetensors.numpy.save(tensors | counting.counts.tensors() | words.tensors)
    repeats = np.concatenate([part.repeats for part in held_back])
    forgotten = {"of the rarest counts forgotten to bound memory": counting.counts.forgotten}
    fitted = FittedScorer(asdict(net.shape), weights, onnx)
    return Learned(encoder, fitted, past.is_held, scores, repeats, is_routine, forgotten, earlier)


def rebuild(description: Mapping[str, Any], weights: bytes) -> HabitNet:
    """The PyTorch net of a stored model."""
    with torch.random.fork_rng(devices=[]):
        net = HabitNet(TypeAdapter(HabitShape).validate_python(description))
    tensors = safetensors.numpy.load(weights)
    net.load_state_dict({name: torch.tensor(tensors[name]) for name in net.state_dict()})
    return net.eval()


def _new_encoder(past: Past) -> HabitEncoder:
    fields = choose_fields(past.recent, past.fields, past.is_held)
    if not fields:
        raise InputError("the events have no column to learn from, beside ids")
    return HabitEncoder(fields=fields, vocabulary=_vocabulary(past.recent, fields))


def _vocabulary(events: pl.DataFrame, fields: Sequence[Field]) -> tuple[int, ...]:
    """The commonest tokens. Those seen once stay out, and so teach the net to expect new ones."""
    lines = key_lines(events, fields, ())
    tokens, counts = np.unique(lines.values[-1, lines.of_event] & ~CLASS_MASK, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_TOKENS]
    return tuple(sorted(tokens[commonest][counts[commonest] > 1].tolist()))


def _fitted(
    fields: Sequence[Field], counts: Counts, held_back: Sequence[Followed]
) -> tuple[Field, ...]:
    """The fields, each with the fickleness under which the held-out events are likeliest.

    It also marks those that are personal.
    """
    # With no evidence, the one nearest to 1.
    losses = np.abs(np.log(_FICKLENESS))[:, None].repeat(len(fields), 1)
    unshared, totals = np.zeros((2, len(fields)))
    for part in held_back:
        weights = np.bincount(part.lines.of_event, tempered(part.repeats))
        field, value, own_field, own_value = (
            counts.find(k[:-1]).weight for k in line_keys(part.lines)
        )
        unshared += ((value <= own_value) & (field > 0)) @ weights
        totals += (field > 0) @ weights
        for loss, strength in zip(losses, _FICKLENESS, strict=True):
            chances = backed_off(own_value, own_field, share(value, field), np.asarray(strength))
            loss -= np.log(chances) @ weights
    best = _FICKLENESS[losses.argmin(0)].tolist()
    personal = (unshared > _PERSONAL_SHARE * totals).tolist()
    return tuple(
        field.model_copy(update={"fickleness": fickleness, "is_personal": is_personal})
        for field, fickleness, is_personal in zip(fields, best, personal, strict=True)
    )


def _new_net(encoder: HabitEncoder) -> HabitNet:
    classes = FIRST_CLASS + len(encoder.vocabulary)
    net = HabitNet(HabitShape(len(encoder.fields), classes, TOKENS_REMEMBERED, MOST_SURPRISE))
    implied = [[field.implied_by == name for name in encoder.names] for field in encoder.fields]
    net.implied.copy_(torch.tensor(implied))
    return net


def _trained(
    encoder: HabitEncoder, learned: Sequence[Followed], start: Model | None, progress: Progress
) -> HabitNet:
    net = rebuild(start.manifest.net, start.weights) if start else _new_net(encoder)
    tokens = np.concatenate([part.classes for part in learned])
    chances = np.concatenate([tempered(part.run_repeats) for part in learned])
    if start:
        made_up = recalled(net).numpy()
        odds = np.clip(start.manifest.training.records / len(tokens), *_ODDS_OF_THE_OLD)
        each = odds * chances.sum() / len(made_up)
        tokens, chances = np.vstack([tokens, made_up]), np.r_[chances, np.full(len(made_up), each)]
    steps = int(np.clip(_STEPS_PER_ROOT_ROW * len(chances) ** 0.5, _LEAST_STEPS, _MOST_STEPS))
    train(
        net,
        as_tensors({"tokens": tokens}),
        chances=torch.from_numpy(chances),
        objective=lambda net, draw: net.surprise(draw.seen["tokens"]),
        augmentations=[_begin_anywhere],
        schedule=Schedule(steps, _BATCH_ROWS, _PEAK_RATE, _DECAY),
        progress=progress,
    )
    return net


def _begin_anywhere(inputs: Inputs) -> Inputs:
    """Hides the past of some events, since a scan joins an entity's stream at any point."""
    tokens = inputs["tokens"]
    last_kept = torch.rand(len(tokens), 1) * TOKENS_REMEMBERED / _CUT_SHARE
    return {"tokens": tokens * (torch.arange(tokens.shape[1]) <= last_kept)}


def _held(
    encoder: HabitEncoder,
    counts: Counts,
    batches: Sequence[pl.DataFrame],
    followed: Sequence[Followed],
) -> Held:
    """The held-out events, weighed as a scan would weigh them."""
    witness = Witness(encoder.fields, encoder.vocabulary, counts)
    inputs = [witness.weigh(events).inputs for events in batches]
    counted = zip(*(_against(counts, part) for part in followed), strict=True)
    return Held(
        as_tensors({name: np.concatenate([part[name] for part in inputs]) for name in inputs[0]}),
        np.concatenate([tempered(part.repeats) for part in followed]),
        np.concatenate([part.lines.entity[part.lines.of_event] for part in followed]),
        torch.from_numpy(np.concatenate([witness.as_strangers(events) for events in batches])),
        *map(np.concatenate, counted),
    )


def _tried(
    net: HabitNet,
    encoder: HabitEncoder,
    older: Counts,
    recent: pl.DataFrame,
    is_tried: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """The scores of some events, against counts of all the others."""
    counting = Counting(encoder)
    counting.counts = deepcopy(older)
    for events in in_batches(recent.filter(~is_tried)):
        counting.count(counting.follow(events))
    witness = Witness(encoder.fields, encoder.vocabulary, counting.counts, int(is_tried.sum()))
    weighed = (witness.weigh(events).inputs for events in in_batches(recent.filter(is_tried)))
    scores = [in_parts(as_tensors(inputs), lambda part: net(**part).score) for inputs in weighed]
    return torch.cat(scores).numpy()


def _is_familiar(counts: Counts, followed: Followed) -> NDArray[np.bool_]:
    keys = line_keys(followed.lines).own_value
    is_usual = (counts.find(keys).weight >= _ROUTINE_WEIGHT) | (keys == 0)
    return np.asarray(is_usual.all(0)[followed.lines.of_event])


def _against(counts: Counts, followed: Followed) -> tuple[NDArray[np.bool_], Floats, Floats]:
    """The last three parts of `Held`."""
    field, value, own_field, own_value = map(counts.find, line_keys(followed.lines))
    common = share(value.weight[-1], field.weight[-1])
    own = backed_off(own_value.weight[-1], own_field.weight[-1], common, own_field.kinds[-1])
    line = followed.lines.of_event
    return (value.weight[:-1] == 0).T[line], -np.log(common)[line], -np.log(own)[line]
