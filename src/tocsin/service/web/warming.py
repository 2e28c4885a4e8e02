"""A made-up request for each model, so that the first real one does not wait for code to load."""

import json
from contextlib import suppress

from tocsin.records import events, files, mail
from tocsin.records.errors import TocsinError
from tocsin.records.reading import ReadOptions
from tocsin.service.web.scoring import Order, Scorers

EXAMPLE_FLOW = {
    **{"ts": 1772496072.27, "id.orig_h": "10.20.1.18", "id.orig_p": 54881},
    **{"id.resp_h": "192.0.2.123", "id.resp_p": 123, "proto": "udp"},
    **{"service": "ntp", "duration": 0.02, "conn_state": "SF"},
    **{"orig_pkts": 1, "resp_pkts": 1, "orig_bytes": 48, "resp_bytes": 48},
    **{"orig_ip_bytes": 76, "resp_ip_bytes": 76},
}
_EXAMPLES = {
    "flows": json.dumps(EXAMPLE_FLOW),
    events.KIND: "Mar  2 09:00:00 gw sshd[7]: Failed password for ops from 192.0.2.1 port 7 ssh2",
    mail.KIND: "From: desk@example.com\nSubject: Notes\nContent-Type: text/html\n\n<p>Hello</p>",
    files.KIND: "A short text.",
}


def warm_up(scorers: Scorers) -> None:
    """No stream is named, so no trace is left."""
    for name, model in scorers.models.items():
        order = Order(name, ReadOptions())
        requests = [(scorers.score_raw, _EXAMPLES.get(model.kind.name, ""))]
        if not model.kind.stands_alone:  # a model of another layout refuses the example
            row = dict.fromkeys(model.features.keys() - model.kind.context_features, 1)
            requests.append((scorers.score_rows, json.dumps(row)))
        for score, body in requests:
            with suppress(TocsinError):
                scorers.threads[name][-1].submit(score, f"{body}\n".encode(), order).result()
