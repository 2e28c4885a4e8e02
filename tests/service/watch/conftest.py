import random

import pytest

import tocsin
from tests.pipeline import bastion
from tests.readers.capture import builders as b
from tests.service.watch.site import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="session")
def logons(tmp_path_factory):
    """A model of a synthetic auth.log."""
    past = bastion.written(tmp_path_factory.mktemp("past") / "auth.log", bastion.days(0, 8))
    return tocsin.train(past)


@pytest.fixture(scope="session")
def auth_log(tmp_path_factory):
    """Its next days, with background guessing and two break-ins."""
    attacks = []
    for day, user, origin in ((8, "usera", "203.0.113.5"), (13, "userb", "203.0.113.6")):
        for n in range(40):
            attacks += bastion.failure(bastion.at(day, 3 + n / 600), user, origin)
        attacks += bastion.visit(bastion.at(day, 3.1), user, origin, bastion.LOOTING)
    path = tmp_path_factory.mktemp("next") / "auth.log"
    return bastion.written(path, bastion.days(8, 14), bastion.guessing(8, 14), attacks)


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    """Ten minutes of browsing, with a port scan, and a beacon whose flows span many cuts."""
    chance, packets = random.Random(0), []
    for n in range(300):
        client = f"10.0.0.{chance.randrange(2, 9)}", 40000 + n
        talk = b.connection(client, ("198.51.100.7", 80), b"GET / HTTP/1.1\r\n\r\n", b"ok" * n)
        packets += b.timed(talk, chance.uniform(0, 600), step=chance.uniform(0.01, 3))
    probes = (b.tcp(("10.0.0.66", 55555), ("10.0.0.1", port), b.SYN) for port in range(1, 400))
    packets += b.timed(probes, 200, step=0.1)
    path = tmp_path_factory.mktemp("capture") / "lan.pcap"
    path.write_bytes(b.pcap(sorted(packets)))
    return path
