import random

import polars as pl
import pytest

from tests.readers.capture import builders
from tests.readers.capture.scenes import busy_hour
from tocsin.readers.capture import read_captures
from tocsin.readers.sources import Source
from tocsin.service.cluster.series import edges, find_series, read_series


@pytest.mark.parametrize("seed", range(5))
def test_series_metered_apart_give_the_flows_and_reports_of_one_reading(seed, tmp_path):
    chance, paths = random.Random(seed), []
    for sensor in range(3):
        packets, start = busy_hour(10 * seed + sensor, conversations=60), 0
        while start < len(packets):
            end = start + chance.randrange(1, 120)
            # Names that tell the sensors apart, that do not, and that have nothing in common.
            stem = chance.choice(["abc"[sensor], "abc"[sensor], "cap", chance.choice("uvwxyz")])
            paths.append(tmp_path / f"{stem}{len(paths)}.pcap")
            content = builders.pcap(packets[start:end])
            paths[-1].write_bytes(content[: -7 if chance.random() < 0.1 else None])
            start = end
    together, apart = ([Source(str(path)) for path in paths] for _ in range(2))
    expected = pl.concat(batch.table for batch in read_captures(together))
    every = list(find_series(apart, [edges(source) for source in apart]))
    readings = (
        read_series([f.source for f in series], [f.start for f in series], payload=False)
        for series in every
    )
    assert pl.concat(batch.table for batches in readings for batch in batches).equals(expected)
    assert [source.report for source in apart] == [source.report for source in together]
    assert 3 <= len(every) < len(paths)
