"""A verdict on a case is about its bulk. It says little of a record that is unlike the rest."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from tocsin.features.tabular import TableEncoder
from tocsin.learning.replay.company import is_typical
from tocsin.model.model import Model
from tocsin.pipeline.updating.naming import Naming
from tocsin.pipeline.updating.news import News

UNLIKE = "records unlike the rest of their case, so not given its verdict"


def without_strangers(news: News, model: Model, benign: tuple[str, ...]) -> News:
    """Those of a true case are left out. Those of a false one lose its label, and keep alerts."""
    if not (news.cases.count() and isinstance(encoder := model.encoder, TableEncoder)):
        return news
    from tocsin.learning.fit import architecture_for, as_tensors  # PyTorch is slow to import

    truth = Naming(model.manifest.classes, model.manifest.benign, benign).truth(news.labels)
    rows = truth.select("is_threat", case=news.cases).with_row_index().drop_nulls()
    architecture, is_stranger = architecture_for(encoder), np.zeros(len(truth), bool)
    for (_, is_threat), case in rows.group_by("case", "is_threat"):
        places = case["index"].to_numpy()
        points = architecture.points(as_tensors(encoder.encode(news.table[places])))
        is_stranger[places] = ~is_typical(points, len(model.features), is_threat=is_threat)
    is_kept = ~(is_stranger & truth["is_threat"].fill_null(False).to_numpy())
    return replace(
        news,
        table=news.table.filter(is_kept),
        labels=news.labels.set(pl.Series(is_stranger), "").filter(is_kept),
        is_verdict=news.is_verdict[is_kept],
        cases=news.cases.filter(is_kept),
        remarks=news.remarks + Counter({UNLIKE: int(is_stranger.sum())}),
    )
