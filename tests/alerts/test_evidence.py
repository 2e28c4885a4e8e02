"""How many alerts make a finding. The verdicts are set by hand, so that no net has a say."""

import numpy as np
import polars as pl
import pytest

from tests.rules.traffic import DESK, flows, stream
from tocsin.alerts.evidence import weigh_alerts
from tocsin.alerts.ledger import Ledger
from tocsin.model.model import Scored


def findings(model, alert_times, quiet_flows, *, columns=None):
    quiet = flows(np.linspace(0, 2000, quiet_flows)).with_columns(alert=False)
    table = stream(flows(alert_times).with_columns(alert=True), quiet)
    verdicts = table.select("alert", score=pl.lit(9.0), threat=pl.lit(None, pl.String))
    ledger = Ledger(model)
    ledger.add(table.select(columns or pl.all()), Scored(table.select("duration"), verdicts, ()))
    return weigh_alerts(ledger, [], lambda host: host == DESK)[0]


@pytest.mark.parametrize(
    ("burst", "quiet_flows"), [(50, 0), (500, 100), (5_000, 0), (50_000, 100), (3_000, 300_000)]
)
def test_a_burst_is_a_finding_however_large(baseline, burst, quiet_flows):
    (found,) = findings(baseline, np.linspace(0, 30, burst), quiet_flows)
    assert (found.actor, found.records) == (DESK, burst)


@pytest.mark.parametrize(("alerts", "quiet_flows"), [(1, 0), (3, 0), (8, 4_000), (130, 100_000)])
def test_what_chance_explains_is_not(baseline, alerts, quiet_flows):
    assert findings(baseline, np.linspace(0, 2000, alerts), quiet_flows) == []


def test_records_without_hosts_are_counted_once(baseline):
    (found,) = findings(baseline, np.zeros(100), 900, columns=["source", "record"])
    assert found.reasons[-1] == "10% of 1,000 flows raised alerts; usually 0.1%"
