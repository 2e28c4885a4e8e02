"""ELF programs, libraries and objects. See elf(5)."""

from lief import ELF

from tocsin.readers.files.executables.program import Content, Program, Section

_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_SEGMENT_EXECUTE, _SEGMENT_WRITE = 1, 2
_Segment, _Tag, _Type = ELF.Segment.TYPE, ELF.DynamicEntry.TAG, ELF.Header.FILE_TYPE
_NO_BITS = ELF.Section.TYPE.NOBITS


def _config(counting: ELF.ParserConfig.DYNSYM_COUNT) -> ELF.ParserConfig:
    config = ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_relocations = False
    config.parse_symbol_versions = config.parse_symtab_symbols = False
    config.count_mtd = counting
    return config


_QUICK = _config(ELF.ParserConfig.DYNSYM_COUNT.SECTION)
# Counts symbols by the relocations that use them, which needs no section table but is slow.
_THOROUGH = _config(ELF.ParserConfig.DYNSYM_COUNT.AUTO)


def parse(content: Content) -> Program | None:
    binary = ELF.parse(content.for_lief(), _QUICK)
    if binary and binary.has(_Tag.SYMTAB) and len(binary.dynamic_symbols) < 2:
        binary = ELF.parse(content.for_lief(), _THOROUGH)
    if binary is None:
        return None
    header, segments = binary.header, list(binary.segments)
    ends = [header.header_size, *(s.file_offset + s.physical_size for s in segments)]
    if header.numberof_sections:
        table_bytes = header.numberof_sections * header.section_header_size
        ends.append(header.section_header_offset + table_bytes)
    sections = []
    for section in list(binary.sections)[1:]:  # the first is always blank
        flags, offset, size = section.flags, section.offset, section.size
        stored = 0 if section.type == _NO_BITS else size
        entropy = content.entropy(offset, stored, section)
        loaded = size if flags & _ALLOC else 0
        is_code, is_writable = bool(flags & _EXECUTE), bool(flags & _WRITE)
        name, address = section.fullname, section.virtual_address
        sections.append(Section(name, address, loaded, stored, is_code, is_writable, entropy))
        ends.append(offset + stored if stored else 0)
    imports = [symbol.name for symbol in binary.imported_symbols]
    measured = _header(binary, {segment.type for segment in segments}, sections)
    measured["has_stack_guard"] = "__stack_chk_fail" in imports
    sections = sections or [_stand_in(s, content) for s in segments if s.type == _Segment.LOAD]
    return Program(measured, sections, header.entrypoint, max(ends), binary.libraries, imports)


def _stand_in(segment: ELF.Segment, content: Content) -> Section:
    """Packers drop the section table, which the loader never reads."""
    return Section(
        None,
        segment.virtual_address,
        segment.virtual_size,
        segment.physical_size,
        bool(segment.raw_flags & _SEGMENT_EXECUTE),
        bool(segment.raw_flags & _SEGMENT_WRITE),
        content.entropy(segment.file_offset, segment.physical_size),
    )


def _header(
    binary: ELF.Binary, segments: set[ELF.Segment.TYPE], sections: list[Section]
) -> dict[str, float]:
    header = binary.header
    names = {section.name for section in sections}
    is_library = header.file_type == _Type.DYN and (binary.has(_Tag.SONAME) or not binary.is_pie)
    is_program = header.file_type in (_Type.EXEC, _Type.DYN) and not is_library
    return {
        "is_elf": True,
        "is_64_bit": header.identity_class == ELF.Header.CLASS.ELF64,
        "is_library": is_library,
        "is_x86": header.machine_type in (ELF.ARCH.I386, ELF.ARCH.X86_64),
        "is_arm": header.machine_type in (ELF.ARCH.ARM, ELF.ARCH.AARCH64),
        "has_debug": not names.isdisjoint((b".debug_info", b".zdebug_info")),
        "has_symbols": b".symtab" in names,
        "has_tls": _Segment.TLS in segments,
        "has_nx": _Segment.GNU_STACK in segments and binary.has_nx,
        "is_relocatable": header.file_type == _Type.DYN,
        "exports": len(binary.exported_symbols),
        "elf_is_object": header.file_type == _Type.REL,
        "elf_is_static": is_program and _Segment.INTERP not in segments,
        "elf_has_interpreter": _Segment.INTERP in segments,
        "elf_lacks_sections": not sections,
        "elf_has_relro": _Segment.GNU_RELRO in segments,
        "elf_has_search_path": binary.has(_Tag.RPATH) or binary.has(_Tag.RUNPATH),
        "elf_is_big_endian": header.identity_data == ELF.Header.ELF_DATA.MSB,
        "elf_segments": len(binary.segments),
        "elf_dynamic_entries": len(binary.dynamic_entries),
    }
