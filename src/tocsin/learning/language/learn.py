"""Learns a language model of a log, or takes a stored one through more of that log."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from tocsin.features.language.encoder import Language, LanguageEncoder
from tocsin.features.language.reading import SURPRISE
from tocsin.features.language.tokens import texts_of
from tocsin.features.language.variants import VARIANTS
from tocsin.features.logs.lines import ENTITY, Field, as_text
from tocsin.learning.fit import FittedScorer
from tocsin.learning.language.lessons import Pupil, new_pupil, teach
from tocsin.learning.logs.fields import choose_fields
from tocsin.learning.logs.methods import Learned, Past
from tocsin.learning.loop import Progress, repeatable
from tocsin.model.scorer import Scorer
from tocsin.nets.language.net import LanguageNet
from tocsin.nets.language.shape import LanguageShape
from tocsin.nets.scorer import to_onnx
from tocsin.records import limits
from tocsin.records.errors import InputError, ModelError

_LATE_STRETCHES = 8
_ROUTINE_COUNT = 5
# Entities are words if those that come back have this share of the events.
_LEAST_RETURNING = 1 / 3
# A line says who, from where and to where before it says what, as LANL's do.
_FIRST = (ENTITY, "user", "target_user", "origin", "host", "program", "method", "channel")


def learn(past: Past, method: str, seed: int, progress: Progress) -> Learned:
    is_held = _every_other_stretch(past.is_held)
    with repeatable(seed):
        if past.start:
            language = past.start.knowledge
            assert isinstance(language, Language)
            fields = language.encoder.fields
            pupil = Pupil(language.tokenizer, rebuild(past.start.manifest.net, past.start.weights))
        else:
            fields = _line_fields(past)
            pupil = new_pupil(VARIANTS[method], len(fields))
        names = dict.fromkeys([ENTITY, *(field.name for field in fields)])
        recent = past.recent[[*names]]
        older = (events[[*names]] for events in past.older())
        for events in chain(_in_lessons(older), [recent.filter(~is_held)]):
            pupil = teach(pupil, events, fields, progress)

        tokenizer, net, _ = pupil
        onnx = export(net)

    width, unknown = net.shape.context_width, (0.0,) * len(fields)
    encoder = LanguageEncoder(variant=method, fields=fields, usual=unknown, context_width=width)
    memory = Language(encoder, tokenizer).new_memory()
    scores, notes, *_ = memory.judge(
        recent.filter(is_held), Scorer(onnx, encoder.rows_per_run).fetch
    )
    usual = notes.select(pl.col(SURPRISE + field.name).mean() for field in fields).row(0)
    tensors = {name: tensor.numpy() for name, tensor in net.state_dict().items()}
    weights = safetensors.numpy.save(tensors | tokenizer.tensors())
    return Learned(
        encoder.model_copy(update={"usual": usual}),
        FittedScorer(asdict(net.shape), weights, onnx),
        is_held,
        scores,
        np.ones(len(scores)),
        _is_routine(texts_of(recent, fields), is_held),
        {},
    )


def rebuild(description: Mapping[str, Any], weights: bytes) -> LanguageNet:
    """The PyTorch net of a stored model."""
    tensors = safetensors.numpy.load(weights)
    try:
        with torch.random.fork_rng(devices=[]):
            net = LanguageNet(TypeAdapter(LanguageShape).validate_python(description))
        net.load_state_dict({name: torch.tensor(tensors[name]) for name in net.state_dict()})
    except (ValidationError, RuntimeError, KeyError) as error:
        raise ModelError(f"the weights do not fit the net's description: {error}") from error
    return net.eval()


def export(net: LanguageNet) -> bytes:
    shape = net.shape
    firsts = torch.tensor([0, *shape.sizes[:-1]]).cumsum(0)
    example = {"tokens": firsts.expand(2, shape.longest), "lengths": torch.tensor([1, 1])}
    outputs = ["surprise", "expected"]
    if shape.is_tiered:
        example["context"] = torch.zeros(2, shape.context_width)
        outputs.append("next_context")
    # A tier reads few lines at once. Only a lone row is multiplied in another order.
    return to_onnx(net, example, outputs, ragged=("tokens", "surprise", "expected"), row_multiple=2)


def _every_other_stretch(is_late: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The events to hold out, and never to learn: the threshold holds only for the net as it is.

    If all the late ones were held out, training day by day would never see an evening.
    """
    stretches = (is_late.cumsum() - 1) * _LATE_STRETCHES // is_late.sum()
    return np.asarray(is_late & (stretches % 2 == 1))


def _line_fields(past: Past) -> tuple[Field, ...]:
    """The fields that are no ids. One says whose line it is, unless entities are ids too."""
    events = past.recent
    fields = choose_fields(events, past.fields, past.is_held)
    entities = events[ENTITY]
    is_same = {f.name: as_text(events[f.name]).eq_missing(entities).to_numpy() for f in fields}
    early, late = entities.filter(~past.is_held), entities.filter(past.is_held)
    if early.is_in(late.unique().implode()).sum() < _LEAST_RETURNING * len(early):
        fields = tuple(field for field in fields if not is_same[field.name].all())
    elif fields and not np.any(list(is_same.values()), 0).all():
        fields = (Field(name=ENTITY), *fields)
    if not fields:
        raise InputError("the events have no column to learn from, beside ids")
    ordered = sorted(fields, key=lambda field: (*_FIRST, field.name).index(field.name))
    return tuple(Field(name=field.name, bins=field.bins) for field in ordered)


def _in_lessons(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= limits.RECENT_EVENTS:
            yield pl.concat(waiting, how="vertical_relaxed")
            waiting = []
    if waiting:
        yield pl.concat(waiting, how="vertical_relaxed")


def _is_routine(texts: pl.DataFrame, is_held: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each held-out line, whether it came several times among the others."""
    _, line = np.unique(texts.hash_rows().to_numpy(), return_inverse=True)
    return np.asarray(np.bincount(line, ~is_held)[line[is_held]] >= _ROUTINE_COUNT)
