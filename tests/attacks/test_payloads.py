import polars as pl
import torch

from tocsin.attacks.evasions import evade
from tocsin.attacks.goals import unnoticed
from tocsin.attacks.gradient import fgsm
from tocsin.attacks.padding import PLACE
from tocsin.attacks.payloads import PayloadChanges
from tocsin.features.payloads import PayloadEncoder
from tocsin.learning.fit import as_tensors

PAYLOADS = [b"hello", b"ends in zeros\0\0", b"x" * 782, b"y" * 784]
CHANGES = PayloadChanges(pl.Series(PAYLOADS))


def encoded(payloads):
    arrays = PayloadEncoder(reads="payload").encode(pl.DataFrame({"payload": payloads}))
    return as_tensors(arrays) | {PLACE: torch.arange(len(payloads))}


def test_bytes_come_after_the_real_end_and_only_where_there_is_room():
    rows, budget = encoded(PAYLOADS), CHANGES.budgets[0]
    moves = (budget * torch.tensor([1, 0.2, 0, 0.4, *[1] * 780])).minimum(CHANGES.bounds(rows)[1])
    after = CHANGES.apply(rows, moves)
    longer = encoded([payload + b"\xff\x33\0\x66" for payload in PAYLOADS])
    assert torch.equal(after["payload"], longer["payload"])
    assert not torch.stack(list(CHANGES.faults(rows, after, budget).values())).any()
    assert CHANGES.faults(rows, after, budget / 2)["over budget"].tolist() == [1, 1, 0, 0]
    assert CHANGES.faults(rows, encoded(PAYLOADS[::-1]), 1)["a byte of the payload changed"].all()
    assert CHANGES.describe(budget) == "4 bytes added"


def test_a_gradient_finds_the_least_budget_that_reaches_a_byte():
    goal = unnoticed(lambda rows: 200 - rows["payload"][:, 20].float(), 0)
    found = evade(CHANGES, encoded(PAYLOADS), fgsm(), goal, goal)
    assert found.budget.tolist() == [16 / 784, 16 / 784, torch.inf, torch.inf]
