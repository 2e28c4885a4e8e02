"""What each element of a file's `statistics` and `structure` means.

The position of a measure in `STATISTICS` or `STRUCTURE` is its position in the array, so any
change here changes the format of stored models. Values are finite, at least 0 and in real units.
"""

from enum import Enum, auto
from typing import NamedTuple


class Unit(Enum):
    FLAG = auto()  # 0 or 1
    SHARE = auto()  # 0 to 1
    BITS = auto()  # of entropy per byte, 0 to 8
    # These have no upper bound.
    COUNT = auto()
    BYTES = auto()
    NUMBER = auto()


class Measure(NamedTuple):
    """`wording` is a noun phrase, or for a flag what is so when it is set. So is `group`."""

    name: str
    wording: str
    unit: Unit
    group: str


def _group(group: str, unit: Unit, **wordings: str) -> tuple[Measure, ...]:
    return tuple(Measure(name, wording, unit, group) for name, wording in wordings.items())


def _series(group: str, unit: Unit, stem: str, wordings: list[str]) -> tuple[Measure, ...]:
    return _group(group, unit, **{f"{stem}_{n}": text for n, text in enumerate(wordings)})


# Local entropy is that of consecutive windows. A file is also cut into equal parts.
WINDOW_BYTES, PARTS, ENTROPY_BANDS = 2048, 32, 16
# A string is a run of at least this many printable ASCII characters.
SHORTEST_STRING, LONG_STRING = 6, 64
# Counted as they are spelled. Each has four bytes or more.
MARKERS: dict[str, tuple[str, tuple[bytes, ...]]] = {
    "urls": ("web addresses", (b"http://", b"https://")),
    "windows_paths": (
        "Windows paths",
        (b"C:\\W", b"C:\\U", b"C:\\P", b"c:\\w", b"c:\\u", b"c:\\p"),
    ),
    "unix_paths": ("Unix paths", (b"/bin/", b"/etc/", b"/tmp/", b"/proc/")),
    "registry_keys": ("registry keys", (b"HKEY_", b"\\CurrentVersion")),
    "programs": ("headers of programs", (b"\x7fELF", b"PE\0\0L\x01", b"PE\0\0d\x86")),
}

SIZE, BYTE_VALUES, ENTROPY, STRINGS = "size", "byte values", "entropy", "strings"
STATISTICS: tuple[Measure, ...] = (
    *_group(SIZE, Unit.BYTES, size="size"),
    *_series(BYTE_VALUES, Unit.SHARE, "byte", [f"share of bytes 0x{n:02x}" for n in range(256)]),
    *_group(
        ENTROPY,
        Unit.BITS,
        entropy="entropy",
        lowest_entropy="lowest local entropy",
        highest_entropy="highest local entropy",
        mean_entropy="mean local entropy",
        entropy_spread="spread of local entropy",
    ),
    *_group(
        ENTROPY,
        Unit.SHARE,
        packed_share="share of the file that looks compressed or encrypted",
        padding_share="share of the file that is padding",
    ),
    *_series(
        "entropy along the file",
        Unit.BITS,
        "part_entropy",
        [f"entropy of part {n + 1} of {PARTS}" for n in range(PARTS)],
    ),
    *_series(
        "byte values by entropy",
        Unit.SHARE,
        "byte_entropy",
        [
            f"share of bytes 0x{high:x}0 to 0x{high:x}f where entropy is {band / 2:g} to "
            f"{band / 2 + 0.5:g}"
            for band in range(ENTROPY_BANDS)
            for high in range(16)
        ],
    ),
    *_group(STRINGS, Unit.COUNT, strings="strings", long_strings="long strings"),
    *_group(
        STRINGS, Unit.BYTES, mean_string="mean length of strings", longest_string="longest string"
    ),
    *_group(
        STRINGS,
        Unit.SHARE,
        string_share="share of the file in strings",
        wide_string_share="share of the file in UTF-16 strings",
    ),
    *_group(STRINGS, Unit.COUNT, **{name: text for name, (text, _) in MARKERS.items()}),
)

# What a program's imports let it do.
ABILITIES = {
    "network": "use the network",
    "execution": "start programs",
    "injection": "reach into other processes",
    "memory": "change what memory may run",
    "loading": "load code at run time",
    "persistence": "change the registry or services",
    "privilege": "change privileges",
    "cryptography": "encrypt",
    "surveillance": "read keys, the screen or the clipboard",
    "debugger": "notice a debugger",
    "discovery": "list processes, drives or users",
    "files": "list, move or delete files",
}
SECTION_BINS, LIBRARY_BINS, IMPORT_BINS = 32, 64, 256

HEADER, DEFENCES, SECTIONS, IMPORTS = "header", "defences", "sections", "imports"
PE_HEADER, ELF_HEADER = "PE header", "ELF header"
# The measures of one format's header are 0 in a file of the other: `is_pe` and `is_elf` tell.
STRUCTURE: tuple[Measure, ...] = (
    *_group(
        HEADER,
        Unit.FLAG,
        is_pe="it is a Windows executable",
        is_elf="it is an ELF executable",
        is_64_bit="it is 64-bit",
        is_library="it is a library",
        is_x86="it is for x86",
        is_arm="it is for ARM",
        has_debug="it has debugging information",
        has_symbols="it has a symbol table",
        has_tls="it has thread-local storage",
        is_cut_short="it is shorter than its headers say",
    ),
    *_group(HEADER, Unit.BYTES, memory_bytes="size in memory", overlay_bytes="appended data"),
    *_group(HEADER, Unit.BITS, overlay_entropy="entropy of appended data"),
    *_group(
        DEFENCES,
        Unit.FLAG,
        has_nx="its data may not run",
        is_relocatable="it can be loaded at any address",
        has_stack_guard="it guards its stack",
    ),
    *_group(
        SECTIONS,
        Unit.COUNT,
        sections="sections",
        code_sections="code sections",
        writable_sections="writable sections",
        writable_code_sections="writable code sections",
        hollow_code_sections="code sections that are empty on disk",
        odd_sections="sections with unusual names",
    ),
    *_group(
        SECTIONS,
        Unit.BYTES,
        code_bytes="size of code",
        writable_bytes="size of writable data",
        constant_bytes="size of constant data",
        unfilled_bytes="memory that the file does not fill",
    ),
    *_group(
        SECTIONS,
        Unit.BITS,
        lowest_section_entropy="lowest entropy of a section",
        highest_section_entropy="highest entropy of a section",
        mean_section_entropy="mean entropy of sections",
        entry_entropy="entropy of the section where it starts",
    ),
    *_group(
        SECTIONS,
        Unit.FLAG,
        has_entry="it has an entry point",
        entry_outside_code="it starts outside its code",
        entry_writable="it starts in a writable section",
        entry_in_last="it starts in its last section",
    ),
    *_group(
        PE_HEADER,
        Unit.FLAG,
        pe_is_windowed="it has windows",
        pe_is_console="it runs in a console",
        pe_is_driver="it is a driver",
        pe_is_dotnet="it is a .NET assembly",
        pe_has_checksum="it has a checksum",
        pe_has_rich_header="it has a record of Microsoft's build tools",
        pe_has_flow_guard="it has Control Flow Guard",
        pe_has_delayed_imports="it has delayed imports",
        pe_has_large_addresses="it can use addresses over 2 GB",
    ),
    *_group(
        PE_HEADER,
        Unit.BYTES,
        pe_header_offset="offset of the PE header",
        pe_header_bytes="size of the headers",
        pe_file_alignment="alignment on disk",
        pe_section_alignment="alignment in memory",
        pe_stack_bytes="stack reserved",
        pe_heap_bytes="heap reserved",
        pe_resource_bytes="size of resources",
        pe_signature_bytes="size of the (unchecked) signature",
        pe_relocation_bytes="size of relocations",
        pe_exception_bytes="size of exception tables",
    ),
    *_group(
        PE_HEADER,
        Unit.NUMBER,
        pe_linker_version="version of the linker",
        pe_system_version="version of Windows that it needs",
        pe_image_version="version of the image",
    ),
    *_group(
        ELF_HEADER,
        Unit.FLAG,
        elf_is_object="it is an unlinked object",
        elf_is_static="it is statically linked",
        elf_has_interpreter="it names a loader",
        elf_lacks_sections="it has no section table",
        elf_has_relro="its relocations become read-only",
        elf_has_search_path="it has its own search path for libraries",
        elf_is_big_endian="it is big-endian",
    ),
    *_group(ELF_HEADER, Unit.COUNT, elf_segments="segments", elf_dynamic_entries="dynamic entries"),
    *_group(
        IMPORTS,
        Unit.COUNT,
        libraries="imported libraries",
        imports="imported functions",
        ordinal_imports="imports by number",
        exports="exported symbols",
        **{f"imports_{name}": f"imports that {text}" for name, text in ABILITIES.items()},
    ),
    # How many names fall into each bin.
    *_series("section names", Unit.COUNT, "section", ["section names"] * SECTION_BINS),
    *_series("library names", Unit.COUNT, "library", ["library names"] * LIBRARY_BINS),
    *_series("import names", Unit.COUNT, "import", ["import names"] * IMPORT_BINS),
)
