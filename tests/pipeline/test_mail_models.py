import math
import re
import shutil

import numpy as np
import pytest
import torch

import tocsin
from tests.features.mail.messages import WORDS, message, prose, table, write_classes
from tocsin.alerts.mail import explain_messages
from tocsin.learning.fit import as_tensors, rebuild
from tocsin.learning.loop import repeatable
from tocsin.learning.mail import PadText
from tocsin.model.thresholds import threshold_on_odds
from tocsin.nets.scorer import Scores
from tocsin.records.errors import InputError
from tocsin.records.wording import defang

LATER = [(label, prose(label, seed)) for label in WORDS for seed in range(100, 105)]


def verdicts(label):
    """Each gives the label away, and no list could have the first."""
    return {
        "X_Zorblat_Judgement": label,
        "X_Spam_Flag": "NO" if label == "ham" else "YES",
        "Status": "RO" if label == "ham" else "O",
        "Subject": "news" if label == "ham" else f"[{label}] news",
        **({"X_Only_On_Threats": "1"} if label != "ham" else {}),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    work = tmp_path_factory.mktemp("mail")
    tocsin.train(write_classes(work / "classes"), work / "model", label="folder")
    return work


@pytest.fixture(scope="module")
def model(folder):
    return tocsin.load(folder / "model")


def score(model, *messages):
    return model.run(table(*messages)).score


def test_twenty_messages_a_class_name_later_mail(model, tmp_path):
    for place, (_, text) in enumerate(LATER):
        (tmp_path / f"{place:02}.eml").write_bytes(message(text))
    scored = tocsin.score(tmp_path, model)
    assert scored["label"].to_list() == [label for label, _ in LATER]
    assert scored["alert"].to_list() == [label != "ham" for label, _ in LATER]


def test_verdicts_that_give_the_label_away_change_no_weight_and_no_score(model, tmp_path):
    marked = tocsin.train(write_classes(tmp_path, marks=verdicts), label="folder")
    assert marked.weights == model.weights
    for _, text in LATER[::5]:
        scores = score(marked, message(text), *(message(text, **verdicts(c)) for c in WORDS))
        assert set(scores) == set(score(model, message(text)))


def test_the_model_folder_holds_no_word_of_the_mail(folder):
    stored = b"".join(path.read_bytes() for path in (folder / "model").iterdir())
    assert not re.search(rb"lottery|mortgage|agenda|password|example\.com|site\.test", stored)


def test_the_stored_graph_is_the_net_however_rows_are_cut(model):
    inputs = model.encoder.encode(table(*(message(text) for _, text in LATER * 2)))
    with torch.no_grad():
        own = rebuild(model.encoder, model.manifest.net, model.weights)(**as_tensors(inputs))
    stored = model.fetch(inputs, Scores._fields)
    assert [array.shape for array in stored] == [(30, 4, 3), (30,), (30, 40), (30,)]
    for expected, found in zip(own, stored, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    (alone,) = model.fetch({name: array[20:21] for name, array in inputs.items()}, ["score"])
    assert alone[0] == pytest.approx(stored[-1][20], abs=1e-5)


def test_padding_with_ham_does_not_make_ham_of_spam(folder, monkeypatch):
    monkeypatch.setattr("tocsin.learning.mail._ROWS_FOR_FULL_PADDING", 1)
    model = tocsin.train(folder / "classes", label="folder")
    spam, ham = prose("spam", 100), " ".join(prose("ham", seed) for seed in range(20))
    texts = (ham, f"{spam} {ham}", f'<p style="display:none">{ham}</p>{spam}')
    scores = score(model, *(message(text, html=True) for text in texts))
    assert (scores > 0).tolist() == [False, True, True]


def test_a_deception_counts_though_training_showed_none(model):
    senders = ("desk@other.test", "desk@paypa1.test")
    honest, deceptive = score(model, *(message(prose("ham", 100), From=s) for s in senders))
    assert deceptive - honest > 1


def test_telling_words_are_worth_what_their_reason_says(model):
    text = "Lottery winner, collect the casino bonus"
    ((reason, *_),) = explain_messages(model, table(message(text)))
    told = re.findall(r'"(\w+)"', reason)
    assert reason.startswith("telling words: ")
    assert set(told[:4]) == {"Lottery", "winner", "casino", "bonus"}
    for word in told:
        text = re.sub(rf"\b{word}\b", f"zq{word}", text)
    before, after = score(model, message("Lottery winner, collect the casino bonus"), message(text))
    assert reason.endswith(f"({before - after:+.1f})")


def test_reasons_name_tricks_and_nothing_in_them_is_clickable(model):
    text = f'{prose("phishing", 100)} <a href="https://paypa1.test/x">www.paypal.com</a>'
    reasons, nothing = explain_messages(model, table(message(text, html=True), b"\n"))
    assert [reason.rpartition(" (")[0] for reason in reasons[1:3]] == [
        "a link's domain paypa1[.]test imitates paypal",
        "a link shows www[.]paypal[.]com but leads to paypa1[.]test",
    ]
    assert nothing == ()
    assert (
        defang("https://a.test/b. Or mailto:c@d.test")
        == "https[:]//a[.]test/b. Or mailto[:]c@d[.]test"
    )


def test_mail_without_labels_or_of_one_class_is_refused(folder, tmp_path):
    shutil.copytree(folder / "classes/ham", tmp_path / "ham")
    with pytest.raises(InputError, match="--label folder"):
        tocsin.train(folder / "classes")
    with pytest.raises(InputError, match="ham and spam in a folder each"):
        tocsin.train(tmp_path, label="folder")


def test_the_threshold_ignores_one_stray_but_not_several():
    ham = np.linspace(-20, -5, 300)
    assert threshold_on_odds(ham[:1], 0.001) == math.log(20_000)
    assert threshold_on_odds(np.append(ham, 30), 0.001) == math.log(20_000)
    assert threshold_on_odds(np.append(ham, [30, 12]), 0.001) == 12
    assert ham[-31] < threshold_on_odds(ham, 0.1) < ham[-30]


def test_padding_in_training_keeps_a_message_s_own_words_in_order(model):
    inputs = as_tensors(model.encoder.encode(table(*[message(prose("spam", 0))] * 200)))
    own, stray = inputs["tokens"][0], 7
    with repeatable(0):
        padded = PadText(torch.tensor([[stray] * 50 + [0] * 462] * 1500).int())(inputs)["tokens"]
    changed = padded[(padded != own).any(1)]
    assert 15 < len(changed) < 45
    for row in changed:
        assert row[(row != 0) & (row != stray)].tolist() == own[own != 0].tolist()
