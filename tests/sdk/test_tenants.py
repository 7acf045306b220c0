"""An operator in one namespace, reads that are narrowed by label, and roles among an operator's children."""

import json
from textwrap import dedent
from urllib.parse import parse_qs, urlsplit

import pytest

from swcctl import sdk
from swcctl.model.kinds import Kind
from swcctl.testing import Cluster
from tests.sdk.conftest import OnACluster
from tests.sdk.deployed import Deployed
from tests.support.bodies import save
from tests.support.kube_admin import RBAC
from tests.support.waiting import until

HEAD = f"""
import json
from swcctl import sdk

class Role(sdk.Resource, api="{RBAC}/v1"): ...
class RoleBinding(sdk.Resource, api="{RBAC}/v1"): ...
"""

SELECTING = """
@sdk.controller(sdk.ServiceAccount, name="selecting", when=lambda each: each.name == "subject",
                reads=[sdk.ConfigMap.labelled("tier=web")])
def reconcile(ctx, subject):
    seen = [each.name for each in ctx.list(sdk.ConfigMap)]
    paid = [each.name for each in ctx.list(sdk.ConfigMap, labels={"paid": "yes"})]
    return sdk.ready(f"sees {seen} {paid} {bool(ctx.get(sdk.ConfigMap, 'plain'))}")
"""
WEB, PAID = {"labels": {"tier": "web", "paid": "yes"}}, {"labels": {"paid": "yes"}}
SEEN = "sees ['web'] ['web'] False"

LOOKING = """
@sdk.controller(sdk.ServiceAccount, name="looking", when=lambda each: "at" in each.annotations,
                reads=[sdk.ConfigMap])
def reconcile(ctx, subject):
    found = ctx.list(sdk.ConfigMap, namespace=subject.annotations["at"], labels={"shared": subject.namespace})
    return sdk.ready(f"finds {[each.name for each in found]}")
"""

GRANTING = """
@sdk.controller(sdk.ServiceAccount, name="granting", when=lambda each: "to" in each.annotations,
                owns=[Role, RoleBinding], rights=RIGHTS)
def reconcile(ctx, account):
    rule = {"apiGroups": [""], "resources": ["pods", "serviceaccounts"], "verbs": ["get"]}
    ctx.own(Role, "reader", rules=[rule])
    kind, name = account.annotations["to"].split("/")
    subjects = [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}]
    ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
    ctx.own(RoleBinding, "reader", roleRef=ref, subjects=subjects)
    return sdk.ready()
"""
GET_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}


@pytest.fixture
def written(tmp_path):
    def write(source, rights=()):
        file = tmp_path / f"operator_{len(list(tmp_path.glob('*.py')))}_{tmp_path.name}.py"
        file.write_text(HEAD + f"RIGHTS = {list(rights)}\n" + dedent(source))
        return file

    return write


def manifest(kind, name, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default", **metadata}}


def words(result):
    return " ".join((result.out + result.err).split())


def watched(operator, resource):
    """The namespace and the selector of each list and watch."""
    asked = [each for each in operator.requests() if each["verb"] in ("list", "watch")]
    return {
        (
            each["objectRef"].get("namespace"),
            *parse_qs(urlsplit(each["requestURI"]).query).get("labelSelector", ()),
        )
        for each in asked
        if each["objectRef"]["resource"] == resource
    }


def test_an_object_outside_the_selection_is_absent_though_another_controller_has_it():
    @sdk.controller(sdk.Service, name="narrow", reads=[sdk.ConfigMap.labelled("tier=web")])
    def narrow(ctx, service):
        ctx.require(sdk.ConfigMap, "settings")
        return sdk.ready(str([each.name for each in ctx.list(sdk.ConfigMap)]))

    @sdk.controller(sdk.ServiceAccount, name="wide", reads=[sdk.ConfigMap])
    def wide(ctx, account):
        return sdk.ready(str([each.name for each in ctx.list(sdk.ConfigMap)]))

    for controllers in ([narrow], [narrow, wide], [wide, narrow]):
        cluster = Cluster(*controllers)
        for kind, name in (
            (sdk.ConfigMap, "settings"),
            (sdk.ConfigMap, "z"),
            (sdk.Service, "a"),
            (sdk.ServiceAccount, "a"),
        ):
            cluster.apply(kind, name)
        blocked = cluster.result(sdk.Service, "a")
        assert "not among those labelled tier=web" in blocked.message
        if wide in controllers:
            assert cluster.result(sdk.ServiceAccount, "a").message == "['settings', 'z']"
        cluster.patch(sdk.ConfigMap, "settings", metadata={"labels": {"tier": "web"}})
        assert cluster.result(sdk.Service, "a").message == "['settings']"
        cluster.patch(sdk.ConfigMap, "settings", metadata={"labels": {"tier": "db"}})
        assert cluster.result(sdk.Service, "a").message == blocked.message


@pytest.mark.parametrize("command", ["explain serviceaccount/subject", "reconcile-once"])
def test_a_selection_holds_on_files(cli, written, tmp_path, command):
    objects = manifest("ConfigMap", "web", **WEB), manifest("ConfigMap", "plain", **PAID)
    file = save(tmp_path / "a.yaml", manifest("ServiceAccount", "subject"), *objects)
    assert SEEN in words(cli(*command.split(), "-f", file, "--load", written(SELECTING)))


def test_under_a_role_only_the_selection_in_the_namespace_is_asked_for(control_plane, start, written):
    site = OnACluster(control_plane)
    site.put(sdk.ServiceAccount, "subject")
    site.put(sdk.ConfigMap, "web", metadata=WEB)
    site.put(sdk.ConfigMap, "plain", metadata=PAID)
    operator = Deployed(control_plane, start, written(SELECTING), site.namespace, namespaced=True)
    service = operator.run()
    service.logs(SEEN)
    assert SEEN in words(operator.command("explain", "serviceaccount/subject"))
    assert SEEN in words(operator.command("reconcile-once"))
    assert watched(operator, "configmaps") == {
        (site.namespace, "tier=web"),
        (site.namespace, "paid=yes,tier=web"),
    }
    site.patch(sdk.ConfigMap, "plain", metadata=WEB)
    site.patch(sdk.ConfigMap, "web", metadata={"labels": None})
    service.logs("sees ['plain'] ['plain'] True")


def test_a_read_beyond_the_namespace_widens_the_watch(control_plane, start, written):
    site, near, far = (OnACluster(control_plane) for _ in range(3))
    shared = {"labels": {"shared": site.namespace}}
    for place, name in ((site, "a"), (near, "b"), (far, "c")):
        place.put(sdk.ConfigMap, name, metadata=shared)
    site.put(sdk.ServiceAccount, "subject", metadata={"annotations": {"at": site.namespace}})
    operator = Deployed(control_plane, start, written(LOOKING), site.namespace)
    service = operator.run("-n", site.namespace)
    service.logs("finds ['a']")
    assert watched(operator, "configmaps") == watched(operator, "serviceaccounts") == {(site.namespace,)}

    site.patch(sdk.ServiceAccount, "subject", metadata={"annotations": {"at": near.namespace}})
    service.logs("finds ['b']")
    near.put(sdk.ConfigMap, "bb", metadata=shared)
    service.logs("finds ['b', 'bb']")
    assert watched(operator, "configmaps") == {(site.namespace,), (near.namespace,)}

    site.patch(sdk.ServiceAccount, "subject", metadata={"annotations": {"at": ""}})
    until(lambda: any(all(f"'{name}'" in each["message"] for name in "abc") for each in service.records()))
    for place, name in ((site, "a"), (near, "b"), (near, "bb"), (far, "c")):
        place.delete(sdk.ConfigMap, name)
    service.logs("finds []")


def test_a_tenants_read_beyond_its_role_fails_that_object_alone(control_plane, start, written):
    site = OnACluster(control_plane)
    for name, place in (("home", site.namespace), ("abroad", "default"), ("everywhere", "")):
        site.put(sdk.ServiceAccount, name, metadata={"annotations": {"at": place}})
    operator = Deployed(control_plane, start, written(LOOKING), site.namespace, namespaced=True)
    service = operator.run("--leader-elect")
    until(
        lambda: len({each["object"] for each in service.records() if each.get("reason") == "Forbidden"}) == 2
    )
    site.put(sdk.ConfigMap, "a", metadata={"labels": {"shared": site.namespace}})
    service.logs("finds ['a']")
    assert operator.fetch("/readyz").is_success
    checks = operator.command("doctor", "--leader-elect", "-o", "json").json["checks"]
    (failed,) = (each for each in checks if each["state"] != "ok")
    assert failed["detail"] == "forbidden: configmaps in all namespaces, configmaps in namespace default"


def roles_check(result):
    (check,) = (each for each in result.json["checks"] if each["name"] == "granting: roles")
    rights = check["remedy"].partition("rights=")[2].partition(" to @sdk")[0]
    return check["state"], rights and json.loads(rights)


@pytest.mark.parametrize(
    ("rights", "wanted"),
    [
        ([], ("warning", [GET_PODS])),
        ([GET_PODS | {"resourceNames": ["one"]}], ("warning", [GET_PODS])),
        ([GET_PODS], ("ok", "")),
        ([GET_PODS | {"resources": ["*"], "verbs": ["*"]}], ("ok", "")),
        ([{"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["escalate", "bind"]}], ("ok", "")),
    ],
)
def test_doctor_holds_a_role_against_the_printed_rights(cli, written, tmp_path, rights, wanted):
    file = save(tmp_path / "a.yaml", manifest("ServiceAccount", "a", annotations={"to": "Role/reader"}))
    assert roles_check(cli("doctor", "-f", file, "--load", written(GRANTING, rights), "-o", "json")) == wanted


@pytest.mark.parametrize(("role", "known"), [("Role/reader", []), ("ClusterRole/view", [GET_PODS])])
def test_the_rights_that_doctor_names_are_enough_for_the_server(control_plane, start, written, role, known):
    site = OnACluster(control_plane)
    until(lambda: control_plane.get(Kind(RBAC, "ClusterRole", "clusterroles", "v1"), "view")["rules"])
    site.put(sdk.ServiceAccount, "a", metadata={"annotations": {"to": role}})
    before = Deployed(control_plane, start, written(GRANTING, known), site.namespace, namespaced=True)
    result = before.command("doctor", "-o", "json")
    state, rights = roles_check(result)
    assert (result.code, state) == (1, "failed"), result.out

    after = Deployed(control_plane, start, written(GRANTING, known + rights), site.namespace, namespaced=True)
    assert {each["kind"] for each in after.roles} == {"Role", "RoleBinding"}
    after.run().logs("created rolebinding/reader")
    assert roles_check(after.command("doctor", "-o", "json"))[0] == "ok"
