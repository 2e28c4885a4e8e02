import pytest

from tocsin.reports.escaping import for_terminal


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("admin\u3164", r"admin\u3164"),
        ("\u2800a\x1b\U000e0100", r"\u2800a\x1b\U000e0100"),
        ("ad\u034fmin\ufe0f", r"ad\u034fmin\ufe0f"),
        ("Žofie 한글 \u2801", "Žofie 한글 \u2801"),
    ],
)
def test_what_shows_as_nothing_is_spelled_out(text, shown):
    assert for_terminal(text) == shown
