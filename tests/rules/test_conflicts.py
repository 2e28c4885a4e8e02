from tests.rules.traffic import DESK, SERVER, arp, every, told

OWNER, OTHER, THIRD = (f"02:00:00:00:00:0{number}" for number in (1, 2, 3))


def test_a_claim_amid_the_owners_is_a_conflict():
    assert told(arp(every(100, 60), DESK, OWNER), arp([3050], DESK, OTHER)) == [
        f"low: {DESK} was claimed by {OWNER}, {OTHER}"
    ]


def test_claiming_two_addresses_at_once_is_spoofing():
    owners = arp(every(100, 9), DESK, OWNER), arp(every(100, 9), SERVER, OTHER, DESK)
    claims = arp([450], DESK, THIRD), arp([451], SERVER, THIRD, DESK)
    assert told(*owners, *claims) == [
        f"high: {THIRD} claimed {DESK}, {SERVER} at once, as ARP spoofing does"
    ]


def test_an_address_handed_on_is_no_conflict():
    assert told(arp(every(100, 5), DESK, OWNER), arp(every(100, 5, start=900), DESK, OTHER)) == []


def test_hosts_without_an_address_do_not_conflict():
    assert told(arp([0, 2], "0.0.0.0", OWNER), arp([1, 3], "0.0.0.0", OTHER)) == []
