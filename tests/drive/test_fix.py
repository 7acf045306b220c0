"""`fix` on a real control plane. A thread stands in for the kubelet."""

import shlex

import pytest
import yaml

from swcctl.cli.commands import fix
from swcctl.drive import outcomes
from swcctl.session.flags import Flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from tests.support.clusters import waiting
from tests.support.waiting import until

PASSWORD = {"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
FLUX = {
    "labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"}
}
HELM = {"annotations": {"meta.helm.sh/release-name": "store"}, "labels": {"helm.sh/chart": "store-1.2.0"}}
ARGO = {"annotations": {"argocd.argoproj.io/tracking-id": "store:apps/Deployment:shop/web"}}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(outcomes, "PAUSE", 0.1)


def with_a_bad_tag(shop, **deployed):
    shop.rolled_out(**deployed)
    shop.deploy("bad", **deployed)
    shop.shows("image/not-found")
    return shop.get()


def undo(shop, said):
    (line,) = (
        each for each in said.partition("To undo it")[2].splitlines() if each.strip().startswith("kubectl")
    )
    shop.plane.kubectl(*shlex.split(line)[1:])


def wrote_nothing(shop, before, result, words, code=1):
    assert (result.code, shop.get()["metadata"]["generation"]) == (code, before["metadata"]["generation"])
    assert words in " ".join((result.out + result.err).split())


def test_it_shows_applies_sees_it_recover_and_its_undo_is_exact(shop):
    before = with_a_bad_tag(shop, container=PASSWORD)
    result = shop.swcctl("fix", "deployment/web", "--yes")
    assert (result.code, "has recovered" in result.out, "hunter2" in result.out) == (0, True, False)
    assert '"app:bad" → "app:1"' in result.out
    assert shop.get()["spec"]["template"]["spec"]["containers"][0]["image"] == "app:1"
    undo(shop, result.out)
    assert shop.get()["spec"] == before["spec"]


def test_a_selector_s_one_near_miss(shop):
    shop.rolled_out()
    shop.apply("v1", "Service", "web", spec={"selector": {"app": "webb"}, "ports": [{"port": 80}]})
    assert shop.swcctl("fix", "service/web", "--yes").code == 0
    assert shop.get("Service")["spec"]["selector"] == {"app": "web"}


def test_a_crash_is_rolled_back_and_no_password_is_shown(shop):
    shop.rolled_out(container=PASSWORD)
    changed = {"env": [{"name": "DB_PASSWORD", "value": "hunter3"}], "args": ["--new"]}
    shop.deploy("crash", container=changed)
    shop.shows("container/crash")
    before, patch = shop.get(), shop.swcctl("fix", "deployment/web", "-o", "patch").out
    result = shop.swcctl("fix", "deployment/web", "--yes")
    assert (result.code, "back to revision 1" in result.out, "hunter" in result.out + patch) == (
        0,
        True,
        False,
    )
    undo(shop, result.out)
    assert shop.get()["spec"] == before["spec"]


def test_a_rollback_loosens_no_security_setting(shop):
    shop.rolled_out()
    shop.deploy("crash", container={"args": ["--new"], "securityContext": {"runAsNonRoot": True}})
    shop.shows("container/crash")
    wrote_nothing(shop, shop.get(), shop.swcctl("fix", "deployment/web", "--yes"), "could loosen")


def test_nothing_is_written_in_a_dry_run_or_with_nobody_to_ask(shop):
    before = with_a_bad_tag(shop)
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web", "--dry-run"), "would accept it", code=0)
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web"), "pass --yes")


def test_nor_if_rbac_refuses(shop):
    before, viewer = with_a_bad_tag(shop), shop.plane.kubeconfig_in(shop.namespace)
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web", "--yes", kubeconfig=viewer), "patch")


def test_nor_if_it_has_changed_since_it_was_shown(shop, monkeypatch):
    before = with_a_bad_tag(shop)
    monkeypatch.setattr(fix, "_confirm", lambda *_: shop.kubectl("label", "deployment/web", "a=b"))
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web", "--yes"), "has changed since")


def test_nor_if_the_remedy_is_not_sure(shop):
    shop.deploy("slow")
    until(lambda: shop.get()["status"].get("replicas"))
    shop.deploy("crash", container={"args": ["--new"]})
    shop.shows("container/crash")
    wrote_nothing(shop, shop.get(), shop.swcctl("fix", "deployment/web", "--yes"), "confirmed at a terminal")


@pytest.mark.parametrize(
    ("marks", "who"),
    [
        (FLUX, "Flux Kustomization apps in namespace flux"),
        (HELM, "Helm release store, from the chart store-1.2.0"),
        (ARGO, "Argo CD Application store"),
    ],
    ids=["flux", "helm", "argo"],
)
def test_what_would_be_undone_gets_a_patch_that_works(shop, tmp_path, marks, who):
    before = with_a_bad_tag(shop, metadata=marks, container=PASSWORD)
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web", "--yes"), f"{who} would undo it")
    (tmp_path / "patch.yaml").write_text(patch := shop.swcctl("fix", "deployment/web", "-o", "patch").out)
    assert yaml.safe_load(patch)["spec"] == {
        "template": {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}
    }
    shop.kubectl("patch", "deployment/web", "--patch-file", tmp_path / "patch.yaml")
    assert shop.swcctl("wait", "deployment/web").code == 0


def test_an_operator_s_child_is_left_alone(shop):
    shop.apply("v1", "ConfigMap", "maker")
    uid = shop.get("ConfigMap", "maker")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "maker", "uid": uid, "controller": True}
    before = with_a_bad_tag(shop, metadata={"ownerReferences": [owner]})
    wrote_nothing(shop, before, shop.swcctl("fix", "deployment/web", "--yes"), "its owner configmap/maker")


def test_with_no_remedy_it_prints_the_step_and_with_no_fault_it_passes(shop):
    shop.deploy("bad")
    shop.shows("image/not-found")
    wrote_nothing(shop, shop.get(), shop.swcctl("fix", "deployment/web", "--yes"), "no one good remedy")
    shop.rolled_out()
    wrote_nothing(shop, shop.get(), shop.swcctl("fix", "deployment/web"), "Nothing is wrong", code=0)


def test_it_names_the_fault_that_shows_next(shop):
    shop.rolled_out()
    shop.deploy("bad")
    shop.shows("image/not-found")
    shop.states["1"] = shop.states["crash"]
    until(lambda: not shop.get()["status"].get("readyReplicas"))  # That write would be a conflict.
    result = shop.swcctl("fix", "deployment/web", "--yes", "--timeout", "3s")
    assert (result.code, "container/crash" in result.out.partition("has not recovered")[2]) == (1, True)


def test_it_never_changes_a_file(cli):
    assert cli("fix", "deployment/web", "-f", "a.yaml").code == 2


async def test_each_later_look_is_as_complete_as_the_first(shop):
    shop.apply("v1", "ConfigMap", "settings")
    container = {"name": "app", "image": "app:late", "envFrom": [{"configMapRef": {"name": "setings"}}]}
    shop.states["late"] = waiting("CreateContainerConfigError", 'configmap "setings" not found')
    shop.apply("v1", "Pod", "p", spec={"containers": [container]})
    until(lambda: shop.get("Pod", "p")["status"].get("containerStatuses"))
    async with open_session(
        Flags(kubeconfig=str(shop.plane.kubeconfig), namespace=shop.namespace)
    ) as session:
        pod = await Finder(session).one(["pod/p"])
        (root,) = (await outcomes.explained(session, pod.key)).root_causes
    assert (root.finding.change.suggested, bool(root.finding.evidence)) == ("settings", True)
