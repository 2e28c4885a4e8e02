import json
from datetime import timedelta

import polars as pl
import pytest

import tocsin
from tests.rules.logs.stream import START, told
from tests.rules.signatures.watching import saved, watched
from tocsin.pipeline.intake import Intake
from tocsin.records.reading import ReadOptions

OUT = {"src_ip": "10.0.0.5", "src_port": 50000, "dest_ip": "203.0.113.9", "dest_port": 80}
BACK = {"src_ip": "203.0.113.9", "src_port": 80, "dest_ip": "10.0.0.5", "dest_port": 50000}


def at(second):
    return (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def eve(kind, second=0, ends=OUT, **keys):
    return {
        "timestamp": at(second),
        "flow_id": 7,
        "event_type": kind,
        **ends,
        "proto": "TCP",
    } | keys


def alert(second=0, ends=OUT, own=(), **keys):
    about = {"action": "allowed", "signature_id": 9000001, "signature": "Check-in", "severity": 1}
    about |= {"category": "Malware", "metadata": {"mitre_technique_id": ["T1071", "T1041"]}}
    return eve("alert", second, ends, alert=about | dict(own), **keys)


def flow(second, ends=OUT):
    counts = {"pkts_toserver": 1, "pkts_toclient": 0, "bytes_toserver": 60, "bytes_toclient": 0}
    return eve("flow", second + 60, ends, flow=counts | {"start": at(second), "end": at(second)})


@pytest.fixture
def logged(tmp_path):
    def log(*events):
        lines = (one if isinstance(one, str) else json.dumps(one) for one in events)
        (tmp_path / "eve.json").write_text("\n".join(lines) + "\n")
        return tmp_path / "eve.json"

    return log


def findings(path, rules=()):
    watchers = watched(rules)
    list(watchers.watching(Intake(path, ReadOptions(sightings=watchers.sightings)).records()))
    return watchers.finish()["flows"]


def test_alerts_alone_are_one_case_whichever_way_their_packets_went(logged):
    odd = {"src_ip": "203.0.113.9", "src_port": 60000, "dest_ip": "10.0.0.5", "dest_port": 999}
    path = logged(
        alert(1, flow={"start": at(0)}, http={"hostname": "a.test", "url": "/in"}),
        alert(2, BACK),
        alert(3, odd, direction="to_client"),
        alert(4, odd, flow={"src_ip": "10.0.0.5"}),
    )
    result = tocsin.scan(path)
    (case,) = result.cases
    assert case.title == '10.0.0.5 set off Suricata\'s "Check-in", 4 times'
    assert (str(case.severity), case.start, case.techniques) == ("high", START, ("T1041", "T1071"))
    assert case.reasons == (
        "sid 9000001, Malware, severity 1, allowed",
        "to 203.0.113.9, ports 80, 60000; for a.test/in and 1 more",
    )
    assert [pointer.line for pointer in case.worst.pointers] == [1, 2, 3, 4]
    assert (result.errors, result.scored, result.sources[0].skipped) == ({}, 0, {})


def test_an_alert_on_a_listed_address_is_one_record(logged, tmp_path):
    saved(tmp_path, feed="203.0.113.9\n")
    (case,) = tocsin.scan(logged(alert()), rules=tmp_path / "feed").cases
    assert (len(case.timeline), case.records) == (2, 1)


def test_alerts_join_the_case_of_their_flows_and_are_no_records(logged):
    probes = [flow(n / 10, OUT | {"dest_ip": "10.0.0.9", "dest_port": n}) for n in range(1, 200)]
    path = logged(alert(30), *probes, eve("dns"))
    assert [(one.actor, one.behaviour) for one in findings(path)] == [
        ("10.0.0.5", "port_scan"),
        ("10.0.0.5", "suricata_9000001"),
    ]
    batches = Intake(path, ReadOptions(sightings=frozenset({"alerts"}))).records()
    flows = pl.concat(batch.table for batch in batches if batch.layout.kind == "flows")
    assert flows.equals(next(Intake(path, ReadOptions()).records()).table)
    assert flows["record"].to_list() == list(range(1, 200))


def test_strangers_are_told_together_and_rank_lower_if_blocked(logged):
    def stranger(n):
        return {"src_ip": f"192.0.2.{n}", "src_port": 40000, "dest_ip": "10.0.0.9", "dest_port": 22}

    crowd = [alert(n, stranger(n), verdict={"action": "drop"}) for n in range(40)]
    found = findings(logged(*crowd, alert(50, own={"action": "blocked"})))
    assert told(found) == [
        'medium: 40 addresses set off Suricata\'s "Check-in" and were blocked, 40 times',
        'high: 10.0.0.5 set off Suricata\'s "Check-in" and was blocked',
    ]
    assert {one.succeeded for one in found} == {False}


def test_odd_alerts_spoil_no_others(logged):
    cut = json.dumps(alert())[:-9] + "}"
    path = logged(alert(), cut, eve("alert", alert="text"), alert(1, {}, own={"severity": 3}))
    assert sorted(told(findings(path))) == [
        'high: 10.0.0.5 set off Suricata\'s "Check-in"',
        'low: A packet set off Suricata\'s "Check-in"',
    ]


def test_lists_meet_the_names_urls_and_files_that_suricata_saw(logged, tmp_path):
    saved(tmp_path, feed=f"bad.test\nget.test/x\n{'a' * 64}\n203.0.113.9\n")
    dns = OUT | {"dest_ip": "10.0.0.53", "dest_port": 53}
    request = {"hostname": "get.test", "url": "/x?1"}
    path = logged(
        eve("dns", 0, dns, dns={"type": "query", "rrname": "a.bad.test"}),
        eve("dns", 0, dns, dns={"type": "answer", "rrname": "a.bad.test"}),
        eve("dns", 1, dns, dns={"type": "request", "queries": [{"rrname": "a.bad.test"}]}),
        eve("tls", 2, tls={"sni": "bad.test"}),
        eve("http", 3, http=request),
        eve("fileinfo", 4, BACK, http=request, fileinfo={"sha256": "a" * 64}),
        flow(5),
    )
    assert told(findings(path, [tmp_path / "feed"])) == [
        "medium: 10.0.0.5 looked up the listed domain a.bad.test, 2 times",
        "high: 10.0.0.5 sent traffic to the listed domain bad.test and 1 other, 2 times",
        f"high: 10.0.0.5 fetched or sent a file with the listed SHA-256 hash {'a' * 64}",
        "medium: 10.0.0.5 tried in vain to reach the listed address 203.0.113.9",
    ]


def test_lists_meet_zeeks_other_logs(tmp_path):
    ends = {"ts": 1.7e9, "id.orig_h": "10.0.0.5", "id.resp_h": "203.0.113.9"}
    saved(tmp_path, feed="bad.test\n203.0.113.9", dns=json.dumps(ends | {"query": "bad.test"}))
    assert told(findings(tmp_path / "dns", [tmp_path / "feed"])) == [
        "medium: 10.0.0.5 looked up the listed domain bad.test",
        "high: 10.0.0.5 sent traffic to the listed address 203.0.113.9",
    ]
