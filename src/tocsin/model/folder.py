"""A model on disk: written whole or not at all, and checked before anything in it is used."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from tocsin.model.manifest import FORMAT, Manifest
from tocsin.records import limits
from tocsin.records.errors import InputError, ModelError

MANIFEST, WEIGHTS, SCORER = "manifest.json", "weights.safetensors", "scorer.onnx"


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would destroy anything but an earlier model."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; a model needs a folder")
    names = {path.name for path in folder.iterdir()}
    if names and names != {MANIFEST, WEIGHTS, SCORER}:
        raise InputError(f"{folder} holds something other than a model; choose another folder")


def refuse_writing_beside(path: Path) -> None:
    """A file written into a model's folder could take the place of one of its own."""
    folder = path.resolve().parent
    if all((folder / name).is_file() for name in (MANIFEST, WEIGHTS, SCORER)):
        raise InputError(f"{folder} holds a model alone; write {path.name} somewhere else")


def contents(manifest: Manifest, weights: bytes, scorer: bytes) -> dict[str, bytes]:
    """Each file of a model's folder, by its name."""
    described = manifest.model_dump(mode="json")
    document = described | {"sha256": _digests(described, weights, scorer)}
    return {MANIFEST: json.dumps(document, indent=1).encode(), WEIGHTS: weights, SCORER: scorer}


def write(folder: Path, manifest: Manifest, weights: bytes, scorer: bytes) -> None:
    check_destination(folder)
    folder = folder.resolve()
    files = contents(manifest, weights, scorer)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        for name, content in files.items():
            (new / name).write_bytes(content)
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def read(folder: Path) -> tuple[Manifest, bytes, bytes]:
    """The manifest, weights and scorer. Each file is read once, so what is checked is used."""
    if not (folder / MANIFEST).exists():
        raise ModelError(f"{folder} is not a model: it has no {MANIFEST}. `tocsin train` makes one")
    text, weights, scorer = (_read_file(folder, name) for name in (MANIFEST, WEIGHTS, SCORER))
    try:
        described = json.loads(text)
        version, stated = int(described["format"]), dict(described.pop("sha256"))
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be parsed") from error
    if version != FORMAT:
        raise ModelError(
            f"{folder} has model format {version}, and this Tocsin reads {FORMAT}; upgrade Tocsin"
        )
    for name, digest in _digests(described, weights, scorer).items():
        if stated.get(name) != digest:
            raise damaged(folder, f"{name} does not match its checksum")
    try:
        manifest = Manifest.model_validate(described)
        tensors = safetensors.numpy.load(weights)
    except (ValidationError, safetensors.SafetensorError) as error:
        raise damaged(folder, " ".join(str(error).splitlines()[:3])) from error
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise damaged(folder, f"the weights {name} are not all finite")
    return manifest, weights, scorer


def stated_kind(folder: Path) -> object:
    """Unchecked: it only tells which loader to ask, and that one reports what is wrong."""
    try:
        return json.loads(_read_file(folder, MANIFEST))["kind"]
    except (ModelError, OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def damaged(folder: Path, why: str) -> ModelError:
    return ModelError(f"the model {folder} is damaged: {why}. Restore it or train it again")


def _read_file(folder: Path, name: str) -> bytes:
    path = folder / name
    if not path.is_file():
        raise damaged(folder, f"{name} is missing")
    if path.stat().st_size > limits.MODEL_FILE_BYTES:
        raise damaged(folder, f"{name} is over {limits.MODEL_FILE_BYTES >> 20} MiB")
    return path.read_bytes()


def _digests(described: dict[str, Any], weights: bytes, scorer: bytes) -> dict[str, str]:
    # The manifest's digest is of its content, so a change of line ends does no harm.
    contents = {
        MANIFEST: json.dumps(described, sort_keys=True).encode(),
        WEIGHTS: weights,
        SCORER: scorer,
    }
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
