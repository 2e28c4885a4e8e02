"""One scan of a synthetic site's flows, logs, mail and files, with several models and rules."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import pytest

import tocsin
from tests.features.mail.messages import prose, write_classes
from tests.pipeline import bastion
from tests.pipeline.specimens import specimen, write_families
from tests.readers.structured.samples import call, iam_user, trail
from tocsin.learning.files import fit
from tocsin.synthetic.incidents import INFECTED, INTRUDED

pytestmark = pytest.mark.filterwarnings("ignore::tocsin.InputWarning")

DAY = datetime(2026, 3, 3, tzinfo=UTC)
PAYLOAD = specimen("packed", 100) + b"harmless test marker"
YARA = 'rule marked { strings: $a = "harmless test marker" condition: $a }'


def at(hour):
    return DAY + timedelta(hours=hour)


def phish():
    sent = EmailMessage()
    headers = {
        "From": "desk@bad.test",
        "To": "usera@corp.example",
        "Subject": "news",
        "Date": at(10),
    }
    for name, value in headers.items():
        sent[name] = value
    sent.set_content(prose("phishing", 100))
    sent.add_attachment(PAYLOAD, "application", "octet-stream", filename="invoice.bin")
    return sent.as_bytes()


def auth_lines():
    tries = [bastion.failure(at(10.5 + n / 1200), "usera", INTRUDED) for n in range(60)]
    lease = f"dhcpd[9]: DHCPACK on {INFECTED} to 02:00:00:00:00:01 (desk12) via eth0"
    entered = bastion.visit(at(10.56), "usera", INTRUDED)
    return [(at(7), lease), *(line for each in tries for line in each), *entered]


@pytest.fixture(scope="module")
def site(office, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "conn.log").write_bytes(office[1].read_bytes())
    bastion.written(folder / "auth.log", auth_lines())
    added = (
        "useradd[5]: new user: name=helper, UID=1500, GID=1500, home=/home/helper, shell=/bin/sh"
    )
    (folder / "desk.log").write_text(f"{at(9.5).isoformat()} desk12 {added}\n")
    stopped = {"eventSource": "cloudtrail.amazonaws.com", "eventTime": at(11.5).isoformat()}
    (folder / "trail.json").write_text(trail(call("StopLogging", 0, iam_user("usera"), **stopped)))
    granted = {"eventType": "user.account.privilege.grant", "published": at(11).isoformat()}
    granted |= {"actor": {"alternateId": "usera@corp.example"}, "outcome": {"result": "SUCCESS"}}
    (folder / "okta.json").write_text(json.dumps(granted | {"client": {"ipAddress": "192.0.2.9"}}))
    (folder / "phish.eml").write_bytes(phish())
    (folder / "invoice.bin").write_bytes(PAYLOAD)
    (folder / "report.bin").write_bytes(specimen("benign", 100))
    return folder


@pytest.fixture(scope="module")
def given(baseline_folder, tmp_path_factory):
    work = tmp_path_factory.mktemp("given")
    known = write_families(work / "files", packed=12, benign=24)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "_MOST_STEPS", 25)
        of_files = tocsin.train(known, label="folder", reading=tocsin.ReadOptions(kind="files"))
    models = [
        baseline_folder,
        tocsin.train(bastion.written(work / "auth.log", bastion.days(0, 8))),
        tocsin.train(write_classes(work / "mail"), label="folder"),
        of_files,
    ]
    (work / "marked.yar").write_text(YARA)
    return {"model": models, "rules": work / "marked.yar"}


@pytest.fixture(scope="module")
def result(site, given):
    return tocsin.scan(site, **given)


def test_each_input_is_read_as_what_it_is_and_a_log_without_a_model_says_so(result):
    assert sorted(name.rpartition("/")[2] for name in result.errors) == ["okta.json", "trail.json"]
    assert all(why.startswith("the model learned from syslog") for why in result.errors.values())
    assert {r.name.rpartition("/")[2]: r.records for r in result.sources if r.records < 3} == {
        **dict.fromkeys(["desk.log", "trail.json", "okta.json", "phish.eml"], 1),
        **dict.fromkeys(["invoice.bin", "report.bin"], 1),
    }


def test_mail_file_flows_and_three_logs_are_one_incident_at_the_top(result):
    story = result.cases[0]
    assert (story.kind, str(story.severity)) == ("incident", "critical")
    logs = {"syslog", "Okta system log", "CloudTrail log"}
    assert set(story.sources) == {"mail", "files", "flows", *logs}
    assert {INTRUDED, "usera", "usera@corp.example"} <= set(story.subjects)
    hashes = {finding.exhibit.sha256 for finding in story.timeline if finding.exhibit}
    assert hashes == {hashlib.sha256(PAYLOAD).hexdigest()}


def test_a_lease_ties_a_beacon_to_its_hosts_own_log(result):
    (story,) = (case for case in result.cases if INFECTED in case.subjects)
    assert story.sources == ("flows", "syslog")
    assert "desk12" in story.subjects
    assert INTRUDED not in story.subjects


def test_cutting_a_log_into_files_changes_no_case(site, given, result, tmp_path):
    lines = sorted(auth_lines(), key=lambda line: line[0])
    cut = [bastion.written(tmp_path / f"{n}.log", lines[n : n + 50]) for n in (100, 0, 50)]
    others = [path for path in site.iterdir() if path.name != "auth.log"]
    again = tocsin.scan([*cut, *others], **given)
    assert [(c.id, c.title) for c in again.cases] == [(c.id, c.title) for c in result.cases]


def test_a_ranking_learns_from_every_kind_and_one_incident_leaves_the_order(site, given):
    inputs = [path for path in site.iterdir() if path.suffix != ".json"]
    with pytest.warns(tocsin.InputWarning, match="keeps the fixed order"):
        ranker = tocsin.train_ranking(inputs, windows=[(at(10), at(11), "x", INTRUDED)], **given)
    assert ranker.design.sources == ("files", "flows", "mail", "syslog")
    assert (ranker.quality.attacks, ranker.quality.fixed) == (1, 1)
