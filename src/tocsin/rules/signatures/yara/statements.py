"""YARA files cut into their statements, with includes followed.

yara-x can recover from a syntax error, but may swallow the next rule as it does so. Compiled one at
a time, a broken rule takes no other with it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tocsin.records.errors import InputError
from tocsin.rules.rule_files import Fault, read_text

FILE_BYTES = 64 << 20
_INCLUDE_DEPTH = 32

# Comments, strings and regular expressions are matched only to be stepped over.
_TOKEN = re.compile(
    r"//.*|/\*[\s\S]*?\*/|(?P<unclosed>/\*[\s\S]*)"
    r'|"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|/(?:[^/\\\n]|\\.)+/'
    r'|(?<![\w$#@!.])(?:include\s+"(?P<include>[^"\n]*)"|(?P<import>import\s+")[^"\n]*"'
    r"|(?P<rule>(?:(?:private|global)\s+)*rule)\b(?:\s+(?P<name>\w+))?)"
)


class Statement(NamedTuple):
    """`rule` is the name of the rule that it declares, and `include` the file that it asks for."""

    path: Path
    line: int
    text: str
    rule: str | None = None
    include: str | None = None


class Sources:
    """Each file is read once, however many others include it."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self._files: dict[Path, list[Statement]] = {}

    def namespaces(self, paths: Sequence[Path]) -> Iterator[tuple[set[Path], list[Statement]]]:
        """The files and statements of each. A file that is included is in its includer's."""
        included = {
            (path.parent / statement.include).resolve()
            for path in paths
            for statement in self._statements(path)
            if statement.include
        }
        done: set[Path] = set()
        for path in sorted(paths, key=lambda path: path.resolve() in included):
            if path.resolve() not in done:
                files = {path.resolve()}
                yield files, list(self._followed(path, files, 0))
                done |= files

    def _followed(self, path: Path, files: set[Path], depth: int) -> Iterator[Statement]:
        for statement in self._statements(path):
            if statement.include is None:
                yield statement
                continue
            other = path.parent / statement.include
            if not other.is_file():
                self._fault(statement, f"there is no file {other} to include")
            elif depth == _INCLUDE_DEPTH:
                self._fault(statement, f"includes are nested more than {_INCLUDE_DEPTH} deep")
            elif other.resolve() not in files:
                files.add(other.resolve())
                yield from self._followed(other, files, depth + 1)

    def _statements(self, path: Path) -> list[Statement]:
        key = path.resolve()
        if key not in self._files:
            try:
                self._files[key] = list(_cut(path, read_text(path, FILE_BYTES), self.faults))
            except InputError as error:
                self._files[key] = []
                self.faults.append(Fault(path, None, str(error)))
        return self._files[key]

    def _fault(self, statement: Statement, why: str) -> None:
        self.faults.append(Fault(statement.path, statement.line, why))


def _cut(path: Path, text: str, faults: list[Fault]) -> Iterator[Statement]:
    heads: list[tuple[int, str | None, str | None]] = [(0, None, None)]
    for token in _TOKEN.finditer(text):
        if token["include"] is not None:
            heads += (token.start(), None, token["include"]), (token.end(), None, None)
        elif token["unclosed"]:
            text = text[: token.start()]
            why = "this comment is never closed, so nothing after it runs"
            faults.append(Fault(path, text.count("\n") + 1, why))
        elif token.lastgroup:
            heads.append((token.start(), token["rule"] and (token["name"] or ""), None))
    line = 1
    for (start, rule, include), (end, _, _) in pairwise([*heads, (len(text), None, None)]):
        if text[start:end].strip():
            yield Statement(path, line, text[start:end], rule, include)
        line += text.count("\n", start, end)
