import ipaddress
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.rules.signatures.lists.index import Index
from tocsin.rules.signatures.lists.reading import read_lists

MD5, SHA256 = "0a" * 16, "b1" * 32


def read(folder, text, encoding="utf-8", newline=None):
    (folder / "list").write_text(text, encoding, newline=newline)
    entries, _, faults = read_lists([folder / "list"])
    return entries, faults


LINES = {
    "192.0.2.1  # a note, too": ["192.0.2.1"],
    "192.000.002.010": ["192.0.2.10"],
    "192[.]0[.]2[.]3:8080": ["192.0.2.3"],
    "192.0.2.4, 192.0.2.5;192.0.2.6": ["192.0.2.4", "192.0.2.5", "192.0.2.6"],
    "192.0.2.7 reported by abuse.example from 198.51.100.7": ["192.0.2.7"],
    "192.0.2.7 and 192.0.2.8 are not local": ["192.0.2.7", "192.0.2.8"],
    "a.test seen by scanner.example": ["a.test"],
    "a.test 192.0.2.1": ["a.test", "192.0.2.1"],
    "a.test 0.0.0.0": ["a.test"],
    "a.test setup.exe": ["a.test"],
    "real.zip": ["real.zip"],
    f"evil.exe {SHA256}": [SHA256],
    f"pay me.pdf, {MD5}, {SHA256}": [MD5, SHA256],
    f"invoice.zip,{SHA256}": [SHA256],
    f"a.test {SHA256}": ["a.test", SHA256],
    f"{SHA256}  command.com": [SHA256],
    "Algorithm       Hash       Path  ": [],
    "---------       ----       ----": [],
    f"SHA256          {SHA256.upper()}       C:\\a.exe": [SHA256],
    "198.51.100.0/24 ; SBL1": ["198.51.100.0/24"],
    "198.51.100.0 255.255.255.128": ["198.51.100.0/25"],
    "203.0.113.5 - 203.0.113.9": ["203.0.113.5-203.0.113.9"],
    "2001:DB8:0::0001": ["2001:db8::1"],
    "[2001:db8::2]:443": ["2001:db8::2"],
    "2001:db8:1::/48": ["2001:db8:1::/48"],
    "::ffff:192.0.2.8": ["192.0.2.8"],
    "Bad.Example.": ["bad.example"],
    "*.wild(dot)test": ["wild.test"],
    "- bücher.test": ["xn--bcher-kva.test"],
    "0.0.0.0 a.test b.test # see c.test": ["a.test", "b.test"],
    "127.0.0.1\tlocalhost": [],
    "127.0.0.1 localhost localhost.localdomain": [],
    "ff02::1 ip6-allnodes": [],
    "||ads.test^$third-party": ["ads.test"],
    "hxxps[:]//Get[.]test:8443/a,b?c=1#top": ["get.test/a,b?c=1"],
    "http://whole.test/": ["whole.test"],
    "boss[at]fraud.test": ["boss@fraud.test"],
    '"quoted.test",': ["quoted.test"],
    f"{SHA256.upper()} *setup.exe": [SHA256],
    f"SHA256 (a b.exe) = {SHA256}": [SHA256],
    f"{MD5}:68:Some.Name": [MD5],
    f"md5: {MD5}": [MD5],
    "  ; remark": [],
    "": [],
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_lines_as_people_keep_them(tmp_path, encoding, newline):
    entries, faults = read(tmp_path, "\n".join(["indicator", *LINES]), encoding, newline)
    assert faults == []
    assert entries.select("line", "value").rows() == [
        (line, value) for line, values in enumerate(LINES.values(), 2) for value in values
    ]
    assert entries["note"][0] == "a note, too"


def test_bad_and_swamping_lines_are_told_by_number(tmp_path):
    bad = ["192.0.2.256", "192.0.2.0/33", "192.0.2.9-192.0.2.1", "com", "ab" * 17, "192.0.2.*"]
    bad += ["0.0.0.0/0", "192.168.0.0/16", "d41d8cd98f00b204e9800998ecf8427e", "a..b", ","]
    entries, faults = read(tmp_path, "\n".join(["10.9.0.0/16", *bad, "ok.test"]))
    assert entries["value"].to_list() == ["10.9.0.0/16", "ok.test"]
    assert [fault.line for fault in faults] == list(range(2, 13))
    assert str(faults[7]).endswith(
        "list:9: '192.168.0.0/16' holds a whole private or multicast range, so would match "
        "everyday traffic"
    )


@pytest.mark.parametrize(
    ("line", "kept", "told"),
    [
        ("evil.exe", [], "'evil.exe' is a file's name"),
        ("evil.exe dropper", [], "'evil.exe' is a file's name"),
        ("https://a.test/#/lure", [], "would match the whole site"),
        ("192.0.2.7 feed.example", ["192.0.2.7"], "'feed.example' follows an indicator"),
        ("a.test https://feed.example/1", ["a.test"], "may be only its source"),
        ("192.0.2.1 192.0.2.256 192.0.2.3", ["192.0.2.1", "192.0.2.3"], "'192.0.2.256' is no"),
    ],
)
def test_what_is_in_doubt_is_told(tmp_path, line, kept, told):
    entries, (fault,) = read(tmp_path, line)
    assert entries["value"].to_list() == kept
    assert told in str(fault)


@pytest.mark.parametrize(
    ("text", "rows", "bad_lines"),
    [
        (
            "Export of May;;\n\nType;Indicator;Description;MITRE ATT&CK;Source\n"
            'ip;192.0.2.1;"two;\nlines";T1071;feed.test\n;;;;\nfilename;a.exe;;;\n'
            'domain;b[.]test;"open;;\ndomain;c.test;"x";;\n',
            [
                (4, "192.0.2.1", "two; lines", "T1071"),
                (8, "b.test", '"open', None),
                (9, "c.test", "x", None),
            ],
            [7],
        ),
        (
            f'# Feed\n# "seen","sha256_hash","md5_hash","file_name","signature"\n'
            f'"2026-01-01", "{SHA256}", "{MD5}", "a.exe", "n/a"\n',
            [(3, SHA256, None, None), (3, MD5, None, None)],
            [],
        ),
        (
            "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc\n"
            "a.test/x\tIntel::URL\tfeed.test\tLure\na.exe\tIntel::FILE_NAME\t-\t-\n",
            [(2, "a.test/x", "Lure", None)],
            [3],
        ),
        (
            f"type,value,to_ids\nfilename|md5,a.exe|{MD5},1\nip-dst|port,192.0.2.1|80,1\n"
            "domain,context.test,0\n",
            [(2, MD5, None, None), (3, "192.0.2.1", None, None)],
            [],
        ),
        ("Datum,Ziel\n1.5.2026,a.test\n2.5.2026,?\n", [(2, "a.test", None, None)], [3]),
        ("http://a.test/x,Lure\n", [(1, "a.test/x", "Lure", "Lure")], []),
        ("start_ip,end_ip\n192.0.2.1,192.0.2.9\n", [(2, "192.0.2.1-192.0.2.9", None, None)], []),
        (
            "# host, or address\na.test\nb.test\n",
            [(2, "a.test", None, None), (3, "b.test", None, None)],
            [],
        ),
        ("# date, ip\n192.0.2.1\n", [(2, "192.0.2.1", None, None)], []),
        (f"evil.exe,{SHA256}\n", [(1, SHA256, "evil.exe", "evil.exe")], []),
        (
            f"Tag;Datei;Summe\n1.5.2026;a.zip;{MD5}\n2.5.2026;b.com;{SHA256}\n",
            [(2, MD5, "a.zip", "a.zip"), (3, SHA256, "b.com", "b.com")],
            [],
        ),
        ("note,ip\nold,192.0.2.1\n192.0.2.2\n", [(2, "192.0.2.1", "old", None)], [3]),
        ("src_ip,dst_ip\n10.0.0.5,192.0.2.1\n", [(2, "192.0.2.1", None, None)], [2]),
    ],
    ids=range(13),
)
def test_exports(tmp_path, text, rows, bad_lines):
    entries, faults = read(tmp_path, text)
    assert entries.select("line", "value", "note", "tags").rows() == rows
    assert [fault.line for fault in faults] == bad_lines


def met(index, *texts):
    found = dict(index.find(pl.Series(texts)).select("text", "entry").rows())
    return [index.entry(found[text]).value if text in found else None for text in texts]


def test_names_match_on_label_boundaries_and_the_narrowest_entry_wins(tmp_path):
    index = Index(read(tmp_path, "bad.test\nx.bad.test\nbücher.test\nu.test/a\nme@m.test")[0])
    cases = {
        "A.b.BAD.test.": "bad.test",
        "y.x.bad.test": "x.bad.test",
        "notbad.test": None,
        "bad.test.example": None,
        "www.xn--bcher-kva.test": "xn--bcher-kva.test",
        "anyone@mail.bad.test": "bad.test",
        "me@m.test": "me@m.test",
        "you@m.test": None,
        "https://u.test/a/?id=7": "u.test/a",
        "u.test/ab": None,
        "u.test": None,
    }
    assert met(index, *cases) == list(cases.values())


@pytest.mark.parametrize("base", ["198.51.100.0", "2001:db8::", "fe00::"])
def test_networks_agree_with_the_standard_library(tmp_path, base):
    draw, first = random.Random(0), ipaddress.ip_address(base)
    networks = {
        ipaddress.ip_network((int(first) + draw.randrange(2048), first.max_prefixlen - bits), False)
        for bits in draw.choices(range(8), k=40)
    }
    index = Index(read(tmp_path, "\n".join(map(str, networks)) + "\n192.0.2.3-192.0.2.8")[0])
    addresses = [first + n for n in range(0, 2100, 3)]
    holding = ([n for n in networks if address in n] for address in addresses)
    expected = [str(max(some, key=lambda n: n.prefixlen)) if some else None for some in holding]
    edges = [f"192.0.2.{n}" for n in (2, 3, 8, 9)]
    span = "192.0.2.3-192.0.2.8"
    assert met(index, *map(str, addresses), *edges) == [*expected, None, span, span, None]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'\n\n,;\t"#|-/:.[]@*%é \0', "ip", "1.2.3.4", "a.b", "::", "9"])))
def test_any_text_gives_entries_or_faults(tmp_path_factory, parts):
    entries, faults = read(tmp_path_factory.getbasetemp(), "".join(parts))
    assert entries["sort"].null_count() == 0
    assert len(entries) or faults
    assert len(Index(entries).find(entries["value"])) <= len(entries)
