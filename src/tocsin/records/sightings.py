"""What a sensor logs beside its flows. Only signatures read these: no model ever sees them."""

import polars as pl

from tocsin.records import flows
from tocsin.records.batch import PROVENANCE, TIME

KIND = "sightings"

# What `ReadOptions.sightings` can ask for: the sensor's own alerts, and the names, URLs and file
# hashes that it saw.
ALERTS, NAMES = "alerts", "names"

# The identity is the flow's: `src` is the initiator, whichever way the packet went, and `time` is
# the flow's start where that is logged. `seen` is when the sensor saw this.
SCHEMA = pl.Schema(
    {
        **PROVENANCE,
        "line": pl.Int64(),
        **flows.IDENTITY,
        "seen": TIME,
        "service": pl.String(),
        "server_name": pl.String(),
        "url": pl.String(),  # without a scheme
        "hashes": pl.String(),  # of a file that was sent, with spaces between
        # The rest is null but in alerts.
        "signature": pl.String(),
        "signature_id": pl.Int64(),
        "category": pl.String(),
        "priority": pl.Int64(),  # 1 is the gravest
        "is_blocked": pl.Boolean(),
        "is_reply": pl.Boolean(),  # the packet came from the responder
        "tags": pl.String(),  # text that may hold ATT&CK ids
    }
)
