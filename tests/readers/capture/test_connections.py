import pytest

from tests.readers.capture import builders as b
from tests.readers.capture.builders import ACK, CLIENT, FIN, PSH, RST, SERVER, SYN, URG
from tocsin.readers.capture.connections import (
    ACTIVE_SECONDS,
    IDLE_SECONDS,
    LINGER_SECONDS,
    TCP_IDLE_SECONDS,
)

PACKETS = ("src_packets", "dst_packets")


def exchange(script, client=CLIENT, server=SERVER):
    """Flags from the client; negative ones from the server."""
    return [
        b.tcp(server, client, -flags, ack=1) if flags < 0 else b.tcp(client, server, flags)
        for flags in script
    ]


@pytest.mark.parametrize("server", [SERVER, ("10.0.0.3", 80)])  # on either side of the key
@pytest.mark.parametrize(
    ("script", "outcome", "ending"),
    [
        ([SYN], "unanswered", None),
        ([SYN, SYN, SYN, RST], "unanswered", None),
        ([SYN, -(RST | ACK), SYN, -(RST | ACK)], "refused", None),
        ([ACK, -RST], "refused", None),
        ([SYN, -(RST | ACK), SYN, -(SYN | ACK), ACK], "answered", "open"),
        ([SYN, -(SYN | ACK), RST], "answered", "src_reset"),
        ([SYN, -(SYN | ACK), ACK, -RST, RST], "answered", "dst_reset"),
        ([SYN, -(SYN | ACK), ACK, FIN | ACK, -ACK], "answered", "open"),
        ([SYN, -(SYN | ACK), FIN | ACK, -(FIN | ACK), ACK, -RST], "answered", "closed"),
        ([SYN, -SYN, SYN | ACK, -(SYN | ACK)], "answered", "open"),
        ([-ACK, ACK], "answered", "open"),
    ],
)
def test_outcomes_and_endings(script, outcome, ending, server, meter):
    records = b.timed(exchange(script, server=server))
    assert meter(records, "src_ip", "outcome", "ending") == [(CLIENT[0], outcome, ending)]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2), (2, 1, 0), (2, 0, 1)])
def test_the_handshake_gives_the_direction_however_it_is_stored(order, meter):
    records = b.timed(b.connection(("10.0.0.2", 20), ("10.0.0.1", 50000)))
    stored = [records[place] for place in order] + records[3:]
    assert meter(stored, "src_port", *PACKETS, "ending") == [(20, 2 + len(order), 3, "closed")]


def test_a_syn_ack_stored_first_may_acknowledge_data(meter):
    packets = [b.tcp(SERVER, CLIENT, SYN | ACK, ack=4), b.tcp(flags=SYN, payload=b"abc")]
    assert meter(b.timed(packets), *PACKETS) == [(1, 1)]


@pytest.mark.parametrize(
    ("packet", "src_port"),
    [
        (b.tcp(SERVER, CLIENT), 50000),
        (b.tcp(("10.0.0.1", 4444), CLIENT), 50000),
        (b.tcp(("10.0.0.1", 53), CLIENT, FIN | PSH | URG), 53),
        (b.tcp(("10.0.0.1", 53), CLIENT, SYN), 53),
        (b.udp(("10.0.0.1", 53), CLIENT), 50000),
        (b.udp(("10.0.0.1", 4444), CLIENT), 4444),
        (b.udp(("10.0.0.1", 700), ("10.0.0.2", 2049)), 700),
        (b.udp(("10.0.0.1", 427), ("239.255.255.253", 50000)), 427),
        (b.udp(("fe80::1", 427), ("ff02::1", 50000)), 427),
    ],
    ids=range(9),
)
def test_without_a_handshake_the_well_known_port_is_the_server(packet, src_port, meter):
    assert meter([(0, packet)], "src_port") == [(src_port,)]


@pytest.mark.parametrize(
    ("first", "second", "counts"),
    [
        (b.connection(), b.connection(seq=5), [(5, 3), (5, 3)]),
        (b.connection(), b.connection(), [(5, 3), (5, 3)]),
        (b.connection()[:5], b.connection(seq=5), [(3, 2), (5, 3)]),
        (b.connection()[3:5], b.connection(), [(1, 1), (5, 3)]),
        (b.connection(), b.connection(seq=5)[1::-1], [(5, 3), (1, 1)]),
        (b.connection()[:2], b.connection(), [(6, 4)]),
    ],
    ids=range(6),
)
def test_a_new_syn_starts_a_new_flow_and_a_repeated_one_does_not(first, second, counts, meter):
    assert meter(b.timed(first + second), *PACKETS) == counts


@pytest.mark.parametrize(
    ("packets", "timeout"),
    [
        ([b.udp()], IDLE_SECONDS),
        (exchange([SYN]), IDLE_SECONDS),
        (b.connection()[:3], TCP_IDLE_SECONDS),
        (b.connection(), LINGER_SECONDS),
        (exchange([ACK, RST]), LINGER_SECONDS),
    ],
    ids=range(5),
)
def test_timeouts_are_exact(packets, timeout, meter):
    records = b.timed(packets, step=0)
    assert len(meter([*records, (timeout, packets[-1])])) == 1
    assert len(meter([*records, (timeout + 1e-6, packets[-1])])) == 2


def test_a_long_flow_continues_with_its_direction_and_name(meter):
    client, server = ("10.0.0.2", 20), ("10.0.0.1", 50000)
    records = b.timed(b.connection(client, server, b.client_hello(b"a.example"))[:4], step=0)
    records += b.timed([b.tcp(server, client)] * 20, 100, 100)
    columns = "src_port", *PACKETS, "duration", "first_packet", "size_1", "server_name", "outcome"
    assert meter(records, *columns) == [
        (20, 3, 18, 1700.0, 1, 40, "a.example", "answered"),
        (20, 0, 3, 200.0, 22, -40, "a.example", "answered"),
    ]


def test_the_active_timeout_spares_closing_packets(meter):
    packets = b.connection()
    records = b.timed(packets[:5], step=0) + b.timed([packets[2]] * 17, 100, 100)
    assert meter(records + b.timed(packets[5:], ACTIVE_SECONDS), "ending") == [("closed",)]


def test_icmp_pairs_requests_with_replies_and_nothing_else(meter):
    one, two = "10.0.0.2", "10.0.0.1"
    packets = [
        *(b.icmp(two, one, 0), b.icmp(one, two, 8)),
        *(b.icmp(two, one, 8), b.icmp(two, one, 8)),
        *(b.icmp(one, two, 3, 3, b.udp()), b.icmp(two, one, 3, 3)),
        *(b.icmp("::2", "::1", 128), b.icmp("::1", "::2", 129)),
        b.icmp("fe80::1", "ff02::1", 134),
        b.icmp("10.0.0.9", one, 0),
    ]
    flows = meter(b.timed(packets))
    assert flows.select("src_ip", "icmp_type", "icmp_code", *PACKETS, "outcome").rows() == [
        (one, 8, 0, 1, 1, "answered"),
        (two, 8, 0, 2, 0, "unanswered"),
        (one, 3, 3, 1, 0, "unanswered"),
        (two, 3, 3, 1, 0, "unanswered"),
        ("::2", 128, 0, 1, 1, "answered"),
        ("fe80::1", 134, 0, 1, 0, "unanswered"),
        ("10.0.0.9", 0, 0, 1, 0, "unanswered"),
    ]
    assert flows.select("src_port", "dst_port").unique().rows() == [(None, None)]
