import json

import pytest

from tests.readers.logs import CONN, as_csv, at, conns, lines, read, use_blocks_of, zeek_log
from tocsin.records.flows import IP_BYTES, SCHEMA

UNSET = {"duration": "-", "orig_bytes": "-", "resp_bytes": "-", "service": "-"}
ONE_PACKET = CONN | UNSET | {"orig_pkts": "1", "resp_pkts": "0", "resp_ip_bytes": "0"}
ONE_PACKET |= {"conn_state": "S0", "history": "S", "orig_ip_bytes": "60"}


def as_json(records):
    def typed(key, text):
        return (
            {"T": True, "F": False}[text]
            if "local" in key
            else json.loads(text)
            if text.replace(".", "", 1).isdigit()
            else text
        )

    return lines(*(json.dumps({k: typed(k, v) for k, v in r.items() if v != "-"}) for r in records))


def test_a_connection(tmp_path):
    result = read(tmp_path, zeek_log([CONN]))
    assert result.flows.row(0, named=True) == {
        **{"record": 0, "time": at(0.25), "src_ip": "10.0.0.5", "src_port": 50000},
        **{"dst_ip": "192.0.2.9", "dst_port": 443, "protocol": 6, "duration": 1.5},
        **{"src_packets": 6, "dst_packets": 5, "src_bytes": 420, "dst_bytes": 2268},
        **{"src_payload_bytes": 100, "dst_payload_bytes": 2000, "outcome": "answered"},
        **{"ending": "closed", "service": "tls", "icmp_type": None, "icmp_code": None},
        **{"src_is_local": True, "dst_is_local": False, "uid": "C1", "conn_state": "SF"},
        **{"missed_bytes": "0", "history": "ShADadFf", "tunnel_parents": None},
    }
    assert all(result.table[name].dtype == SCHEMA[name] for name in SCHEMA if name in result.table)
    assert result.layout.passengers == set(result.flows.columns) - {"record", *SCHEMA}
    assert result.layout.conventions.items() >= IP_BYTES.items()


@pytest.mark.parametrize(
    "write",
    [
        as_csv,
        as_json,
        lambda records: as_json(records).replace('"id.', '"id_'),
        lambda records: as_json(records).replace("1700000000.25", '"2023-11-14T22:13:20.25Z"'),
        lambda records: zeek_log(records[:1]) + zeek_log(records[1:]),
        lambda records: zeek_log(records).replace("\t", ";").replace(";-\n", ";-;\n"),
    ],
)
def test_every_form_gives_the_same_flows(tmp_path, monkeypatch, write):
    records = [ONE_PACKET, CONN, ONE_PACKET]
    expected = read(tmp_path, zeek_log(records)).table
    use_blocks_of(monkeypatch, 300)
    assert read(tmp_path, write(records)).table.equals(expected)


def test_unset_values_are_filled_only_where_they_follow(tmp_path):
    udp = ONE_PACKET | {"proto": "udp", "history": "D"}
    records = [ONE_PACKET, udp, udp | {"orig_pkts": "2"}, ONE_PACKET | {"history": "D"}]
    assert read(tmp_path, zeek_log(records)).rows(
        "duration", "src_payload_bytes", "dst_payload_bytes"
    ) == [(0, 0, 0), (0, 32, 0), (None, 4, 0), (0, None, 0)]


def test_outcomes(tmp_path):
    cases = {
        ("S0", "S", "0"): ("unanswered", None),
        ("REJ", "Sr", "1"): ("refused", None),
        ("RSTRH", "Ar", "1"): ("refused", None),
        ("REJ", "SADdar", "4"): ("answered", "dst_reset"),
        ("RSTO", "ShR", "1"): ("answered", "src_reset"),
        ("S3", "ShADadf", "4"): ("answered", "open"),
    }
    records = [CONN | {"conn_state": s, "history": h, "resp_pkts": n} for s, h, n in cases]
    assert read(tmp_path, zeek_log(records)).rows("outcome", "ending") == list(cases.values())


def test_icmp_has_types_and_no_ports(tmp_path):
    def icmp(address, kind, code):
        return CONN | {"proto": "icmp", "id.orig_h": address, "id.orig_p": kind, "id.resp_p": code}

    log = zeek_log([icmp("10.0.0.5", "3", "1"), icmp("FE80:0:0::0001", "135", "136")])
    assert read(tmp_path, log).rows("src_ip", "protocol", "dst_port", "icmp_type", "icmp_code") == [
        ("10.0.0.5", 1, None, 3, 1),
        ("fe80::1", 58, None, 135, 0),
    ]


def test_one_service_is_chosen_from_a_set(tmp_path):
    sets = ["ssl,quic", "quic,ssl", "gssapi,smb,ntlm", "-http", "(empty)"]
    result = read(tmp_path, zeek_log([CONN | {"service": listed} for listed in sets]))
    assert result.column("service") == ["quic", "quic", "smb", None, None]


def test_labels_set_off_by_spaces(tmp_path):
    log = zeek_log([CONN | {"label": "Malicious", "outcome": "C&C"}])
    for word in ("label", "outcome", "Malicious", "C&C"):
        log = log.replace(f"\t{word}", f"   {word}")
    result = read(tmp_path, log)
    assert result.rows("label", "input_outcome", "outcome") == [("Malicious", "C&C", "answered")]
    assert {"label", "input_outcome"} <= result.layout.passengers


def test_joined_logs_may_differ(tmp_path):
    older = [{name: cell for name, cell in reversed(CONN.items()) if name != "local_resp"}]
    log = zeek_log(conns(1)) + zeek_log([{"ts": "1", "query": "a"}], "dns") + zeek_log(older)
    result = read(tmp_path, log)
    assert [b.table.select("record", "dst_port").row(0) for b in result.batches] == [
        (0, 443),
        (2, 443),
    ]
    assert result.report.skipped == {"rows under the header of another kind of log": 1}
