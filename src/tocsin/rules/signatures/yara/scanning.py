"""The user's YARA rules, watching a stream of files and attachments."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import yara_x

from tocsin.records import files, wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import ByteRange, Finding, Severity
from tocsin.rules.signatures import grading
from tocsin.rules.signatures.exhibits import Exhibits, Hit, attachment_called
from tocsin.rules.signatures.yara.compiling import EXTERNALS, Compiled
from tocsin.rules.signatures.yara.statements import Statement

# A file has this long, and a second more for every so many bytes.
TIME_LIMIT_S, _BYTES_A_SECOND = 10, 10_000_000
_RANGES_KEPT, _PATTERNS_TOLD = 32, 6
_DESCRIPTION_CHARACTERS, _FAILURES_KEPT = 300, 1_000
_GRADES = ("severity", "level", "threat_level", "score")
# Their values are others' names and links, in which an id would be there by chance.
_NOT_OF_TECHNIQUES = ("author", "hash", "id", "uuid", "fingerprint")


class YaraRules:
    NOT_STATE = ("_compiled",)
    file_fields = frozenset({files.CONTENT})

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        self._exhibits = Exhibits()
        self._scanned = 0
        self._unscanned: Counter[str] = Counter()
        self.failures: dict[str, str] = {}

    def observe(self, batch: Batch) -> None:
        if batch.layout.kind != files.KIND:
            return
        # A scanner must be used and dropped in the thread that made it, so none is kept.
        scanner = yara_x.Scanner(self._compiled.rules)
        for row in batch.table.iter_rows(named=True, buffer_size=1):
            name = row["source"] if batch.layout.name != files.ATTACHED.name else row["name"]
            matches = self._scan(scanner, row, name or "")
            # A file that two others include runs in both of their namespaces.
            places = {self._compiled.declared[m.namespace, m.identifier]: m for m in matches}
            for statement, match in places.items():
                self._exhibits.add(batch, row, _hit(match, statement))

    def finish(self) -> dict[str, list[Finding]]:
        return self._exhibits.findings

    def remarks(self) -> Counter[str]:
        return self._exhibits.remarks

    def notes(self) -> Iterator[str]:
        running = len(set(self._compiled.declared.values()))
        given = f"{running:,} of the {wording.count(self._compiled.written, 'YARA rule')} given"
        if self._scanned or self._unscanned:
            yield f"Ran {given} on {wording.count(self._scanned, 'file')}."
        else:
            yield f"Compiled {given}, but there was no file or attachment to run them on."
        for why, count in self._unscanned.items():
            yield f"YARA gave no verdict on {wording.count(count, 'file')} ({why})."

    def _scan(
        self, scanner: yara_x.Scanner, row: Mapping[str, Any], path: str
    ) -> Sequence[yara_x.Rule]:
        name = PurePath(path)
        for external, value in zip(EXTERNALS, (name.name, path, name.suffix.lower()), strict=True):
            scanner.set_global(external, value)
        scanner.set_timeout(TIME_LIMIT_S + row["size"] // _BYTES_A_SECOND)
        content, on_disk = row.get(files.CONTENT), row.get(files.PATH)
        why = "too large to hold or unreadable"
        try:
            if content is not None:
                return self._counted(scanner.scan(content))
            if on_disk is not None:
                return self._counted(scanner.scan_file(os.fsdecode(on_disk)))
        except yara_x.TimeoutError:
            why = "the time limit was reached"
        except yara_x.ScanError:
            pass
        self._unscanned[why] += 1
        if len(self.failures) < _FAILURES_KEPT:
            what = "it" if path == row["source"] else attachment_called(path)
            self.failures.setdefault(row["source"], f"YARA gave no verdict on {what} ({why})")
        return ()

    def _counted(self, found: yara_x.ScanResults) -> Sequence[yara_x.Rule]:
        self._scanned += 1
        return found.matching_rules


def _hit(match: yara_x.Rule, statement: Statement) -> Hit:
    name = match.identifier
    meta = [(key.lower(), value) for key, value in match.metadata]
    about = (str(value) for key, value in meta if not key.startswith(_NOT_OF_TECHNIQUES))
    description = next((str(value) for key, value in meta if key in ("description", "desc")), "")
    description = " ".join(description.split())[:_DESCRIPTION_CHARACTERS].rstrip(".")
    rule = f"rule in {statement.path.name}:{statement.line}"
    reasons = [f"{rule}: {description}" if description else rule]
    # The bytes themselves are never told: they are hostile, or the secret that the rule hunts.
    patterns = [(p.identifier, found) for p in match.patterns if (found := p.matches)]
    if patterns:
        told = [
            f"{pattern} at {found[0].offset:#x}" + (f" ({len(found):,} times)" if found[1:] else "")
            for pattern, found in patterns
        ]
        reasons.append(f"found {wording.listing(told, _PATTERNS_TOLD)}")
    if match.tags:
        reasons.append(f"tagged {wording.listing(match.tags)}")
    each = max(_RANGES_KEPT // max(len(patterns), 1), 1)
    spans = [(m.offset, m.offset + m.length) for _, found in patterns for m in found[:each]]
    return Hit(
        rule=f"the YARA rule {name}",
        behaviour=f"yara_{name}",
        deed=f"matched the YARA rule {name}",
        severity=_severity(dict(meta)),
        reasons=tuple(reasons),
        techniques=grading.techniques_in(" ".join((*match.tags, *about))),
        ranges=[ByteRange(*span, rule=name) for span in sorted(set(spans[:_RANGES_KEPT]))],
    )


def _severity(meta: Mapping[str, object]) -> Severity:
    stated = (grading.severity_of(meta.get(key), is_percent=key == "score") for key in _GRADES)
    return next(filter(None, stated), grading.UNSTATED)
