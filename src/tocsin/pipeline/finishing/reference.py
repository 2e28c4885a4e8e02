"""Fits a model's `Reference`."""

from tocsin.model.model import Model
from tocsin.model.reference import Reference
from tocsin.pipeline.finishing.experience import Experience


def fit_reference(model: Model, experience: Experience) -> Reference | None:
    return None
