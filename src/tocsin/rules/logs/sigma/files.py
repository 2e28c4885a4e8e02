"""Rule files to YAML documents, within limits."""

from pathlib import Path
from typing import Any

import yaml
from sigma.rule.base import SigmaYAMLLoader

from tocsin.records import limits, wording
from tocsin.records.errors import InputError

_SUFFIXES = (".yml", ".yaml")


def find_rule_files(path: Path) -> list[Path]:
    """The file given, or the YAML files in and under the folder given."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"there is no file or folder of Sigma rules at {path}")
    if files := sorted(file for file in path.rglob("*") if _is_rule_file(file, path)):
        return files
    raise InputError(f"there is no .yml or .yaml file of Sigma rules in {path}")


def _is_rule_file(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return file.suffix.lower() in _SUFFIXES and not is_hidden and file.is_file()


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.RULE_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if len(content) > limits.RULE_FILE_BYTES:
        raise InputError(f"{path} is over {limits.RULE_FILE_BYTES >> 20} MiB; split its rules up")
    try:
        _check_size(content, path)
        documents = list(yaml.load_all(content, SigmaYAMLLoader))
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid YAML: {_problem(error)}") from error
    if documents := [document for document in documents if document is not None]:
        return documents
    raise InputError(f"{path} has no Sigma rule in it")


def _check_size(content: bytes, path: Path) -> None:
    """Measures what aliases would expand to, without expanding them."""
    size = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(content, SigmaYAMLLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            anchored.pop(event.anchor, None)
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = size - before
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise InputError(f"{path} has a YAML alias inside its own anchor")
            size += anchored.get(event.anchor, 0)
        if len(opened) > limits.JSON_DEPTH:
            raise InputError(f"{path} is nested more than {limits.JSON_DEPTH} levels deep")
        if size > 2 * limits.RULE_FILE_BYTES:
            limit = wording.size(2 * limits.RULE_FILE_BYTES)
            raise InputError(f"the YAML aliases in {path} expand to more than {limit}")


def _problem(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{error.problem}, at line {error.problem_mark.line + 1}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"{error.reason}; save it as UTF-8"
    return str(error)
