import pytest

from tests.features.mail.messages import message
from tests.readers.mail.test_messages import multipart
from tocsin.readers.mail import read_mail
from tocsin.readers.sources import Source
from tocsin.records.reading import ReadOptions


@pytest.fixture
def read(tmp_path):
    def as_learned_and_as_scored(raw, column):
        (path := tmp_path / "one.eml").write_bytes(raw)
        ways = (ReadOptions(for_training=True), ReadOptions())
        return [next(read_mail([Source(str(path))], way)).table[column][0] for way in ways]

    return as_learned_and_as_scored


@pytest.mark.parametrize(
    "subject",
    [
        "[SPAM] Re: news",
        "***SPAM*** Re: news",
        "*****SPAM(7.5)***** Re: news",
        "{Spam?} Re: news",
        "SPAM: Re: news",
        "(Possible Spam) Re: news",
        "Re: [Quarantined by Sieve9] news",
    ],
)
def test_tags_in_a_subject_are_not_learned_and_hide_nothing(read, subject):
    learned, scored = read(message(Subject=subject), "subject")
    assert (learned.split(), scored) == (["Re:", "news"], subject)


def test_a_subject_that_is_all_tag_is_kept(read):
    assert read(message(Subject="[Free money]"), "subject") == ["[Free money]"] * 2


def test_only_a_whole_report_is_left_out_of_a_text(read):
    start, end = (f"SPAM: ---- {mark} SpamAssassin results ----\n" for mark in ("Start", "End of"))
    text = f"{start}SPAM: 9 hits\n{end}\nSPAM: hello"
    assert read(message(text), "text") == ["SPAM: hello", text]


def test_a_report_gives_way_to_its_message_in_training_unless_it_came_by_mail(read):
    original = b"Content-Type: message/rfc822; x-spam-type=original\n\nSubject: offer\n\nbuy"
    report = b"Received: from localhost by mx.example.test\n\twith SpamAssassin (version 4)\n"
    report += b"X-Spam-Flag: YES\nSubject: [SPAM] offer\n" + multipart(b"\nIt scored 9.", original)
    whole = "It scored 9.\noffer\nbuy"
    assert read(report, "text") == ["buy", whole]
    assert read(b"Received: from example.net\n" + report, "text") == [whole, whole]
