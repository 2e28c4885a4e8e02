"""The `mail` kind."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.features.feature import Feature
from tocsin.features.mail.encoder import MailEncoder
from tocsin.features.standalone import Standalone
from tocsin.records import mail
from tocsin.records.batch import Batch


class Mail(Standalone):
    name = mail.KIND
    noun = "message"
    identity = mail.IDENTITY
    actor = "sender"
    target = "recipient"
    deed = ("sent", "to")

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        return pl.DataFrame(
            [batch.table[name] for name in MailEncoder.names if name in batch.table]
        )

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> MailEncoder:
        return MailEncoder()

    def load_encoder(self, stored: Mapping[str, Any]) -> MailEncoder:
        return MailEncoder.model_validate(stored)
