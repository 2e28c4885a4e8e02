import pytest

from tests.readers.capture import builders as b

NAMED = ("service", "server_name")
QUERY = b.dns_query(b"WWW", b"Example", b"org")


def to(port, payload, send=b.udp, **options):
    return send(b.CLIENT, ("10.0.0.1", port), payload=payload, **options)


@pytest.mark.parametrize(
    ("packet", "service", "name"),
    [
        (to(53, QUERY), "dns", "www.example.org"),
        (to(5353, QUERY), "dns", "www.example.org"),
        (to(53, len(QUERY).to_bytes(2) + QUERY, b.tcp), "dns", "www.example.org"),
        (to(53, b.dns_query()), "dns", None),
        (to(53, QUERY[:20]), "dns", None),
        (to(53, QUERY[:12] + b"\xc0\x0c"), "dns", None),
        (to(53, b"this is not a query"), None, None),
        (to(54, QUERY), None, None),
        (to(4444, b.client_hello(b"Example.org"), b.tcp), "tls", "example.org"),
        (to(443, b.client_hello(b"example.org")[:-1], b.tcp), "tls", None),
        (to(443, b"\x17\3\3\0\5hello", b.tcp), "tls", None),
        (to(443, b"SSH-2.0-x\r\n", b.tcp), "ssh", None),
        (to(22, b"POST / HTTP/1.1", b.tcp), "http", None),
        (to(80, b"something else", b.tcp), None, None),
        (to(443, b"\xc3\0\0\0\1" + bytes(20)), "quic", None),
        (to(443, b"\x0d" + bytes(8) + b"Q039"), "quic", None),
        (to(123, b"\x23" + bytes(47)), "ntp", None),
        (to(67, bytes(236) + b"\x63\x82\x53\x63"), "dhcp", None),
    ],
    ids=range(18),
)
def test_services_and_names_come_from_the_payload(packet, service, name, meter):
    assert meter([(0, packet)], *NAMED) == [(service, name)]


def test_the_server_name_is_found_in_a_later_segment(meter):
    hello = b.client_hello(b"example.org", bytes_before_name=3000)
    first = 2**32 - 2000
    segments = [
        to(443, hello[at : at + 1400], b.tcp, seq=(first + at) % 2**32) for at in (0, 1400, 2800)
    ]
    assert meter(b.timed(segments), *NAMED) == [("tls", "example.org")]


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b'a\t"b"\n\x1b[2J\0\xff\\', r'a\x09"b"\x0a\x1b[2j\x00\xff\x5c'),
        (b"a" * 1000, "a" * 255),
        (b"\xe9" * 1000, r"\xe9" * 63),
        (b"", None),
    ],
    ids=range(4),
)
def test_hostile_names_become_short_visible_text(raw, name, meter):
    assert meter([(0, to(443, b.client_hello(raw), b.tcp))], "server_name") == [(name,)]


def test_names_of_every_length_survive_the_reuse_of_their_memory(meter):
    names = [(b"%d-" % size * 255)[:size] for size in (*range(1, 256), *range(255, 0, -1))]
    packets = [
        b.tcp(("10.0.0.2", 40000 + number), payload=b.client_hello(name))
        for number, name in enumerate(names)
    ]
    flows = meter(b.timed(packets, step=20)).sort("src_port")
    assert flows["server_name"].to_list() == [name.decode() for name in names]
