"""A wrong type in a shared object fails only the apps that use that value."""

import pytest

from swcctl.controllers.childapplication.types import HOST_PROCESS, MARKET_NETWORK, UNIT_ANNOTATION
from tests.support.apps import child, child_workspace, component, core
from tests.support.bodies import manifest, save

SHOP, REPORT = {"name": "shop"}, {"name": "shop", "instance": "one"}


def network(apps=(SHOP,), reports=(REPORT,)):
    return manifest(MARKET_NETWORK, "net", {"apps": list(apps)}, {"apps": list(reports)})


@pytest.fixture
def explain(cli, tmp_path):
    def verdict(*bodies):
        usual = [child(), network(), child_workspace(), core(), component()]
        latest = {(each["kind"], each["metadata"]["name"]): each for each in (*usual, *bodies)}
        path = save(tmp_path / "apps.yaml", *latest.values())
        return cli("explain", "childapplication/shop", "-f", path, "-o", "json").json

    return verdict


UNUSED = {
    "another app": network([{"name": "blog", "stopped": "yes"}, SHOP]),
    "no app at all": network([7, None, "blog", {"name": ["x"]}, SHOP]),
    "another report": network(reports=[{"name": "blog", "workspace": 1, "components": 2}, REPORT]),
    "reported components": network(reports=[REPORT | {"components": [{"ready": "yes"}]}]),
    "a message": network(reports=[REPORT | {"message": 500}]),
    "another process's unit": core("agent", spec={"unit": 7}),
    "another process's phase": core("agent", phase=7),
    "the core's ready": manifest(
        HOST_PROCESS, "core-shop-dev", None, {"phase": "Running", "ready": "yes"}, "root:dev:one"
    ),
    "an overridden unit": core(spec={"unit": 7}, annotations={UNIT_ANNOTATION: "x.service"}),
}


@pytest.mark.parametrize("body", UNUSED.values(), ids=UNUSED)
def test_what_the_app_does_not_use_cannot_fail_it(explain, body):
    assert explain(body)["reason"] == "Ready"


def test_nor_can_a_stored_profile(cli, tmp_path):
    stored = child(spec={"profile": 7}, uid="1", resourceVersion="1")
    path = save(tmp_path / "apps.yaml", stored, network(), child_workspace(), core(), component())
    assert "1 object: 1 ready" in cli("reconcile-once", "childapplication/shop", "-f", path).out


@pytest.mark.parametrize(
    ("bodies", "problem"),
    [
        ([network([{"name": "a"}, SHOP | {"stopped": "yes"}])], "spec.apps[1].stopped: expected bool"),
        ([network(["shop"])], "spec.apps[0]: expected object"),
        ([manifest(MARKET_NETWORK, "net", {"apps": {"shop": {}}})], "spec.apps: expected array"),
        ([network(reports=[SHOP | {"instance": 1}])], "status.apps[0].instance: expected str"),
        (
            [network(reports=[SHOP | {"components": [{"ready": 1}]}]), child_workspace(phase="Initializing")],
            "status.apps[0].components[0].ready: expected bool",
        ),
        ([core(phase=7)], "status.phase: expected str"),
        ([core(spec={"unit": 7})], "spec.unit: expected str"),
    ],
)
def test_what_it_uses_fails_it_by_name(explain, bodies, problem):
    verdict = explain(*bodies)
    assert (verdict["reason"], problem in verdict["message"]) == ("Undecodable", True), verdict["message"]
