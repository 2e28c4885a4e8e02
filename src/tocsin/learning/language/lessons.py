"""One stretch of a language model's training, on one stretch of a log."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from tocsin.features.language.tokens import Characters, Tokenizer, Vocabulary, texts_of
from tocsin.features.language.variants import Variant
from tocsin.features.logs.lines import ENTITY, Field
from tocsin.learning.loop import Draw, Inputs, Progress, Schedule, take, train
from tocsin.nets.language.net import LanguageNet
from tocsin.nets.language.shape import LanguageShape

_PASSES, _PEAK_RATE, _DECAY = 2, 2e-2, 0.1
# A spelled line has many more tokens to learn from.
_LINES_A_STEP, _SPELLED_LINES_A_STEP = 128, 32
_LEAST_FIRST_STEPS, _LEAST_STEPS, _MOST_STEPS_A_PASS = 150, 60, 1000
# Gradients flow back through so many of an entity's lines.
_UNROLLED = 4
_MOST_LANES = 256
_SPELLED_AT_ONCE = 8192


class Pupil(NamedTuple):
    tokenizer: Tokenizer
    net: LanguageNet
    is_new: bool = False


def new_pupil(variant: Variant, fields: int) -> Pupil:
    tokenizer = Characters(fields) if variant.reads_characters else Vocabulary.empty(fields)
    shape = LanguageShape(
        variant.is_bidirectional,
        variant.is_tiered,
        variant.query,
        variant.has_tiered_attention,
        tokenizer.sizes,
        tokenizer.longest,
    )
    return Pupil(tokenizer, LanguageNet(shape), is_new=True)


def teach(pupil: Pupil, events: pl.DataFrame, fields: Sequence[Field], progress: Progress) -> Pupil:
    """The pupil after these events. Its vocabulary first takes in their words."""
    if pupil.net.shape.is_tiered:
        events = events.sort(ENTITY, maintain_order=True)
    texts = texts_of(events, fields)
    if isinstance(pupil.tokenizer, Vocabulary):
        pupil = _with_vocabulary(pupil, pupil.tokenizer, pupil.tokenizer.grown(texts))
    lines, net = _spelled(pupil.tokenizer, texts), pupil.net
    schedule, objective = _schedule(pupil, len(events)), _line_losses
    if net.shape.is_tiered:
        lanes = _Lanes(lines, events[ENTITY], net.shape.context_width)
        lines, objective = {"lanes": torch.arange(lanes.count)}, lanes.losses
        schedule = replace(schedule, batch_rows=schedule.batch_rows // _UNROLLED)
    train(
        net,
        lines,
        chances=torch.ones(len(next(iter(lines.values())))),
        objective=objective,
        augmentations=(),
        schedule=schedule,
        progress=progress,
    )
    return Pupil(pupil.tokenizer, net)


def _schedule(pupil: Pupil, events: int) -> Schedule:
    lines = _SPELLED_LINES_A_STEP if isinstance(pupil.tokenizer, Characters) else _LINES_A_STEP
    steps = _PASSES * min(math.ceil(events / lines), _MOST_STEPS_A_PASS)
    least = _LEAST_FIRST_STEPS if pupil.is_new else _LEAST_STEPS
    return Schedule(max(steps, least), lines, _PEAK_RATE, _DECAY)


def _with_vocabulary(pupil: Pupil, old: Vocabulary, new: Vocabulary) -> Pupil:
    """A new word starts from its field's unknown word, and takes a share of its chance."""
    net = LanguageNet(replace(pupil.net.shape, sizes=new.sizes))
    weights, places = pupil.net.state_dict(), new.places_in(old)
    for name in ("embedding.weight", "head.weight", "head.bias"):
        weights[name] = weights[name][places]
    counts = new.table["count"].to_numpy() + 1
    weights["head.bias"] += torch.tensor(np.log(counts / np.bincount(places, counts)[places]))
    if pupil.is_new:
        weights["embedding.weight"] = net.embedding.weight
    net.load_state_dict(weights)
    return pupil._replace(tokenizer=new, net=net)


def _spelled(tokenizer: Tokenizer, texts: pl.DataFrame) -> Inputs:
    """Tokens are kept in the fewest bytes that hold them."""
    dtype = np.uint8 if sum(tokenizer.sizes) <= 256 else np.int32
    tokens = np.zeros((len(texts), tokenizer.longest), dtype)
    lengths = np.empty(len(texts), np.int64)
    for start in range(0, len(texts), _SPELLED_AT_ONCE):
        rows = slice(start, start + _SPELLED_AT_ONCE)
        lines = tokenizer.spell(texts[rows])
        tokens[rows, : lines.tokens.shape[1]], lengths[rows] = lines.tokens, lines.lengths
    return {"tokens": torch.from_numpy(tokens), "lengths": torch.from_numpy(lengths)}


def _trimmed(lines: Inputs) -> tuple[Tensor, Tensor]:
    lengths = lines["lengths"]
    return lines["tokens"][:, : int(lengths.max())].long(), lengths


def _line_losses(net: LanguageNet, draw: Draw) -> Tensor:
    tokens, lengths = _trimmed(draw.seen)
    return net.surprise(net.logits(net.read(tokens, lengths).grounds), tokens, lengths).sum(1)


class _Lanes:
    """Readers that start at even steps through the entities' streams, laid end to end.

    A lane that is drawn reads its next few lines, and keeps its context for the next draw.
    """

    def __init__(self, lines: Inputs, entities: pl.Series, context_width: int) -> None:
        self.count = min(_MOST_LANES, len(entities))
        self._lines = lines
        self._goes_on = torch.tensor((~entities.is_first_distinct()).to_numpy())
        self._places = torch.arange(self.count) * len(entities) // self.count
        self._contexts = torch.zeros(self.count, context_width)

    def losses(self, net: LanguageNet, draw: Draw) -> Tensor:
        device = draw.seen["lanes"].device
        rows = (self._places[draw.rows] + torch.arange(_UNROLLED)[:, None]) % len(self._goes_on)
        tokens, lengths = (part.to(device) for part in _trimmed(take(self._lines, rows.flatten())))
        context, grounds = self._contexts[draw.rows].to(device), []
        turns = zip(tokens.chunk(_UNROLLED), lengths.chunk(_UNROLLED), rows, strict=True)
        for own_tokens, own_lengths, own_rows in turns:
            goes_on = self._goes_on[own_rows, None].to(device)
            read = net.read(own_tokens, own_lengths, context * goes_on)
            assert read.context is not None
            context = read.context
            grounds.append(read.grounds)
        self._places[draw.rows], self._contexts[draw.rows] = rows[-1] + 1, context.detach().cpu()
        return net.surprise(net.logits(torch.cat(grounds)), tokens, lengths).sum(1)
