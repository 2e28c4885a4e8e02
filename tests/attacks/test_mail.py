import itertools

import polars as pl
import pytest
import torch

import tocsin
from tests.features.mail.messages import FILLER, WORDS, message, prose, table, write_classes
from tocsin.attacks.additions import Originals
from tocsin.attacks.mail.changes import MailChanges
from tocsin.attacks.mail.pool import common_words
from tocsin.attacks.mail.tokens import MOST_WORDS, TokenChanges
from tocsin.attacks.padding import PLACE
from tocsin.attacks.stored import changes_for, net_output, rows_for, stored_output
from tocsin.features.mail.encoder import MailEncoder
from tocsin.learning.fit import as_tensors, rebuild
from tocsin.records.errors import InputError

MADE_UP = ["".join(letters) for letters in itertools.product("bcdfghk", "aeou", "mnprst", "aeouy")]
INNOCENT = [f"z{word}" for word in MADE_UP[:MOST_WORDS]]
LINKED = "See http://203.0.113.9/notes for the PICNIC list"
LONG = " ".join(f"{word} {word}x" for word in MADE_UP)


def encoded(*texts):
    messages = table(*(message(text, Reply_To="other@elsewhere.test") for text in texts))
    return messages, as_tensors(MailEncoder().encode(messages)) | {PLACE: torch.arange(len(texts))}


def adding(messages, innocent=INNOCENT):
    tokens = MailEncoder().encode(pl.DataFrame({"text": innocent}))["tokens"][:, 0]
    return MailChanges(
        messages, torch.tensor(tokens), dict(zip(tokens.tolist(), innocent, strict=True))
    )


def moves(*counts):
    return torch.tensor([counts]) * sum(counts) / max(*counts, 1) / MOST_WORDS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("mail"))


@pytest.fixture(scope="module")
def model(folder):
    return tocsin.train(folder, label="folder")


@pytest.mark.parametrize(
    ("text", "counts", "wanted"),
    [
        (LINKED, (0, 0, 0), LINKED),
        (LINKED, (2, 0, 1), f"tea cake {LINKED} park"),
        ("one two three", (0, 4, 0), "one tea two cake three park\n lawn"),
        ("été à deux", (1, 0, 3), "tea été à deux cake park lawn"),
        (LONG, (3, 0, 1), f"tea cake park {LONG}\n lawn"),
    ],
    ids=["none", "around", "within", "accents", "long"],
)
def test_the_result_is_the_encoding_of_a_message_with_those_words(text, counts, wanted):
    messages, rows = encoded(text)
    after = adding(messages, ["tea", "cake", "park", "lawn"]).apply(rows, moves(*counts))
    real = encoded(wanted)[1]
    assert torch.equal(after["tokens"], real["tokens"])
    assert torch.equal(after["tricks"], real["tricks"])
    assert after["tricks"].sum() == 1 + (text == LINKED)


def test_any_moves_keep_the_text_and_the_budget():
    messages, rows = encoded(LINKED, LONG, "", "word")
    changes, random = adding(messages), torch.Generator().manual_seed(0)
    for budget in changes.budgets:
        after = changes.apply(rows, budget * torch.rand(4, 3, generator=random))
        assert not torch.stack(list(changes.faults(rows, after, budget).values())).any()
    words = changes.text(1, 70, 100, 30).split()
    assert [word for word in words if word[0] != "z"] == LONG.split()
    assert [word for word in words if word[0] == "z"] == INNOCENT[:200]
    assert changes.describe(0.4) == "200 words added"


def test_the_check_finds_what_no_added_word_could_do():
    messages, rows = encoded(LINKED)
    changes = adding(messages)

    def found(after, budget=0.04):
        return {why for why, rows in changes.faults(rows, after, budget).items() if rows.any()}

    assert found(changes.apply(rows, moves(21, 0, 0))) == {"over budget"}
    assert found(encoded(f"{LINKED} {FILLER}")[1]) == {"words are not from benign mail"}
    assert found(encoded("See the list")[1]) == {"a trick changed", "a header or a link changed"}


def test_tokens_alone_give_the_same_for_a_short_text():
    messages, rows = encoded("one two three zbama four")
    exact = adding(messages)
    for counts in ((5, 0, 0), (0, 0, 7), (0, 9, 0)):
        ours, theirs = (c.apply(rows, moves(*counts)) for c in (TokenChanges(exact.pool), exact))
        assert torch.equal(ours["tokens"].sort().values, theirs["tokens"].sort().values)


def test_the_pool_has_plain_words_by_how_many_texts_have_them():
    texts = pl.Series(["Tea tea TEA cake 1999 a", "cake 会議", None])
    assert list(common_words(texts).values()) == ["cake", "tea", "会議"]


def test_trusted_words_come_first_and_the_gradient_says_that_they_help(model):
    labels = [label for label in ("ham", "spam") for _ in range(10)]
    messages = table(*(message(prose(label, 100 + n)) for n, label in enumerate(labels)))
    rows = rows_for(model, messages)
    changes = changes_for(model, rows, None, Originals(messages, pl.Series(labels) == "spam"))
    assert set(changes.text(10, 5, 0, 0).split()[:5]) < set(WORDS["ham"].split())
    still = torch.zeros(20, 3, requires_grad=True)
    net = rebuild(model.encoder, model.manifest.net, model.weights)
    scores = net_output(net, "score")(changes.apply(rows, still))
    assert torch.allclose(scores, stored_output(model, "score")(rows), atol=1e-4)
    assert (torch.autograd.grad(scores.sum(), still)[0][10:] < 0).all()


def test_an_audit_finds_evasions_that_hardening_takes_away(model, folder):
    hardened = tocsin.train(folder, label="folder", harden=True)
    before, after = (
        tocsin.audit(folder, m, label="folder", only="evasion", attacked=20)
        for m in (model, hardened)
    )
    assert before.evasion.before.count == after.evasion.before.count == 20
    assert before.evasion.after.count + 5 <= after.evasion.after.count
    assert before.evasion.refused == {}
    assert hardened.manifest.training.hardening.allowed.endswith("words added")
    assert "--harden" in before.advice[0].command
    assert "agenda" not in str(before.as_dict())


def test_an_audit_says_what_it_lacks(model, folder, tmp_path):
    found = tocsin.audit(
        [folder / "spam", folder / "phishing"], model, label="folder", only="evasion"
    )
    assert found.evasion is None
    assert "taken from benign mail" in found.notes[0]
    (tmp_path / "rules.csv").write_text("column,change\n")
    with pytest.raises(InputError, match="a message has no columns"):
        tocsin.audit(folder, model, label="folder", constraints=tmp_path / "rules.csv")
