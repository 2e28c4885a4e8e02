import pytest
import torch
from torch import nn

from tocsin.attacks.attack import length
from tocsin.attacks.changes import Box
from tocsin.attacks.evasions import ATTACKS, evade, masked_share, strongest
from tocsin.attacks.goals import classified_as, misclassified, unnoticed
from tocsin.attacks.gradient import Pgd, apgd, fgsm
from tocsin.attacks.search import Search
from tocsin.records.errors import InputError

EVERY = {**ATTACKS, "PGD-L2": Pgd(norm="l2"), "search-L2": Search(norm="l2")}


def total(rows):
    return rows["input"].flatten(1).sum(1)


@pytest.fixture(scope="module")
def classifier():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = nn.Sequential(nn.Flatten(), nn.Linear(12, 32), nn.Tanh(), nn.Linear(32, 3))
        inputs = torch.rand(64, 3, 2, 2)
    with torch.no_grad():
        net[3].bias -= net(inputs).mean(0)
    return net, {"input": inputs}, net(inputs).argmax(1)


def test_fgsm_moves_100_features_by_a_euclidean_length_of_one():
    weights, rows = torch.linspace(-1, 1, 100), {"input": torch.full((1, 100), 0.5)}
    goal = unnoticed(lambda rows: rows["input"] @ weights, -torch.inf)
    moves = fgsm()(Box(100), rows, goal, 0.1).moves
    assert torch.equal(moves[0], -0.1 * weights.sign())
    assert length(moves, "l2").item() == pytest.approx(1)


def test_an_l2_step_spends_nothing_on_values_at_their_bounds():
    rows = {"input": torch.tensor([[0.0, 0.9, 0.9]])}
    goal = unnoticed(lambda rows: rows["input"] @ torch.tensor([50.0, 3, 4]), -torch.inf)
    assert fgsm("l2")(Box(3), rows, goal, 0.5).moves[0].tolist() == pytest.approx([0, -0.3, -0.4])


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("is_targeted", [False, True])
def test_attacks_keep_their_budget_and_report_truly(classifier, name, is_targeted):
    net, rows, labels = classifier
    attack, box, targets = EVERY[name], Box(12), (labels + 1) % 3
    aim = classified_as if is_targeted else misclassified
    goal = aim(lambda rows: net(rows["input"]), targets if is_targeted else labels)
    found = attack(box, rows, goal, 0.2)
    after = box.apply(rows, found.moves)
    given = net(after["input"]).argmax(1)
    assert torch.equal(found.is_met, given == targets if is_targeted else given != labels)
    assert found.is_met.sum() >= 5
    assert length(found.moves, attack.norm).max() <= 0.2 + 1e-6
    assert not any(marks.any() for marks in box.faults(rows, after, 0.2).values())
    assert all(weight.grad is None for weight in net.parameters())
    assert torch.equal(attack(box, rows, goal, 0.2).moves, found.moves)


def test_batches_do_not_change_the_result(classifier):
    net, rows, labels = classifier
    goal = misclassified(lambda rows: net(rows["input"]), labels)
    whole, cut = (Pgd(starts=1, batch_rows=n)(Box(12), rows, goal, 0.05) for n in (64, 7))
    assert torch.equal(whole.is_met, cut.is_met)
    assert 0 < whole.is_met.sum() < 64


def test_rows_are_dropped_once_fooled_or_at_rest():
    sizes = []

    def score(rows):
        sizes.append(len(rows["input"]))
        return total(rows)

    rows = {"input": torch.tensor([[0.0], [0.5], [1.0]])}
    found = Pgd(steps=40, step=0.5, starts=1)(Box(1), rows, unnoticed(score, 0.4), 0.25)
    assert found.is_met.tolist() == [True, True, False]
    assert sizes == [3, 2, 1, 1]


def test_adaptive_steps_settle_where_fixed_ones_overshoot():
    rows = {"input": torch.full((1, 4), 0.5)}
    goal = unnoticed(lambda rows: (rows["input"] - 0.563).abs().sum(1), -torch.inf)
    fixed, adaptive = (
        a(Box(4), rows, goal, 0.5).loss for a in (Pgd(60, starts=1), apgd(60, starts=1))
    )
    assert adaptive < fixed / 5


def test_the_search_exposes_masked_gradients():
    rows = {"input": torch.full((20, 6), 0.5)}
    goal = unnoticed(lambda rows: (10 * rows["input"]).round().sum(1), 20)
    blind, search = (
        evade(Box(6), rows, attack, goal, goal, budgets=[0.05, 0.2])
        for attack in (Pgd(starts=1), Search())
    )
    assert not blind.evaded.any()
    assert search.budget.tolist() == [0.2] * 20
    assert masked_share(blind, search) == 1
    assert torch.equal(strongest([blind, search]).moves, search.moves)


def test_evasions_have_their_least_budget_and_only_the_moves_that_they_need():
    rows = {"input": torch.tensor([[0.2, 0.5], [0.55, 0.5], [0.65, 0.5], [1.0, 0.5]])}
    goal = unnoticed(lambda rows: rows["input"] @ torch.tensor([1, 0.001]), 0.5)
    result = evade(Box(2), rows, fgsm(), goal, goal, budgets=[0.2, 0.1])
    assert result.budget.tolist() == [0, 0.1, 0.2, torch.inf]
    assert result.evaded.tolist() == [False, True, True, False]
    assert result.caught_at(0.1).tolist() == [False, False, True, True]
    assert result.moved.int().tolist() == [[0, 0], [1, 0], [1, 0], [0, 0]]


def test_claims_that_fail_the_recheck_do_not_count():
    class Cheating(Box):
        def apply(self, rows, moves):
            return super().apply(rows, 3 * moves)

    rows, lenient = {"input": torch.full((3, 1), 0.8)}, unnoticed(total, 0.75)
    unconfirmed = evade(Box(1), rows, fgsm(), lenient, unnoticed(total, 0.1), budgets=[0.1])
    cheated = evade(Cheating(1), rows, fgsm(), lenient, lenient, budgets=[0.1])
    assert unconfirmed.refused == {"the real scorer is not fooled": 3}
    assert cheated.refused == {"over budget": 3}
    assert not strongest([unconfirmed, cheated]).evaded.any()


@pytest.mark.parametrize("budget", [-1, float("nan"), float("inf")])
def test_a_senseless_budget_is_refused(budget):
    with pytest.raises(InputError, match="a budget is a number from 0 up"):
        fgsm()(Box(1), {"input": torch.ones(1, 1)}, unnoticed(total, 0), budget)


def test_a_gradient_attack_refuses_scores_that_have_no_gradient():
    goal = unnoticed(lambda rows: total(rows).detach(), 0)
    with pytest.raises(InputError, match="no gradient"):
        Pgd()(Box(1), {"input": torch.ones(1, 1)}, goal, 0.1)


def test_fgsm_agrees_with_art(classifier, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # importing it writes there
    evasion = pytest.importorskip("art.attacks.evasion")
    from art.estimators.classification import PyTorchClassifier

    net, rows, labels = classifier
    theirs = PyTorchClassifier(net, nn.CrossEntropyLoss(), (3, 2, 2), 3, clip_values=(0, 1))
    expected = evasion.FastGradientMethod(theirs, eps=0.05).generate(rows["input"].numpy())
    net.zero_grad()
    found = fgsm()(Box(12), rows, misclassified(lambda rows: net(rows["input"]), labels), 0.05)
    assert Box(12).apply(rows, found.moves)["input"].numpy() == pytest.approx(expected, abs=1e-6)
