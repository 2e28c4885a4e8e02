"""Fits a model's `Footprint`."""

from tocsin.model.footprint import Footprint
from tocsin.model.model import Model
from tocsin.pipeline.finishing.experience import Experience


def fit_footprint(model: Model, experience: Experience) -> Footprint | None:
    return None
