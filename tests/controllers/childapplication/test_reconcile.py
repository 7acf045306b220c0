"""Each row of the decision table, and each step of what is read."""

import pytest

from swcctl.controllers.childapplication import CONTROLLER
from swcctl.controllers.childapplication.reconcile import REASONS
from swcctl.controllers.childapplication.types import APPLICATION_LABEL, FINALIZER, UNIT_ANNOTATION
from swcctl.controllers.socialweb import COMPONENTS
from swcctl.model.errors import Forbidden, Unavailable
from swcctl.runtime.controller import Retry
from tests.support import rig
from tests.support.apps import KINDS, child, child_workspace, component, core, network
from tests.support.bodies import DELETING, key_of

GOING = {**DELETING, "finalizers": [FINALIZER]}
WITH_CORE = [network(instance="one"), child_workspace()]
REPORTED = [{"kind": "Relay", "name": "r", "phase": "Running", "ready": True}]

ROWS = [
    ("WorkspaceKept", "Orphaned", "blocked", [child(**GOING), child_workspace()]),
    ("WorkspaceKept", "Orphaned", "blocked", [child(**GOING), network("other"), child_workspace()]),
    ("Deleting", "Progressing", "progressing", [child(**GOING)]),
    ("Deleting", "Progressing", "progressing", [child(**GOING), network(), child_workspace()]),
    ("Deleting", "Progressing", "progressing", [child(spec={"networkRef": {}}, **GOING), child_workspace()]),
    ("InvalidSpec", "Failed", "failed", [child(spec={"networkRef": {}})]),
    ("InvalidSpec", "Failed", "failed", [child(spec={"app": ""}), network()]),
    ("InvalidSpec", "Failed", "failed", [child(spec={"app": "Shop"}), network("Shop")]),
    ("InvalidSpec", "Failed", "failed", [child(spec={"app": "a" * 64})]),
    ("InvalidSpec", "Failed", "failed", [child(spec={"placement": "root::x"}), network()]),
    ("InvalidSpec", "Failed", "failed", [child(), network(at="Root:shop")]),
    ("InvalidSpec", "Failed", "failed", [child(), network(at="root")]),
    ("NetworkMissing", "Orphaned", "blocked", [child(), child_workspace(), component()]),
    ("AppMissing", "Orphaned", "blocked", [child(), network("other")]),
    ("Stopped", "Progressing", "suspended", [child(), network(stopped=True)]),
    ("WaitingForWorkspace", "Progressing", "progressing", [child(), network()]),
    ("WorkspaceDeleting", "Progressing", "progressing", [child(), network(), child_workspace(**DELETING)]),
    (
        "WorkspaceNotReady",
        "Progressing",
        "progressing",
        [child(), network(), child_workspace(phase="Initializing")],
    ),
    ("CoreFailed", "Failed", "failed", [child(), *WITH_CORE, core(phase="Failed")]),
    ("CoreFailed", "Failed", "failed", [child(), *WITH_CORE, core(phase="Lost"), component(phase="Failed")]),
    ("WaitingForCore", "Progressing", "progressing", [child(), *WITH_CORE, core("not-a-core")]),
    ("WaitingForCore", "Progressing", "progressing", [child(), network(instance="../x"), child_workspace()]),
    ("CoreNotReady", "Progressing", "progressing", [child(), *WITH_CORE, core(phase="Starting")]),
    ("ComponentFailed", "Failed", "failed", [child(), *WITH_CORE, core(), component(phase="Failed")]),
    ("WaitingForComponents", "Progressing", "progressing", [child(), *WITH_CORE, core()]),
    (
        "WaitingForComponents",
        "Progressing",
        "progressing",
        [child(), *WITH_CORE, core(), component(phase="Starting")],
    ),
    ("Ready", "Ready", "ready", [child(), *WITH_CORE, core(), component()]),
    (
        "Ready",
        "Ready",
        "ready",
        [child(spec={"networkRef": {}, "network": "net"}), network(), child_workspace(), component()],
    ),
]


async def decide(*bodies, **options):
    return await rig.decide(CONTROLLER, *bodies, **options)


async def status(*bodies, **options):
    return (await decide(*bodies, **options)).decision.status


def test_the_rows_cover_every_reason():
    assert {row[0] for row in ROWS} == set(REASONS)


@pytest.mark.parametrize(("reason", "true", "health", "bodies"), ROWS, ids=[row[0] for row in ROWS])
async def test_row(reason, true, health, bodies):
    decision = (await decide(*bodies)).decision
    assert (decision.verdict.reason, decision.verdict.health) == (reason, health)
    assert [(c["type"], c["status"], c["reason"], c["message"]) for c in decision.status["conditions"]] == [
        (type_, str(type_ == true), reason, decision.verdict.message)
        for type_ in ("Failed", "Orphaned", "Progressing", "Ready")
    ]
    assert decision.release == (reason == "Deleting")
    stored = (
        await decide(bodies[0] | {"status": decision.status}, function="stored_verdict")
    ).decision.verdict
    assert (stored.reason, stored.health) == (reason, health)


async def test_an_invalid_spec_observes_nothing_and_drops_old_fields():
    trace = await decide(
        child(spec={"app": ""}, status={"workspace": "root:shop", "coreRef": "x"}), network()
    )
    assert (trace.reads, set(trace.decision.status)) == ([], {"observedGeneration", "conditions"})


async def test_an_orphan_is_still_observed():
    observed = await status(child(), child_workspace(), component())
    assert observed["workspace"] == "root:shop"
    assert observed["components"] == [{"kind": "Pds", "name": "a", "ready": True}]


@pytest.mark.parametrize(
    ("bodies", "path"),
    [
        ([child(spec={"placement": "root:a:b"}), network(at="root:c")], "root:c"),
        ([child(spec={"placement": "root:a:b"}), network()], "root:a:b"),
        ([child(spec={"placement": "elsewhere"}), network()], "root:shop"),
        ([child(workspace="root:team")], "root:team:shop"),
        ([child(), network(at="root")], "root"),
        ([child(), network(at="not a path")], None),
        ([child(), child_workspace("z", labels={APPLICATION_LABEL: "shop"})], "root:z"),
        ([child(), child_workspace(), child_workspace("a", labels={APPLICATION_LABEL: "shop"})], "root:shop"),
        (
            [child(), child_workspace("z", labels={APPLICATION_LABEL: "shop"}, workspace="root:x")],
            "root:shop",
        ),
    ],
)
async def test_the_child_workspace(bodies, path):
    assert (await status(*bodies)).get("workspace") == path


async def test_components_are_read_under_the_workspace_that_the_label_found():
    found = child_workspace("z", labels={APPLICATION_LABEL: "shop"})
    observed = await status(
        child(), network(), found, component(name="here", workspace="root:z:app"), component()
    )
    assert [each["name"] for each in observed["components"]] == ["here"]


@pytest.mark.parametrize(
    ("processes", "ref"),
    [
        ([core()], "core-shop-dev"),
        ([core(spec={"unit": "other.service"})], "other.service"),
        ([core("x", spec={"unit": "socialweb-core-a-dev.service"})], "socialweb-core-a-dev.service"),
        (
            [core("x", spec={"unit": "no"}, annotations={UNIT_ANNOTATION: "socialweb-core-b-dev.service"})],
            "socialweb-core-b-dev.service",
        ),
        ([core("core-b-dev"), core("core-a-dev"), core("aaa")], "core-a-dev"),
        ([core("x", spec={"unit": "socialweb-core-a-dev.service.bak"})], None),
    ],
)
async def test_the_core(processes, ref):
    assert (await status(child(), *WITH_CORE, *processes)).get("coreRef") == ref


async def test_all_eleven_kinds_are_listed_and_sorted_and_ready_is_always_written():
    bodies = [component(kind.name, name, "Starting") for kind in reversed(COMPONENTS) for name in "ba"]
    listed = (await status(child(), network(), child_workspace(), *bodies))["components"]
    assert len(KINDS) == 11
    assert listed == [{"kind": kind, "name": name, "ready": False} for kind in sorted(KINDS) for name in "ab"]


@pytest.mark.parametrize("faults", [rig.unserved(KINDS["Plc"]), {KINDS["Plc"]: Forbidden("no")}])
async def test_an_unserved_or_forbidden_kind_counts_as_none(faults):
    bodies = [child(), network(), child_workspace(), component(), component("Plc", phase="Failed")]
    assert (await decide(*bodies, faults=faults)).decision.verdict.reason == "Ready"


@pytest.mark.parametrize(
    ("phase", "faults"), [("Initializing", {}), ("Ready", {KINDS["Plc"]: Unavailable("503")})]
)
async def test_the_networks_report_stands_in_for_the_lists(phase, faults):
    bodies = [child(), network(components=REPORTED), child_workspace(phase=phase), component()]
    assert (await status(*bodies, faults=faults))["components"] == [
        {"kind": "Relay", "name": "r", "ready": True}
    ]


async def test_a_failed_list_with_no_report_is_an_error():
    trace = await decide(child(), network(), child_workspace(), faults={KINDS["Plc"]: Unavailable("503")})
    assert (trace.decision.status, trace.decision.then) == (None, Retry())


@pytest.mark.parametrize("body", [network(), child_workspace(), core()], ids=lambda body: body["kind"])
async def test_a_forbidden_referent_writes_nothing_and_keeps_the_finalizer(body):
    trace = await decide(child(**GOING), *WITH_CORE, faults={key_of(body).kind: Forbidden("no")})
    assert (trace.decision.status, trace.decision.release, trace.decision.then) == (None, False, Retry())


async def test_the_networks_word_on_the_app_is_passed_on():
    verdict = (await decide(child(), network(message="out of disk"))).decision.verdict
    assert verdict.notes == ("marketnetwork/net says of shop: out of disk",)
