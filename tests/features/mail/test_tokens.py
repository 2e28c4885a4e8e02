import hashlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.features.mail.messages import message, table
from tocsin.features.mail import fields
from tocsin.features.mail.encoder import MailEncoder
from tocsin.records import mail

TEXT_COLUMNS = fields.WIDTHS[fields.Channel.WORDS]


def words(text):
    tokens = MailEncoder().encode(pl.DataFrame({"text": [text]}))["tokens"][0, :TEXT_COLUMNS]
    return tokens[tokens != 0].tolist()


def are_alike(*messages):
    inputs = MailEncoder().encode(table(*messages))
    return all((array == array[0]).all() for array in inputs.values())


def test_tokens_are_those_that_stored_models_learned():
    """If this must change, so must the model format."""
    raw = message(
        '<p align="left">FREE ca$h!!! 发票代开 <a href="http://example.test/win">now</a></p>',
        html=True,
        Received="from relay.example.com ([192.0.2.1]) by mx.site.test",
        Message_ID="<12.ab@example.com>",
        X_Mailer="Bulk 2.0",
    )
    tokens = MailEncoder().encode(table(raw))["tokens"]
    assert words("hello world") == [14250, 89374]
    assert hashlib.sha256(tokens.astype("<i4").tobytes()).hexdigest()[:16] == "8ea61ba612d24c3c"


@pytest.mark.parametrize(
    "written", ["Viagra", "v1agra", "vlagra", "vi4gr4", "vïágra", "via\xadgra"]
)
def test_case_accents_and_digits_make_no_other_word(written):
    assert words(written) == words("viagra")


@pytest.mark.parametrize(
    "written",
    [
        "v.i.a.g.r.a",
        "v i a g r a",
        "vi@gra",
        "v!agra",
        "vi\u0430gr\u0430",
        "via\u200bgra",
        "\uff56iagra",
    ],
)
def test_a_disguised_word_is_itself_and_a_sign_of_disguise(written):
    assert words(written) == [*words("viagra"), words("ca$h")[1]]


def test_an_address_is_no_disguise():
    assert words("sales@example.com") == words("sales example com")


def test_scripts_without_spaces_are_read_in_pairs():
    assert words("代开发票") == words("代开 开发 发票")
    assert len(words("代开发票")) == 3


def test_a_word_counts_once_and_capitals_add_a_token():
    assert words("free free free") == words("free") == words("FREE")[:1]
    assert len(words("FREE")) == 2


def test_filler_does_not_push_out_the_end_of_a_text():
    filler = " ".join(
        f"w{a}{b}{c}" for a in "abcdefghjk" for b in "abcdefghjk" for c in "mnopqrstuv"
    )
    assert words("lottery")[0] in words(f"{filler} {'the ' * 200} lottery")


def test_dates_change_nothing():
    assert are_alike(
        message("On Monday, 12 August 2002", Date="Mon, 12 Aug 2002 10:00:00 +0100"),
        message("On Friday, 30 January 2026", Date="Fri, 30 Jan 2026 23:59:01 +0900"),
    )


def test_the_mailbox_and_the_way_to_it_change_nothing():
    origin = "Received: from pc.example.com by {0} for <{1}>; 1 Jan 2020\n"
    later = "Delivered-To: trap@pot\nReceived: from mx.pot by store.pot\n"
    assert are_alike(
        message("for staff@site", first=origin.format("mx.site.test", "staff@site.test")),
        message("for trap@pot", To="trap@pot", first=later + origin.format("mx.pot", "trap@pot")),
    )


@pytest.mark.parametrize("gap", ["\n\t", "\n  ", "", "\t"])
def test_nor_does_a_receiving_host_on_a_folded_line(gap):
    origin = "Received: from pc.example.com (pc){}by {}\n"
    assert are_alike(
        message(first=origin.format(gap, "mx.site.test")),
        message(first=origin.format(gap, "trap.pot")),
    )


@pytest.mark.parametrize("tag", ["[SPAM]", "***SPAM(7.5)***", "{Spam?}", "SPAM:", "(Likely junk)"])
def test_a_verdict_in_a_subject_changes_nothing(tag):
    assert are_alike(message(Subject=f"{tag} Re: news"), message(Subject="Re: news"))


def test_what_looks_like_a_filters_mark_hides_no_word():
    assert set(words("cheap pills")) < set(words("SPAM: cheap pills"))
    assert not are_alike(message(Subject="[cheap pills]"), message(Subject="[team lunch]"))


TEXTS = st.none() | st.text() | st.text("ai1 .@$!:/\n\u200b代\U0001d400\U000e0001")
ROWS = st.fixed_dictionaries(
    {name: TEXTS for name in MailEncoder.names if mail.SCHEMA[name] == pl.String}
    | {"links": st.lists(st.fixed_dictionaries({"target": TEXTS, "shown": TEXTS}), max_size=2)}
)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(ROWS, min_size=2, max_size=3))
def test_any_text_gives_tokens_that_depend_on_no_other_message(rows):
    messages = pl.DataFrame(rows, {name: mail.SCHEMA[name] for name in rows[0]})
    together, alone = MailEncoder().encode(messages), MailEncoder().encode(messages[-1:])
    assert 0 <= together["tokens"].min() <= together["tokens"].max() < fields.BUCKETS
    for name, array in alone.items():
        np.testing.assert_array_equal(together[name][-1:], array)
