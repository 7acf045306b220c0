"""The decision table, on recorded observations."""

import json

import pytest
import yaml

from swcctl.controllers.guestidentitygrant import CONTROLLER
from swcctl.controllers.guestidentitygrant.roles import Role
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.model.objects import merge_patch
from swcctl.model.times import format_time
from swcctl.model.verdicts import Edit, Health
from tests.controllers.guestidentitygrant.grants import from_manual, grant, role_name
from tests.support import rig
from tests.support.bodies import DELETING, condition, observation
from tests.support.rig import NOW, Memory, running

WEB = grant()
ROLE = role_name(WEB)
AUDIENCE = "api://pds?actx=abc"
EARLIER = "2020-01-01T00:00:00Z"
# Under `offline` or with a recording, nothing is contacted.
SETTINGS = GrantSettings((Server("http://bao.invalid"),))
MATCHING = {
    "key": {
        "algorithm": "RS256",
        "rotationPeriod": 86400,
        "verificationTtl": 172800,
        "allowedClientIds": ["*"],
    },
    "role": {
        "key": "guest",
        "clientId": AUDIENCE,
        "ttl": 300,
        "template": json.dumps({"computevm": "web", "api": "pds", "actx": "abc"}),
    },
    "policyRoles": [ROLE],
}


def seen(**changes):
    return observation("openbao", f"root/{ROLE}", **merge_patch(MATCHING, changes))


async def decide(*bodies, **options):
    trace = await rig.decide(CONTROLLER, *bodies, **options)
    assert trace.error is None
    return trace.decision


def row(status):
    return [f"{each['type']} {each['status']} {each['reason']}" for each in status["conditions"]]


FAILED_SYNC = (
    "False SyncFailed",
    "False NoConflict",
    "False NotObserved",
    "role audience lastError",
    "failed",
)
ROWS = {
    "invalid": (
        [grant(api="")],
        "False InvalidGrant",
        "False NotEvaluated",
        "False NotObserved",
        "lastError",
        "failed",
    ),
    "held": (
        [WEB, grant("a")],
        "False RoleConflict",
        "True RoleConflict",
        "False NotObserved",
        "lastError",
        "failed",
    ),
    "matches": (
        [WEB, seen()],
        "True Applied",
        "False NoConflict",
        "False InSync",
        "role audience appliedAt",
        "ready",
    ),
    "differs": (
        [WEB, seen(role=None)],
        "False Pending",
        "False NoConflict",
        "True CorrectiveWrite",
        "role audience lastError",
        "progressing",
    ),
    "unreadable": ([WEB, seen(error="sealed")], *FAILED_SYNC),
    "write refused": ([WEB, seen(role=None, writeError="no")], *FAILED_SYNC),
    "no server": (
        [WEB],
        "False Pending",
        "False NoConflict",
        "False NotObserved",
        "role audience",
        "progressing",
    ),
}


@pytest.mark.parametrize(
    ("bodies", "applied", "conflict", "drifted", "also", "health"), ROWS.values(), ids=ROWS
)
async def test_each_outcome(bodies, applied, conflict, drifted, also, health):
    decision = await decide(*bodies)
    status = decision.status
    assert row(status) == [f"Applied {applied}", f"RoleConflict {conflict}", f"Drifted {drifted}"]
    assert status.keys() == {"observedGeneration", "applied", "conditions", *also.split()}
    assert status["applied"] is (health == "ready")
    assert decision.verdict.health == health
    assert bool(decision.verdict.causes) == (health != "ready")
    assert isinstance(decision.effect, Role) == ("role" in also)
    if "role" in also:
        assert (status["role"], status["audience"]) == (ROLE, AUDIENCE)

    judged = (await decide({**bodies[0], "status": status}, function="stored_verdict")).verdict
    assert (judged.health, judged.reason) == (health, decision.verdict.reason)


RESERVED = ["iat", "aud", "exp", "iss", "sub", "namespace", "nbf", "nonce", "auth_time", "at_hash", "c_hash"]
INVALID = [
    *(
        (grant(vm=vm), "spec.computeVMRef.name")
        for vm in ("", "-a", "a b", "a/b", "a\n", "é", "a" * 202, "a..b", "a..")
    ),
    (grant(vm="", computevm="a b"), "spec.computevm"),
    *((grant(entity=entity), "spec.entity") for entity in ("", "web", "guest-Web", "guest-db")),
    *((grant(api=api), "spec.api") for api in ("", *(f"a{each}b" for each in '?/"{} '))),
    *((grant(actx=actx), "spec.actx") for actx in ("", *(f"a{each}b" for each in '&#"{} '))),
    *((grant(claims={name: "x"}), "spec.claims") for name in (*RESERVED, "computevm", "api", "actx")),
    *((grant(claims={name: "x"}), "spec.claims") for name in ("", "1a", "a b", "a\n", "a" * 65)),
    (grant(claims=[("a", "{{identity.entity.id}}"), ("a", "fine")]), "spec.claims"),
]


@pytest.mark.parametrize(("body", "field"), INVALID)
async def test_an_invalid_grant_names_its_field(body, field):
    verdict = (await decide(body)).verdict
    assert (verdict.reason, [cause.field for cause in verdict.causes]) == ("InvalidGrant", [field])
    assert field in verdict.message


@pytest.mark.parametrize(
    "body",
    [
        grant(vm="A" * 201, api="a&#:b", actx="did:plc:a/?b", claims={"_" + "a.-" * 21: "}} {", "Sub": ""}),
        grant(vm="a.b."),
        grant(vm="", computevm="old", entity="guest-old"),
        grant(computevm="ignored", scopes=7),
    ],
)
async def test_the_edges_of_validity(body):
    assert (await decide(body)).status["role"] == role_name(body)


@pytest.mark.parametrize(
    "body",
    [grant(entity="web"), grant(vm="", entity="guest-web"), grant(entity="", claims={"sub": "x", "ok": "y"})],
)
async def test_the_advised_edits_make_it_valid(body):
    for cause in (await decide(body)).verdict.causes:
        edit = cause.advice[0].action
        assert isinstance(edit, Edit)
        body = merge_patch(body, edit.patch)
    assert (await decide(body)).verdict.reason == "Pending"


@pytest.mark.parametrize(
    ("other", "loses"),
    [
        (grant("a"), True),
        (grant("a", vm="WEB", api="other"), True),
        (grant("z"), False),
        (grant("z", vm="WEB"), False),
        (grant("a", actx="other"), False),
        (grant("a", claims={"sub": "x"}), False),
        (grant("a", api=7), False),
        (grant("a", metadata={**DELETING, "finalizers": ["x"]}), False),
        (grant("a", metadata={"workspace": "root:team"}), False),
    ],
)
async def test_which_grants_conflict(other, loses):
    verdict = (await decide(WEB, other)).verdict
    assert verdict.reason == ("RoleConflict" if loses else "Pending")
    assert ("guestidentitygrant/a " in verdict.message) == loses
    assert [(cause.key.name, bool(cause.field)) for cause in verdict.causes] == [
        ("a" if loses else "web", loses)
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"role": {"key": "default"}}, "another key"),
        ({"role": {"ttl": 1}}, "another ttl"),
        ({"role": {"clientId": "x"}}, "another client_id"),
        ({"role": {"template": '{"a": {{identity.entity.id}} }'}}, "another template"),
        ({"key": None}, "key guest is absent"),
        ({"key": {"allowedClientIds": []}}, "key guest has other settings"),
        ({"policyRoles": []}, "policy guest-web does not allow"),
        ({"otherRules": True}, "rules that no grant gives"),
    ],
)
async def test_drift_is_named(change, words):
    assert words in (await decide(WEB, seen(**change), settings=SETTINGS, offline=True)).status["lastError"]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, True),
        ({"applied": False}, False),
        ({"role": "x"}, False),
        ({"observedGeneration": 7}, False),
        ({"appliedAt": 3}, False),
    ],
)
async def test_applied_at_lasts_while_the_grant_stays_applied(change, kept):
    stored = (await decide(WEB, seen())).status | {"appliedAt": EARLIER} | change
    stored["conditions"][0]["lastTransitionTime"] = EARLIER
    status = (await decide(grant(status=stored), seen())).status
    assert status["appliedAt"] == (EARLIER if kept else format_time(NOW))
    assert condition(status, "Applied")["lastTransitionTime"] == EARLIER


async def test_a_grant_being_deleted_gets_no_write_and_wants_no_role():
    decision = await decide(grant(metadata={**DELETING, "finalizers": ["x"]}), seen())
    assert (decision.verdict.reason, decision.status, decision.effect) == ("Deleting", None, None)


@pytest.mark.parametrize(("body", "reason"), [(WEB, "NotObserved"), (grant(api=""), "InvalidGrant")])
async def test_a_cluster_with_no_server_is_left_as_it_is(body, reason):
    decision = await decide(body, from_files=False)
    assert (decision.verdict.reason, decision.status, decision.effect) == (reason, None, None)
    assert "no [[openbao]] table" in decision.verdict.notes[0]
    assert bool(decision.verdict.lacks) == (reason == "NotObserved")


async def test_offline_is_unknown_and_keeps_a_cluster_status():
    for from_files in (True, False):
        decision = await decide(WEB, settings=SETTINGS, offline=True, from_files=from_files)
        assert decision.verdict.health is Health.UNKNOWN
        assert (decision.status is not None) == from_files


async def test_the_manuals_recording_matches_the_manuals_grant():
    assert (await decide(*map(yaml.safe_load, from_manual("yaml")))).verdict.reason == "Applied"


async def test_each_thing_read_wakes_it_and_nothing_else_does():
    world = Memory(WEB)
    async with running(world, {CONTROLLER: GrantSettings()}) as run:
        for other in (grant("a"), grant("a", vm="Web", api="other")):
            world.put(other)
            await run.reaches(WEB, "RoleConflict")
            world.put(grant("a", api=""))
            await run.reaches(WEB, "Pending")
        world.put(seen())
        await run.reaches(WEB, "Applied")

        await run.settle()
        passes = len(run.passes(WEB))
        world.put(grant("a", vm="db"))
        await run.settle()
        assert len(run.passes(WEB)) == passes
