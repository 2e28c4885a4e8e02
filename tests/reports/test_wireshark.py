from tests.alerts.findings import finding
from tests.store.making import beacon, flow_batch, flows, logons
from tocsin.records.evidence import Pointer
from tocsin.reports.wireshark import display_filter
from tocsin.store.raw import raw_records

MINUTE = " && frame.time_epoch >= 1772539200 && frame.time_epoch <= 1772539261"


def test_a_scope_gives_both_directions_within_its_time():
    assert display_filter(flows(beacon())) == (
        "((ip.src == 10.0.0.5 && ip.dst == 203.0.113.9 && tcp.dstport == 443) || "
        f"(ip.dst == 10.0.0.5 && ip.src == 203.0.113.9 && tcp.srcport == 443)){MINUTE}"
    )


def test_a_protocol_without_ports_is_named():
    scope = {"src_ip": ["2001:db8::1"], "protocol": [58]}
    assert display_filter(flows(finding(scope=scope))) == (
        f"((ipv6.src == 2001:db8::1 || ipv6.dst == 2001:db8::1) && icmpv6){MINUTE}"
    )


def test_a_models_few_flows_are_named_exactly_and_to_their_end():
    case = flows(finding(records=1, pointers=(Pointer("conn.log", 0),)))
    records = list(raw_records(flow_batch(2, protocol=17, duration=99.5)))
    assert display_filter(case, records) == (
        "((ip.src == 10.0.0.5 && ip.dst == 203.0.113.9 && udp.srcport == 50000 && "
        "udp.dstport == 443)"
        " || (ip.dst == 10.0.0.5 && ip.src == 203.0.113.9 && udp.dstport == 50000 && "
        "udp.srcport == 443)) && frame.time_epoch >= 1772539200 && frame.time_epoch <= 1772539301"
    )


def test_arp_has_no_ip_header():
    claim = finding(
        targets=("02:00:00:00:00:01",), scope={"src_ip": ["10.0.0.5"], "service": ["arp"]}
    )
    assert display_filter(flows(claim)) == f"arp.src.proto_ipv4 == 10.0.0.5{MINUTE}"
    case = flows(finding(records=1, pointers=(Pointer("conn.log", 0),)))
    asked = display_filter(case, list(raw_records(flow_batch(1, service="arp"))))
    assert asked.startswith(
        "((arp.src.proto_ipv4 == 10.0.0.5 && arp.dst.proto_ipv4 == 203.0.113.9)"
    )


def test_text_that_is_no_address_gives_no_filter():
    assert display_filter(flows(finding(actor="x || frame", targets=("$(id)",)))) is None
    assert display_filter(logons()) is None
