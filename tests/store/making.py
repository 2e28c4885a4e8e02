"""Cases and records made to order."""

from datetime import timedelta
from types import SimpleNamespace

import polars as pl

from tests.alerts.findings import NOON, finding
from tocsin.alerts.cases import Case, incident
from tocsin.features.kinds import KINDS
from tocsin.model.model import Scored
from tocsin.records.batch import Batch, Layout
from tocsin.records.evidence import ByteRange, Exhibit, Neighbour, Pointer, Role, Severity
from tocsin.store import Doubter, Query

SHA256 = "ab" * 32


def flows(*findings):
    return Case("flows", findings or (finding(),))


def beacon(target="203.0.113.9", port=443, **changes):
    actor = changes.get("actor", "10.0.0.5")
    scope = {"src_ip": [actor], "dst_ip": [target], "protocol": [6], "dst_port": [port]}
    fields = {"behaviour": "beacon", "action": f"called {target}", "targets": (target,)}
    return finding(**fields | {"scope": scope} | changes)


def logons(origin="198.51.100.7", **changes):
    fields = {
        "behaviour": "password_guessing",
        "actor": origin,
        "action": "failed 40 times as admin",
        "targets": ("admin", "web"),
        "pointers": (Pointer("auth.log", 0, 1),),
        "scope": {"origin": [origin]},
        "roles": {origin: Role.HOST, "web": Role.HOST, "admin": Role.USER},
    }
    return Case("events", (finding(**fields | changes),))


def a_file(path="bin/tool"):
    ranges, nearest = (
        (ByteRange(0, 9, 0.5), ByteRange(9, 20, None, "rule")),
        (Neighbour(SHA256, "worm", 1.0),),
    )
    exhibit = Exhibit(SHA256, 20, None, bytes(range(256)), 32, ranges, nearest)
    about = {"actor": path, "targets": (), "start": None, "end": None, "records": 1}
    told = {"behaviour": "learned_threat", "action": "looks like worm", "threat": "worm"}
    return Case("files", (finding(**about, **told, pointers=(Pointer(path, 0),), exhibit=exhibit),))


def an_incident():
    return incident([flows(beacon()), logons("10.0.0.5", minute=5, severity=Severity.HIGH)])


def flow_batch(count, source="conn.log", **columns):
    """Flows of the usual `beacon`, a second apart from noon."""
    fields = {"src_ip": "10.0.0.5", "dst_ip": "203.0.113.9", "protocol": 6, "dst_port": 443}
    table = pl.DataFrame(
        {
            "source": source,
            "record": range(count),
            "time": [NOON + timedelta(seconds=n) for n in range(count)],
            "src_port": range(50_000, 50_000 + count),
            **fields | columns,
        }
    )
    return Batch(Layout("Zeek conn log"), table)


def doubts_of(batch, scores, size, weights=b""):
    """The unsure records and then the spot checks, of a model whose threshold is 1."""
    calibration = SimpleNamespace(without=(), threshold=1.0)
    manifest = SimpleNamespace(calibrations=[calibration], reference=True)
    model = SimpleNamespace(manifest=manifest, kind=KINDS["flows"], weights=weights)
    doubter, verdicts = Doubter(), pl.DataFrame({"score": scores, "label": None, "threat": None})
    score = pl.col("score")
    verdicts = verdicts.with_columns(doubt=1 / (2 + (score - 1).abs()), alert=score > 1)
    for rows, judged in zip(batch.table.iter_slices(size), verdicts.iter_slices(size), strict=True):
        doubter.scored(Batch(batch.layout, rows), "model", model, Scored(rows, judged, ()))
    return doubter.doubts()


def everything(store):
    """Every case that is not withdrawn, whole, by its id."""
    return {c.id: store.case(c.id).whole for c in store.queue(Query((), limit=None)).cases}
