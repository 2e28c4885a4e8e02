import polars as pl
import pytest

from tests.features.mail.messages import message, table
from tocsin.features.mail.fields import FIELDS, TRICKS
from tocsin.features.mail.passages import passages


def tricks(raw):
    played = passages(table(raw)).filter(pl.col("field") < len(TRICKS))
    return [FIELDS[field].phrase.format(text) for _, field, text in played.rows()]


def link(target, shown="here"):
    return message(f'<a href="{target}">{shown}</a>', html=True, To="staff@mainsite.test")


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("https://www.paypal.com/signin", "paypal.com"),
        ("https://smile.amazon.co.uk:443/", "www.amazon.co.uk"),
        ("https://bucket.amazonaws.com/a@b", "report.pdf"),
        ("https://pineapple.test/?next=http://paypal.test", "here"),
        ("https://wiki.mainsite.test/", "here"),
        ("mailto:desk@example.com", "desk@example.com"),
    ],
)
def test_honest_links_play_no_trick(target, shown):
    assert tricks(link(target, shown)) == []


@pytest.mark.parametrize(
    ("host", "imitated"),
    [
        ("paypa1.test", "paypal"),
        ("rnicrosoft.test", "microsoft"),
        ("amzaon.test", "amazon"),
        ("paypal.com.example.test", "paypal"),
        ("secure-netflix.test", "netflix"),
        ("appleid.example.test", "apple"),
        ("rnainsite.test", "mainsite.test"),
        ("mainsite.test.example.com", "mainsite.test"),
    ],
)
def test_look_alike_domains(host, imitated):
    assert tricks(link(f"https://{host}/")) == [f"a link's domain {host} imitates {imitated}"]


@pytest.mark.parametrize("host", ["xn--pypal-4ve.test", "p\u0430ypal.test"])
def test_homoglyphs_are_seen_through_however_they_are_written(host):
    assert tricks(link(f"https://{host}/")) == [
        f"a link's domain {host} imitates paypal",
        f"a link's host is in an encoded form: {host}",
    ]


@pytest.mark.parametrize(
    ("target", "told"),
    [
        ("http://192.0.2.7/a", "links to the bare address 192.0.2.7"),
        ("HTTP:\\\\0xC0000207", "links to the bare address 0xc0000207"),
        ("https:3221225991", "links to the bare address 3221225991"),
        ("http://[2001:db8::1]/", "links to the bare address [2001:db8::1]"),
        ("http://example.test:8081/", "links to an unusual port: 8081 of example.test"),
        ("http://xn--99999999.test", "a link's host is in an encoded form: xn--99999999.test"),
        ("javascript:go()", "a link holds a script or a page of its own"),
        (
            "http://bank.com:x@example.test/",
            "a link hides its host behind an @: bank.com:x@example.test leads to example.test",
        ),
    ],
)
def test_tricks_of_a_target(target, told):
    assert tricks(link(target)) == [told]


def test_a_link_that_shows_another_site():
    assert tricks(link("http://example.test/", "https://www.example.com/login")) == [
        "a link shows www.example.com but leads to example.test"
    ]


@pytest.mark.parametrize(
    ("headers", "told"),
    [
        ({"Reply_To": "help@mail.example.com"}, None),
        ({"From": "PayPal <desk@mail.paypal.com>"}, None),
        ({"From": "Appleton Library <desk@example.com>"}, None),
        (
            {"Reply_To": "desk@example.test"},
            "replies go to desk@example.test, not to the sender's domain example.com",
        ),
        (
            {"From": '"payroll@site.test" <desk@example.com>'},
            "the sender's name shows an address at site.test, but it is from example.com",
        ),
        (
            {"From": "Wells Fargo Alerts <desk@example.com>"},
            "the sender's name says wellsfargo, but it is from example.com",
        ),
        ({"From": "desk@g00gle.test"}, "the sender's domain g00gle.test imitates google"),
    ],
)
def test_tricks_of_a_sender(headers, told):
    assert tricks(message(**headers)) == ([told] if told else [])
