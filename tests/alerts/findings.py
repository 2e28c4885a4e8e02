"""Findings made to order."""

from datetime import UTC, datetime, timedelta

from tocsin.records.evidence import Finding, Pointer, Severity

NOON = datetime(2026, 3, 3, 12, tzinfo=UTC)


def finding(minute=0, minutes=1, **changes):
    start = NOON + timedelta(minutes=minute)
    fields = {
        "behaviour": "port_scan",
        "actor": "10.0.0.5",
        "action": "scanned 412 ports on 10.0.0.9",
        "targets": ("10.0.0.9",),
        "start": start,
        "end": start + timedelta(minutes=minutes),
        "records": 412,
        "severity": Severity.MEDIUM,
        "strength": 1.0,
        "succeeded": None,
        "reasons": ("412 ports in a minute; usually 3",),
        "pointers": (Pointer("conn.log", 7), Pointer("conn.log", 8)),
        "techniques": ("T1046",),
    }
    return Finding(**fields | changes)
