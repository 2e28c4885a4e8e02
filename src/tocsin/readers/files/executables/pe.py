"""Windows executables. https://learn.microsoft.com/windows/win32/debug/pe-format"""

from lief import PE

from tocsin.readers.files.executables.names import text
from tocsin.readers.files.executables.program import Content, Program, Section

# Malware is padded to pass scanners' limits on size. Its headers and imports come first.
PARSED_BYTES = 256 << 20

_CONFIG = PE.ParserConfig()
_CONFIG.parse_arm64x_binary = _CONFIG.parse_exceptions = _CONFIG.parse_reloc = False
_CONFIG.parse_rsrc = _CONFIG.parse_signature = False

_EXECUTE, _WRITE = 0x2000_0000, 0x8000_0000
_LARGE_ADDRESSES, _DLL = 0x20, 0x2000
_DYNAMIC_BASE, _NX, _FLOW_GUARD = 0x40, 0x100, 0x4000
_SYMBOL_BYTES = 18
_Machine, _Subsystem = PE.Header.MACHINE_TYPES, PE.OptionalHeader.SUBSYSTEM
_Table = PE.DataDirectory.TYPES


def parse(content: Content) -> Program | None:
    data = content.for_lief() if content.size <= PARSED_BYTES else content.read(0, PARSED_BYTES)
    if (binary := PE.parse(data, _CONFIG)) is None:
        return None
    libraries, imports, ordinals = [], [], 0
    for library in (*binary.imports, *binary.delay_imports):
        libraries.append(library.name)
        for entry in library.entries:
            ordinals += entry.is_ordinal
            imports.append(
                f"{text(library.name).lower()}#{entry.ordinal}" if entry.is_ordinal else entry.name
            )
    sections = [
        Section(
            section.name,
            section.virtual_address,
            section.virtual_size or section.size,
            section.size,
            bool(section.characteristics & _EXECUTE),
            bool(section.characteristics & _WRITE),
            content.entropy(section.offset, section.size),
        )
        for section in binary.sections
    ]
    header = {**_header(binary), "ordinal_imports": ordinals}
    start = binary.optional_header.addressof_entrypoint
    return Program(header, sections, start, _end(binary, content), libraries, imports)


def _end(binary: PE.Binary, content: Content) -> int:
    """Symbols and a signature that directly follow the sections are not appended data."""
    ends = [section.offset + section.size for section in binary.sections if section.size]
    end = max([binary.optional_header.sizeof_headers, *ends])
    if binary.header.pointerto_symbol_table == end:
        end += binary.header.numberof_symbols * _SYMBOL_BYTES
        end += int.from_bytes(content.read(end, 4), "little")  # the size of their names
    signature = binary.data_directory(_Table.CERTIFICATE_TABLE)
    if signature and signature.size and 0 <= signature.rva - end < 8:
        return signature.rva + signature.size
    return end


def _header(binary: PE.Binary) -> dict[str, float]:
    header, optional = binary.header, binary.optional_header
    tables = {table.type: table.size for table in binary.data_directories}
    loading, exports = binary.load_configuration, binary.get_export()
    return {
        "is_pe": True,
        "is_64_bit": optional.magic == PE.PE_TYPE.PE32_PLUS,
        "is_library": bool(header.characteristics & _DLL),
        "is_x86": header.machine in (_Machine.I386, _Machine.AMD64),
        "is_arm": header.machine in (_Machine.ARM, _Machine.ARMNT, _Machine.ARM64),
        "has_debug": bool(tables.get(_Table.DEBUG_DIR)),
        "has_symbols": bool(header.numberof_symbols),
        "has_tls": bool(tables.get(_Table.TLS_TABLE)),
        "has_nx": bool(optional.dll_characteristics & _NX),
        "is_relocatable": bool(optional.dll_characteristics & _DYNAMIC_BASE),
        "has_stack_guard": bool(loading and loading.security_cookie),
        "exports": len(exports.entries) if exports else 0,
        "pe_is_windowed": optional.subsystem == _Subsystem.WINDOWS_GUI,
        "pe_is_console": optional.subsystem == _Subsystem.WINDOWS_CUI,
        "pe_is_driver": optional.subsystem == _Subsystem.NATIVE,
        "pe_is_dotnet": bool(tables.get(_Table.CLR_RUNTIME_HEADER)),
        "pe_has_checksum": bool(optional.checksum),
        "pe_has_rich_header": binary.has_rich_header,
        "pe_has_flow_guard": bool(optional.dll_characteristics & _FLOW_GUARD),
        "pe_has_delayed_imports": binary.has_delay_imports,
        "pe_has_large_addresses": bool(header.characteristics & _LARGE_ADDRESSES),
        "pe_header_offset": binary.dos_header.addressof_new_exeheader,
        "pe_header_bytes": optional.sizeof_headers,
        "pe_file_alignment": optional.file_alignment,
        "pe_section_alignment": optional.section_alignment,
        "pe_stack_bytes": optional.sizeof_stack_reserve,
        "pe_heap_bytes": optional.sizeof_heap_reserve,
        "pe_resource_bytes": tables.get(_Table.RESOURCE_TABLE, 0),
        "pe_signature_bytes": tables.get(_Table.CERTIFICATE_TABLE, 0),
        "pe_relocation_bytes": tables.get(_Table.BASE_RELOCATION_TABLE, 0),
        "pe_exception_bytes": tables.get(_Table.EXCEPTION_TABLE, 0),
        "pe_linker_version": _version(optional.major_linker_version, optional.minor_linker_version),
        "pe_system_version": _version(
            optional.major_subsystem_version, optional.minor_subsystem_version
        ),
        "pe_image_version": _version(optional.major_image_version, optional.minor_image_version),
    }


def _version(major: int, minor: int) -> float:
    return major + min(minor, 99) / 100
