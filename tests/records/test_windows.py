import ipaddress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tocsin.records.batch import TIME
from tocsin.records.windows import Window, memberships

ENDS = ("src_ip", "dst_ip")
HOSTS = ["10.0.0.1", "10.0.0.200", "10.0.1.1", "2001:db8::1", "mail", None]
NAMED = [*HOSTS[:-1], "10.0.0.0/24", "10.0.0.0/8", "2001:db8::/32", "10.9.9.9"]


def at(second):
    return datetime.fromtimestamp(second, UTC)


def matches(host, named):
    if host in (None, "mail") or "/" not in named:
        return host == named
    return ipaddress.ip_address(host) in ipaddress.ip_network(named)


def test_memberships_agree_with_trying_every_pair():
    random = np.random.default_rng(0)
    rows = [
        (at(second) if second < 50 else None, HOSTS[src], HOSTS[dst])
        for second, src, dst in random.integers(0, [55, 6, 6], (200, 3)).tolist()
    ]
    records = pl.DataFrame(rows, {"time": TIME, **dict.fromkeys(ENDS, pl.String)}, orient="row")
    windows = [
        Window(1, at(start), at(start + length), None, tuple(random.choice(NAMED, hosts).tolist()))
        for start, length, hosts in random.integers(0, [60, 20, 4], (60, 3)).tolist()
    ]
    expected = [
        (index, place)
        for index, (time, *ends) in enumerate(rows)
        for place, window in enumerate(windows)
        if time and window.start <= time < window.end
        if not window.hosts or any(matches(end, named) for end in ends for named in window.hosts)
    ]
    assert sorted(memberships(records, windows, ENDS).rows()) == expected


def test_nothing_to_match_gives_no_rows():
    records = pl.DataFrame({"time": [at(1)]}, {"time": TIME})
    window = Window(1, at(0), at(2), hosts=("10.0.0.1",))
    for table, windows in ((records, []), (records, [window]), (records.clear(), [window])):
        found = memberships(table, windows, ENDS)
        assert (found.schema, len(found)) == ({"index": pl.UInt32, "window": pl.Int64}, 0)
