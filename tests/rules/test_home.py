import pytest

from tests.rules.traffic import STRANGER, arp, cut, every, flows, hosts, strangers, stream
from tocsin.records.errors import InputError
from tocsin.rules.home import HomeNet


def inferred(*batches):
    home = HomeNet()
    for batch in batches:
        home.observe(batch)
    return home


def test_private_addresses_are_home_by_default():
    inside = ["10.1.2.3", "172.31.0.1", "192.168.0.1", "100.64.0.1", "fd00::1", "fe80::1"]
    outside = ["172.32.0.1", "100.128.0.1", STRANGER, "2001:db8::1", "101.1.1.1", "", "7"]
    assert list(filter(HomeNet().contains, inside + outside)) == inside


def test_given_networks_replace_inference():
    home = HomeNet(["203.0.113.0/24, 2001:db8::/32"])
    candidates = [STRANGER, "2001:db8::1", "10.0.0.1", "text"]
    assert list(filter(home.contains, candidates)) == candidates[:2]
    assert home.describe() == "203.0.113.0/24, 2001:db8::/32"


def test_a_bad_network_is_refused():
    with pytest.raises(InputError, match="'10/33' is not an address or a network"):
        HomeNet(["10/33"])


def test_sensor_flags_and_arp_mark_public_addresses():
    home = inferred(
        flows([0], "10.0.0.1", "198.51.100.1", dst_is_local=True),
        arp([0], "192.0.2.9", "02:00:00:00:00:01"),
    )
    assert home.describe() == (
        "private addresses and 192.0.2.9, 198.51.100.1 (inferred; set it with --home-net)"
    )


def test_a_public_site_is_the_end_that_most_links_share_however_the_stream_is_cut():
    table = stream(
        flows(every(1, 3000), strangers(3000), "198.51.100.8"),
        flows(every(1, 50), "198.51.100.20", STRANGER),
    )
    for batches in ([table], cut(table, 0), [table.reverse()]):
        home = inferred(*batches)
        assert home.describe().startswith("private addresses and 198.51.100.0/24 (")
        assert not home.contains(STRANGER)


def test_a_popular_server_is_not_home():
    assert not inferred(flows(every(1, 200), hosts(200), STRANGER)).contains(STRANGER)
