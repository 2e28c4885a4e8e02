"""Everything that `--rules` names, read before any input is."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tocsin.records import wording
from tocsin.records.errors import InputError
from tocsin.rules.rule_files import Fault, tell_faults
from tocsin.rules.signatures.lists.index import Index
from tocsin.rules.signatures.lists.reading import read_lists
from tocsin.rules.signatures.survey import Language, survey

if TYPE_CHECKING:
    from tocsin.rules.logs.sigma.rule import RuleSet
    from tocsin.rules.signatures.yara.compiling import Compiled

_NEITHER = "Sigma rules, YARA rules or a list of indicators in plain text or CSV"
_FAULTS_IN_AN_ERROR = 10


class Signatures:
    """What is broken is skipped and told. It is an error if a path has no rule, or none works."""

    def __init__(self, paths: Sequence[str | PathLike[str]]) -> None:
        self.sigma: RuleSet | None = None
        self.yara: Compiled | None = None
        self.lists: Index | None = None
        self._faults: list[Fault] = []
        self._usable: set[Path] = set()
        surveys = {given: survey(given) for given in map(Path, paths)}
        files: dict[Path, tuple[Path, Language | None]] = {}
        for found in surveys.values():
            for path, language in found.items():
                if files.setdefault(path.resolve(), (path, language))[1] is None:
                    files[path.resolve()] = path, language
        self._others = [str(path) for path, language in files.values() if language is None]
        self._read(
            *([path for path, its in files.values() if its is language] for language in Language)
        )
        usable = {path.resolve() for path in self._usable}
        for given, found in surveys.items():
            own = {path.resolve() for path in found}
            faults = [fault for fault in self._faults if fault.path.resolve() in own]
            if usable.isdisjoint(own) and not (usable and faults):
                why = "; ".join(tell_faults(faults, _FAULTS_IN_AN_ERROR))
                raise InputError(f"nothing in {given} can be run: {why or f'give {_NEITHER}'}")

    def notes(self) -> Iterator[str]:
        for told in tell_faults(self._faults):
            yield f"Skipped as broken: {told}."
        if self._others:
            yield f"Passed over {wording.listing(self._others)}: not {_NEITHER}."

    def _read(self, sigma: list[Path], yara: list[Path], lists: list[Path]) -> None:
        # Each language's library is imported only if it is needed.
        if sigma:
            from tocsin.rules.logs.sigma.parsing import read_rules

            rules = read_rules(sigma)
            self.sigma = rules if rules.usable else None
            self._account(rules.usable, rules.faults)
        if yara:
            from tocsin.rules.signatures.yara.compiling import compile_rules

            compiled = compile_rules(yara)
            self.yara = compiled if compiled.usable else None
            self._account(compiled.usable, compiled.faults)
        if lists:
            entries, usable, faults = read_lists(lists)
            self.lists = Index(entries) if usable else None
            self._account(usable, faults)

    def _account(self, usable: set[Path], faults: list[Fault]) -> None:
        self._usable |= usable
        self._faults += faults
