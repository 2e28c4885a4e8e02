"""Severity and ATT&CK techniques, as the authors of rules and lists write them."""

import re

from tocsin.records.evidence import Severity

# Somebody chose to look for it, so the daily budget must not hide it.
UNSTATED = Severity.HIGH

_WORDS = {
    **{str(severity): severity for severity in Severity},
    **dict.fromkeys(("info", "informational", "notice", "minor"), Severity.LOW),
    **dict.fromkeys(("moderate", "warning", "suspicious"), Severity.MEDIUM),
    **dict.fromkeys(("major", "malicious"), Severity.HIGH),
}
_LEAST_SCORES = ((90, Severity.CRITICAL), (70, Severity.HIGH), (40, Severity.MEDIUM))
# A YARA tag cannot have a dot, so T1059.001 is also written T1059_001.
_TECHNIQUE = re.compile(r"(?<![a-z0-9])t(1[0-9]{3})(?:[._/]([0-9]{3}))?(?![a-z0-9])", re.IGNORECASE)


def severity_of(written: object, *, is_percent: bool = False) -> Severity | None:
    """A word, or a number out of 100. Up to 10 it is out of 10, unless `is_percent`."""
    text = str(written).strip().lower()
    if not re.fullmatch(r"[0-9]{1,3}(?:\.[0-9]+)?", text):
        return _WORDS.get(text)
    score = float(text) if is_percent or float(text) > 10 else 10 * float(text)
    return next((severity for least, severity in _LEAST_SCORES if score >= least), Severity.LOW)


def techniques_in(text: str | None) -> tuple[str, ...]:
    found = _TECHNIQUE.findall(text or "")
    return tuple(sorted({f"T{main}.{sub}" if sub else f"T{main}" for main, sub in found}))


def lowered(severity: Severity, steps: int) -> Severity:
    return Severity(max(severity - steps, Severity.LOW))
