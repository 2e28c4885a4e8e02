import math

import pytest
import torch
from torch import nn

from tocsin.attacks.changes import Box
from tocsin.learning.hardening.adversary import Adversary
from tocsin.learning.hardening.aids import divergence, dropping
from tocsin.learning.loop import repeatable
from tocsin.model.hardening import KeptRule
from tocsin.records.constraints import Formula, Rule, Term


def test_the_adversary_stays_in_bounds_and_builds_on_its_earlier_turns():
    rows, places = {"input": torch.full((50, 6), 0.9)}, torch.arange(50).repeat(2)
    slope = torch.tensor([1.0, -1] * 3)
    adversary, totals = Adversary(Box(6), rows, 0.25), []
    with repeatable(0):
        for _ in range(25):
            changed = adversary.disguised(places, lambda rows: rows["input"] @ slope)["input"]
            assert ((changed >= 0.65 - 1e-6) & (changed <= 1)).all()
            totals.append(changed[50:] @ slope)
    assert (torch.stack(totals).diff(dim=0) <= 1e-6).all()
    assert totals[0].mean() > -0.8
    assert totals[-1].mean() == pytest.approx(3 * (0.65 - 1), abs=0.02)


def test_dropout_keeps_the_mean_spares_the_input_and_leaves_no_trace():
    net, ones = nn.Sequential(*(nn.Linear(1, 1, bias=False) for _ in "ab")), torch.ones(4000, 1)
    for weight in net.parameters():
        nn.init.ones_(weight)
    with repeatable(0), dropping(net, 0.5):
        dropped = net(ones)
        with torch.no_grad():
            assert net(ones).equal(ones)
    assert dropped.unique().tolist() == [0, 2]
    assert dropped.mean().item() == pytest.approx(1, abs=0.05)
    assert net(ones).equal(ones)


def test_divergence_is_the_mean_of_the_members():
    even, leaning = [0.0, 0.0], [math.log(3), 0.0]
    found = divergence(torch.tensor([[even, even]]), torch.tensor([[even, leaning]]))
    assert found.item() == pytest.approx(math.log(4 / 3) / 4)


def test_a_kept_rule_tells_no_extreme_and_is_otherwise_the_same():
    rule = Rule("a", low=-1234.5, high=0.10000000149, unit=0.0123)
    assert KeptRule.of(rule).rule == Rule("a", low=-1300, high=0.1, unit=0.013)
    ratio = Rule("c", "follows", formula=Formula((Term(("a",)), Term(("b",), divides=True)), 8))
    assert KeptRule.model_validate_json(KeptRule.of(ratio).model_dump_json()).rule == ratio
