"""Each row of the decision table, its blame and its advice."""

import pytest

from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.reconcile import REASONS
from swcctl.controllers.exposurelocal.routes import Route
from swcctl.controllers.exposurelocal.settings import ExposureSettings, HandlerEntry
from swcctl.controllers.exposurelocal.types import SERVICE
from swcctl.controllers.socialweb import Ref
from swcctl.model.errors import Forbidden
from swcctl.model.objects import merge_patch
from swcctl.model.verdicts import Edit
from tests.controllers.exposurelocal.kit import PDS, born, exposure, service
from tests.support import rig
from tests.support.bodies import DELETING, condition, key_of, observation

SETTINGS = ExposureSettings(handlers=(HandlerEntry(**PDS, app="never.imported:app"),))
OLD = {"phase": "Ready", "ready": True, "address": "http://old", "endpoint": "http://old"}
AUTH, OTHER = {"required": True}, {"kind": "Pds", "name": "other"}
FIRST = exposure("first", born(1))

# Where it can, a case has the faults of later rows too, which tests the order.
ROWS = [
    ("Undecodable", "Failed", "failed", "exposure/web spec", [exposure(suspend=True, auth=True)]),
    ("Undecodable", "Failed", "failed", "service/web spec", [exposure(), service(protocol=7)]),
    ("InvalidPath", "Failed", "failed", "exposure/web spec.path", [exposure(path="/..;a"), service()]),
    ("Suspended", "Pending", "suspended", "exposure/web spec.suspend", [exposure(suspend=True, mode="x")]),
    ("NoIngress", "Pending", "blocked", "exposure/web spec.mode", [exposure(mode="ingress")]),
    ("InvalidMode", "Failed", "failed", "exposure/web spec.mode", [exposure(mode="")]),
    ("InvalidMode", "Failed", "failed", "exposure/web spec.mode", [exposure(mode="Local")]),
    ("ServiceMissing", "Pending", "blocked", "exposure/web spec.serviceRef", [exposure(serviceRef="web/")]),
    (
        "ServiceMissing",
        "Pending",
        "blocked",
        "service/web ",
        [exposure(), service(meta={"workspace": "root:b"})],
    ),
    (
        "ServiceSuspended",
        "Pending",
        "suspended",
        "service/web spec.suspend",
        [exposure(), service(suspend=True, targetRef={})],
    ),
    (
        "InvalidTarget",
        "Failed",
        "failed",
        "service/web spec.targetRef",
        [exposure(auth=AUTH), service(targetRef={"kind": "Pds", "name": " "})],
    ),
    (
        "InvalidTarget",
        "Failed",
        "failed",
        "service/web spec.targetRef",
        [exposure(), service(targetRef={"name": "a"}, protocol="tcp")],
    ),
    (
        "AuthUnsupported",
        "Failed",
        "failed",
        "exposure/web spec.auth",
        [exposure(auth=AUTH), service(), FIRST],
    ),
    (
        "AuthUnsupported",
        "Failed",
        "failed",
        "exposure/web spec.auth",
        [exposure(auth={"allowedDIDs": ["d"]}), service()],
    ),
    (
        "AuthUnsupported",
        "Failed",
        "failed",
        "service/web spec.auth",
        [exposure(), service(auth=AUTH, protocol="ws")],
    ),
    (
        "AuthUnsupported",
        "Failed",
        "failed",
        "service/web spec.auth",
        [exposure(), service(auth={"allowedSubjects": ["s"]})],
    ),
    (
        "RouteConflict",
        "Pending",
        "blocked",
        "exposure/first spec.path",
        [exposure(), service(targetRef=OTHER), FIRST],
    ),
    (
        "HandlerMissing",
        "Pending",
        "blocked",
        "service/web spec.targetRef",
        [exposure(), service(targetRef=OTHER)],
    ),
    (
        "HandlerMissing",
        "Pending",
        "blocked",
        "service/web spec.targetRef",
        [exposure(), service(handler="admin")],
    ),
]


async def decide(*bodies, settings=SETTINGS, **options):
    return (await rig.decide(CONTROLLER, *bodies, settings=settings, **options)).decision


def blamed(verdict):
    return [f"{cause.key} {cause.field}" for cause in verdict.causes]


def test_every_reason_has_a_row():
    assert {row[0] for row in ROWS} | {"Ready"} == set(REASONS)


@pytest.mark.parametrize(("reason", "phase", "health", "blame", "bodies"), ROWS)
async def test_a_row_that_is_not_ready(reason, phase, health, blame, bodies):
    subject, *others = bodies
    decision = await decide(subject | {"status": OLD}, *others)
    ready = condition(decision.status)
    assert (ready["status"], ready["reason"], ready["observedGeneration"]) == ("False", reason, 1)
    assert decision.status == {"phase": phase, "conditions": [ready]}
    assert (decision.verdict.health, blamed(decision.verdict), decision.effect) == (health, [blame], None)
    assert decision.verdict.causes[0].advice

    stored = await decide(
        subject | {"status": decision.status}, *others, settings=None, function="stored_verdict"
    )
    assert (stored.verdict.health, stored.verdict.reason, blamed(stored.verdict)) == (health, reason, [blame])


@pytest.mark.parametrize(
    "bodies",
    [
        [exposure(suspend=True), service()],
        [exposure(mode="ingress"), service()],
        [exposure(mode=""), service()],
        [exposure(), service(suspend=True)],
        [exposure(auth=AUTH), service(auth={"allowedSubjects": ["s"]})],
        [exposure(), service(), FIRST],
    ],
)
async def test_the_advised_edits_make_it_ready(bodies):
    verdict = (await decide(*bodies)).verdict
    actions = [advice.action for cause in verdict.causes for advice in cause.advice]
    patches = {action.key: action.patch for action in actions if isinstance(action, Edit)}
    mended = await decide(*(merge_patch(body, patches.get(key_of(body), {})) for body in bodies))
    assert (verdict.reason != "Ready", mended.verdict.reason) == (True, "Ready")


async def test_a_path_that_is_taken_is_not_advised():
    verdict = (await decide(exposure(), service(), FIRST, exposure("third", path="/web/web"))).verdict
    assert verdict.causes[0].advice[0].action is None


@pytest.mark.parametrize(("path", "clean"), [("", "/"), (" a//b/./c/../ ", "/a/b"), ("/../..", "/")])
async def test_ready(path, clean):
    target = {"group": "g", "kind": " Pds ", "name": "main "}
    decision = await decide(
        exposure(path=path, serviceRef="a/b/web"), service(protocol=" WS ", targetRef=target)
    )
    address = "http://localhost:8080" + clean.rstrip("/")
    ready = condition(decision.status)
    assert decision.status == OLD | {"address": address, "endpoint": address, "conditions": [ready]}
    assert (ready["status"], ready["reason"], decision.verdict.notes) == ("True", "Ready", ())
    assert decision.effect == Route(clean, "root/Pds/main/http", Ref("g", "Pds", "main", "root"))


@pytest.mark.parametrize(("workspace", "reason"), [("", "HandlerMissing"), ("root", "Ready")])
async def test_the_target_is_in_the_services_workspace_unless_it_says(workspace, reason):
    team = {"workspace": "root:team"}
    decision = await decide(exposure(meta=team), service(meta=team, targetRef=PDS | {"workspace": workspace}))
    assert decision.verdict.reason == reason


@pytest.mark.parametrize("protocol", ["tcp", "ssh", "", "gopher"])
async def test_another_protocol_is_ready_with_no_route_and_says_so(protocol):
    decision = await decide(exposure(auth=AUTH), service(protocol=protocol, targetRef=OTHER), FIRST)
    assert (decision.status["address"], decision.effect) == ("http://localhost:8080/web", None)
    assert "no route" in decision.verdict.notes[0]


async def test_with_no_handlers_a_one_shot_command_skips_that_row_and_says_so():
    skipped = await decide(exposure(), service(), settings=None)
    assert skipped.status == (await decide(exposure(), service())).status
    assert "skipped" in skipped.verdict.notes[0]
    assert skipped.verdict.lacks


async def test_a_recording_stands_in_for_the_handler_table():
    decision = await decide(
        exposure(), service(), observation("handler", "root/Pds/main/http"), settings=None
    )
    assert decision.verdict.reason == "HandlerMissing"


async def test_another_stored_origin_is_pointed_out():
    assert "--origin" in (await decide(exposure(status=OLD), service())).verdict.notes[0]


@pytest.mark.parametrize(
    "subject", [exposure(meta=DELETING), exposure(suspend=True), exposure(mode="ingress")]
)
@pytest.mark.parametrize("faults", [None, {SERVICE: Forbidden("no")}])
async def test_an_early_row_keeps_the_edge_and_needs_no_answer(subject, faults):
    trace = await rig.decide(CONTROLLER, subject, service(), faults=faults)
    assert (trace.error, trace.decision.effect) == (None, None)
    assert [(read.topic, read.via) for read in trace.reads] == [(key_of(service()), "spec.serviceRef")]


async def test_being_deleted_writes_nothing():
    decision = await decide(exposure(meta=DELETING), service())
    assert (decision.status, decision.verdict.health) == (None, "progressing")


async def test_a_forbidden_service_is_not_called_missing():
    decision = await decide(exposure(), service(), faults={SERVICE: Forbidden("no")})
    assert (decision.status, decision.verdict.reason) == (None, "Forbidden")


@pytest.mark.parametrize(
    ("others", "owner"),
    [
        ([exposure("z", born(1), path="web/")], "z"),
        ([exposure("z", born(1, workspace="root:b"))], "z"),
        ([exposure("a", born(2)), exposure("z", born(1))], "z"),
        ([exposure("a", born(5))], "a"),
        ([exposure("z", born(5))], None),
        ([exposure("a", born(5, workspace="root:b"))], None),
        ([exposure("a", born(6))], None),
        ([exposure("a")], None),
        ([exposure("a", born(1), path="/web/a")], None),
        ([exposure("a", born(1, **DELETING))], None),
        ([exposure("a", born(1), suspend=True)], None),
        ([exposure("a", born(1), mode="ingress")], None),
        ([exposure("a", born(1), auth=AUTH)], "a"),
        ([exposure("a", born(1), auth=True)], "a"),
        ([exposure("a", born(1), auth=True, suspend=True)], None),
        ([exposure("a", born(1), serviceRef="")], "a"),
        ([exposure("a", born(1), serviceRef="s"), service("s", suspend=True)], "a"),
        ([exposure("a", born(1), serviceRef="s"), service("s", protocol=7)], "a"),
        ([exposure("a", born(1), serviceRef="s"), service("s", protocol="tcp")], None),
        ([exposure("a", born(1), serviceRef="s"), service("s", protocol="tcp"), exposure("b", born(2))], "b"),
    ],
)
async def test_who_holds_a_path(others, owner):
    verdict = (await decide(exposure(meta=born(5)), service(), *others)).verdict
    expected = ("RouteConflict", [owner]) if owner else ("Ready", [])
    assert (verdict.reason, [cause.key.name for cause in verdict.causes]) == expected


def theirs(phase, status, reason):
    return {"phase": phase, "conditions": [{"type": "Ready", "status": status, "reason": reason}]}


@pytest.mark.parametrize(
    ("status", "health"),
    [
        ({"phase": "Ready"}, "ready"),
        (theirs("Ready", "True", "Routed"), "ready"),
        (theirs("Ready", "False", "Ready"), "progressing"),
        (theirs("Pending", "False", "WaitingForCertificate"), "progressing"),
        (theirs("Failed", "False", "BadHostname"), "failed"),
    ],
)
async def test_another_controllers_status_is_taken_at_its_word(status, health):
    verdict = (await decide(exposure(mode="ingress", status=status), function="stored_verdict")).verdict
    assert (verdict.health, verdict.causes) == (health, ())


async def test_no_status_is_not_taken_for_another_controllers():
    verdict = (await decide(exposure(mode="ingress"), function="stored_verdict")).verdict
    assert (verdict.health, verdict.reason) == ("unknown", "NotReconciled")
