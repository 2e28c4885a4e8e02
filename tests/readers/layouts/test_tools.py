"""The two-way layouts other than Zeek's, and their way back from `convert`."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.readers.logs import START, at, conns, lines, read, read_path, zeek_log
from tocsin.records.flows import FRAME_BYTES, IP_BYTES, PAYLOAD_BYTES, SCHEMA

VOLUMES = "duration", "src_packets", "dst_packets", "src_bytes", "dst_bytes"


def eve(replies=1, **keys):
    flow = {"pkts_toserver": 2, "pkts_toclient": replies, "bytes_toserver": 120}
    flow |= {"bytes_toclient": 54 * replies, "start": at(0).isoformat(), "end": at(2).isoformat()}
    event = {"timestamp": at(60).isoformat(), "flow_id": 2**60 + 1, "event_type": "flow"}
    return json.dumps(event | {"src_ip": "10.0.0.5", "dest_ip": "10.0.0.9", "flow": flow} | keys)


TCP = {"proto": "TCP", "src_port": 50000, "dest_port": 22}
SURICATA = lines(
    eve(event_type="alert", alert={"signature": "x"}),
    eve(**TCP, tcp={"tcp_flags_ts": "02", "tcp_flags_tc": "14"}, app_proto="failed"),
    eve(**TCP, tcp={"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"}, app_proto="ssh"),
    eve(0, proto="IPv6-ICMP", icmp_type=135, icmp_code=0, src_ip="fe80" + ":0000" * 7),
)
ARGUS = lines(
    "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,SrcPkts",
    "2023/11/14 22:13:20.000000,0.1,man,0,0,,0,0,STA,0,0,0,0",
    "2023/11/14 22:13:20.500000,2.5,tcp,10.0.0.5,50000,   ->,10.0.0.9,22,SRPA_SPA,9,900,400,5",
    "2023/11/14 22:13:21.000000,0.0,tcp,10.0.0.5,50001,   ->,10.0.0.9,23,S_RA,2,114,60,1",
    "2023/11/14 22:13:22.000000,0.0,icmp,10.0.0.9,0x0103,   ->,10.0.0.5,0x0000,URH,1,70,70,1",
    "2023/11/14 22:13:23.000000,0.0,arp,10.0.0.5,,  who,10.0.0.1,,CON,2,84,42,1",
)
CIC_OLD = (
    "Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp,"
    " Flow Duration, Total Fwd Packets, Total Backward Packets,Total Length of Fwd Packets,"
    " Total Length of Bwd Packets,Flow Bytes/s, Fwd Header Length, Fwd Header Length, Label"
)
CIC_NEW = (
    "Flow ID,Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,"
    "Tot Bwd Pkts,TotLen Fwd Pkts,TotLen Bwd Pkts,Flow Bytes/s,Fwd Header Length,"
    "Fwd Header Length.1,Label"
)
CIC_ROW = (
    "f,10.0.0.5,50000,10.0.0.9,80,6,03/07/2017 01:02:03 PM,1500000,3,2,10,20,Infinity,60,60,DoS"
)
MAC_1, MAC_9, EVERYONE = (":".join([octet] * 6) for octet in ("01", "09", "ff"))
ICSFLOW = lines(
    "sAddress,rAddress,sMACs,rMACs,protocol,start,end,duration,sPackets,rPackets,sBytesSum,"
    "rBytesSum,sSynRate,rSynRate,sAckRate,rAckRate,NST_M_Label",
    f"10.0.0.1,10.0.0.9,{MAC_1},{MAC_9},IPV4-TCP,{START},{START},0.5,1,2,44,84,1,0.5,1,0,BAD",
    f"10.0.0.1,10.0.0.9,{MAC_1},{MAC_9},IPV4-2,{START},{START},0.5,0,1,0,36,,,,,Normal",
    f"{MAC_1},{EVERYONE},{MAC_1},,ARP,{START},{START},0.5,1,0,60,0,,,,,Normal",
)
LUFLOW = lines(
    "avg_ipt,bytes_in,bytes_out,dest_ip,dest_port,entropy,num_pkts_out,num_pkts_in,proto,src_ip,"
    "src_port,time_end,time_start,total_entropy,label,duration",
    f"5,0,150,786,137,2.5,3,0,17,64500,138,{START}750000,{START}62500,375,outlier,0.6875",
)
NSL_KDD = lines(
    "2,tcp,ftp_data,SF,100,200" + ",0" * 34 + ",0.25,normal,21",
    "0,tcp,private,REJ,0,0" + ",1" * 35 + ",neptune,18",
)


def own_columns(result):
    return set(result.flows.columns) - result.layout.passengers - {"record", *SCHEMA}


def test_suricata(tmp_path):
    result = read(tmp_path, SURICATA)
    assert result.rows(
        "record", "src_ip", "dst_port", "outcome", "ending", "service", "icmp_type"
    ) == [
        (1, "10.0.0.5", 22, "refused", None, None, None),
        (2, "10.0.0.5", 22, "answered", "closed", "ssh", None),
        (3, "fe80::", None, "unanswered", None, None, 135),
    ]
    assert result.rows("time", *VOLUMES, "flow_id")[0] == (at(0), 2, 2, 1, 120, 54, str(2**60 + 1))
    assert result.report.skipped == {"events that are not flows": 1}
    assert result.layout.conventions.items() >= FRAME_BYTES.items()


def test_suricata_without_flows_says_how_to_get_them(tmp_path):
    assert "without flow events" in read(tmp_path, lines(eve(event_type="dns"))).report.error


def test_argus(tmp_path):
    result = read(tmp_path, ARGUS)
    assert result.rows("time", *VOLUMES)[0] == (at(0.5), 2.5, 5, 4, 400, 500)
    assert result.rows(
        "protocol", "dst_port", "outcome", "ending", "service", "icmp_type", "icmp_code"
    ) == [
        (6, 22, "answered", "src_reset", None, None, None),
        (6, 23, "refused", None, None, None, None),
        (1, None, "unanswered", None, None, 3, 1),
        (None, None, None, None, "arp", None, None),
    ]


def test_argus_without_packets_for_each_side_keeps_their_total(tmp_path):
    result = read(tmp_path, lines(*(line.rpartition(",")[0] for line in ARGUS.splitlines())))
    assert "src_packets" not in result.table
    assert (own_columns(result), result.column("TotPkts")) == ({"TotPkts"}, [9, 2, 1, 2])


@pytest.mark.parametrize("header", [CIC_OLD, CIC_NEW])
def test_cicflowmeter(tmp_path, header):
    result = read(tmp_path, lines(header, CIC_ROW))
    moment = datetime(2017, 7, 3, 13, 2, 3, tzinfo=UTC)
    assert result.rows("time", "src_ip", *VOLUMES) == [(moment, "10.0.0.5", 1.5, 3, 2, 10, 20)]
    assert own_columns(result) == {"Flow Bytes/s", "Fwd Header Length", "Fwd Header Length.1"}
    assert result.rows("Flow Bytes/s", "Fwd Header Length.1", "Label") == [(None, 60, "DoS")]
    assert (result.layout.conventions, result.report.skipped) == (PAYLOAD_BYTES, {})


def test_cicflowmeter_with_codes_for_times_and_addresses(tmp_path):
    result = read(
        tmp_path, lines(CIC_OLD, "7,12,50000.0,15,80.0,6.0,181,5.0,3.0,2.0,1,2,3,4,4,DoS")
    )
    assert not {"time", "src_ip", "dst_ip"} & set(result.table.columns)
    assert result.rows("dst_port", "protocol", "src_packets") == [(80, 6, 3)]
    assert result.layout.passengers >= {"Source IP", "Destination IP", "Timestamp"}


def test_icsflow_is_turned_to_start_at_the_initiator(tmp_path):
    result = read(tmp_path, ICSFLOW)
    assert result.rows("src_ip", "protocol", "service", "src_bytes", "sSynRate", "src_mac") == [
        ("10.0.0.9", 6, None, 84, 0.5, "09:09:09:09:09:09"),
        ("10.0.0.9", 2, None, 36, None, "09:09:09:09:09:09"),
        ("01:01:01:01:01:01", None, "arp", 60, None, "01:01:01:01:01:01"),
    ]
    assert own_columns(result) == {"sSynRate", "rSynRate", "sAckRate", "rAckRate"}


def test_luflow(tmp_path):
    result = read(tmp_path, LUFLOW)
    assert result.rows("time", "dst_port", *VOLUMES) == [(at(0.0625), 137, 0.6875, 3, 0, 150, 0)]
    assert result.layout.passengers == {"input_src_ip", "dest_ip", "time_end", "label"}


def test_nsl_kdd(tmp_path):
    result = read(tmp_path, NSL_KDD)
    assert result.rows("service", "flag", "outcome", "dst_host_srv_rerror_rate", "label") == [
        ("ftp_data", "SF", "answered", 0.25, "normal"),
        ("private", "REJ", "refused", 1, "neptune"),
    ]
    assert (result.layout.passengers, len(own_columns(result))) == ({"label", "difficulty"}, 36)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "log",
    [zeek_log(conns(2)), SURICATA, ARGUS, lines(CIC_OLD, CIC_ROW), ICSFLOW, LUFLOW, NSL_KDD],
    ids=["zeek", "suricata", "argus", "cicflowmeter", "icsflow", "luflow", "nsl-kdd"],
)
def test_converted_flows_read_back(tmp_path, log, suffix):
    first = read(tmp_path, log)
    table = first.table.with_columns(byte_convention=pl.lit(first.layout.conventions["src_bytes"]))
    getattr(table, f"write_{suffix}")(path := tmp_path / "converted")
    again = read_path(path)
    assert again.flows.drop("record").equals(first.flows.drop("record"))
    assert (again.table.schema, again.layout.passengers) == (
        first.table.schema,
        first.layout.passengers,
    )
    assert again.layout.conventions["dst_bytes"] == first.layout.conventions["dst_bytes"]
    assert again.rows("source", "record") == [(str(path), n) for n in range(table.height)]


def test_a_converted_file_may_mix_conventions(tmp_path):
    ways = [None, None, FRAME_BYTES["src_bytes"]]
    table = read(tmp_path, zeek_log(conns(3))).table.with_columns(byte_convention=pl.Series(ways))
    batches = read(tmp_path, table.write_csv()).batches
    assert [(b.table.height, b.layout.conventions) for b in batches] == [
        (2, IP_BYTES),
        (1, FRAME_BYTES),
    ]
