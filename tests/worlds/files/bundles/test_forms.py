"""Each form of dump opens as it comes."""

import io
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from swcctl.model.built_in import built_in
from swcctl.model.errors import NotCollected
from swcctl.model.keys import Key
from swcctl.model.times import parse_time
from swcctl.registry import known_kinds
from swcctl.worlds.files.inputs import Input
from swcctl.worlds.files.world import FilesWorld
from tests.support.backends import Kubelet
from tests.support.bodies import relay, relay_status, save
from tests.support.clusters import CRASHING, obj, ready
from tests.support.kube_admin import crd_for
from tests.worlds.files.bundles import forms
from tests.worlds.files.bundles.forms import (
    CRASHED,
    FORMS,
    POD,
    as_json,
    as_yaml,
    bare,
    packed,
    printed,
    typed,
)
from tests.worlds.files.test_dumps import CACTUS

KEY = Key(built_in("Pod"), POD, namespace="shop")


@pytest.fixture
def opened(tmp_path):
    return lambda files, name="dump": FilesWorld([Input(str(packed(files, tmp_path / name)))], known_kinds())


@pytest.fixture
def counting_server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_error(503)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


async def is_whole(world, kind, namespace="shop"):
    return namespace in await world.collected(built_in(kind))


def assert_finds_the_crash(result):
    (cause,) = result.json["causes"]
    assert (cause["code"], cause["object"]["name"]) == ("container/crash", POD)
    assert "panic: the licence has run out" in [each["text"] for each in cause["evidence"]]
    assert {each["kind"] for each in cause["affected"]} >= {"Deployment"}
    assert ([each for each in result.json["unread"] if each["kind"] == "File"], result.err) == ([], "")


@pytest.mark.parametrize(
    "name", ["dump", "dump.tar", "dump.tar.gz", "dump.tar.xz", "dump.tar.bz2", "dump.zip"]
)
@pytest.mark.parametrize("form", FORMS)
def test_a_crash_is_found_with_its_log(cli, tmp_path, form, name):
    assert_finds_the_crash(cli("triage", "-f", packed(FORMS[form], tmp_path / name), "-o", "json"))
    assert [each.name for each in tmp_path.glob("dump*")] == [name]


@pytest.mark.parametrize("given", ["as a file", "in a zip", "on stdin", "from PowerShell"])
@pytest.mark.parametrize(("write", "between"), [(as_json, ""), (as_yaml, "---\n"), (as_yaml, "")])
def test_so_it_is_in_a_stream(cli, tmp_path, monkeypatch, write, between, given):
    text, path = forms.stream(write, between), tmp_path / "dump.txt"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-16") if "Shell" in given else text.encode())
    if given == "in a zip":
        path = packed({"dump.log": text + "Cluster info dumped to standard output\n"}, tmp_path / "dump.zip")
    elif given == "on stdin":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert_finds_the_crash(cli("triage", "-f", "-" if given == "on stdin" else path, "-o", "json"))


@pytest.mark.parametrize("preamble", ["# from the test cluster\n\n", "me@box:~$ kubectl cluster-info dump\n"])
def test_a_stream_may_follow_a_comment_or_its_command(cli, tmp_path, preamble):
    (path := tmp_path / "dump.txt").write_text(preamble + forms.stream())
    assert_finds_the_crash(cli("triage", "-f", path, "-o", "json"))


def test_a_list_that_a_container_printed_is_a_log(opened):
    printed_by_it = {f"podlogs/shop/{POD}/logs/app.txt": as_json(typed(forms.SETTINGS, forms.SETTINGS))}
    assert (
        opened(FORMS["sonobuoy"] | printed_by_it, "dump.tar.gz").loaded.keys()
        == opened(FORMS["sonobuoy"]).loaded.keys()
    )


def test_an_archive_may_come_on_stdin(cli, tmp_path, monkeypatch):
    data = packed(FORMS["cilium"], tmp_path / "dump.zip").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_finds_the_crash(cli("triage", "-f", "-", "-o", "json"))


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_what_kubectl_really_prints(cli, control_plane, tmp_path, output):
    name = f"shop-{output}"
    with Kubelet(control_plane) as kubelet:
        kubelet.logs = {"web": b"panic: no line break"}
        control_plane.add_node(name, kubelet=kubelet, labels={"for": name})
        control_plane.add_namespace(name)
        spec = {"nodeName": name, "containers": [{"name": "web", "image": "web:1"}]}
        control_plane.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": name}, "spec": spec}
        )
        control_plane.run_pod(*control_plane.pods(name), **CRASHING)
        asked = ("cluster-info", "dump", f"--namespaces={name},default", "-o", output)
        (tmp_path / "stream").write_text(control_plane.kubectl(*asked))
        control_plane.kubectl(*asked, f"--output-directory={tmp_path / 'folder'}")
    for given in ("stream", "folder"):
        result = cli("triage", "-f", tmp_path / given, "-n", name, "-o", "json")
        (cause,) = result.json["causes"]
        assert ("panic: no line break" in str(cause["evidence"]), result.err) == (True, "")


@pytest.mark.parametrize("name", ["dump", "dump.tar.gz", "dump.zip"])
@pytest.mark.parametrize("form", [each for each in FORMS if "sonobuoy" not in each])
async def test_each_run_has_its_own_log(opened, form, name):
    world = opened(FORMS[form], name)
    assert await world.logs(KEY, "app", previous=False, lines=9) == forms.NOW
    assert await world.logs(KEY, "app", previous=True, lines=1) == "panic: the licence has run out\n"
    with pytest.raises(NotCollected):
        await world.logs(KEY, "absent", previous=False, lines=9)


async def test_a_log_that_names_no_namespace_is_given_to_neither_of_two_namesakes(opened):
    namesake = CRASHED | {"metadata": CRASHED["metadata"] | {"namespace": "test"}}
    world = opened(FORMS["cilium"] | {"more.json": as_json([namesake])})
    with pytest.raises(NotCollected):
        await world.logs(KEY, "app", previous=False, lines=9)


@pytest.mark.parametrize("name", ["dump", "dump.tar"])
async def test_a_long_log_gives_whole_lines_from_its_end(opened, name):
    text = "".join(f"line {number} {'x' * 5000}\n" for number in range(100))
    world = opened(FORMS["sonobuoy"] | {f"podlogs/shop/{POD}/logs/app.txt": text}, name)
    tail = await world.logs(KEY, "app", previous=False, lines=200)
    assert tail.startswith("line 4") and text.endswith(tail)


@pytest.mark.parametrize("form", FORMS)
async def test_an_empty_list_is_collected_and_what_was_not_asked_for_is_not(opened, form):
    world = opened(FORMS[form], "dump.tar")
    assert [await is_whole(world, *each) for each in (("ConfigMap",), ("Pod",), ("Node", ""))] == [True] * 3
    assert [await is_whole(world, each) for each in ("Secret", "ServiceAccount")] == [False] * 2
    assert await is_whole(world, "ConfigMap", "other") == (form == "cilium")


async def test_a_stream_s_empty_list_is_of_the_namespaces_that_it_shows(tmp_path):
    (tmp_path / "dump").write_text(forms.stream())
    world = FilesWorld([Input(str(tmp_path / "dump"))], known_kinds())
    assert [await is_whole(world, "ConfigMap", each) for each in ("shop", "other")] == [True, False]


async def test_a_list_that_spans_namespaces_is_of_all(opened):
    secrets = [printed(obj("v1", "Secret", "a", namespace=each)) for each in ("one", "two")]
    assert await is_whole(opened({"secrets.json": as_json(secrets)}), "Secret", "three")


async def test_what_sonobuoy_filtered_or_was_refused_is_not_collected(opened):
    refused = as_json([{"queryobj": "configmaps", "namespace": "shop", "error": {}}])
    world = opened(FORMS["sonobuoy"] | {"meta/query-time.json": refused}, "refused")
    assert not await is_whole(world, "ConfigMap")
    assert "could not list configmaps" in str(*world.unread_files)
    filtered = {"meta/config.json": as_json({"Filters": {"LabelSelector": "app=web"}})}
    assert not await is_whole(opened(FORMS["sonobuoy"] | filtered, "filtered"), "Pod")


@pytest.mark.parametrize("form", FORMS)
def test_the_time_is_known_where_the_form_says_it(opened, form):
    said = parse_time("2026-01-01T00:00:00Z") if form in ("must-gather", "sonobuoy") else None
    assert opened(FORMS[form]).taken_at == said


def test_a_redacted_bundle_with_kindless_definitions(opened):
    cactus = printed(
        obj(CACTUS.api_version, "Cactus", "a", {"ip": "IP", "peers": {"IP": 1, "TWO": 2}, "at": "IP:80"})
    )
    world = opened(
        {
            "cluster-resources/custom-resource-definitions.json": as_json(
                {"metadata": {}, "items": [bare(printed(crd_for(CACTUS)))]}
            ),
            "cluster-resources/custom-resources/cacti.garden.test/shop.yaml": as_yaml([cactus])
            .replace("IP", "***HIDDEN***")
            .replace("TWO", "***HIDDEN***"),
            "cluster-resources/pods-errors.json": as_json({"shop": "forbidden for https://ann:hunter2@api"}),
        },
        "dump.tar.gz",
    )
    (read,) = (each for key, each in world.loaded.items() if key.kind.plural == "cacti")
    assert read.body()["spec"] == {
        "ip": "***HIDDEN***",
        "peers": {"***HIDDEN***": 2},
        "at": "***HIDDEN***:80",
    }
    assert str(*world.unread_files).endswith("pods-errors.json: forbidden for https://<redacted>@api")


@pytest.mark.parametrize("text", [json.dumps([bare(CRASHED)]), as_yaml(bare(typed(CRASHED, bare(CRASHED))))])
def test_one_file_out_of_a_bundle(cli, tmp_path, text):
    (tmp_path / "Pods.json").write_text(text)
    assert f"pod/{POD}" in cli("triage", "-f", tmp_path / "Pods.json").out


def test_an_archive_s_members_may_be_excluded(cli, tmp_path):
    dump = packed(FORMS["troubleshoot"], tmp_path / "dump.zip")
    assert POD not in cli("get", "pods", "-A", "-f", dump, "--exclude", "pods").out


@pytest.mark.parametrize(
    "words", [["triage"], ["get"], ["explain", "relaystatus/foo"], ["graph", "relaystatus/foo"]]
)
@pytest.mark.parametrize("given", ["as manifests", "as kubectl prints it", "in an archive"])
def test_no_host_that_a_dump_names_is_contacted(cli, tmp_path, counting_server, words, given):
    bodies = [relay(url=counting_server.url), relay_status(status=ready(reason="AsStored"))]
    if given == "as kubectl prints it":
        bodies = [printed(each | {"metadata": each["metadata"] | {"uid": each["kind"]}}) for each in bodies]
    path = tmp_path / "objects.yaml"
    save(path, *bodies)
    if given == "in an archive":
        path = packed({path.name: path.read_text()}, tmp_path / "dump.zip")
    result = cli(*words, "-f", path)
    assert result.code == 0
    assert not counting_server.asked or given == "as manifests"
    if words == ["get"]:
        assert bool(counting_server.asked) == (given == "as manifests")
        assert ("AsStored" in result.out) == (given == "as kubectl prints it")


@pytest.mark.parametrize(
    ("path", "kind", "namespace", "is_its"),
    [
        ("namespaces/shop/secrets.yaml", "Secret", "shop", True),
        ("yamls/namespaced/shop/v1/secrets.yaml", "Secret", "shop", True),
        ("yamls/namespaced/shop/batch/v1/jobs.yaml", "Job", "shop", True),
        ("resources/ns/shop/core_v1_secrets.json", "Secret", "shop", True),
        (f"k8s-secrets-{forms.STAMP}.yaml", "Secret", "shop", True),
        ("namespaces/shop/sealed-secrets.yaml", "Secret", "shop", False),
        ("namespaces/shop/serving.knative.dev/services.yaml", "Service", "shop", False),
        ("resources/ns/shop/serving.knative.dev_v1_services.json", "Service", "shop", False),
        ("yamls/namespaced/shop/longhorn.io/v1beta1/nodes.yaml", "Node", "", False),
        ("not-ready-nodes.json", "Node", "", False),
    ],
)
async def test_an_empty_list_of_no_kind_is_of_the_one_that_its_path_names_exactly(
    opened, path, kind, namespace, is_its
):
    empty = as_json({"apiVersion": "v1", "kind": "List", "items": [], "metadata": {}})
    world = opened({"pods.json": as_json([CRASHED]), path: empty}, "dump.zip")
    assert await is_whole(world, kind, namespace) == is_its


@pytest.mark.parametrize(
    ("path", "namespace", "kind"),
    [
        ("config/pod/shop/web.json", "shop", "Pod"),
        ("config/pod/shop/web-service.json", "shop", "Pod"),
        ("config/pod/jobs/web.json", "jobs", "Pod"),
        ("namespaces/shop/pods/web/web.json", "shop", "Pod"),
        ("config/node/one.example.com.json", "", "Node"),
        ("namespaces/shop/web.json", "shop", None),
        ("config/cacti/shop/web-service.json", "shop", None),
    ],
)
def test_an_object_s_own_name_in_its_path_does_not_tell_its_kind(opened, path, namespace, kind):
    name = path.rpartition("/")[2].removesuffix(".json")
    body = {"metadata": {"name": name, "namespace": namespace, "uid": "1"}}
    world = opened({"pods.json": as_json([CRASHED]), path: as_json(body)}, "dump.zip")
    assert next((key.kind.name for key in world.loaded if key.name == name), None) == kind
    assert bool(world.unread_files) == (kind is None)


def test_what_has_no_namespace_is_not_of_a_kind_that_has(opened):
    settings_of_openshift = as_json({"metadata": {"name": "cluster", "uid": "1"}})
    world = opened({"pods.json": as_json([CRASHED]), "config/ingress.json": settings_of_openshift}, "a.zip")
    assert [key.name for key in world.loaded] == [POD]


@pytest.mark.parametrize("write", [as_json, lambda value: "---\n" + as_yaml(value)])
async def test_a_list_for_each_of_two_namespaces_is_not_of_all(opened, write):
    secrets = [printed(obj("v1", "Secret", "a", namespace=each)) for each in ("one", "two")]
    world = opened({"secrets.yaml": "".join(write(typed(each, each)) for each in secrets)})
    assert [await is_whole(world, "Secret", each) for each in ("one", "two", "three")] == [True, True, False]
    assert await is_whole(
        opened({"secrets.yaml": write(typed(secrets[0], *secrets))}, "a"), "Secret", "three"
    )


@pytest.mark.parametrize(("folder", "read"), [("yamls/namespaced/shop/v1", ""), ("shop", "null")])
def test_rancher_s_word_for_an_empty_value_is_read_as_one(opened, folder, read):
    spec = {"storageClassName": "null", "accessModes": ["null"], "volumeName": "null-1"}
    claim = printed(obj("v1", "PersistentVolumeClaim", "data", spec))
    text = as_yaml(typed(claim, claim)).replace("'", '"')
    (found,) = opened({f"{folder}/persistentvolumeclaims.yaml": text}, "dump.zip").loaded.values()
    assert found.body()["spec"] == {"storageClassName": read, "accessModes": [read], "volumeName": "null-1"}


async def test_an_insights_archive_has_its_logs(opened):
    logs = f"config/pod/shop/logs/{POD}/app"
    world = opened(
        {
            f"config/pod/shop/{POD}.json": as_json(CRASHED),
            f"{logs}_current.log": forms.timed(forms.NOW),
            f"{logs}_previous.log": forms.timed(forms.BEFORE),
        },
        "insights.tar.gz",
    )
    read = [await world.logs(KEY, "app", previous=each, lines=10) for each in (False, True)]
    assert [each.strip() for each in read] == [forms.NOW.strip(), forms.BEFORE.strip()]


def test_an_item_with_no_kind_takes_it_from_its_self_link(opened):
    def item(name, link):
        printed_by_a_server = {"uid": name, "resourceVersion": "7", "selfLink": link}
        return {"metadata": {"name": name, "namespace": "shop", **printed_by_a_server}}

    items = [
        item(POD, f"/api/v1/namespaces/shop/pods/{POD}"),
        item("web", "/apis/apps/v1/namespaces/shop/deployments/web"),
    ]
    of_another_group = item("other", "/apis/serving.knative.dev/v1/namespaces/shop/services/other")
    world = opened({"saved.json": json.dumps(items), "more.json": json.dumps([of_another_group])})
    assert sorted(map(str, world.loaded)) == ["deployment/web", f"pod/{POD}"]
