"""The changes that an intruder could make to the first bytes of a flow: more after their end."""

import polars as pl
import torch
from torch import Tensor

from tocsin.attacks.changes import Rows, through, whole
from tocsin.attacks.padding import PLACE
from tocsin.records import wording
from tocsin.records.reading import PAYLOAD, PAYLOAD_BYTES

_BRIGHTEST = 255


class PayloadChanges:
    """A row's greatest move says how many bytes it gains. Each move's share of it is a value.

    A payload that already fills all that the model reads cannot be changed.
    """

    levers = tuple(f"add byte {n + 1} after the end" for n in range(PAYLOAD_BYTES))
    features = ("bytes after the end",)
    budgets = tuple(added / PAYLOAD_BYTES for added in (4, 16, 64, 256, PAYLOAD_BYTES))

    def __init__(self, payloads: pl.Series) -> None:
        """Rows name their `PLACE` among the `payloads`, which may themselves end in zeros."""
        sizes = payloads.bin.size().fill_null(0).cast(pl.Int64).clip(upper_bound=PAYLOAD_BYTES)
        self._sizes = torch.tensor(sizes.to_numpy())

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        room = PAYLOAD_BYTES - self._sizes[rows[PLACE], None]
        high = (torch.arange(PAYLOAD_BYTES) < room).float()
        return torch.zeros_like(high), high

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        greatest, past = moves.detach().amax(1, keepdim=True), self._past_the_end(rows)
        values = _BRIGHTEST * moves / greatest.where(greatest > 0, 1)
        is_sent = torch.arange(PAYLOAD_BYTES) < whole(PAYLOAD_BYTES * greatest)
        tail = through(values.round() * is_sent, values).gather(1, past.clamp(min=0))
        payload = tail.where(past >= 0, rows[PAYLOAD])
        return {**rows, PAYLOAD: payload if payload.requires_grad else payload.to(torch.uint8)}

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        new, past = after[PAYLOAD].float(), self._past_the_end(before)
        is_changed = before[PAYLOAD] != new
        return {
            "a byte of the payload changed": (is_changed & (past < 0)).any(1),
            "a value is no byte": (new != new.round().clamp(0, _BRIGHTEST)).any(1),
            "over budget": (is_changed & (past >= round(PAYLOAD_BYTES * budget))).any(1),
        }

    def moved(self, before: Rows, after: Rows) -> Tensor:
        return (before[PAYLOAD] != after[PAYLOAD]).any(1, keepdim=True)

    def describe(self, budget: float) -> str:
        return f"{wording.count(round(PAYLOAD_BYTES * min(budget, 1)), 'byte')} added"

    def _past_the_end(self, rows: Rows) -> Tensor:
        """[rows, bytes], from 0 for the first that is free."""
        return torch.arange(PAYLOAD_BYTES) - self._sizes[rows[PLACE], None]
