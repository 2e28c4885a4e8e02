"""Fits a model's `Confidence`."""

from tocsin.model.confidence import Confidence
from tocsin.model.model import Model
from tocsin.pipeline.finishing.experience import Experience


def fit_confidence(model: Model, experience: Experience) -> Confidence | None:
    return None
