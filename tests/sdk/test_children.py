"""The rules for children, in memory and on a real control plane under exactly the RBAC that is printed."""

import pytest

from examples.operators import website
from examples.operators.website import Website
from swcctl.model.annotations import APPLIED
from swcctl.model.keys import Key
from swcctl.sdk import ConfigMap, Deployment, Secret, Service
from tests.sdk import operators
from tests.sdk.operators import Kit
from tests.support.waiting import eventually, until

SPEC = {"image": "nginx:1", "expose": True}
TOKEN = "hunter2-4f9a"
RECORDED = "what follows includes the recording"


def child_writes(site):
    return [each for each in site.writes if each[0].endswith("_child")]


async def test_children_have_a_controller_and_a_settled_parent_writes_nothing_even_after_a_restart(site):
    site.put(Website, "blog", spec=SPEC)
    async with site.running("website") as rig:
        await site.reaches(Website, "blog", "Waiting")
        for kind in (Deployment, Service):
            (owner,) = site.get(kind, "blog")["metadata"]["ownerReferences"]
            assert (owner["name"], owner["controller"]) == ("blog", True)
        passes = len(rig.reports)
        site.patch(Deployment, "blog", metadata={"labels": {"theirs": "a"}})
        await eventually(lambda: len(rig.reports) > passes)
        await rig.settle()
    assert child_writes(site) == [("apply_child", "deployment/blog"), ("apply_child", "service/blog")]
    site.writes.clear()
    async with site.running("website") as rig:
        assert (len(rig.reports) > 0, site.writes) == (True, [])


async def test_what_the_server_defaults_or_rewrites_is_no_drift(on_a_cluster):
    container = {
        "name": "a",
        "image": "a",
        "args": ["x"],
        "env": [],
        "ports": [{"containerPort": 80}, {"containerPort": 81}],
        "resources": {"limits": {"cpu": "1000m", "memory": 1024}},
        "securityContext": {},
        "stdin": False,
    }
    pod = {
        "metadata": {"labels": {"a": "b"}, "finalizers": ["a.b/c"]},
        "spec": {"containers": [container], "nodeSelector": {"a": "b"}},
    }
    on_a_cluster.put(
        Kit,
        "k",
        spec={"deployment": {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": pod}},
    )
    for _ in range(2):
        async with on_a_cluster.running("kit"):
            await on_a_cluster.reaches(Kit, "k", "Ready")
    assert child_writes(on_a_cluster) == [("apply_child", "deployment/k")]


async def test_a_deleted_child_comes_back_drift_is_undone_and_others_fields_stay(site):
    site.put(Website, "blog", spec=SPEC)
    async with site.running("website"):
        uid = site.get(Service, "blog")["metadata"]["uid"]
        site.delete(Service, "blog")
        await eventually(
            lambda: (site.get(Service, "blog") or {"metadata": {"uid": uid}})["metadata"]["uid"] != uid
        )
        site.patch(Deployment, "blog", spec={"replicas": 5, "minReadySeconds": 7})
        await eventually(lambda: site.get(Deployment, "blog")["spec"]["replicas"] == 1)
        containers = [{"name": "web", "image": "other"}, {"name": "sidecar", "image": "theirs"}]
        site.patch(Deployment, "blog", spec={"template": {"spec": {"containers": containers}}})

        def images():
            return [
                each["image"]
                for each in site.get(Deployment, "blog")["spec"]["template"]["spec"]["containers"]
            ]

        await eventually(lambda: images() == ["nginx:1", "theirs"])
        assert site.get(Deployment, "blog")["spec"]["minReadySeconds"] == 7


async def test_a_removed_field_comes_back_and_one_that_is_no_longer_stated_goes(site):
    site.put(Kit, "k", spec={"maps": {"m": {"data": {"a": "1", "b": "2"}}}})
    async with site.running("kit"):
        site.patch(ConfigMap, "m", data={"a": None, "theirs": "3"})
        await eventually(lambda: "a" in site.get(ConfigMap, "m")["data"])
        site.patch(Kit, "k", spec={"maps": {"m": {"data": {"b": None}}}})
        await eventually(lambda: site.get(ConfigMap, "m")["data"] == {"a": "1", "theirs": "3"})


async def test_anothers_object_is_never_adopted_changed_or_deleted(site):
    site.put(Service, "blog", spec={"ports": [{"port": 9}]})
    before = site.get(Service, "blog")
    site.put(Website, "blog", spec=SPEC)
    async with site.running("website") as rig:
        ready = await site.reaches(Website, "blog", "NameTaken")
        assert ("service/blog" in ready["message"], rig.reports[-1].verdict.health) == (True, "blocked")
        site.patch(Website, "blog", spec={"expose": False})
        await site.reaches(Website, "blog", "Waiting")
        assert site.get(Service, "blog") == before
        site.patch(Website, "blog", spec={"expose": True})
        await site.reaches(Website, "blog", "NameTaken")
        site.delete(Service, "blog")
        await site.reaches(Website, "blog", "Waiting")


async def test_an_unwanted_child_is_deleted_and_the_rest_go_with_their_parent(site):
    for name in ("blog", "shop"):
        site.put(Website, name, spec=SPEC)
    async with site.running("website"):
        site.patch(Website, "blog", spec={"expose": False})
        await eventually(lambda: site.get(Service, "blog") is None)
        assert site.get(Service, "shop")
        site.delete(Website, "shop")
        await eventually(lambda: not (site.get(Service, "shop") or site.get(Deployment, "shop")))
        assert site.get(Deployment, "blog")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"then": "raise"}, "ReconcileError"),
        ({"then": "wait"}, "Waiting"),
        ({"then": "fail"}, "Asked"),
        ({"needs": "gone"}, "NotFound"),
    ],
)
async def test_a_pass_that_failed_or_waited_deletes_nothing(site, change, reason):
    site.put(Kit, "k", spec={"maps": {"m": {}}})
    async with site.running("kit"):
        await site.reaches(Kit, "k", "Ready")
        site.patch(Kit, "k", spec={"maps": {"m": None}, **change})
        await site.reaches(Kit, "k", reason)
        assert site.get(ConfigMap, "m")
        site.patch(Kit, "k", spec={"then": "ready", "needs": ""})
        await eventually(lambda: site.get(ConfigMap, "m") is None)


async def test_an_owner_in_another_namespace_is_refused(site):
    site.put(Kit, "k", spec={"maps": {"m": {"metadata": {"namespace": "default"}}}})
    async with site.running("kit"):
        ready = await site.reaches(Kit, "k", "ReconcileError")
    assert ("no owner in another namespace" in ready["message"], child_writes(site)) == (True, [])


async def test_a_child_that_the_server_refuses_shows_in_the_status(on_a_cluster):
    site = on_a_cluster
    site.put(Kit, "k", spec={"maps": {"old": {}}})
    async with site.running("kit"):
        for fields, words in (
            ({"data": {"not a key": "1"}}, "not a key"),
            ({"data": None, "dta": {"a": "1"}}, ".dta"),
        ):
            site.patch(Kit, "k", spec={"maps": {"old": None, "m": fields}})
            ready = await site.reaches(Kit, "k", "ChildRefused")
            assert ("create configmap/m in namespace" in ready["message"], words in ready["message"]) == (
                True,
                True,
            )
        assert site.get(ConfigMap, "old")
        site.patch(Kit, "k", spec={"maps": {"m": {"dta": None}}})
        await site.reaches(Kit, "k", "Ready")


@pytest.mark.parametrize("then", ["random", "random name"])
async def test_a_child_that_differs_on_every_pass_is_not_written_for_ever(site, then):
    site.put(Kit, "k", spec={"then": then})
    async with site.running("kit"):
        await site.reaches(Kit, "k", "Unsettled")
    assert len(child_writes(site)) < 25


async def test_keeping_anothers_object_is_blocked(site):
    site.put(ConfigMap, "theirs")
    site.put(Kit, "k", spec={"then": "keep"})
    async with site.running("kit"):
        await site.reaches(Kit, "k", "NameTaken")


async def test_waiting_for_a_config_map_ends_and_cannot_be_swallowed(site):
    site.put(Kit, "k", spec={"needs": "settings"})
    async with site.running("kit") as rig:
        await site.reaches(Kit, "k", "NotFound")
        site.put(ConfigMap, "settings", data={"a": "1"})
        await site.reaches(Kit, "k", "Ready")
    assert site.get(Kit, "k")["status"]["seen"] == "1"
    assert "Swallowed" not in {report.verdict.reason for report in rig.reports}


async def test_a_secret_is_read_and_followed(site):
    site.put(Kit, "k", spec={"copies": "source"})
    site.put(Secret, "source", stringData={"other": "x"})
    async with site.running("kit") as rig:
        await site.reaches(Kit, "k", "KeyNotFound")
        for token in (TOKEN, "rotated-77"):
            site.put(Secret, "source", stringData={"token": token})
            await eventually(lambda: token in str(site.get(ConfigMap, "leak")))  # noqa: B023
        await rig.settle()
        copy = Key(Secret._kind, "k", namespace=site.namespace)
        assert (await rig.manager.engine.cache.world.secret_values(copy))["token"] == b"rotated-77"
    assert site.get(Kit, "k")["status"]["conditions"][0]["message"] == "copied <redacted>"


@pytest.mark.parametrize("then", ["ready", "raise"])
def test_its_value_reaches_no_log_diff_event_or_recording(cli, start, on_a_cluster, tmp_path, then):
    site, said = on_a_cluster, ""
    site.put(Kit, "k", spec={"copies": "source"})
    site.put(Secret, "source", stringData={"token": "the-old-one"})
    on = ["--load", operators.__file__, "--kubeconfig", site.plane.accounts["kit"], "-n", site.namespace]
    assert cli("reconcile-once", *on).code == 0
    site.put(Secret, "source", stringData={"token": TOKEN})
    site.patch(Kit, "k", spec={"then": then})
    for command in (
        "explain kit/k",
        f"explain kit/k -o json --record {tmp_path / 'r.yaml'}",
        "reconcile-once --dry-run -o diff",
    ):
        result = cli(*command.split(), *on)
        said += result.out + result.err
    run, said = start("run", *on, "-v"), said + RECORDED
    run.logs("bad <redacted>" if then == "raise" else "copied <redacted>")
    until(
        lambda: (
            "<redacted>" in (events := site.plane.kubectl("get", "events", "-n", site.namespace)) and events
        )
    )
    said += (
        run.log
        + (tmp_path / "r.yaml").read_text()
        + site.plane.kubectl("get", "events,kits", "-o", "yaml", "-n", site.namespace)
    )
    assert ("<redacted>" in said, TOKEN in said, "the-old-one" in said.partition(RECORDED)[0]) == (
        True,
        False,
        False,
    )


def test_the_website_becomes_ready_with_its_pods_and_explains_itself_until_then(cli, start, on_a_cluster):
    site, plane = on_a_cluster, on_a_cluster.plane
    plane.add_node("one")
    load = ["--load", website.__file__, "-n", site.namespace]
    site.put(Website, "blog", spec={"image": "nginx:1"})
    assert site.get(Website, "blog")["spec"] == {"image": "nginx:1", "replicas": 1, "expose": False}
    run = start("run", *load, "--kubeconfig", plane.accounts["website"])
    (pod,) = plane.pods(site.namespace)
    plane.run_pod(pod, phase="Pending", state={"waiting": {"reason": "ImagePullBackOff"}})
    admin = [*load, "--kubeconfig", plane.kubeconfig]
    (root,) = cli("explain", "website/blog", *admin, "-o", "json").json["rootCauses"]
    assert (root["name"], root["reason"]) == (pod["metadata"]["name"], "ImagePullBackOff")
    plane.run_pod(pod)
    assert cli("wait", "website/blog", *admin).code == 0
    site.patch(Website, "blog", spec={"image": "nginx:2"})
    until(lambda: site.get(Website, "blog")["status"]["observedGeneration"] == 2)
    assert site.get(Website, "blog")["status"]["conditions"][0]["status"] == "False"
    assert (run.stop(), "ERROR" in run.log, "WARN" in run.log) == (0, False, False)


def test_a_recording_of_a_settled_parent_is_settled_and_holds_no_digest(cli, on_a_cluster, tmp_path):
    site, recording = on_a_cluster, tmp_path / "recorded.yaml"
    container = {
        "name": "a",
        "image": "a",
        "args": ["-x"],
        "env": [{"name": "A", "value": "b"}],
        "ports": [{"containerPort": 80}],
    }
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": pod}
    site.put(Kit, "k", spec={"deployment": spec, "maps": {"m": {"data": {"a": "1"}}}})
    load = ["--load", operators.__file__, "-n", site.namespace]
    on = [*load, "--kubeconfig", site.plane.accounts["kit"]]
    cli("reconcile-once", *on)
    cli("explain", "kit/k", *on, "--record", recording)
    replayed = cli("explain", "kit/k", *load, "-f", recording, "-o", "json").json
    assert (replayed["health"], replayed["children"], replayed["changed"]) == ("ready", [], False)
    assert site.get(Deployment, "k")["metadata"]["annotations"][APPLIED] not in recording.read_text()


def test_a_dry_run_shows_what_would_be_created_changed_and_deleted(cli, on_a_cluster, tmp_path):
    site = on_a_cluster
    site.put(Website, "blog", spec=SPEC)
    on = ["--load", website.__file__, "--kubeconfig", site.plane.accounts["website"], "-n", site.namespace]
    assert "+ create deployment/blog" in cli("reconcile-once", *on, "--dry-run", "-o", "diff").out
    assert site.get(Deployment, "blog") is None
    assert cli("reconcile-once", *on).code == 0
    site.patch(Website, "blog", spec={"image": "nginx:2", "expose": False})
    dump = tmp_path / "dump.yaml"
    dump.write_text(site.plane.kubectl("get", "websites,deploy,svc", "-n", site.namespace, "-o", "yaml"))
    cli("explain", "website/blog", *on, "--record", tmp_path / "recorded.yaml")
    for world in (on, [*on[:2], "-f", dump], [*on[:2], "-f", tmp_path / "recorded.yaml"]):
        for command in (["reconcile-once", "--dry-run", "-o", "diff"], ["explain", "website/blog"]):
            lines = [line.strip() for line in cli(*command, *world).out.splitlines()]
            assert lines[lines.index("~ change deployment/blog") + 1 :][:2] == [
                '~ spec.template.spec.containers[web].image: "nginx:1" → "nginx:2"',
                "- delete service/blog",
            ]
    assert site.get(Service, "blog")
