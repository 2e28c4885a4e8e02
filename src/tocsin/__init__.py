"""Tocsin learns threat detectors from a site's own records and raises few, explained cases."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tocsin.alerts.cases import Case
    from tocsin.alerts.incidents import Review
    from tocsin.api import convert, load, read, review, scan, score, train
    from tocsin.model.model import Model
    from tocsin.pipeline.scan import ScanResult
    from tocsin.records.errors import InputError, InputWarning, ModelError, TocsinError
    from tocsin.records.evidence import Finding, Severity
    from tocsin.records.reading import ReadOptions
    from tocsin.reports.formats import render
    from tocsin.reports.mail_header import filter_message

__all__ = [
    "Case",
    "Finding",
    "InputError",
    "InputWarning",
    "Model",
    "ModelError",
    "ReadOptions",
    "Review",
    "ScanResult",
    "Severity",
    "TocsinError",
    "convert",
    "filter_message",
    "load",
    "read",
    "render",
    "review",
    "scan",
    "score",
    "train",
]

# Imported on first use, so that importing the package costs nothing.
_HOMES = {
    "alerts.cases": ("Case",),
    "alerts.incidents": ("Review",),
    "api": ("convert", "load", "read", "review", "scan", "score", "train"),
    "model.model": ("Model",),
    "pipeline.scan": ("ScanResult",),
    "records.errors": ("InputError", "InputWarning", "ModelError", "TocsinError"),
    "records.evidence": ("Finding", "Severity"),
    "records.reading": ("ReadOptions",),
    "reports.formats": ("render",),
    "reports.mail_header": ("filter_message",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tocsin.{home}"), name)
    raise AttributeError(f"module 'tocsin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
