import json
import signal

import pytest
import yaml

from swcctl.controllers.socialweb import RELAY
from tests.support.bodies import condition, held_by, manifest, observation, relay, relay_status, save
from tests.support.command import swcctl
from tests.support.relay import relay_in_thread

SEEN = observation("relay", "http://relay.test", cursor=7)


@pytest.fixture
def file(tmp_path):
    return save(tmp_path / "a.yaml", relay_status("good"), relay_status("bad", "absent"), relay(), SEEN)


def test_explain_json_has_the_fixed_keys(cli, file):
    answer = cli("explain", "RelayStatuses", "bad", "-f", file, "-o", "json").json
    where = {"kind": "Relay", "name": "absent", "workspace": "root"}
    assert answer["object"] == {
        "apiVersion": "socialweb.computer/v1alpha1",
        "kind": "RelayStatus",
        "name": "bad",
        "workspace": "root",
    }
    assert (answer["health"], answer["reason"], answer["changed"]) == ("blocked", "SourceError", True)
    assert condition(answer["status"])["message"] == answer["message"]
    assert answer["reads"][0].items() >= (where | {"result": "missing"}).items()
    assert answer["rootCauses"][0].items() >= where.items()
    assert answer["next"]


def test_what_reconcile_once_prints_is_settled_whatever_the_cursor(cli, file, tmp_path):
    items = cli("reconcile-once", "-f", file, "-o", "json").json["items"]
    assert [(item["metadata"]["name"], item["status"].get("cursor")) for item in items] == [
        ("bad", None),
        ("good", 7),
    ]
    again = save(tmp_path / "b.yaml", *items, relay(), observation("relay", "http://relay.test", cursor=99))
    answer = cli("explain", "relaystatus/good", "-f", again, "-o", "json").json
    assert (answer["changed"], answer["status"]["cursor"], answer["rootCauses"]) == (False, 99, [])


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ([], 1),
        (["--fail-on", "failed"], 0),
        (["--fail-on", "never"], 0),
        (["relaystatus/good"], 0),
        (["relaystatus/good", "--fail-on", "ready"], 1),
    ],
)
def test_the_exit_code_of_reconcile_once(cli, file, args, code):
    before = file.read_bytes()
    assert cli("reconcile-once", "-f", file, *args).code == code
    assert file.read_bytes() == before


def test_get_in_each_form(cli, file):
    rows = [line.split()[:3] for line in cli("get", "-f", file).out.splitlines()]
    assert rows[1:] == [
        ["relaystatus/bad", "blocked", "SourceError"],
        ["relaystatus/good", "ready", "Observed"],
    ]
    assert "CURSOR" in cli("get", "relaystatus", "-f", file, "-o", "wide").out
    assert cli("get", "relays", "-f", file, "-o", "name").out == "relay.socialweb.computer/main\n"
    listed = yaml.safe_load(cli("get", "relaystatus/good", "-f", file, "-o", "yaml").out)
    assert (listed["kind"], listed["items"][0]["status"]["phase"]) == ("List", "Running")


def test_manifests_come_from_standard_input(file):
    assert swcctl("get", "-f", "-", "-o", "name", stdin=file.read_text()).out.count("\n") == 2


def test_anothers_status_leads_and_ours_comes_second(cli, tmp_path):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "reason": "Observed"}]}
    unreachable = observation("relay", "http://relay.test", error="no such host")
    file = save(tmp_path / "a.yaml", relay_status(status=status, **held_by("go")), relay(), unreachable)
    answer = cli("explain", "relaystatus/foo", "-f", file, "-o", "json").json
    assert (answer["health"], answer["managedBy"], answer["fromHere"]["health"]) == ("ready", "go", "failed")
    assert cli("reconcile-once", "-f", file, "-o", "json").json["items"][0]["status"] == status


@pytest.mark.parametrize(
    "args",
    [
        ["get"],
        ["get", "relays"],
        ["explain", "relaystatus/foo"],
        ["explain", "relaystatus/foo", "-o", "json"],
        ["get", "relays", "-o", "yaml"],
        ["reconcile-once", "-o", "diff"],
    ],
)
def test_others_text_stays_text(cli, tmp_path, args):
    nasty = "[red]\x1b[2J\x9b\u202e[/x]"
    broken = manifest(RELAY, nasty, status={"phase": "Failed", "message": nasty + "\nforged"})
    out = cli(*args, "-f", save(tmp_path / "a.yaml", relay_status(ref=nasty), broken)).out
    assert "[red]" in out
    assert "[/x]" in out
    assert not set(out) & set("\x1b\x9b\u202e")
    assert "\nforged" not in out


def test_the_sample_world_needs_nothing_and_says_what_it_is(cli):
    result = cli("explain", "relaystatus/foo")
    assert (result.code, "simulated" in result.err, "no space left on device" in result.out) == (
        0,
        True,
        True,
    )
    assert cli("explain", "relaystatus/main", "-o", "json").json["status"]["cursor"] > 4000


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_run_follows_edits_survives_a_broken_one_and_stops_cleanly(start, tmp_path, number):
    (tmp_path / "manifests/deep").mkdir(parents=True)
    file = save(tmp_path / "manifests/deep/a.yaml", relay_status())
    with relay_in_thread(rate=20) as server:
        run = start(
            "run", "-f", tmp_path / "manifests", "--log-format", "json", "--controller", "relaystatus"
        )
        run.logs("does not exist")
        file.write_text("kind: Relay\n  broken: [\n")
        run.logs("a.yaml:2: bad YAML")
        save(file, relay_status(), relay(url=server.url))
        run.logs("is healthy")
        assert run.stop(number) == 0
    states = [
        (line["health"], line["reason"]) for line in map(json.loads, run.log.splitlines()) if "reason" in line
    ]
    assert states == [("blocked", "SourceError"), ("ready", "Observed")]
