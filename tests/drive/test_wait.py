"""`wait` as a deploy gate, on a real control plane. A thread stands in for the kubelet."""

import pytest

from swcctl.drive import outcomes
from tests.support.bodies import save
from tests.support.clusters import deployment, waiting


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(outcomes, "PAUSE", 0.1)


def test_a_bad_tag_ends_it_with_the_cause(shop):
    shop.rolled_out()
    shop.deploy("bad")
    result = shop.swcctl("wait", "deployment/web", "--timeout", "1m")
    assert (result.code, "image/not-found" in result.out) == (1, True)


@pytest.mark.parametrize("tag", ["slow", "unconfigured", "crash"])
def test_what_may_mend_by_itself_does_not(shop, tag):
    shop.states["unconfigured"] = waiting("CreateContainerConfigError", 'secret "late" not found')
    shop.deploy(
        tag, container={"envFrom": [{"secretRef": {"name": "late"}}]} if tag == "unconfigured" else None
    )
    assert shop.swcctl("wait", "deployment/web", "--timeout", "2s").code == 3
    shop.states[tag] = {}
    assert shop.swcctl("wait", "deployment/web", "--timeout", "1m").code == 0


def test_nor_does_a_fault_of_the_revision_that_is_being_replaced(shop):
    shop.deploy("bad")
    shop.shows("image/not-found")
    shop.deploy("slow")
    assert shop.swcctl("wait", "deployment/web", "--timeout", "2s").code == 3


def test_nor_a_pull_whose_secret_is_on_its_way(shop):
    shop.states["private"] = waiting("ErrImagePull", "failed to authorize: 401 Unauthorized")
    shop.deploy("private", imagePullSecrets=[{"name": "late"}])
    assert shop.swcctl("wait", "deployment/web", "--timeout", "4s").code == 3
    shop.apply("v1", "Secret", "late")
    assert shop.swcctl("wait", "deployment/web", "--timeout", "2s").code == 3  # The kubelet backs off.
    shop.states["private"] = {}
    assert shop.swcctl("wait", "deployment/web", "--timeout", "1m").code == 0


@pytest.mark.parametrize(("generation", "code"), [(1, 1), (2, 3)])
def test_nor_a_fault_of_a_spec_that_its_controller_has_yet_to_leave(cli, tmp_path, generation, code):
    top, *rest = deployment("web", waiting("ErrImagePull", "failed to resolve reference: not found"))
    top["metadata"]["generation"], top["status"]["observedGeneration"] = generation, 1
    path = save(tmp_path / "a.yaml", top, *rest)
    assert cli("wait", "deployment/web", "-n", "shop", "-f", path, "--timeout", "3s").code == code


def test_the_cause_in_the_very_object_that_is_waited_for_has_its_change(shop):
    shop.apply("v1", "ConfigMap", "settings")
    container = {"name": "app", "image": "app:late", "envFrom": [{"configMapRef": {"name": "setings"}}]}
    shop.states["late"] = waiting("CreateContainerConfigError", 'configmap "setings" not found')
    shop.apply("v1", "Pod", "p", spec={"containers": [container]})
    result = shop.swcctl("wait", "pod/p", "--timeout", "3s")
    assert "configMapRef.name is setings" in result.out
