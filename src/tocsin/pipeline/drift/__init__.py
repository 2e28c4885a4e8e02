"""Whether records have moved from what a model learned, and in which features."""

from tocsin.pipeline.drift.gauge import Gauge, Gauges, drift_of
from tocsin.pipeline.drift.judging import Drift, State
from tocsin.pipeline.drift.shifts import Shift

__all__ = ["Drift", "Gauge", "Gauges", "Shift", "State", "drift_of"]
