"""A controller's object in a dump that lacks what the controller reads."""

import pytest

from swcctl.controllers.workspacestatus.types import WORKSPACE
from tests.support.bodies import manifest, relay, relay_status, save
from tests.support.clusters import ready

OBSERVED = ready(reason="Observed") | {"phase": "Running"}
REFUSED = ready(False, "SourceError", "no reply from http://relay.test: refused")
GONE = ready(False, "SourceError", "relay/main does not exist")


@pytest.fixture
def ask(cli, tmp_path):
    def of_a_dump(bodies, *argv):
        for each in bodies:
            each["metadata"] |= {"uid": each["metadata"]["name"], "resourceVersion": "7"}
        return cli(*argv, "-f", save(tmp_path / "a.yaml", *bodies))

    return of_a_dump


def causes(answer):
    roots = answer["causes"] if "causes" in answer else answer["rootCauses"]
    return [(each["code"], each.get("object", each)["name"]) for each in roots + answer["warnings"]]


@pytest.mark.parametrize("command", [["triage"], ["explain", "relaystatus/foo"]])
@pytest.mark.parametrize(
    ("status", "expected"),
    [(OBSERVED, []), (REFUSED, [("status/reported", "foo")]), (GONE, [("reference/absent", "main")])],
)
def test_a_relay_is_absent_only_if_the_status_says_so(ask, command, status, expected):
    answer = ask([relay_status(status=status)], *command, "-o", "json").json
    assert causes(answer) == expected
    assert ("Relay" in [each["kind"] for each in answer["unread"]]) is (status is not GONE)


def test_or_if_the_dump_holds_the_relays(ask):
    answer = ask([relay_status(status=REFUSED), relay("other")], "explain", "relaystatus/foo", "-o", "json")
    assert causes(answer.json) == [("reference/absent", "main")]


@pytest.mark.parametrize("command", ["graph", "explain"])
def test_it_is_shown_as_not_collected(ask, command):
    shown = ask([relay_status(status=REFUSED)], command, "relaystatus/foo").out
    assert "failed" in shown and "not collected" in shown
    assert "absent" not in shown and "does not exist" not in shown


def test_a_recording_gives_the_same(ask, cli, tmp_path):
    recording = tmp_path / "recording.yaml"
    ask([relay_status(status=REFUSED)], "explain", "relaystatus/foo", "--record", recording)
    replayed = cli("explain", "relaystatus/foo", "-f", recording, "-o", "json").json
    assert causes(replayed) == [("status/reported", "foo")]


@pytest.mark.parametrize(
    ("phase", "expected"),
    [
        ("Running", []),
        ("Starting", [("status/reported", "mine")]),
        ("TemplateMissing", [("reference/absent", "editor")]),
    ],
)
def test_so_it_is_with_a_workspaces_template_and_instance(ask, phase, expected):
    workspace = manifest(WORKSPACE, "mine", {"template": {"name": "editor"}}, {"phase": phase})
    result = ask([workspace], "triage", "-o", "json")
    assert causes(result.json) == expected
    assert ("does not exist" in result.out) is (phase == "TemplateMissing")
