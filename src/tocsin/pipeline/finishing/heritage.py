"""Fits a model's `Heritage`."""

from tocsin.model.heritage import Heritage
from tocsin.model.model import Model
from tocsin.pipeline.finishing.experience import Experience


def fit_heritage(model: Model, experience: Experience) -> Heritage | None:
    return None
