"""The changes to mail, files and payloads for one model, and the attacks that suit them."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
import torch

from tocsin.attacks.attack import Attack
from tocsin.attacks.changes import Changes, Rows, take
from tocsin.attacks.files.changes import FileChanges, best_donors
from tocsin.attacks.goals import Output
from tocsin.attacks.gradient import Pgd, apgd, fgsm
from tocsin.attacks.mail.changes import MailChanges
from tocsin.attacks.mail.pool import by_trust, common_words
from tocsin.attacks.mail.tokens import TokenChanges
from tocsin.attacks.padding import EachAlone
from tocsin.attacks.payloads import PayloadChanges
from tocsin.attacks.search import Search
from tocsin.features.files.encoder import FileEncoder
from tocsin.model.model import Model
from tocsin.records import files
from tocsin.records.errors import ModelError
from tocsin.records.reading import PAYLOAD

NO_WORDS = "innocent words are taken from benign mail, and the input has none with text"

# A budget limits the sum of what is added, so a second norm would only repeat the first.
_ATTACKS: Mapping[type, Mapping[str, Attack]] = {
    MailChanges: {
        "FGSM": fgsm(),
        "PGD": Pgd(steps=6, step=0.5, starts=1),
        "each move alone": EachAlone(),
        "search": Search(rounds=4, brood=4),
    },
    FileChanges: {
        "each move alone": EachAlone(),
        "search": Search(rounds=4, brood=4, batch_rows=64),
    },
    PayloadChanges: {
        "FGSM": fgsm(),
        "APGD": apgd(steps=16, starts=1),
        "search": Search(rounds=3, brood=3),
    },
}
_MOST_ROWS: Mapping[type, int] = {FileChanges: 200, PayloadChanges: 150}


class Originals(NamedTuple):
    """The model's features for the records that rows were encoded from, and [rows] of threats."""

    features: pl.DataFrame
    is_threat: pl.Series


def additions_for(model: Model, rows: Rows, originals: Originals, score: Output) -> Changes:
    """The intruder knows the benign records among these, and which of them the model likes best."""
    features, is_threat = originals.features, torch.tensor(originals.is_threat.to_numpy())
    benign, threats = (take(rows, which.nonzero()[:, 0]) for which in (~is_threat, is_threat))
    if model.reads_payload:
        return PayloadChanges(features[PAYLOAD])
    if isinstance(encoder := model.encoder, FileEncoder):
        if encoder.picture != files.PLOT:
            raise ModelError(
                f"the model reads only a file's first {files.HEAD_BYTES} bytes, "
                "and Tocsin knows no change to a file but to append to it"
            )
        return FileChanges(
            encoder, features, best_donors(encoder, features, benign, threats, score)
        )
    words = common_words(features["text"].filter(~originals.is_threat))
    if not words:
        raise ModelError(NO_WORDS)
    pool = by_trust(torch.tensor(list(words), dtype=torch.int32), threats, score)
    return MailChanges(features, pool, words)


def adapted(changes: Changes, threats: Rows, score: Output, *, probes: int) -> Changes:
    """The changes for a model that has changed: an intruder would choose other words."""
    if type(changes) is TokenChanges:
        return TokenChanges(by_trust(changes.pool, threats, score, probes))
    return changes


def most_rows_for(changes: Changes) -> int | None:
    """How many a default audit attacks, if fewer than of flows."""
    return _MOST_ROWS.get(type(changes))


def attacks_for(changes: Changes) -> Mapping[str, Attack] | None:
    """These records are slow to score, so they get shorter attacks. None for any others."""
    return _ATTACKS.get(type(changes))
