import pytest

from tocsin.records import wording


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (wording.number(1234.5), "1,234"),
        (wording.number(2.3456), "2.35"),
        (wording.count(1, "port"), "1 port"),
        (wording.count(412, "port"), "412 ports"),
        (wording.share(0.001), "0.1%"),
        (wording.share(0.939), "94%"),
        (wording.size(2.7e9), "2.7 GB"),
        (wording.size(48), "48 bytes"),
        (wording.span(0.02), "20 ms"),
        (wording.span(2.04), "2 s"),
        (wording.span(86_000), "24 h"),
        (wording.listing(list("abc"), most=2), "a, b and 1 more"),
    ],
)
def test_quantities_read_naturally(text, expected):
    assert text == expected
