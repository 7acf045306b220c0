"""A stored failure has its causes and advice, and next steps work as they are printed."""

import shlex

import pytest

from swcctl.registry import all_controllers
from tests.controllers.exposurelocal.kit import exposure, service
from tests.controllers.guestidentitygrant.grants import grant
from tests.support import apps, rig
from tests.support.bodies import key_of, relay_status, save

APP = [apps.child(), apps.network(), apps.child_workspace()]
RELAY = apps.component("Relay", "spare", workspace="root")
# The first object has the fault. The words are in what the next step prints, if it is a swcctl command.
FAULTS = {
    "no network": ([apps.child(spec={"networkRef": {"name": "zzz"}}), apps.network()], "marketnetwork/"),
    "component": ([*APP, apps.component(phase="Failed")], "childapplication/shop"),
    "no service": ([exposure(serviceRef="zzz"), service()], "service/web"),
    "no relay": ([relay_status(ref="zzz"), RELAY], "relay/spare"),
    "no reference": ([relay_status(ref=""), RELAY], "relay/spare"),
    "no template": ([apps.cosmo_workspace(template={"name": "zzz"}), apps.template()], "template/"),
    "invalid grant": ([grant(entity="wrong")], ""),
    "conflict": ([grant("b"), grant("a")], "name: a"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_stored_failure_has_the_causes_that_a_reconcile_gave(fault):
    (body, *others), _ = FAULTS[fault]
    (controller,) = (each for each in all_controllers() if each.kind == key_of(body).kind)
    decision = (await rig.decide(controller, body, *others)).decision
    stored = await rig.decide(
        controller, body | {"status": decision.status}, *others, function="stored_verdict"
    )
    assert stored.decision.verdict.causes == decision.verdict.causes
    assert stored.decision.verdict.causes[0].advice[0].action


@pytest.mark.parametrize("fault", [name for name, (_, words) in FAULTS.items() if words])
def test_the_next_step_can_be_pasted(cli, tmp_path, fault):
    bodies, words = FAULTS[fault]
    key = key_of(bodies[0])
    path = save(tmp_path / "world.yaml", *bodies)
    step = cli("explain", f"{key.kind.resource}/{key.name}", "-f", path, "-o", "json").json["next"][-1]
    program, *arguments = shlex.split(step)
    result = cli(*arguments)
    assert (program, result.code, words in result.out) == ("swcctl", 0, True), result.out + result.err


async def test_a_misspelled_app_gets_the_edit_that_mends_it():
    controller = next(each for each in all_controllers() if each.name == "childapplication")
    verdict = (
        await rig.decide(controller, apps.child(spec={"app": "shoop"}), apps.network())
    ).decision.verdict
    assert verdict.causes[0].advice[0].action.patch == {"spec": {"app": "shop"}}
