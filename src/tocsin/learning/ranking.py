"""Learning to rank cases, and finding out whether that beats the fixed ranking."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from tocsin.alerts import slices
from tocsin.alerts.cases import Case
from tocsin.alerts.ranking import Design, Quality
from tocsin.alerts.slices import Slice, Vocabulary
from tocsin.alerts.suppression import only
from tocsin.learning import loop
from tocsin.learning.loop import Draw, Inputs
from tocsin.nets.ranking import RankingNet
from tocsin.nets.scorer import to_onnx

# With fewer attacks, or fewer harmless cases, nothing held out could show that the net helps.
LEAST_EACH = 5
# The net is used if it beats the fixed ranking in this share of resamplings.
LEAST_WINS = 0.9
# With few attacks, much hangs on which days share a fold, so the days are dealt several times.
_DEALS, _FOLDS, _RESAMPLINGS = 4, 5, 200
_ALL = ("", True)
_SCHEDULE = loop.Schedule(steps=250, batch_rows=64, peak_rate=0.03, decay=2.0)
_SOURCE_DROPPED, _BLOCK_DROPPED, _BEHAVIOUR_DROPPED = 0.25, 0.2, 0.2
_LEAST_SCALE, _ROUNDING = 0.1, 1e-9
# High and critical cases stay on top, so the net gets no credit for burying them.
_ON_TOP = 1e4
_ARRAYS = ("evidence", "known", "behaviours")

Floats = NDArray[np.float64]


class Example(NamedTuple):
    """A case with its label. Cases of one `group`, such as one attack's, are held out together."""

    case: Case
    slices: Sequence[Slice]
    is_attack: bool
    group: str


class Fitted(NamedTuple):
    design: Design
    weights: bytes
    graph: bytes


def fit_ranking(examples: Sequence[Example], seed: int, progress: loop.Progress) -> Fitted:
    labels = np.array([example.is_attack for example in examples])
    fixed = np.array([slices.fixed_score(example.case) for example in examples])
    quality = Quality(
        cases=len(labels), attacks=int(labels.sum()), fixed=average_precision(labels, fixed)
    )
    scores = fixed[None]
    with loop.repeatable(seed):
        if _are_enough(examples):
            random, dealt = np.random.default_rng(seed), []
            for done in range(_DEALS):
                progress(done, _DEALS)
                dealt.append(_held_out(examples, _folds(examples, random)))
            trials = {key: np.stack([each[key] for each in dealt]) for key in dealt[0]}
            measured = {key: _mean_precision(labels, trial) for key, trial in trials.items()}
            told = {
                "learned": measured.pop(_ALL),
                "wins": _wins(examples, trials[_ALL], fixed, random),
                "alone": {source: value for (source, kept), value in measured.items() if kept},
                "without": {s: value for (s, kept), value in measured.items() if not kept},
            }
            quality = quality.model_copy(update=told)
        if uses_net := (quality.wins or 0) >= LEAST_WINS:
            scores = trials[_ALL] - _ON_TOP * (fixed >= 0)
        vocabulary, net = _fit(examples, is_trained=uses_net)
    scale, offset = _calibration(labels, scores)
    design = Design(
        sources=vocabulary.sources,
        behaviours=vocabulary.behaviours,
        uses_net=uses_net,
        uses_activity=any(each.activity for example in examples for each in example.slices),
        scale=scale,
        offset=offset,
        quality=quality,
    )
    sample = slices.encode(examples[0].slices, vocabulary)
    graph = to_onnx(net, {name: torch.from_numpy(sample[name]) for name in _ARRAYS}, ["score"])
    return Fitted(design, safetensors.torch.save(net.state_dict()), graph)


def average_precision(labels: NDArray[np.bool_], scores: Floats) -> float:
    """Tied cases count as one step, so that no order among them is assumed."""
    _, steps = np.unique(-scores, return_inverse=True)
    attacks, cases = np.bincount(steps, labels), np.bincount(steps)
    return float((attacks * attacks.cumsum() / cases.cumsum()).sum() / max(labels.sum(), 1))


def _mean_precision(labels: NDArray[np.bool_], scores: Floats) -> float:
    return float(np.mean([average_precision(labels, row) for row in scores]))


def _are_enough(examples: Sequence[Example]) -> bool:
    classes = ([e.group for e in examples if e.is_attack == wanted] for wanted in (True, False))
    return all(len(groups) >= LEAST_EACH and len(set(groups)) > 1 for groups in classes)


def _folds(examples: Sequence[Example], random: np.random.Generator) -> NDArray[np.int64]:
    """Each case's fold, with the attacks' groups dealt out first."""
    attacked = {example.group for example in examples if example.is_attack}
    quiet = {example.group for example in examples} - attacked
    order = [group for own in (attacked, quiet) for group in random.permutation(sorted(own))]
    fold = {group: place % _FOLDS for place, group in enumerate(order)}
    return np.array([fold[example.group] for example in examples])


def _held_out(
    examples: Sequence[Example], folds: NDArray[np.int64]
) -> dict[tuple[str, bool], Floats]:
    """Each case's score from a net that never saw its group.

    The key is a source and whether it was kept alone or left out.
    """
    sources = sorted({source for example in examples for source in example.case.sources})
    keys = [_ALL, *((s, kept) for s in sources for kept in (True, False) if sources[1:])]
    trials = {key: np.zeros(len(examples)) for key in keys}
    for fold in np.unique(folds):
        vocabulary, net = _fit([examples[n] for n in np.flatnonzero(folds != fold).tolist()])
        places = np.flatnonzero(folds == fold).tolist()
        for (source, is_kept), scores in trials.items():
            own = [examples[n] for n in places]
            if source:
                own = [_cut(example, source, is_kept) for example in own]
            inputs = _inputs(own, vocabulary)
            found = loop.in_parts(inputs, partial(_scores, net)).double()
            found += _ON_TOP * (inputs["fixed"] >= 0)
            # What the remaining sources made no case of is never seen.
            scores[places] = np.where([bool(e.slices) for e in own], found.numpy(), -_ON_TOP)
    return trials


def _cut(example: Example, source: str, is_kept: bool) -> Example:
    """As if only this source were there, or only the others."""
    cut = [
        each._replace(
            findings={s: own for s, own in each.findings.items() if (s == source) == is_kept},
            activity={s: own for s, own in each.activity.items() if (s == source) == is_kept},
        )
        for each in example.slices
    ]
    left = only(example.case, lambda kind, f: ((f.log or kind) == source) == is_kept)
    return example._replace(case=left or example.case, slices=[s for s in cut if s.findings])


def _fit(examples: Sequence[Example], *, is_trained: bool = True) -> tuple[Vocabulary, RankingNet]:
    vocabulary = slices.vocabulary_of([example.slices for example in examples])
    net = RankingNet(len(vocabulary.sources), len(slices.BLOCKS), vocabulary.owners)
    if not is_trained:
        return vocabulary, net
    inputs = _inputs(examples, vocabulary)
    labels = torch.tensor([example.is_attack for example in examples])
    # Attacks are drawn as often as the rest, so the fixed score is centred between the two.
    chances = torch.where(labels, 1 / labels.sum(), 1 / (~labels).sum())
    centre = (inputs["fixed"] * chances).sum() / chances.sum()

    def objective(net: RankingNet, draw: Draw) -> Tensor:
        logits = _scores(net, draw.seen) - centre
        wanted = labels[draw.rows].to(logits)
        return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")

    loop.train(
        net,
        inputs,
        chances=chances,
        objective=objective,
        augmentations=[drop_sources],
        schedule=_SCHEDULE,
    )
    return vocabulary, net


def _inputs(examples: Sequence[Example], vocabulary: Vocabulary) -> Inputs:
    """The arrays as [cases, slices, ...]. A case with fewer slices repeats its last."""
    empty = Slice(None, {}, {}, frozenset())
    own = [example.slices or [empty] for example in examples]
    arrays = slices.encode([each for some in own for each in some], vocabulary)
    counts = torch.tensor([len(some) for some in own])
    within = torch.arange(int(counts.max())).minimum(counts[:, None] - 1)
    places = (counts.cumsum(0) - counts)[:, None] + within
    fixed = torch.tensor([slices.fixed_score(example.case) for example in examples])
    return {name: torch.from_numpy(arrays[name])[places] for name in _ARRAYS} | {"fixed": fixed}


def _scores(net: RankingNet, inputs: Inputs) -> Tensor:
    """[cases]: a case is as bad as its worst slice."""
    (corrections,) = net(*(inputs[name].flatten(0, 1) for name in _ARRAYS))
    worst: Tensor = corrections.view(len(inputs["fixed"]), -1).amax(1)
    return inputs["fixed"] + worst


def drop_sources(inputs: Inputs) -> Inputs:
    """Masks whole sources, or their volumes or scores, but leaves a case some finding."""
    known, behaviours = inputs["known"], inputs["behaviours"]
    cases, _, sources, _ = known.shape
    has_findings = inputs["evidence"][:, :, :, 0].amax(1) > 0
    is_kept = torch.rand(cases, sources) >= _SOURCE_DROPPED
    is_kept |= ~(is_kept & has_findings).any(1, keepdim=True)
    blocks = torch.rand(cases, sources, slices.SCORES + 1) >= _BLOCK_DROPPED
    blocks[:, :, slices.FINDINGS] = True
    mask = (blocks & is_kept[:, :, None])[:, None, :, slices.BLOCKS]
    # The next attack will not show all the behaviours of the last.
    named = torch.rand(cases, 1, behaviours.shape[2]) >= _BEHAVIOUR_DROPPED
    return inputs | {"known": known * mask, "behaviours": behaviours * named}


def _wins(
    examples: Sequence[Example], learned: Floats, fixed: Floats, random: np.random.Generator
) -> float:
    """Whole groups are resampled, since the cases of one attack stand or fall together."""
    labels = np.array([example.is_attack for example in examples])
    _, groups = np.unique([example.group for example in examples], return_inverse=True)
    count, wins = groups.max() + 1, []
    for _ in range(_RESAMPLINGS):
        copies = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.repeat(np.arange(len(labels)), copies[groups])
        if labels[drawn].any():
            ours = _mean_precision(labels[drawn], learned[:, drawn])
            wins.append(ours > average_precision(labels[drawn], fixed[drawn]) + _ROUNDING)
    return float(np.mean(wins))


def _calibration(labels: NDArray[np.bool_], scores: Floats) -> tuple[float, float]:
    """Platt's scaling of [deals, cases]. Its softened labels keep a few from giving certainty."""
    attacks, others = labels.sum(), (~labels).sum()
    soft = np.where(labels, (attacks + 1) / (attacks + 2), 1 / (others + 2))
    soft = np.tile(soft, len(scores))
    both, truth = np.tile(scores.ravel(), 2)[:, None], np.repeat([1, 0], scores.size)
    fit = LogisticRegression(C=10 / len(scores)).fit(both, truth, np.concatenate([soft, 1 - soft]))
    if (scale := float(fit.coef_[0, 0])) >= _LEAST_SCALE:
        return scale, float(fit.intercept_[0])
    # The order must hold even where the labels give it no support.
    odds = soft.mean() / (1 - soft.mean())
    return _LEAST_SCALE, float(np.log(odds) - _LEAST_SCALE * scores.mean())
