"""The output formats, by name."""

from collections.abc import Callable, Mapping, Sequence

from tocsin.alerts.cases import Case
from tocsin.records.errors import InputError
from tocsin.reports.documents import as_csv, as_jsonl
from tocsin.reports.ocsf import as_ocsf
from tocsin.reports.text import as_table

FORMATS: Mapping[str, Callable[[Sequence[Case]], str]] = {
    "table": as_table,
    "jsonl": as_jsonl,
    "csv": as_csv,
    "ocsf": as_ocsf,
}


def render(cases: Sequence[Case], format: str = "table") -> str:
    """Cases as text: `table`, `jsonl`, `csv` or `ocsf`."""
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}; there are {', '.join(FORMATS)}")
    return FORMATS[format](cases)
