import random
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from tests.alerts.findings import NOON, finding
from tests.store.making import a_file, an_incident, beacon, everything, flow_batch, flows, logons
from tocsin.alerts.cases import Case, group_cases, incident
from tocsin.alerts.joining import join_incidents
from tocsin.records.batch import Batch, Layout
from tocsin.records.errors import InputError
from tocsin.records.evidence import Pointer, Severity
from tocsin.store import NotFoundError, Query, Status, gather

ELSEWHERE = (Pointer("renamed.log", 7),)


@pytest.mark.parametrize(
    "case", [flows(), logons(), a_file(), replace(an_incident(), priority=0.5)]
)
def test_a_case_comes_back_as_it_went_in_and_is_stored_once(store, case):
    assert store.put([case]).ids == [case.id]
    assert store.put([case]).known == 1
    assert everything(store) == {case.id: case}


def test_the_same_data_under_another_name_changes_nothing(store):
    store.put([flows()], records=gather([flows()], [flow_batch(20)]))
    again = flows(finding(pointers=(Pointer("b.log", 7), Pointer("b.log", 8))))
    assert store.put([again], records=gather([again], [flow_batch(20, "b.log")])).known == 1
    assert [(r.source, r.record) for r in store.records(again.id)] == [
        ("conn.log", 7),
        ("conn.log", 8),
    ]


def test_a_file_in_a_second_place_is_one_case_with_both(store):
    store.put([a_file()])
    assert store.put([a_file("tmp/copy")]).added == 0
    assert store.put([a_file("tmp/copy"), a_file()]).known == 2
    assert store.case(a_file().id).case.subjects == ("bin/tool", "tmp/copy")


def test_a_longer_scan_updates_in_place_and_a_shorter_takes_nothing_away(store):
    short, long = flows(beacon(records=10)), flows(beacon(minutes=60, records=99))
    store.put([short])
    store.mark(short.id, False, "an updater")
    assert (store.put([long]).changed, store.put([short]).known) == (1, 1)
    stored = store.case(short.id)
    assert (stored.case, stored.status, stored.history[0].text) == (
        long,
        Status.FALSE,
        "an updater",
    )


def test_overlapping_scans_in_any_order_give_one_case_with_all_steps(store):
    late = flows(beacon(minute=40, minutes=50, records=70), finding(minute=80))
    early = flows(finding(behaviour="flood"), beacon(minute=10, minutes=40, records=50))
    store.put([late])
    store.mark(late.id, True)
    assert store.put([early]).ids == [early.id]
    stored = store.case(late.id)
    assert (stored.id, stored.status, store.queue(Query(())).total) == (early.id, Status.OPEN, 1)
    assert [f.behaviour for f in stored.confirmed.timeline] == ["beacon", "port_scan"]
    told = [(f.behaviour, f.start - NOON, f.end - NOON, f.records) for f in stored.case.timeline]
    minute = timedelta(minutes=1)
    assert told == [
        ("flood", 0 * minute, minute, 412),
        ("beacon", 10 * minute, 90 * minute, 70),
        ("port_scan", 80 * minute, 81 * minute, 412),
    ]
    assert store.put([early, late]).known == 2


@pytest.mark.parametrize(
    ("growth", "status"),
    [
        (finding(minute=1, severity=Severity.HIGH), Status.OPEN),
        (beacon("203.0.113.77", minute=1), Status.OPEN),
        (finding(minute=1, severity=Severity.LOW), Status.FALSE),
        (beacon(minute=30), Status.FALSE),
    ],
)
def test_a_false_alarm_comes_back_only_with_something_new_and_as_grave(store, growth, status):
    store.put([flows(beacon())])
    store.mark(flows().id, False)
    store.put([flows(beacon(), growth)])
    listed = store.case(flows().id).listed
    assert (listed.status, listed.is_back) == (status, status is Status.OPEN)
    assert store.mark(listed.id, False).status is Status.FALSE


def test_verdicts_are_undone_one_by_one(store):
    (case,) = store.put([flows()]).ids
    marks = [store.mark(case, verdict).status for verdict in (True, False, None)]
    assert marks == ["true", "false", "open"]
    assert [store.undo(case).status for _ in marks] == ["false", "true", "open"]
    with pytest.raises(InputError, match="no verdict to undo"):
        store.undo(case)


def nameless(values, source):
    """A case of a table without names or times, and its records."""
    pointers = tuple(Pointer(source, n) for n in range(len(values)))
    unknown = {"actor": None, "targets": (), "start": None, "end": None}
    case = flows(finding(**unknown, records=len(values), pointers=pointers))
    table = pl.DataFrame({"source": source, "record": range(len(values)), "size": values})
    return case, gather([case], [Batch(Layout("table", is_plain=True), table)])


def test_nameless_cases_with_one_id_are_told_apart_by_their_records(store):
    ids = []
    for values, source in [([1, 2], "a"), ([3, 4], "a"), ([1, 5], "b"), ([1, 2, 6], "c")]:
        case, records = nameless(values, source)
        ids += store.put([case], records=records).ids
    assert ids[0] == ids[3] == case.id
    assert [store.case(each).case.id for each in ids] == ids
    kept = {each: sorted(r.fields["size"] for r in store.records(each)) for each in ids}
    assert list(kept.values()) == [[1, 2, 6], [3, 4], [1, 5]]


def test_two_cases_with_one_id_in_one_stream_both_stay(store):
    pair = [flows(finding(actor=None, behaviour=name)) for name in ("flood", "host_scan")]
    assert pair[0].id == pair[1].id
    ids = store.put(pair, stream="watch").ids
    assert store.put(pair[::-1], stream="watch").ids == ids[::-1]
    assert [store.case(each).case.timeline for each in ids] == [case.timeline for case in pair]


def test_two_messages_of_one_sender_in_one_second_both_stay(store):
    for action in ('sent "Invoice"', 'sent "Parcel"'):
        store.put([Case("mail", (finding(actor="a@example.com", action=action, records=1),))])
    (case,) = everything(store).values()
    assert [f.action for f in case.timeline] == ['sent "Invoice"', 'sent "Parcel"']


@pytest.mark.parametrize("stream", [None, "watch"])
def test_an_incident_takes_over_its_parts_verdicts_notes_and_ids(store, stream):
    first, second = an_incident().parts
    store.put([first, second], stream=stream)
    store.mark(first.id, False)
    store.note(second.id, "asked the owner")
    store.put([an_incident()], stream=stream, withdrawn=[first.id, second.id] if stream else ())
    assert everything(store) == {an_incident().id: an_incident()}
    stored = store.case(second.id)
    assert [entry.what for entry in stored.history] == ["false", "note"]
    assert (stored.status, stored.dismissed) == (Status.OPEN, first)
    assert store.put([first]).known == 1


def test_a_withdrawn_case_without_a_successor_stays_only_if_somebody_wrote_on_it(store):
    noted, plain = flows(), logons()
    store.put([noted, plain], stream="watch")
    store.note(noted.id, "odd")
    store.put([], stream="another", withdrawn=[noted.id, plain.id])
    assert store.queue().total == 2
    store.put([], stream="watch", withdrawn=[noted.id, plain.id], checkpoint=b"7")
    assert (store.case(noted.id).status, store.resume("watch")) == (Status.WITHDRAWN, (b"7", {}))
    with pytest.raises(NotFoundError):
        store.case(plain.id)
    store.put([noted], stream="watch")
    assert store.case(noted.id).listed.notes == store.queue().total == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stream", [None, "watch"])
def test_findings_that_come_in_any_order_end_as_one_scan_of_all(store, seed, stream):
    chance, found, told, notes = random.Random(seed), {"flows": [], "events": []}, set(), set()
    for number in range(25):
        actor, minute = f"10.0.0.{chance.randrange(3)}", number * 61 * chance.choice([1, -1]) % 997
        new = finding(minute, 30, actor=actor, behaviour=f"rule_{number}", targets=())
        found[chance.choice(list(found))].append(new)
        cases = join_incidents(c for kind, each in found.items() for c in group_cases(kind, each))
        gone = told - (told := {case.id for case in cases})
        store.put(cases, stream=stream, withdrawn=gone if stream else ())
        assert everything(store) == {case.id: case for case in cases}
        notes.add(store.note(chance.choice(cases).id, str(number)).history[-1].text)
    assert {entry.text for case in told for entry in store.case(case).history} == notes


def test_a_split_incident_leaves_its_note_with_both_parts(store):
    whole = incident([flows(), logons("10.0.0.5")])
    store.put([whole], stream="watch")
    store.note(whole.id, "one story?")
    ids = store.put(whole.parts, stream="watch", withdrawn=[whole.id]).ids
    assert ids == [part.id for part in whole.parts] == sorted(everything(store), key=ids.index)
    assert [store.case(each).listed.notes for each in ids] == [1, 1]


def test_cases_over_the_budget_are_marked_until_a_scan_has_room(store):
    store.put([logons()], over_budget=[flows()])
    assert [c.id for c in store.queue(Query(over_budget=True)).cases] == [flows().id]
    store.put([flows()], over_budget=[logons()])
    assert store.queue(Query(over_budget=True)).total == 0
