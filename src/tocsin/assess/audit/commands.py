"""The training command that a model came from, as far as its manifest and the audit tell."""

import os

from tocsin.assess.audit.findings import Commands
from tocsin.assess.audit.options import AuditOptions
from tocsin.assess.audit.reading import Opening
from tocsin.assess.audit.result import Allowed
from tocsin.assess.evaluation.sheet import only_names
from tocsin.features.mail.encoder import MailEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model
from tocsin.pipeline.train_options import TrainOptions


def commands_for(
    model: Model, options: AuditOptions, training: Opening | None, allowed: Allowed | None
) -> Commands:
    manifest, learned = model.manifest, model.manifest.training
    labels = ["--label", options.label or "COLUMN"]
    labels += [word for name in options.benign for word in ("--benign", name)]
    words = {
        "labels": labels,
        "windows": ["--windows", "FILE"],
        "bags": ["--bag", "COLUMN", *labels],
        "none": [],
    }[learned.objective]
    words += ["--payload"] * model.reads_payload
    if manifest.false_alarm_rate != TrainOptions().false_alarm_rate:
        words += ["--false-alarm-rate", f"{manifest.false_alarm_rate:g}"]
    is_taken = isinstance(model.encoder, TableEncoder | MailEncoder)
    columns = dict(allowed.columns) if allowed else {}
    has_fixed = bool(columns.pop("fixed", ()))
    return Commands(
        inputs=training.paths if training else (),
        options=words,
        constraints=os.fspath(options.constraints) if options.constraints else None,
        can_harden=is_taken and not only_names(manifest) and learned.hardening is None,
        lacks=labels if learned.objective == "none" else (),
        changeable=[name for names in columns.values() for name in names if has_fixed],
    )
