import random
from itertools import pairwise

import pytest

from tests.readers.capture import builders as b
from tests.readers.capture.scenes import busy_hour

PLACE = ("source", "record", "first_packet")


def rotated(records, cuts, name="cap.pcap{}"):
    spans = pairwise([0, *cuts, len(records)])
    return {name.format(n or ""): b.pcap(records[i:j]) for n, (i, j) in enumerate(spans)}


def contents(flows):
    return flows.drop(PLACE).sort("time", "src_ip", "src_port", "dst_port", "duration")


@pytest.mark.parametrize(("seed", "conversations"), [(0, 300), (1, 300), (2, 12)])
def test_a_rotated_capture_is_one_capture(seed, conversations, read_files, meter):
    chance, records = random.Random(seed), busy_hour(seed, conversations)
    cuts = sorted(chance.choices(range(len(records)), k=20))
    files = rotated(records, cuts)
    flows, reports = read_files(dict(chance.sample(sorted(files.items()), len(files))))
    whole = meter(records)
    assert flows.drop(PLACE).equals(whole.drop(PLACE))
    before = dict(zip(files, [0, *cuts], strict=True))
    firsts = [before[name] + first for name, first in flows["source", "first_packet"].rows()]
    assert firsts == whole["first_packet"].to_list()
    for name, report in reports.items():
        assert flows.filter(source=name)["record"].to_list() == list(range(report.records))


def test_files_that_start_at_one_instant_are_read_by_their_numbers(read_files):
    files = rotated(b.timed(b.connection() + b.connection(seq=5), step=0), range(1, 16))
    flows, _ = read_files(dict(sorted(files.items())))
    assert flows["source", "ending"].rows() == [("cap.pcap", "closed"), ("cap.pcap8", "closed")]


@pytest.mark.parametrize("names", [("east{}", "west{}"), ("sensor1/cap{}", "sensor2/cap{}")])
@pytest.mark.parametrize("parts", [(4, 4), (1, 4), (4, 2)])
def test_sensors_that_overlap_each_give_their_own_flows(names, parts, read_files):
    sensors = []
    for seed, (name, count) in enumerate(zip(names, parts, strict=True)):
        records = [record for record in busy_hour(seed) if record[0] < 900 * count]
        cuts = [sum(time < 900 * part for time, _ in records) for part in range(1, count)]
        sensors.append(rotated(records, cuts, name))
    together, _ = read_files(sensors[0] | sensors[1])
    for files in sensors:
        own = together.filter(together["source"].is_in(list(files)))
        assert contents(own).equals(contents(read_files(files)[0]))


@pytest.mark.parametrize("records", [busy_hour(0), b.timed(b.connection())], ids=["long", "short"])
def test_a_copy_of_a_capture_gives_a_copy_of_its_flows(records, read_files):
    flows, _ = read_files({"one": b.pcap(records), "two": b.pcap(records)})
    one, two = flows.partition_by("source", include_key=False)
    assert one.equals(two)


@pytest.mark.parametrize("wild", [-b.START, 2e9])
@pytest.mark.parametrize("cut", [4, 5])
def test_a_wild_time_at_a_cut_does_not_part_the_files(wild, cut, read_files):
    records = b.timed(b.connection())
    records.insert(4, (wild, b.udp()))
    flows, _ = read_files(rotated(records, [cut]))
    assert flows.filter(protocol=6)["src_packets", "dst_packets"].rows() == [(5, 3)]
