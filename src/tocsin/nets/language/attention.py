"""Dot-product attention over a line's states (Brown, Tuor, Hutchinson and Nichols, 2018)."""

import torch
from torch import Tensor, nn

from tocsin.nets.language.shape import LanguageShape

_NEVER = -1e30


def _weights(queries: Tensor, keys: Tensor, is_allowed: Tensor) -> Tensor:
    """[rows, queries, keys]. A query that may see no key weighs nothing."""
    fits = (queries @ keys.transpose(1, 2)).masked_fill(~is_allowed, _NEVER)
    return fits.softmax(2) * is_allowed


class EarlierStates(nn.Module):
    """Each place's weights over the states before its own."""

    def __init__(self, shape: LanguageShape) -> None:
        super().__init__()
        self._query, self._width = shape.query, shape.state_width
        self.key = nn.Linear(shape.state_width, shape.key_width, bias=False)
        if shape.query == "semantic1":
            self.ask = nn.Linear(shape.state_width, shape.key_width, bias=False)
        elif shape.query != "semantic2":
            places = shape.longest if shape.query == "syntax" else 1
            self.queries = nn.Parameter(torch.randn(places, shape.key_width) / shape.key_width)

    def forward(self, states: Tensor) -> Tensor:
        """[rows, places, places]. For semantic 2, states end in a slice that is the query."""
        values, places = states[..., : self._width], torch.arange(states.shape[1]).to(states.device)
        if self._query == "semantic1":
            queries = self.ask(values).tanh()
        elif self._query == "semantic2":
            queries = states[..., self._width :]
        else:
            queries = self.queries[places.clamp(max=self.queries.shape[0] - 1)]
        return _weights(queries, self.key(values).tanh(), places < places[:, None])


class WholeLine(nn.Module):
    """Tiered attention: weights over all of a line's states, asked for by its final one."""

    def __init__(self, width: int, key_width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, key_width, bias=False)
        self.ask = nn.Linear(width, key_width, bias=False)

    def forward(self, states: Tensor, final: Tensor, is_filled: Tensor) -> Tensor:
        """[rows, 1, places]."""
        queries = self.ask(final).tanh()[:, None]
        return _weights(queries, self.key(states).tanh(), is_filled[:, None])
