import pytest

from tests.readers.capture import builders as b
from tests.readers.capture.scenes import ENDS, LINKS, TUNNELS, to_port
from tocsin.readers.capture import fragments
from tocsin.records import limits

CLIENT6, SERVER6 = ("2001:db8::2", 50000), ("2001:db8::1", 80)
PACKETS = b.connection(request=b"GET / HTTP/1.1") + b.connection(CLIENT6, SERVER6, reply=bytes(99))
VOLUME = ("src_packets", "src_bytes", "src_payload_bytes")


@pytest.mark.parametrize("name", LINKS)
def test_link_layers_change_nothing(name, meter):
    link, wrap = LINKS[name]
    assert meter(b.timed(map(wrap, PACKETS)), link=link).equals(meter(b.timed(PACKETS)))


@pytest.mark.parametrize("name", TUNNELS)
def test_tunnels_are_opened(name, meter):
    assert meter(b.timed(map(TUNNELS[name], PACKETS))).equals(meter(b.timed(PACKETS)))


@pytest.mark.parametrize(("depth", "protocol"), [(0, 17), (1, 4)])
def test_tunnels_are_opened_to_a_limit(depth, protocol, meter):
    packet = b.udp()
    for _ in range(limits.TUNNEL_DEPTH + depth):
        packet = TUNNELS["ip in ipv4"](packet)
    assert meter([(0, packet)], "protocol") == [(protocol,)]


def test_a_tunnel_that_cannot_be_opened_is_a_flow_itself(meter):
    packets = [to_port(4789, b"\x08" + bytes(40)), TUNNELS["gre"](b.udp()[:21])]
    assert meter(b.timed(packets), "src_ip", "protocol", "dst_port", "src_bytes") == [
        (ENDS[0], 17, 4789, 69),
        (ENDS[0], 47, None, 45),
    ]


def test_ip_options_and_extension_headers_are_not_payload(meter):
    datagram = b.udp(CLIENT6, SERVER6, b"abc")[40:]
    extensions = b"\x3c\0" + bytes(6) + b"\x33\1" + bytes(14) + b"\x11\1" + bytes(10)
    packets = [
        b.udp(payload=b"abc", options=bytes(8)),
        b.ipv6(CLIENT6[0], SERVER6[0], 0, extensions + datagram),
    ]
    assert meter(b.timed(packets), "protocol", "dst_port", *VOLUME) == [
        (17, 80, 1, 39, 3),
        (17, 80, 1, 87, 3),
    ]


@pytest.mark.parametrize("snap_length", [24, 34, 40, 64])
def test_snap_length_changes_no_count(snap_length, meter):
    records = b.timed(b.connection(request=bytes(500), reply=bytes(1400)))
    assert meter(records, *VOLUME, "dst_payload_bytes", snap_length=snap_length) == [
        (5, 700, 500, 1400)
    ]


def test_offloaded_packets_are_as_long_as_their_frames(meter):
    packets = [b.tcp(*ends, payload=bytes(70000), length=0) for ends in ((), (CLIENT6, SERVER6))]
    records = b.timed(map(b.ethernet, packets))
    assert meter(records, *VOLUME, link=1, snap_length=96) == [(1, 70040, 70000), (1, 70060, 70000)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize(("ends", "size"), [((), 3068), ((CLIENT6, SERVER6), 3152)])
def test_fragments_join_their_flow_in_any_order(ends, size, order, meter):
    pieces = b.fragment(b.udp(*ends, payload=bytes(3000)), 1200)
    records = b.timed(pieces[place] for place in order)
    assert meter(records, "dst_port", *VOLUME, "duration") == [(80, 3, size, 3000, 0.02)]


def test_fragments_of_a_tunnel_add_up_to_the_inner_packet(meter):
    pieces = b.fragment(TUNNELS["gtp-u"](b.tcp(payload=bytes(1460))), 1480)
    assert meter(b.timed(pieces), "src_ip", *VOLUME) == [(b.CLIENT[0], 2, 1500, 1460)]


@pytest.mark.parametrize("count", [1, 3 * fragments.WAITING_ROOM])
def test_fragments_without_a_first_make_a_flow_without_ports(count, meter):
    strays = [b.fragment(b.udp(payload=bytes(16)), 16, ident)[1] for ident in range(count)]
    columns = "protocol", "src_port", "dst_port", "community_id", "src_packets"
    assert meter(b.timed(strays), *columns) == [(17, None, None, None, count)]


def test_a_fragment_id_is_forgotten_in_time(meter):
    assert meter(b.timed(b.fragment(b.udp(payload=bytes(16)), 16), step=31), "dst_port") == [
        (80,),
        (None,),
    ]


def test_arp_keeps_apart_the_claims_to_an_address(meter):
    frames = [
        b.arp("10.0.0.1", "10.0.0.2"),
        b.arp("10.0.0.1", "10.0.0.2", operation=2),
        b.arp("10.0.0.1", "10.0.0.2", bytes.fromhex("fedcba987654")),
        b.arp("10.0.0.2", "10.0.0.1"),
    ]
    flows = meter(b.timed(frames), link=1)
    assert flows.select("src_ip", "src_mac", "dst_ip", "src_packets").rows() == [
        ("10.0.0.1", "02:00:0a:0b:0c:0d", "10.0.0.2", 2),
        ("10.0.0.1", "fe:dc:ba:98:76:54", "10.0.0.2", 1),
        ("10.0.0.2", "02:00:0a:0b:0c:0d", "10.0.0.1", 1),
    ]
    constant = flows.select("service", "protocol", "src_port", "outcome", "community_id")
    assert constant.unique().rows() == [("arp", None, None, None, None)]


def test_packets_in_no_flow_are_counted_by_reason(read_file):
    frames = [
        b.ethernet(bytes(50), 0x88CC),
        b.ethernet(b"\x42\x42\3" + bytes(35), 38),
        b.ethernet(b.udp())[:10],
        b.ethernet(b.udp())[:36],
        b.ethernet(b.udp(length=19)),
        b.ethernet(b"\x44" + b.udp()[1:]),
        b.ethernet(b.udp(), 0x86DD),
        b.ethernet(b.udp()),
    ]
    flows, report = read_file(b.pcap(b.timed(frames), link=1))
    assert report.skipped == {
        "packets that are neither IP nor ARP": 2,
        "packets with cut-off or malformed headers": 5,
    }
    assert (report.packets, report.records, flows["first_packet"].to_list()) == (8, 1, [8])
