"""Extra table rows for rare classes, from a conditional GAN. They exist only in memory."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.features.cells import MISSING_BUCKET
from tocsin.features.tabular import TableEncoder
from tocsin.learning.gan.bins import BINS, MISSING, binned, donors
from tocsin.learning.gan.nets import RowCritic, RowGenerator, one_hot, restoring_loss
from tocsin.learning.gan.realism import NumberRules, real_combinations
from tocsin.learning.gan.trainer import Game, train_gan
from tocsin.learning.loop import Inputs, Schedule, in_parts, take

_SCHEDULE = Schedule(steps=500, batch_rows=64, peak_rate=6e-3, decay=0, momentum=0.5)
_MOST_ROWS_PER_CLASS = 1000
_ROWS_AT_ONCE = 256


def invented_rows(encoder: TableEncoder, real: Inputs, classes: Tensor, models: Tensor) -> Inputs:
    """A new, valid row for each of `models`, of the same class. Call it within `loop.repeatable`.

    Args:
        models: Places among the real rows, which may repeat.
    """
    studied = _some_of_each(classes, models)
    rows, classes, models = (
        take(real, studied),
        classes[studied],
        torch.searchsorted(studied, models),
    )
    numbers, categories = rows["numbers"].numpy(), rows["categories"].numpy()
    buckets = np.where(categories == MISSING_BUCKET, np.nan, categories)
    values = np.hstack([numbers, buckets], dtype=np.float32)
    split = numbers.shape[1]
    # Each class weighs the same, so that a rare one's values get bins of their own.
    weights = 1 / classes.bincount()[classes].double().numpy()
    bins = np.stack([binned(v, weights, is_category=c >= split) for c, v in enumerate(values.T)], 1)

    places, labels = models.numpy(), classes.numpy()
    drafts = values[places]
    random = np.random.default_rng(int(torch.randint(1 << 31, ())))
    if len(varied := np.flatnonzero(bins.max(axis=0) > 0)):
        coded = {"bins": torch.from_numpy(bins[:, varied]), "classes": classes}
        for column, wanted in zip(varied, _redrawn_bins(coded, models).T, strict=True):
            new = np.flatnonzero(wanted != MISSING)
            found = donors(bins[:, column], labels, wanted[new], labels[places[new]], random)
            drafts[new, column] = values[found, column]

    rules = NumberRules(numbers, [column.name for column in encoder.numbers])
    drawn = np.nan_to_num(drafts[:, split:], nan=MISSING_BUCKET).astype(np.int64)
    return {
        "numbers": torch.from_numpy(rules.valid(drafts[:, :split], numbers[places])),
        "categories": torch.from_numpy(real_combinations(drawn, categories[places], categories)),
    }


def _some_of_each(classes: Tensor, models: Tensor) -> Tensor:
    """The rising places of the models, and of a bounded sample of every class."""
    members = [(classes == index).nonzero()[:, 0] for index in torch.unique(classes)]
    samples = [own[torch.randperm(len(own))[:_MOST_ROWS_PER_CLASS]] for own in members]
    places: Tensor = torch.unique(torch.cat([models, *samples]))
    return places


def _redrawn_bins(coded: Inputs, models: Tensor) -> NDArray[np.int64]:
    """Trains the GAN. [models, columns], the bins that it draws, or `MISSING` to keep a cell."""
    bins, classes = coded["bins"], coded["classes"]
    sizes = classes.bincount()
    chances = sizes.float().rsqrt()[classes]
    counts = torch.stack([chances @ (bins == place).float() for place in range(BINS)])
    generator = RowGenerator(counts, len(sizes))
    game = Game(generator, RowCritic(counts.numel(), len(sizes)), restoring_loss)
    train_gan(game, coded, chances=chances, augmentations=[one_hot], schedule=_SCHEDULE)

    def redraw(part: Inputs) -> Tensor:
        fake: Inputs = generator(one_hot(part))
        return fake["bins"].argmax(1).where(fake["redrawn"][:, 0] > 0, MISSING)

    return in_parts(take(coded, models), redraw, rows_at_once=_ROWS_AT_ONCE).numpy()
