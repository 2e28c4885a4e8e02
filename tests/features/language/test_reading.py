from functools import cache
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
import torch

from tocsin.features.language import reading
from tocsin.features.language.encoder import Language, LanguageEncoder
from tocsin.features.language.tokens import texts_of
from tocsin.features.language.variants import VARIANTS
from tocsin.features.logs.lines import Field
from tocsin.learning.language import lessons
from tocsin.learning.language.learn import export
from tocsin.learning.language.lessons import new_pupil, teach
from tocsin.learning.loop import repeatable
from tocsin.model.scorer import Scorer
from tocsin.records import limits

FIELDS = (Field(name="host"), Field(name="action"))
_random = np.random.default_rng(0)
EVENTS = pl.DataFrame(
    {
        "entity": _random.choice(list("abcdef"), 60),
        "host": _random.choice(["web", "db", "a-host-with-a-long-name"], 60),
        "action": _random.choice(["in", "out"], 60),
    }
)


@cache
def barely_trained(method):
    with repeatable(0), patch.object(lessons, "_LEAST_FIRST_STEPS", 1):
        pupil = teach(new_pupil(VARIANTS[method], 2), EVENTS, FIELDS, lambda *_: None)
    width = pupil.net.shape.context_width
    encoder = LanguageEncoder(variant=method, fields=FIELDS, usual=(0, 0), context_width=width)
    return Language(encoder, pupil.tokenizer), Scorer(export(pupil.net)).fetch, pupil.net


def scores(method, *batches):
    language, run, _ = barely_trained(method)
    memory = language.new_memory()
    return np.concatenate([memory.judge(batch, run).scores for batch in batches])


@pytest.mark.parametrize("method", VARIANTS)
def test_cuts_change_nothing(method):
    whole = scores(method, EVENTS)
    for size in (1, 7):
        np.testing.assert_allclose(scores(method, *EVENTS.iter_slices(size)), whole, 0, 1e-5)


@pytest.mark.parametrize("method", VARIANTS)
def test_an_event_reaches_no_earlier_one_and_no_other_entity(method):
    changed = EVENTS.clone()
    changed[30, "action"] = "new"
    has_moved = np.abs(scores(method, changed) - scores(method, EVENTS)) > 1e-5
    is_own = (EVENTS["entity"] == EVENTS["entity"][30]).to_numpy()
    assert not has_moved[:30].any() and not has_moved[~is_own].any()
    assert has_moved[30]
    assert has_moved[31:].any() == VARIANTS[method].is_tiered


@pytest.mark.parametrize("method", ["tiered-lstm", "tiered-bilstm-attention-chars"])
def test_a_score_is_the_nets_negative_log_likelihood_line_after_line(method):
    language, _, net = barely_trained(method)
    contexts, wanted = {}, []
    for event in EVENTS.iter_slices(1):
        line, entity = language.tokenizer.spell(texts_of(event, FIELDS)), event["entity"][0]
        before = contexts.get(entity, torch.zeros(1, net.shape.context_width))
        surprise, _, contexts[entity] = net(*map(torch.tensor, (line.tokens, line.lengths)), before)
        wanted.append(surprise.sum().item())
    np.testing.assert_allclose(scores(method, EVENTS), wanted, rtol=1e-5)


def test_a_repeated_line_is_computed_once():
    language, run, _ = barely_trained("bilstm")
    memory, computed = language.new_memory(), []

    def counting(inputs, names):
        computed.append(len(inputs["tokens"]))
        return run(inputs, names)

    for batch in EVENTS.iter_slices(10):
        memory.judge(batch, counting)
    assert sum(computed) == 6


def test_lines_that_share_a_place_in_memory_keep_their_own_scores(monkeypatch):
    roomy = scores("lstm", EVENTS)
    monkeypatch.setattr(reading, "_REMEMBERED_FIELDS", 4)
    np.testing.assert_allclose(scores("lstm", *EVENTS.iter_slices(5)), roomy, 0, 1e-5)


def test_an_evicted_entity_starts_afresh_wherever_the_cuts_are(monkeypatch):
    monkeypatch.setattr(limits, "FOLLOWED_ENTITIES", 4)
    language, run, _ = barely_trained("tiered-lstm")
    events = pl.DataFrame({"entity": list("aabcdea"), "host": "web", "action": "in"})
    memory = language.new_memory()
    first, second, *others = memory.judge(events, run).scores
    assert second != first and others == pytest.approx([first] * 5, abs=1e-6)
    assert memory.remarks() == {"contexts of entities evicted early (no event is lost)": 2}
    cut = scores("tiered-lstm", *EVENTS.iter_slices(7))
    np.testing.assert_allclose(cut, scores("tiered-lstm", EVENTS), 0, 1e-5)
