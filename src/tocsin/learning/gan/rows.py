"""Extra table rows for rare classes, from a conditional GAN. They exist only in memory."""

import numpy as np
import torch
from torch import Tensor

from tocsin.features import cells
from tocsin.learning.gan import bins as binning
from tocsin.learning.gan.nets import RowCritic, RowGenerator, restoring_loss
from tocsin.learning.gan.trainer import Game, train_gan
from tocsin.learning.loop import Inputs, Progress, Schedule, in_parts, take

_SCHEDULE = Schedule(steps=300, batch_rows=64, peak_rate=6e-3, decay=0, momentum=0.5)
_MOST_ROWS_PER_CLASS = 1000


def invented_rows(
    real: Inputs, classes: Tensor, models: Tensor, progress: Progress | None = None
) -> Inputs:
    places = _some_of_each(classes, models)
    rows, classes = take(real, places), classes[places]
    models = torch.searchsorted(places, models)
    chances = classes.bincount().double().rsqrt()[classes]
    numbers = rows["numbers"].shape[1]
    categories = (
        rows["categories"].float().where(rows["categories"] != cells.MISSING_BUCKET, torch.nan)
    )
    values = torch.cat([rows["numbers"], categories], 1).numpy()
    evenly = (chances**2).numpy()
    bins = np.stack(
        [binning.binned(v, evenly, is_category=c >= numbers) for c, v in enumerate(values.T)], 1
    )
    free = np.flatnonzero(bins.max(0) > 0)
    one_hot = (torch.tensor(bins[:, None, free]) == torch.arange(binning.BINS)[:, None]).float()
    coded = {"bins": one_hot, "classes": classes}
    count = int(classes.max()) + 1
    generator = RowGenerator(torch.tensordot(chances.float(), one_hot, 1), count)
    game = Game(generator, RowCritic(one_hot[0].numel(), count), restoring_loss)
    train_gan(game, coded, chances=chances, schedule=_SCHEDULE, progress=progress)

    def redraw(part):
        fake = generator(part)
        return fake["bins"].argmax(1).where(fake["redrawn"][:, 0] > 0, binning.MISSING)

    wanted = in_parts(take(coded, models), redraw).numpy()
    random = np.random.default_rng(int(torch.randint(1 << 31, ())))
    made = values[models.numpy()]
    for column, own in zip(free, wanted.T, strict=True):
        is_new = own != binning.MISSING
        found = binning.donors(
            bins[:, column], classes.numpy(), own[is_new], classes[models].numpy()[is_new], random
        )
        made[is_new, column] = values[found, column]
    made = torch.tensor(made)
    return {
        "numbers": made[:, :numbers],
        "categories": made[:, numbers:].nan_to_num(cells.MISSING_BUCKET).long(),
    }


def _some_of_each(classes, models):
    chosen = [models]
    for index in classes.unique():
        own = (classes == index).nonzero()[:, 0]
        chosen.append(own[torch.randperm(len(own))[:_MOST_ROWS_PER_CLASS]])
    return torch.cat(chosen).unique()
