"""Rules, JSON names, scale and versions, on a server, on files and in tests; and mistakes in a kind."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from typing import Annotated

import pytest

from swcctl import sdk
from swcctl.runtime.crds import definitions
from swcctl.service.doctor_schemas import check_schema
from swcctl.testing import Cluster
from swcctl.testing.validation import as_served, refusal
from tests.support.bodies import save
from tests.support.kube_admin import CRD, path_of
from tests.support.waiting import until

GROUP = "declared.swcctl.test"


class Spec(sdk.Fields, rules=[sdk.rule("self.spares < self.replicas", message="too many spares")]):
    zone: Annotated[str, sdk.rule("self == oldSelf", message="cannot be changed")] = "a"
    replicas: int = 1
    spares: int = 0
    pod_ips: list[str] = sdk.field(name="podIPs", default=[])
    url: Annotated[str, sdk.rule("isURL(self)")] | None = None


class Status(sdk.Fields):
    replicas: int = 0
    selector: str = "app=pool"
    pod_ip: str | None = sdk.field(name="podIP", default=None)


class Pool(
    sdk.Resource,
    api=f"{GROUP}/v1",
    versions=["v1alpha1", "v1", "v2"],
    scale=["spec.replicas", "status.replicas", "status.selector"],
    rules=[sdk.rule("self.metadata.name.size() <= 5")],
    columns={"First": "spec.podIPs[0]", "Why": 'status.conditions[?(@.type=="Ready")].message'},
):
    spec: Spec
    status: Status


@sdk.controller(Pool)
def reconcile(ctx, pool):
    pool.status.replicas, pool.status.pod_ip = pool.spec.replicas, next(iter(pool.spec.pod_ips), None)
    return sdk.ready("fine")


def pool(name="a", version="v1", **spec):
    return {"apiVersion": f"{GROUP}/{version}", "kind": "Pool", "metadata": {"name": name}, "spec": spec}


def crd_of(**changes):
    (crd,) = definitions([replace(reconcile, kind=replace(reconcile.kind, **changes))]).values()
    return crd


@pytest.fixture
def served(cluster):
    yield cluster
    cluster.remove_crd(Pool._kind)


@pytest.mark.slow
def test_kubectl_scales_it_and_the_server_enforces_its_rules(cli, served):
    served.install_crds([crd_of()])
    served.apply(pool(podIPs=["10.0.0.1"]))
    served.kubectl("scale", "pool/a", "--replicas=3")
    assert cli("reconcile-once", "--load", __file__, "--kubeconfig", served.kubeconfig).code == 0
    scale = served.http.get(f"{path_of(Pool._kind, 'a')}/scale").json()
    assert scale["status"] == {"replicas": 3, "selector": "app=pool"}
    assert served.get(Pool._kind, "a")["status"]["podIP"] == "10.0.0.1"
    assert served.kubectl("get", "pools", "--no-headers").split()[:3] == ["a", "10.0.0.1", "fine"]
    for body, words in [
        (pool(zone="b"), "cannot be changed"),
        (pool("b", spares=1), "too many spares"),
        (pool("too-long"), "failed rule"),
        (pool("b", replicas=-1, spares=-2), "non-negative"),
    ]:
        with pytest.raises(AssertionError, match=words):
            served.apply(body)


@pytest.mark.slow
def test_objects_move_to_a_new_version_as_the_manual_says(cli, served, tmp_path):
    def warning(version):
        return served.http.get(path_of(replace(Pool._kind, version=version))).headers.get("Warning", "")

    served.install_crds([crd_of(version="v1alpha1", other_versions=())])
    served.apply(pool(version="v1alpha1", replicas=2))
    served.install_crds([crd_of()])
    assert cli("reconcile-once", "--load", __file__, "--kubeconfig", served.kubeconfig).code == 0
    assert ["deprecated" in warning(each) for each in ("v1alpha1", "v1", "v2")] == [True, False, False]
    with pytest.raises(AssertionError, match="storedVersions"):
        served.apply(crd_of(other_versions=()))
    every = served.kubectl("get", Pool._kind.resource, "-A", "-o", "json", "--show-managed-fields")
    (tmp_path / "all.json").write_text(every.replace(f'"{GROUP}/v1alpha1"', f'"{GROUP}/v1"'))
    served.kubectl("replace", "-f", str(tmp_path / "all.json"))
    stored = json.dumps({"status": {"storedVersions": ["v1"]}})
    served.kubectl(
        "patch", CRD.plural, Pool._kind.resource, "--subresource=status", "--type=merge", "-p", stored
    )
    served.apply(crd_of(other_versions=()))
    until(lambda: served.get(replace(Pool._kind, version="v1alpha1"), "a") is None)
    assert served.apply(pool(replicas=3))["status"]["replicas"] == 2


def test_a_test_is_refused_what_a_server_would_refuse():
    cluster = Cluster(reconcile)
    assert cluster.apply(Pool, "a", spec={"podIPs": ["10.0.0.1"]}).status.pod_ip == "10.0.0.1"
    with pytest.raises(ValueError, match=r"pool/a is invalid: spec\.zone: cannot be changed"):
        cluster.patch(Pool, "a", spec={"zone": "b"})
    with pytest.raises(ValueError, match="spec: too many spares"):
        cluster.apply(Pool, "a", spec={"spares": 1})
    with pytest.raises(ValueError, match=r"failed rule: self\.metadata"):
        cluster.apply(Pool, "too-long")
    with pytest.raises(ValueError, match=r"spec\.replicas: must be from 0"):
        cluster.apply(Pool, "b", spec={"replicas": -1, "spares": -2})
    assert (cluster.get(Pool, "a").spec.zone, len(cluster.list(Pool))) == ("a", 1)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"spares": 5}, {"spares": 5}, ""),
        ({"spares": 5}, {"spares": 4}, "too many spares"),
        ({"podIPs": [1]}, {"podIPs": [1], "replicas": 2}, ""),
        ({"podIPs": [1]}, {"podIPs": [1, 2]}, "must be text"),
        ({}, {"url": "only a server can tell"}, ""),
    ],
)
def test_an_update_may_keep_what_an_earlier_schema_let_in(before, after, words):
    said = refusal(reconcile.kind, "it", pool(**after), {"spec": after}, pool(**before))
    assert words in said if words else not said


def test_a_stored_object_is_served_under_the_present_crd():
    stored = pool(version="v1alpha1", gone=1, replicas=2) | {"status": {"gone": 1}}
    status = {"replicas": 0, "selector": "app=pool"}
    assert as_served(reconcile.kind, stored) == pool(zone="a", replicas=2, spares=0, podIPs=[]) | {
        "status": status
    }


def test_a_manifest_that_breaks_a_rule_fails_alone(cli, tmp_path):
    file = save(tmp_path / "a.yaml", pool("bad", spares=1), pool("good"))
    result = cli("reconcile-once", "--load", __file__, "-f", file, "-o", "json")
    bad, good = (each["status"]["conditions"][0] for each in result.json["items"])
    assert (result.code, good["status"], bad["reason"]) == (1, "True", "Undecodable")
    assert "spec: too many spares" in bad["message"]
    assert re.search(r"a\.yaml:\d+: pool/bad: spec: too many spares", result.err)


def test_a_renamed_default_is_not_shared_and_a_subclass_keeps_the_rules():
    class More(Spec, rules=[sdk.rule("self.replicas < 9")]): ...

    class Bigger(sdk.Resource, api=f"{GROUP}/v1"):
        spec: More

    Spec().pod_ips.append("a")
    assert Spec().pod_ips == []
    kind = sdk.controller(Bigger)(lambda ctx, it: sdk.ready()).kind
    said = [refusal(kind, "it", pool(**spec), {}, None) for spec in ({"spares": 1}, {"replicas": 9}, {})]
    assert [each.rpartition(": ")[2] for each in said] == ["too many spares", "self.replicas < 9", ""]


MODULE = """from datetime import datetime
from typing import Annotated, Any, Literal
from swcctl import sdk
class Inner(sdk.Fields):
    {inner}
class Spec(sdk.Fields{rules}):
    {field}
    inner: Inner | None = None
class Status(sdk.Fields):
    {status}
class {name}(sdk.Resource, api="{group}/v1"{more}):
    spec: Spec
    status: Status
@sdk.controller({name})
def reconcile(ctx, thing):
    return sdk.ready()
"""
SOUND = {"inner": "x: int", "field": "a: int = 1", "status": "b: int = 0", "group": "example.com"}
SOUND |= {"name": "Thing", "rules": "", "more": ""}
LINES = {"inner": 5, "rules": 6, "field": 7, "status": 10, "name": 11, "group": 11, "more": 11}


@pytest.fixture
def module(tmp_path):
    def write(**changes):
        (tmp_path / "mine.py").write_text(MODULE.format(**SOUND | changes))
        return tmp_path / "mine.py"

    return write


@pytest.mark.parametrize(
    ("part", "written", "words"),
    [
        ("inner", "x: Annotated[str, sdk.limits(pattern='^(?!a)')]", "Go's syntax"),
        ("field", r"a: Annotated[int, sdk.limits(pattern=r'\pL')]", "only a str can have a pattern"),
        ("field", "a: Inner = {}", "lacks the required field x"),
        ("field", "a: list[Inner] = [Inner(x=None)]", "lacks the required field x"),
        ("field", "a: Annotated[int, sdk.limits(minimum=1)] = 0", "must be at least 1"),
        ("field", "a: Literal['x', 'y'] = 'z'", "must be one of x, y"),
        ("field", "a: datetime = datetime(2026, 1, 1)", "with its zone"),
        ("field", "a: Any = object()", "its default is not JSON"),
        ("field", "a: str | None", "needs the default None"),
        ("inner", "x: Literal['a', None]", "needs the default None"),
        ("field", "a: Annotated[int, sdk.rule('self > 1')] = 1", "failed rule: self > 1"),
        ("field", "a: Annotated[int, sdk.rule('self >')]", "syntax error"),
        ("field", "a: Annotated[int, sdk.rule('self')]", "true or false"),
        ("field", "a: Annotated[int, sdk.rule('')]", "needs an expression"),
        ("field", r"a: Annotated[int, sdk.rule('self >\n1')]", "needs a message"),
        ("field", "a: Annotated[int, sdk.rule('self > 1')] | str", "on the whole union"),
        ("field", "a: Annotated[Any, sdk.rule('self == oldSelf')]", "of any type"),
        ("field", "a: list[Annotated[int, sdk.rule('self == oldSelf')]]", "put the rule on the whole list"),
        ("field", "a: Annotated[list[str], sdk.rule('self.all(x, x.matches(\"a\"))')]", "max_length"),
        ("rules", ", rules=[sdk.rule('has(self.iner)')]", "no field iner; did you mean inner?"),
        ("rules", ", rules=['self.a > 0']", "rules takes a list"),
        ("more", ", rules=[sdk.rule('has(self.metadata.labels)')]", "no field labels"),
        ("status", "mine: int = sdk.field(name='observedGeneration', default=0)", "written by swcctl"),
        ("name", "T" * 60, "cannot name a kind"),
        ("group", "things.k8s.io", "is reserved"),
        ("group", "example..com", "a domain's name"),
        ("more", ", plural='Things'", "cannot be a plural"),
        ("more", ", short_names=['1t']", "cannot be a short name"),
        ("more", ", short_names='th'", "takes a list"),
        ("more", ", versions=['example.com/v2']", "is not a version"),
        ("more", ", columns={'': 'spec.a'}", "a heading and a path"),
        ("more", ", columns={'A': 'spec.a.b'}", "names no field b"),
        ("more", ", scale=['spec.a']", "two paths"),
        ("more", ", scale=['spec.aa', 'status.b']", "did you mean a?"),
        ("more", ", scale=['status.b', 'spec.a']", "must be a field of the spec"),
        ("more", ", scale=['spec.a', 'status.b', 'status.b']", "of type str"),
    ],
)
def test_a_mistake_is_refused_at_its_line_by_any_command(cli, module, part, written, words):
    result = cli("manifests", "rbac", "--load", module(**{part: written}))
    assert (result.code, words in result.err, "swcctl/" in result.err) == (2, True, False), result.err
    assert re.search(rf'mine.py(:|", line ){LINES[part]}\b', result.err), result.err


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"group": "cert-manager.io", "name": "Certificate"}, "another project's group"),
        ({"group": "source.toolkit.fluxcd.io"}, "another project's group"),
        ({"group": "gateway.networking.k8s.io", "name": "Gateway", "more": ", foreign=False"}, "is reserved"),
    ],
)
def test_no_crd_is_printed_that_would_replace_another_projects(cli, module, changes, words):
    result = cli("manifests", "crds", "--load", module(**changes))
    assert (result.code, result.out) == (2, "")
    assert all(each in result.err for each in ("mine.py:11", words, "foreign=True")), result.err
    assert cli("manifests", "rbac", "--load", module(**changes)).code == 0


def test_a_project_may_say_that_the_kind_is_its_own(cli, module):
    result = cli("manifests", "crds", "--load", module(group="cert-manager.io", more=", foreign=False"))
    assert "things.cert-manager.io" in result.out


async def test_doctor_asks_for_no_schema_of_a_foreign_kind():
    assert await check_schema(None, replace(reconcile, foreign=True)) == []


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "is_loaded"), [("", False), (", rules=[sdk.rule('self.a > 0')]", True)])
def test_only_an_operator_with_a_rule_loads_the_library(module, rules, is_loaded):
    asking = "import mine, sys; print(any(each.startswith(('cel_', 're2')) for each in sys.modules))"
    answer = subprocess.check_output(
        [sys.executable, "-c", asking], cwd=module(rules=rules).parent, text=True
    )
    assert answer.strip() == str(is_loaded)


def test_objects_outlive_a_release_that_adds_a_rule_and_a_version():
    class Loose(sdk.Fields):
        spares: int = 0

    earlier = type("Pool", (sdk.Resource,), {"__annotations__": {"spec": Loose}}, api=f"{GROUP}/v1alpha1")
    cluster = Cluster(sdk.controller(earlier)(lambda ctx, it: sdk.ready()))
    cluster.apply(earlier, "a", spec={"spares": 5})
    cluster.restart(reconcile)
    cluster.patch(Pool, "a", metadata={"labels": {"a": "b"}})
    assert cluster.get(Pool, "a").condition("Ready").message == "fine"
    with pytest.raises(ValueError, match="too many spares"):
        cluster.patch(Pool, "a", spec={"spares": 4})


def test_a_manifest_of_any_served_version_is_read_without_a_warning(cli, tmp_path):
    file = save(tmp_path / "a.yaml", pool("old", "v1alpha1"), pool("odd", "v3"))
    result = cli("reconcile-once", "--load", __file__, "-f", file)
    assert re.findall(r"/(\w+) Pool is read as", result.err) == ["v3"]


def test_the_children_of_a_moved_object_refer_to_its_new_version():
    def release(version):
        def function(ctx, it):
            ctx.own(sdk.ConfigMap, it.name, data={"a": "b"})
            return sdk.ready()

        kind = type("Pool", (sdk.Resource,), {}, api=f"{GROUP}/{version}", foreign=False)
        return sdk.controller(kind, owns=[sdk.ConfigMap])(function), kind

    controller, kind = release("v1alpha1")
    cluster = Cluster(controller)
    cluster.apply(kind, "a")
    cluster.restart(release("v1")[0])
    (owner,) = cluster.get(sdk.ConfigMap, "a").body["metadata"]["ownerReferences"]
    assert owner["apiVersion"] == f"{GROUP}/v1"


def test_manifests_crds_says_why_it_prints_nothing(cli, module):
    file = module(more=", foreign=True")
    file.write_text(file.read_text().replace("controller(Thing", "controller(Thing, name='mine'"))
    result = cli("manifests", "crds", "--load", file)
    assert (result.code, result.out, "someone else's: Thing" in result.err) == (0, "", True)
