"""What the release left behind: objects in a cluster, and recordings."""

import json

import pytest
import yaml

from tests.promises.kit import CONTROLLERS, RELEASED, all_reconciled, samples, still_holds, values
from tests.support.waiting import until

SETTINGS = ("--config", "swcctl.toml")
EVERY_CONTROLLER = [f"--controller={name}" for name in CONTROLLERS]
RECORDED = {
    "relaystatus": "relaystatus/main",
    "childapplication": "childapplication/shop",
    "exposure": "exposure/blog",
    "guestidentitygrant": "guestidentitygrant/builder",
    "workspace": "workspace.workspace.cosmo-workspace.github.io/dev",
    "refused-read": "exposure/web",
}


@pytest.fixture
def stored(upstream):
    """Each object that the release reconciled, as it then was on the API server."""
    text = (RELEASED / "stored.yaml").read_text()
    return list(yaml.safe_load_all(text.replace("http://relay.invalid", upstream)))


def read_back(cluster):
    listed = cluster.kubectl("get", "-f", RELEASED / "stored.yaml", "-o", "json", "--show-managed-fields")
    return json.loads(listed)["items"]


def status_manager(body):
    (manager,) = (each["manager"] for each in body["metadata"]["managedFields"] if "subresource" in each)
    return manager


def marks(bodies):
    """Lines for all that swcctl puts on an object. A request's token differs each time."""
    lines = set()
    for body in bodies:
        metadata = body["metadata"]
        left = {
            "status": body["status"],
            "finalizers": metadata.get("finalizers"),
            "annotations": list(metadata.get("annotations", ())),
            "managers": [each["manager"] for each in metadata["managedFields"]],
        }
        lines |= values(left, f"{body['kind']}/{metadata['name']} ")
    return lines


def reconcile_and_drive(cli, start):
    """The steps that made stored.yaml."""
    service = start("run", *SETTINGS, "--log-format", "json")
    probes = service.address("metrics")
    until(lambda: all_reconciled(probes, ready=5))
    assert cli("reconcile", "childapplication/shop").code == 0
    assert cli("suspend", "relaystatus/typo", "--reason", "on purpose").code == 0
    assert service.stop() == 0


def test_the_same_steps_leave_the_same_marks(cli, start, world, openbao, stored):
    reconcile_and_drive(cli, start)
    assert marks(stored) - marks(read_back(world)) == set()


def test_an_upgrade_writes_nothing(cli, start, world, openbao, stored):
    cli("reconcile-once", "guestidentitygrant/builder", "-f", "world.yaml", *SETTINGS)
    assert openbao.writes()
    for body in stored:
        metadata = {name: value for name, value in body["metadata"].items() if name != "managedFields"}
        written = {name: body[name] for name in ("apiVersion", "kind", "status")}
        world.apply({**written, "metadata": metadata}, manager=status_manager(body))
    before = read_back(world)

    assert cli("reconcile-once", *SETTINGS, *EVERY_CONTROLLER, "--fail-on", "never").code == 0
    assert read_back(world) == before

    service = start("run", *SETTINGS, "--log-format", "json", env={"SWCCTL_LEADER_ELECT": "false"})
    probes = service.address("metrics")
    until(lambda: all_reconciled(probes, ready=5))
    assert {each.labels["method"] for each in samples(probes, "rest_client_requests_total")} == {"GET"}
    assert service.stop() == 0
    assert read_back(world) == before
    assert openbao.writes() == []

    paused = cli("explain", "relaystatus/typo", "-o", "json")
    assert (paused.json["reason"], "managedBy" in paused.json) == ("Paused", False)
    assert "on purpose" in paused.out


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_replays_to_the_same_verdict(cli, name):
    path = RELEASED / "recordings" / f"{name}.yaml"
    answer = cli("explain", RECORDED[name], "-f", path, "-o", "json").json
    verdict = {key: answer[key] for key in ("object", "health", "reason", "status", "changed")}
    verdict["reads"] = [f"{each['kind']}/{each['name']} {each['result']}" for each in answer["reads"]]
    verdict["rootCauses"] = [f"{each['kind']}/{each['name']}" for each in answer["rootCauses"]]
    still_holds(f"recordings/{name}", values(verdict))
