from dataclasses import replace

import numpy as np
import pytest
import torch

from tocsin.attacks.attack import Room
from tocsin.attacks.changes import take
from tocsin.attacks.evasions import ATTACKS, evade
from tocsin.attacks.goals import unnoticed
from tocsin.attacks.inference import infer
from tocsin.attacks.table_rules import default_rules
from tocsin.attacks.tables import TableChanges


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    reads, writes, colour = (random.integers(0, top, 300) for top in (90, 500, 3))
    return {
        "reads": reads,
        "writes": writes,
        "both": reads + writes,
        "mix": np.divide(8 * writes, reads, where=reads > 0, out=np.zeros(300)),
        "warmth": np.where(colour == 1, np.nan, random.normal(size=300)),
        "upload_size": random.lognormal(3, 2, 300).round(),
        "server_load": random.random(300),
        "is_new": random.integers(0, 2, 300),
        "writes_again": writes,
        **{f"colour_{n}": colour == n for n in range(3)},
    }


@pytest.fixture(scope="module")
def rows(columns):
    categories = np.random.default_rng(1).integers(0, 4, (300, 2))
    numbers = np.float32(list(columns.values())).T
    return {"numbers": torch.tensor(numbers), "categories": torch.tensor(categories)}


@pytest.fixture(scope="module")
def rules(columns, rows):
    return default_rules(rows["numbers"].numpy(), list(columns), ("agent", "proto"), is_plain=True)


def test_rules_come_from_rows_and_names(rules):
    assert {r.name: (r.sort, r.change, str(r.formula or r.group or "")) for r in rules} == {
        "reads": ("whole", "any", ""),
        "writes": ("whole", "any", ""),
        "both": ("whole", "follows", "reads + writes"),
        "mix": ("number", "follows", "8 * writes / reads"),
        "warmth": ("number", "any", ""),
        "upload_size": ("whole", "up", ""),
        "server_load": ("number", "fixed", ""),
        "is_new": ("flag", "any", ""),
        "writes_again": ("whole", "follows", "writes"),
        **{f"colour_{n}": ("flag", "any", "colour") for n in range(3)},
        "agent": ("category", "any", ""),
        "proto": ("category", "fixed", ""),
    }
    assert [rule.name for rule in rules if rule.unit] == ["upload_size"]


def test_scaled_flows_are_attacked_as_a_plain_table():
    numbers = np.random.default_rng(0).random((50, 3))
    rules = default_rules(numbers, ["duration", "src_bytes", "dst_bytes"], (), is_plain=True)
    assert [(r.change, r.drives) for r in rules] == [("up", False), ("up", False), ("fixed", False)]


def test_a_one_hot_group_is_found_without_names(rows):
    validity = infer(rows["numbers"].numpy(), [f"f{n}" for n in range(12)])
    assert validity.groups == {"f9 to f11": [9, 10, 11]}


def test_repair_makes_noisy_rows_valid_and_leaves_valid_ones(columns, rows):
    numbers = rows["numbers"].numpy()
    validity = infer(numbers, list(columns))
    noisy = numbers + np.random.default_rng(2).normal(size=numbers.shape)
    assert not validity.is_valid(noisy).any()
    assert validity.is_valid(validity.repaired(noisy)).all()
    assert (np.isnan(validity.repaired(noisy)) == np.isnan(numbers)).all()
    np.testing.assert_allclose(validity.repaired(numbers), numbers, rtol=1e-6)


@pytest.mark.parametrize("budget", [0, 0.03, 0.15, 0.2, 1, 5])
def test_random_moves_give_valid_rows(rules, rows, budget):
    changes = TableChanges(rules, rows)
    room = Room.around(changes, rows, budget, "linf")
    for moves in (room.low, room.high, room.uniform(torch.Generator().manual_seed(0))):
        after = changes.apply(rows, moves)
        assert not [name for name, own in changes.faults(rows, after, budget).items() if own.any()]
        assert changes.moved(rows, after).any() == (budget > 0)


@pytest.mark.parametrize(
    ("name", "step", "fault"),
    [
        ("reads", 1, "both is not reads + writes"),
        ("mix", 1, "mix is not 8 * writes / reads"),
        ("upload_size", -1, "a value moved the wrong way"),
        ("warmth", 2, "over budget"),
        ("is_new", 2, "out of range"),
        ("colour_0", 1, "colour is not one-hot"),
    ],
)
def test_the_check_finds_broken_rules(rules, rows, name, step, fault):
    changes, numbers = TableChanges(rules, rows), rows["numbers"].clone()
    numbers[:, changes.features.index(name)] += step
    assert changes.faults(rows, {**rows, "numbers": numbers}, 0.1)[fault].float().mean() > 0.5


def test_a_limit_on_a_derived_column_holds(rules, rows):
    changes = TableChanges([replace(r, high=400) if r.name == "both" else r for r in rules], rows)
    after = changes.apply(rows, Room.around(changes, rows, 0.1, "linf").high)["numbers"][:, 2]
    assert (after <= rows["numbers"][:, 2].clamp(min=400)).all()
    assert (after > rows["numbers"][:, 2]).any()


def test_the_search_switches_a_category(rules, rows):
    changes, few = TableChanges(rules, rows), take(rows, torch.arange(30))
    goal = unnoticed(lambda rows: (rows["categories"][:, 0] != 2).float(), 0.5)
    result = evade(changes, few, ATTACKS["search"], goal, goal)
    assert torch.equal(result.evaded, few["categories"][:, 0] % 2 == 1)  # 0 is missing
    assert result.moved.any(0).tolist() == [name == "agent" for name in changes.features]


@pytest.mark.parametrize("attack", ATTACKS.values())
@pytest.mark.parametrize("height", [0, 5])
def test_a_table_of_categories_alone_or_without_rows(rules, rows, attack, height):
    bare = {"numbers": rows["numbers"][:, :0], "categories": rows["categories"]}
    changes = TableChanges(rules[-2:], bare)
    goal = unnoticed(lambda rows: rows["numbers"].sum(1) + 1, 0)
    result = evade(changes, take(bare, torch.arange(height)), attack, goal, goal, budgets=[1])
    assert result.budget.tolist() == [torch.inf] * height
