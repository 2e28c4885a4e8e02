"""The one LSTM behind every language model of logs (Tuor and others, 2018)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tocsin.nets.language.attention import EarlierStates, WholeLine
from tocsin.nets.language.shape import LanguageShape


class Read(NamedTuple):
    """What the LSTMs made of some lines.

    Attributes:
        grounds: [rows, places, width], all that each token is predicted from.
        context: [rows, context width], for the entity's next line. None without a tier.
        attention: [rows, queries, places], where a variant has it. A place that attends to
            earlier states finds the line's start first, and then the state after each token.
            Tiered attention has one query, and finds the state after each token.
    """

    grounds: Tensor
    context: Tensor | None
    attention: Tensor | None


class LanguageNet(nn.Module):
    """Tokens are [rows, places], padded on the right, and `lengths` are [rows]."""

    def __init__(self, shape: LanguageShape) -> None:
        super().__init__()
        self.shape = shape
        width, ways = shape.state_width, 1 + shape.is_bidirectional
        given = shape.token_width + shape.is_tiered * shape.upper_width
        query_width = shape.key_width if shape.query == "semantic2" else 0
        self.embedding = nn.Embedding(sum(shape.sizes), shape.token_width)
        self.ahead = nn.LSTM(given, width + query_width, batch_first=True)
        self.back = nn.LSTM(given, width, batch_first=True) if shape.is_bidirectional else None
        self.attention = EarlierStates(shape) if shape.query else None
        self.head = nn.Linear((ways + bool(shape.query)) * width, sum(shape.sizes))
        self.upper = nn.LSTM(2 * ways * width, shape.upper_width) if shape.is_tiered else None
        self.summary = (
            WholeLine(ways * width, shape.key_width) if shape.has_tiered_attention else None
        )

    def forward(
        self, tokens: Tensor, lengths: Tensor, context: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Each token's surprise, the likeliest token in its place and, if tiered, the context."""
        read = self.read(tokens, lengths, context)
        logits = self.logits(read.grounds)
        expected = [part.argmax(2) + first for first, part in logits.items()]
        outputs = (self.surprise(logits, tokens, lengths), torch.cat(expected, 1))
        return outputs if read.context is None else (*outputs, read.context)

    def read(self, tokens: Tensor, lengths: Tensor, context: Tensor | None = None) -> Read:
        places, last = torch.arange(tokens.shape[1]).to(tokens.device), lengths[:, None] - 1
        embedded = self.embedding(tokens)
        ahead = self._states(self.ahead, embedded, context)
        grounds = [ahead[:, :-1, : self.shape.state_width]]
        if self.back:
            mirror = (last - places).clamp(min=0)
            back = self._states(self.back, _at(embedded, mirror), context)
            grounds.append(_at(back, mirror))
        weights = self.attention(ahead[:, :-1]) if self.attention else None
        if weights is not None:
            grounds.append(weights @ grounds[0])
        if context is None or not self.upper:
            return Read(torch.cat(grounds, 2), None, weights)

        states, final = ahead[:, 1:], _at(ahead, last + 1)[:, 0]
        if self.back:
            states = torch.cat([states, _at(back, mirror + 1)], 2)
            final = torch.cat([final, _at(back, last + 1)[:, 0]], 1)
        is_filled = places <= last
        if self.summary:
            shares = weights = self.summary(states, final, is_filled)
        else:
            shares = (is_filled.to(states.dtype) / lengths[:, None])[:, None]
        line = torch.cat([(shares @ states)[:, 0], final], 1)
        output, cell = (
            part[None].contiguous() for part in torch.split(context, self.shape.upper_width, 1)
        )
        _, (output, cell) = self.upper(line[None], (output, cell))
        return Read(torch.cat(grounds, 2), torch.cat([output[0], cell[0]], 1), weights)

    def logits(self, grounds: Tensor) -> dict[int, Tensor]:
        """[rows, places, tokens], by their first token. A word competes only within its field."""
        sizes = list(self.shape.sizes)
        if len(sizes) == 1:
            return {0: self.head(grounds)}
        heads = zip(*(torch.split(part, sizes) for part in self.head.parameters()), strict=True)
        return {
            sum(sizes[:place]): nn.functional.linear(grounds[:, place], *head)[:, None]
            for place, head in enumerate(heads)
        }

    def surprise(self, logits: dict[int, Tensor], tokens: Tensor, lengths: Tensor) -> Tensor:
        """[rows, places], each token's negative log-likelihood; 0 in the padding."""
        columns = torch.split(tokens, 1, 1) if len(logits) > 1 else (tokens,)
        chances = [
            part.log_softmax(2).gather(2, (own - first)[..., None])[..., 0]
            for (first, part), own in zip(logits.items(), columns, strict=True)
        ]
        is_filled = torch.arange(tokens.shape[1]).to(tokens.device) < lengths[:, None]
        return -torch.cat(chances, 1) * is_filled

    def _states(self, lstm: nn.LSTM, embedded: Tensor, context: Tensor | None) -> Tensor:
        """[rows, places + 1, width], the state before each token and then after the last."""
        inputs = torch.cat([torch.zeros_like(embedded[:, :1]), embedded], 1)
        if context is not None:
            told = context[:, None, : self.shape.upper_width]
            inputs = torch.cat([inputs, told.expand(-1, inputs.shape[1], -1)], 2)
        states: Tensor = lstm(inputs)[0]
        return states


def _at(states: Tensor, places: Tensor) -> Tensor:
    """[rows, n, width], each row's states at its own [rows, n] places."""
    rows = torch.arange(states.shape[0]).to(states.device)[:, None]
    return nn.functional.embedding(rows * states.shape[1] + places, states.flatten(0, 1))
