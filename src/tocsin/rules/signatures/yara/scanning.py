"""The user's YARA rules, watching a stream of files and attachments."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import yara_x

from tocsin.records import files, wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import ByteRange, Finding, Severity
from tocsin.rules.signatures import grading
from tocsin.rules.signatures.exhibits import Exhibits, Hit
from tocsin.rules.signatures.yara.compiling import EXTERNALS, Compiled
from tocsin.rules.signatures.yara.statements import Statement

# A file has this long, and a second more for every so many bytes.
TIME_LIMIT_S, _BYTES_A_SECOND = 10, 10_000_000
_RANGES_KEPT, _PATTERNS_TOLD = 32, 6
_DESCRIPTION_CHARACTERS, _FAILURES_KEPT = 300, 1_000
_MATCHES_COUNTED, _SLOW_PARTS_TRIED = 1_000, 2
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
        judge, counter = _judge(self._compiled.rules), yara_x.Scanner(self._compiled.rules)
        # A limit on matches can change a verdict, so this one only adds evidence to the judge's.
        counter.max_matches_per_pattern(_MATCHES_COUNTED)
        for row in batch.table.iter_rows(named=True, buffer_size=1):
            name = row["source"] if batch.layout.name != files.ATTACHED.name else row["name"]
            for statement, match in self._matches(judge, counter, row, name or "").items():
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

    def _matches(
        self, judge: yara_x.Scanner, counter: yara_x.Scanner, row: Mapping[str, Any], path: str
    ) -> dict[Statement, yara_x.Rule]:
        try:
            matches = self._placed(_scan(judge, row, path))
        except yara_x.TimeoutError:
            self._scanned += 1
            self._fail(row["source"], path, "the time limit was reached")
            return self._placed(self._salvaged(row, path))
        except yara_x.ScanError:
            self._fail(row["source"], path, "too large to hold or unreadable")
            return {}
        self._scanned += 1
        with suppress(yara_x.TimeoutError, yara_x.ScanError):
            counted = self._placed(_scan(counter, row, path)) if matches else {}
            matches = {place: counted.get(place, match) for place, match in matches.items()}
        return matches

    def _placed(self, matches: Iterable[yara_x.Rule]) -> dict[Statement, yara_x.Rule]:
        """A file that two others include runs in both of their namespaces, and is told once."""
        return {self._compiled.declared[m.namespace, m.identifier]: m for m in matches}

    def _salvaged(self, row: Mapping[str, Any], path: str) -> Iterator[yara_x.Rule]:
        """The hits of the rules that are not slow: a scan that times out gives none at all."""
        failed = 0
        for part in self._compiled.parts if self._compiled.namespaces[1:] else ():
            try:
                yield from _scan(_judge(part), row, path)
            except (yara_x.TimeoutError, yara_x.ScanError):
                if (failed := failed + 1) == _SLOW_PARTS_TRIED:
                    return

    def _fail(self, source: str, path: str, why: str) -> None:
        self._unscanned[why] += 1
        if len(self.failures) < _FAILURES_KEPT:
            what = "it" if path == source else wording.attachment(path)
            self.failures.setdefault(source, f"YARA gave no verdict on {what} ({why})")


def _judge(rules: yara_x.Rules) -> yara_x.Scanner:
    """It keeps a pattern's later matches only if a condition needs them."""
    scanner = yara_x.Scanner(rules)
    scanner.fast_scan(True)
    return scanner


def _scan(scanner: yara_x.Scanner, row: Mapping[str, Any], path: str) -> Sequence[yara_x.Rule]:
    name = PurePath(path)
    for external, value in zip(EXTERNALS, (name.name, path, name.suffix.lower()), strict=True):
        scanner.set_global(external, value)
    scanner.set_timeout(TIME_LIMIT_S + row["size"] // _BYTES_A_SECOND)
    if (content := row.get(files.CONTENT)) is not None:
        return scanner.scan(content).matching_rules
    if (on_disk := row.get(files.PATH)) is not None:
        return scanner.scan_file(os.fsdecode(on_disk)).matching_rules
    raise yara_x.ScanError


def _times(count: int) -> str:
    if count >= _MATCHES_COUNTED:
        return f" ({_MATCHES_COUNTED:,} times or more)"
    return f" ({count:,} times)" if count > 1 else ""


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
            f"{pattern} at {found[0].offset:#x}{_times(len(found))}" for pattern, found in patterns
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
