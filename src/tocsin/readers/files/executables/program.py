"""What PE and ELF files have in common, and its measures."""

from array import array
from dataclasses import dataclass
from io import BytesIO, FileIO
from pathlib import Path
from typing import NamedTuple

import lief
import numpy as np

from tocsin.readers.files.executables import names
from tocsin.readers.files.executables.names import POSITIONS, Name
from tocsin.records.file_measures import STRUCTURE

# The entropy of a shorter section would tell little but its length.
_LEAST_FOR_ENTROPY = 512
# The entropy of a longer stretch is that of this many pieces, evenly spread.
_PIECES, _PIECE_BYTES = 16, 1024
_SAMPLE_BYTES = _PIECES * _PIECE_BYTES
# LIEF reads a larger file faster by itself.
_HELD_BYTES = 1 << 20
_DESCRIPTORS = Path("/dev/fd")
_NOTHING = array("f", bytes(4 * len(STRUCTURE)))


class Content(NamedTuple):
    stream: FileIO | BytesIO
    size: int

    @classmethod
    def of_bytes(cls, data: bytes) -> "Content":
        return cls(BytesIO(data), len(data))

    @classmethod
    def of_file(cls, file: FileIO, size: int) -> "Content":
        return cls.of_bytes(file.read(size)) if size <= _HELD_BYTES else cls(file, size)

    def read(self, start: int, length: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read(length)

    def for_lief(self) -> bytes | str:
        """A path names the open file, which cannot be swapped and needs no odd characters."""
        if isinstance(self.stream, FileIO) and _DESCRIPTORS.exists():
            self.stream.seek(0)
            return str(_DESCRIPTORS / str(self.stream.fileno()))
        return self.read(0, self.size)

    def entropy(self, start: int, length: int, section: lief.Section | None = None) -> float | None:
        """Of as much as the file has. LIEF is quicker for a short section that it has parsed."""
        if length < _LEAST_FOR_ENTROPY or self.size - start < _LEAST_FOR_ENTROPY:
            return None
        if section is not None and length <= _SAMPLE_BYTES and start + length <= self.size:
            return section.entropy
        length = min(length, self.size - start)
        if length <= _SAMPLE_BYTES:
            sample = self.read(start, length)
        else:
            places = (start + n * (length - _PIECE_BYTES) // (_PIECES - 1) for n in range(_PIECES))
            sample = b"".join(self.read(place, _PIECE_BYTES) for place in places)
        counts = np.bincount(np.frombuffer(sample, np.uint8))
        shares = counts[counts > 0] / len(sample)
        return float(shares @ np.log2(1 / shares))


class Section(NamedTuple):
    """`memory_bytes` is 0 if it is not loaded. A segment that stands in for one has no `name`."""

    name: Name | None
    address: int
    memory_bytes: int
    file_bytes: int
    is_code: bool
    is_writable: bool
    entropy: float | None


@dataclass(frozen=True)
class Program:
    """`end` is where the file should end, by its headers. `entry` is 0 if it has none."""

    header: dict[str, float]
    sections: list[Section]
    entry: int
    end: int
    libraries: list[Name]
    imports: list[Name]


def measure(program: Program, content: Content) -> bytes:
    """A Float32 for each of `STRUCTURE`."""
    overlay = max(content.size - program.end, 0)
    section_names = [s.name for s in program.sections if s.name is not None]
    measured = {
        **program.header,
        **_measure_sections(program.sections),
        **_measure_entry(program),
        "is_cut_short": program.end > content.size,
        "overlay_bytes": overlay,
        "overlay_entropy": content.entropy(program.end, overlay) or 0.0,
        "sections": len(section_names),
        "libraries": len(program.libraries),
        "imports": len(program.imports),
    }
    values = _NOTHING[:]
    for name, value in measured.items():
        values[POSITIONS[name]] = value
    for counted, texts in (
        (names.of_section, section_names),
        (names.of_library, program.libraries),
        (names.of_import, program.imports),
    ):
        for text in texts:
            for position in counted(text):
                values[position] += 1
    return values.tobytes()


def _measure_sections(sections: list[Section]) -> dict[str, float]:
    code = writable = both = hollow = 0
    memory = code_bytes = writable_bytes = constant_bytes = unfilled = 0
    for _, _, memory_bytes, file_bytes, is_code, is_writable, _ in sections:
        if not memory_bytes:
            continue
        memory += memory_bytes
        writable += is_writable
        if memory_bytes > file_bytes:
            unfilled += memory_bytes - file_bytes
        if is_code:
            code += 1
            both += is_writable
            hollow += not file_bytes
            code_bytes += file_bytes
        elif is_writable:
            writable_bytes += file_bytes
        else:
            constant_bytes += file_bytes
    entropies = [s.entropy for s in sections if s.entropy is not None] or [0.0]
    return {
        "code_sections": code,
        "writable_sections": writable,
        "writable_code_sections": both,
        "hollow_code_sections": hollow,
        "memory_bytes": memory,
        "code_bytes": code_bytes,
        "writable_bytes": writable_bytes,
        "constant_bytes": constant_bytes,
        "unfilled_bytes": unfilled,
        "lowest_section_entropy": min(entropies),
        "highest_section_entropy": max(entropies),
        "mean_section_entropy": sum(entropies) / len(entropies),
    }


def _measure_entry(program: Program) -> dict[str, float]:
    if not program.entry:
        return {}
    loaded = [s for s in program.sections if s.memory_bytes]
    home = next((s for s in loaded if 0 <= program.entry - s.address < s.memory_bytes), None)
    if home is None:
        return {"has_entry": True, "entry_outside_code": True}
    return {
        "has_entry": True,
        "entry_outside_code": not home.is_code,
        "entry_writable": home.is_writable,
        "entry_in_last": home is loaded[-1],
        "entry_entropy": home.entropy or 0.0,
    }
