"""The output of `kubectl get`, as a files world."""

import io
import json
import sys

import pytest

from swcctl.model.built_in import BUILT_IN, METRICS
from swcctl.model.errors import InputError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET
from swcctl.registry import known_kinds
from swcctl.session.lint import check_file
from swcctl.worlds.events import CORE_EVENT, EVENT
from swcctl.worlds.files import inputs, manifests, pieces
from swcctl.worlds.files.inputs import Input
from swcctl.worlds.files.world import FilesWorld
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.world import KubernetesWorld
from swcctl.worlds.world import Selection
from tests.support.bodies import relay
from tests.support.kube_admin import crd_for
from tests.support.waiting import until

CACTUS = Kind("garden.test", "Cactus", "cacti", "v1", namespaced=True, short_names=("cac",))


def body(api_version, kind, name, /, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}


def facts(kind):
    return kind.plural, kind.version, kind.namespaced, kind.short_names


@pytest.fixture
def opened(tmp_path, caplog):
    def open_dump(*contents):
        """Each is a file's text, or its objects."""
        paths = [tmp_path / f"dump-{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(
                content if isinstance(content, str) else json.dumps({"kind": "List", "items": content})
            )
        world = FilesWorld([Input(str(path)) for path in paths], known_kinds(), check_file)
        assert not caplog.text
        return world

    return open_dump


@pytest.fixture(scope="module")
def plane(control_plane):
    plane = control_plane
    plane.add_node("one")
    plane.add_namespace("shop")
    plane.install_crds([crd_for(CACTUS)])
    plane.kubectl("-n", "shop", "create", "deployment", "web", "--image=web:1", "--port=80")
    plane.kubectl("-n", "shop", "expose", "deployment", "web")
    plane.kubectl("-n", "shop", "create", "secret", "generic", "login", "--from-literal=a=hunter2")
    texts = [
        "long " * 60,
        "two\n  lines\n\n",
        "é 🙂 \u2028 \t \x01",
        "yes",
        "1e3",
        "a: b #c " * 20,
        "\n%x\n---\n",
        "",
    ]
    spec = {"texts": texts, "numbers": [1, -2.5, 1e30], "k" * 200: {"on": None}, "nested": [[1], [], [{}]]}
    cactus = body(CACTUS.api_version, "Cactus", "odd", namespace="shop", finalizers=["garden.test/hold"])
    plane.kubectl("apply", "--validate=false", "-f-", stdin=json.dumps(cactus | {"spec": spec}))
    plane.delete(CACTUS, "odd", "shop")
    plane.run_pod(*plane.pods("shop"))
    until(lambda: "1/1" in plane.kubectl("-n", "shop", "get", "deployments"))
    return plane


@pytest.fixture
async def live(plane):
    world = KubernetesWorld(ApiClient(load_credentials(str(plane.kubeconfig), None)))
    yield world
    await world.close()


async def test_the_table_of_built_in_kinds_is_what_a_server_says(live):
    served = {kind: facts(kind) for kind in await live.kinds() if kind != CACTUS}
    unserved = ("ComponentStatus", "PodMetrics", "NodeMetrics")
    assert served == {kind: facts(kind) for kind in BUILT_IN if kind.name not in unserved}


@pytest.mark.parametrize("form", ["yaml", "json"])
@pytest.mark.parametrize("large", [0, 2**30], ids=["in pieces", "whole"])
async def test_a_dump_of_everything_holds_what_the_cluster_does(
    plane, live, opened, monkeypatch, form, large
):
    monkeypatch.setattr(pieces, "LARGE", large)
    served = {kind: kind for kind in await live.kinds()}
    every = ",".join(["all", *(kind.resource for kind in served)])
    world = opened(plane.kubectl("get", every, "-A", "-o", form, "--show-managed-fields"))
    compared = set()
    for kind in await world.kinds():
        for dumped in (await world.list(Selection(kind))).objects:
            assert facts(kind) == facts(served[kind])
            real = await live.get(dumped.key)
            assert dumped.meta.uid == real.meta.uid
            if kind != SECRET and dumped.body()["metadata"]["resourceVersion"] == real.meta.resource_version:
                assert dumped.body() == {
                    name: value for name, value in real.body().items() if value is not None
                }
                compared.add(str(dumped.key))
    assert {"deployment/web", "cactus/odd", "clusterrole/system:node", "node/one"} <= compared
    assert (await world.get(Key(CACTUS, "odd", namespace="shop"))).deleting
    assert (await world.get(Key(SECRET, "login", namespace="shop"))).body()["data"] == {"a": "<redacted>"}


@pytest.mark.parametrize(("form", "between"), [("yaml", ""), ("yaml", "---\n"), ("json", "")])
def test_dumps_one_after_another_on_standard_input(plane, monkeypatch, caplog, form, between):
    asked = ("all", "jobs", "pods", "cacti")
    text = between.join(plane.kubectl("get", each, "-n", "shop", "-o", form) for each in asked)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    world = FilesWorld([Input("-")], known_kinds())
    assert sorted(key.kind.name for key in world.loaded) == [
        "Cactus",
        "Deployment",
        "Pod",
        "ReplicaSet",
        "Service",
    ]
    assert not caplog.text


def test_events_of_either_group_are_the_same_objects(plane, opened):
    newer, core = (
        plane.kubectl("get", each.resource, "-n", "shop", "-ojson") for each in (EVENT, CORE_EVENT)
    )

    def said(world):
        return {key: obj.body() for key, obj in world.loaded.items() if key.name.startswith("web")}

    def without_blanks(events):
        return {key: {name: value for name, value in each.items() if value} for key, each in events.items()}

    expected = without_blanks(said(opened(core)))
    assert len(expected) >= 3
    assert without_blanks(said(opened(newer))) == without_blanks(said(opened(newer, core))) == expected


async def test_readings_with_no_uid_may_come_twice(opened):
    """No test server makes these."""
    health = body("v1", "ComponentStatus", "etcd-0", creationTimestamp=None)
    usage = body(f"{METRICS}/v1beta1", "PodMetrics", "web", namespace="shop")
    pod = body("v1", "Pod", "web", namespace="shop")
    world = opened([health, usage | {"window": "10s"}, pod], [health, usage | {"window": "11s"}, pod])
    assert [obj.body().get("window") for obj in world.loaded.values()] == [None, "11s", None]
    for alias, name in (("po", "Pod"), ("pods", "Pod"), ("cs", "ComponentStatus")):
        assert [kind.name for kind in await world.kinds() if kind.answers_to(alias)] == [name]


@pytest.mark.parametrize("second_uid", ["one", "two"])
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_the_later_is_kept(opened, order, second_uid):
    copies = [
        body("v1", "Pod", "db-0", uid=uid, resourceVersion=version)
        for uid, version in (("one", "99"), (second_uid, "100"))
    ]
    (kept,) = opened(copies[::order]).loaded.values()
    assert kept.meta.resource_version == "100"


def test_rival_definitions_are_still_refused(opened):
    settings = body("v1", "ConfigMap", "a")
    printed = relay()
    printed["metadata"] |= {"uid": "one", "resourceVersion": "1"}
    assert len(opened([printed, printed]).loaded) == 1
    for rivals in ([settings, settings | {"data": {"a": "b"}}], [printed, printed | {"spec": {"a": "b"}}]):
        with pytest.raises(InputError, match="also defined"):
            opened(rivals)


async def test_scope_comes_from_the_table_or_from_a_crd_in_any_file(opened):
    written = [
        body("apps/v1", "Deployment", "web"),
        body("storage.k8s.io/v1", "StorageClass", "fast", namespace="shop"),
        body(CACTUS.api_version, "Cactus", "a"),
    ]
    world = opened(written, [crd_for(CACTUS)])
    assert [key.namespace for key in world.loaded] == ["default", "", "default", ""]
    assert [facts(kind) for kind in await world.kinds() if kind == CACTUS] == [facts(CACTUS)]


def test_a_dump_that_was_cut_short_says_so(opened, monkeypatch):
    for large in (0, 2**30):
        monkeypatch.setattr(pieces, "LARGE", large)
        with pytest.raises(InputError, match="cut short"):
            opened("apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  meta: a")


def test_too_many_objects_or_bytes_are_refused(opened, monkeypatch, tmp_path):
    monkeypatch.setattr(manifests, "MAX_OBJECTS", 2)
    with pytest.raises(InputError, match="more than 2 objects"):
        opened([body("v1", "Pod", name) for name in "abc"])
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="larger than 1,024 MiB"):
        inputs.read_bytes(file.name)


async def test_a_large_file_is_read_again_only_when_it_changes(opened, monkeypatch, tmp_path):
    monkeypatch.setattr(inputs, "_SLOW_TO_READ", 0)
    monkeypatch.setattr(inputs, "_CLOCK_STEP", -1)
    world, reads = opened([body("v1", "Pod", "a")]), []
    monkeypatch.setattr(manifests, "read_bytes", lambda path: reads.append(path) or inputs.read_bytes(path))
    await world.reload()
    assert not reads
    (tmp_path / "dump-0").write_text(json.dumps(body("v1", "Pod", "b")))
    await world.reload()
    assert "b" in [key.name for key in world.loaded]


def scrubbed(api_version, revision):
    owner = {"apiVersion": api_version, "kind": "Deployment", "name": "web", "uid": "one"}
    return body(api_version, "ReplicaSet", "web-1", ownerReferences=[owner], labels={"revision": revision})


def test_an_export_without_uids_may_hold_an_object_twice(tmp_path):
    settings = body("v1", "ConfigMap", "a")
    bodies = [scrubbed("apps/v1", "1"), settings, scrubbed("apps/v1", "2"), settings | {"data": {"a": "b"}}]
    (path := tmp_path / "export.json").write_text("".join(f"{json.dumps(each)}\n" for each in bodies))
    world = FilesWorld([Input(str(path))], known_kinds())
    replicas, kept = world.loaded.values()
    assert (replicas.meta.labels, kept.body()["data"]) == ({"revision": "2"}, {"a": "b"})
    assert str(world.manifests.warnings[0]) == (
        f"{path}:1: replicaset/web-1 in namespace default comes again at {path}:3, and only that copy is read"
    )


@pytest.mark.parametrize(("uid", "is_warned_of"), [({"uid": "two"}, False), ({}, True)])
def test_an_old_servers_workloads_are_those_of_apps(tmp_path, uid, is_warned_of):
    old = scrubbed("extensions/v1beta1", "1")
    old["metadata"] |= uid
    (path := tmp_path / "dump.json").write_text(json.dumps(old))
    world = FilesWorld([Input(str(path))], known_kinds())
    (read,) = (each.body() for each in world.loaded.values())
    assert read["apiVersion"] == read["metadata"]["ownerReferences"][0]["apiVersion"] == "apps/v1"
    assert ["is read as apps/v1" in str(each) for each in world.manifests.warnings] == [True] * is_warned_of
