"""Small synthetic tables, and scorers trained on them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder
from tocsin.learning.fit import FittedScorer, fit_scorer
from tocsin.model.scorer import Scorer

FEATURES = (
    Feature("bytes", "bytes"),
    Feature("packets", "bytes"),
    Feature("duration", "duration"),
    Feature("fan_out", "context", is_optional=True),
    Feature("failures", "context", is_optional=True),
    Feature("service", "service", is_category=True),
)


def ordinary(rows, seed=0):
    random = np.random.default_rng(seed)
    service = random.choice(["web", "dns", "mail"], rows, p=[0.5, 0.3, 0.2])
    packets = np.ceil(random.lognormal(np.where(service == "dns", 0.5, 3), 0.7))
    return pl.DataFrame(
        {
            "bytes": packets * random.uniform(100, 900, rows),
            "packets": packets,
            "duration": random.lognormal(np.where(service == "dns", -4, 0), 1),
            "fan_out": random.integers(1, 6, rows).astype(float),
            "failures": random.integers(0, 3, rows).astype(float),
            "service": service,
        }
    )


def scans(rows, seed=0):
    """Near-duplicates: only the duration and the context vary, and little."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "bytes": 40.0,
            "packets": 1.0,
            "duration": random.uniform(1e-5, 2e-5, rows),
            "fan_out": random.integers(300, 400, rows).astype(float),
            "failures": random.integers(300, 400, rows).astype(float),
            "service": "ssh",
        }
    )


@dataclass
class Trained:
    encoder: TableEncoder
    fitted: FittedScorer

    def run(self, table):
        return Scorer(self.fitted.onnx).run(self.encoder.encode(table))


def trained(*parts, benign=(), features=FEATURES, encoder=None, seed=0, **options):
    """With `benign`, each part is a class."""
    table = pl.concat(parts)
    encoder = encoder or TableEncoder.fit(table, features)
    classes = np.arange(len(parts)).repeat([len(part) for part in parts]) if benign else None
    inputs = encoder.encode(table)
    fitted = fit_scorer(encoder, inputs, classes=classes, benign=benign, seed=seed, **options)
    return Trained(encoder, fitted)
