"""Where in `STRUCTURE` the name of a section, a library or an import is counted."""

import re
from functools import lru_cache
from zlib import crc32

from tocsin.records.file_measures import IMPORT_BINS, LIBRARY_BINS, SECTION_BINS, STRUCTURE

POSITIONS = {measure.name: position for position, measure in enumerate(STRUCTURE)}
# LIEF gives bytes for a name that is not UTF-8.
Name = str | bytes
_CACHED_NAMES = 1 << 16

# What the common compilers and linkers call sections.
_USUAL_SECTION = re.compile(
    r"""\.(text|[ripxest]?data|s?bss|rodata|rsrc|reloc|tls|tbss|crt|didat|gfids|00cfg|fptable
        |buildid|interp|note|gnu|hash|dyn(sym|str|amic)|rela?|relr|relro_padding|init|fini|preinit
        |plt|got|eh_fram|gcc_except_table|[cd]tors|jcr|tm_clone_table|comment|z?debug|group|stab
        |symtab|strtab|shstrtab|arm|mips|riscv|llvm|go|noptr|typelink|itablink|stapsdt|sframe).*
    |_rdata|code|data|bss|init|page.*|/\d+|__libc_.*""",
    re.VERBOSE | re.IGNORECASE,
)

# Whole names in lower case, without leading underscores, Nt or Zw, or Ex, A or W at the end.
_ABILITIES = {
    "network": "socket connect bind listen accept4? send(to|msg)? recv(from|msg)? getaddrinfo "
    r"gethostbyname wsa\w+ internet\w+ winhttp\w+ http\w+request urldownload\w+ dnsquery\w* "
    r"ftp\w+file curl_easy_\w+",
    "execution": r"create(user)?process(asuser|with\w+)? shellexecute winexec w?system w?popen "
    "f?exec[lv]p?e? posix_spawnp? v?fork daemon",
    "injection": "openprocess (read|write)(process|virtual)memory createremotethread "
    "queueuserapc queueapcthread set(threadcontext|contextthread) unmapviewofsection "
    "rtlcreateuserthread process_vm_(read|write)v",
    "memory": "virtual(alloc|protect) (allocate|protect)virtualmemory mprotect memfd_create",
    "loading": "loadlibrary getprocaddress ldr(loaddll|getprocedureaddress) dl(m?open|v?sym)",
    "persistence": "reg(set|delete)(key)?value reg(create|delete)key setvaluekey "
    "(create|start|delete)service changeserviceconfig2? loaddriver f?init_module",
    "privilege": r"adjusttokenprivileges lookupprivilegevalue impersonate\w+ duplicatetoken "
    "logonuser rtladjustprivilege set(e|re|res)?[ug]id capset chroot setns",
    "cryptography": r"b?crypt(en|de)crypt b?crypt\w+key\w* cryptacquirecontext "
    r"crypt(un)?protectdata evp_(en|de)crypt\w+ evp_cipher(init|update)\w* aes_\w+ gcry_cipher_\w+",
    "surveillance": "get(async)?keystate getkeyboardstate setwindowshook getclipboarddata bitblt "
    "registerrawinputdevices getforegroundwindow xquerykeymap xgetimage xgrabkeyboard",
    "debugger": "isdebuggerpresent checkremotedebuggerpresent queryinformationprocess "
    "outputdebugstring ptrace",
    "discovery": r"createtoolhelp32snapshot (process|module)32\w+ (k32)?enumprocess\w+ uname "
    r"getlogicaldrive\w+ get(user|computer)name net(user|share)enum getadapters\w+ "
    r"querysysteminformation getpw(ent|uid|nam)(_r)? getifaddrs getmntent(_r)?",
    "files": "find(first|next)file (delete|move|copy)file setfileattributes "
    "(open|read|scan)dir(64)? unlink(at)? rename(at2?)? remove n?ftw(64)? f?chmod(at)?",
}
_ABILITY = re.compile(
    "_*(?:nt|zw)?(?:{})(?:ex)?[aw]?".format(
        "|".join(f"(?P<{name}>{'|'.join(calls.split())})" for name, calls in _ABILITIES.items())
    )
)
_VERSION = re.compile(r"(?<=\.so)[.\d]+$")


def text(name: Name) -> str:
    return name if isinstance(name, str) else name.decode("latin-1")


def _bin(stem: str, name: str, bins: int) -> int:
    return POSITIONS[f"{stem}_0"] + crc32(name.encode(errors="replace")) % bins


@lru_cache(_CACHED_NAMES)
def of_section(name: Name) -> tuple[int, ...]:
    counted = _bin("section", text(name), SECTION_BINS)
    is_usual = _USUAL_SECTION.fullmatch(text(name))
    return (counted,) if is_usual else (counted, POSITIONS["odd_sections"])


@lru_cache(_CACHED_NAMES)
def of_library(name: Name) -> tuple[int, ...]:
    return (_bin("library", _VERSION.sub("", text(name).lower()), LIBRARY_BINS),)


@lru_cache(_CACHED_NAMES)
def of_import(name: Name) -> tuple[int, ...]:
    counted = _bin("import", text(name), IMPORT_BINS)
    ability = _ABILITY.fullmatch(text(name).lower())
    return (counted, POSITIONS[f"imports_{ability.lastgroup}"]) if ability else (counted,)
