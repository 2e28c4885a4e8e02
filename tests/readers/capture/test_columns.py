import random
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv6Address
from statistics import mean, pstdev

import pytest
from communityid import CommunityID, FlowTuple

from tests.readers.capture import builders as b
from tocsin.records.batch import PROVENANCE
from tocsin.records.flows import SCHEMA


def test_columns_are_those_of_the_flow_schema(meter):
    wanted = [item for item in (PROVENANCE | SCHEMA).items() if "is_local" not in item[0]]
    assert list(meter([(0, b.udp())]).schema.items()) == wanted


def statistics(prefix, values):
    measures = {"min": min, "max": max, "mean": mean, "std": pstdev}
    return {f"{prefix}_{name}": pytest.approx(of(values)) for name, of in measures.items()}


@pytest.mark.parametrize("server", ["10.0.0.1", "10.0.0.3"])  # on either side of the key
def test_every_field_of_a_connection(server, meter):
    packets = b.connection(b.CLIENT, (server, 80), b"GET / HTTP/1.1\r\n", bytes(1000))
    packets.append(b.tcp((server, 80), b.CLIENT, b.RST | b.URG))
    times = [0, 0.5, 1, 1, 3, 3.25, 3.5, 4, 8]
    assert meter(zip(times, packets, strict=True)).row(0, named=True) == {
        **{"source": "test.pcap", "record": 0, "first_packet": 1},
        **{"time": datetime.fromtimestamp(b.START, UTC), "duration": 8.0, "protocol": 6},
        **{"src_ip": "10.0.0.2", "src_port": 50000, "dst_ip": server, "dst_port": 80},
        **{"src_packets": 5, "src_bytes": 216, "src_payload_bytes": 16},
        **{"dst_packets": 4, "dst_bytes": 1160, "dst_payload_bytes": 1000},
        **{"outcome": "answered", "ending": "closed", "service": "http"},
        **dict.fromkeys(["icmp_type", "icmp_code", "server_name", "src_mac"]),
        **statistics("src_size", [40, 40, 56, 40, 40]),
        **statistics("dst_size", [40, 1040, 40, 40]),
        **statistics("gap", [0.5, 0.5, 0, 2, 0.25, 0.25, 0.5, 4]),
        **{"syn_packets": 2, "ack_packets": 7, "psh_packets": 2},
        **{"fin_packets": 2, "rst_packets": 1, "urg_packets": 1},
        **{f"size_{n}": s for n, s in enumerate([40, -40, 40, 56, -1040, 40, -40, 40], 1)},
        "community_id": CommunityID().calc(FlowTuple.make_tcp("10.0.0.2", server, 50000, 80)),
    }


def test_what_one_packet_cannot_tell_is_null(meter):
    flow = meter([(0, b.udp())]).row(0, named=True)
    assert {name for name, value in flow.items() if value is None} == {
        *("ending", "service", "icmp_type", "icmp_code", "server_name", "src_mac"),
        *statistics("dst_size", [0]),
        *statistics("gap", [0]),
        *(f"{flag}_packets" for flag in ("syn", "ack", "psh", "fin", "rst", "urg")),
        *(f"size_{place}" for place in range(2, 9)),
    }
    assert (flow["duration"], flow["dst_bytes"], flow["src_size_std"]) == (0, 0, 0)


def test_gaps_add_up_to_the_duration_when_times_are_out_of_order(meter):
    records = [(time, b.udp()) for time in (2, 5, 3, 1)]
    assert meter(records, "duration", "gap_min", "gap_max") == [(4, 0, 3)]


def random_address(chance, is_ipv6):
    if not is_ipv6:
        return str(IPv4Address(bytes(chance.choices([0, 9, 10, 99, 100, 105, 200, 255], k=4))))
    groups = chance.choices([0, 0, 0, 1, 0x20, 0xABC, 0xFFFE], k=8)
    return str(IPv6Address(b"".join(group.to_bytes(2) for group in groups)))


def test_addresses_and_community_ids_agree_with_other_libraries(meter):
    chance, packets, expected = random.Random(0), [], []
    for _ in range(1500):
        is_ipv6 = chance.random() < 0.5
        src = random_address(chance, is_ipv6)
        dst = src if chance.random() < 0.1 else random_address(chance, is_ipv6)
        protocol = chance.choice([6, 17, 132, 50, 58 if is_ipv6 else 1])
        ports = [chance.randrange(32768, 65536) for _ in range(2)]
        body = b"".join(port.to_bytes(2) for port in ports) + bytes(16)
        if protocol in (1, 58):
            ports = [chance.randrange(20) + 128 * is_ipv6, chance.randrange(4)]
            body = bytes(ports) + bytes(6)
        packets.append(b.ip(src, dst, protocol, body))
        flow = FlowTuple(protocol, src, dst, *([] if protocol == 50 else ports))
        expected.append((src, dst, CommunityID().calc(flow)))
    flows = meter(b.timed(packets, step=100)).sort("first_packet")
    assert flows.select("src_ip", "dst_ip", "community_id").rows() == expected


@pytest.mark.parametrize("address", ["::", "::1", "1::", "::ffff:192.0.2.1", "1::2:0:0:3:4"])
def test_special_addresses_are_canonical(address, meter):
    assert meter([(0, b.udp((address, 50000), ("::2", 80)))], "src_ip") == [(address,)]
