"""Logs through a real API server, of Pods that the real controllers made. The kubelet is a double."""

import pytest

from swcctl.model.errors import Forbidden, Rejected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.kubernetes.client import Timeouts
from swcctl.worlds.kubernetes.logs import MAX_LOG_BYTES
from swcctl.worlds.overlay import OverlayWorld
from swcctl.worlds.world import Selection
from tests.support.backends import Kubelet
from tests.support.control_plane import NODE, POD
from tests.support.kube_doubles import both_transports
from tests.support.waiting import until

DEPLOYMENT = Kind("apps", "Deployment", "deployments", "v1", namespaced=True)


@pytest.fixture(scope="module")
def kubelet(control_plane):
    with Kubelet(control_plane) as kubelet:
        control_plane.add_node("one", kubelet=kubelet)
        yield kubelet


@pytest.fixture(scope="module")
def pod(control_plane, kubelet):
    labels, containers = {"app": "web"}, [{"name": "app", "image": "web:1"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    control_plane.add_namespace("shop")
    control_plane.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web", "namespace": "shop"},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
    )
    (made,) = control_plane.pods("shop")
    control_plane.run_pod(made)
    until(lambda: control_plane.get(DEPLOYMENT, "web", "shop")["status"].get("readyReplicas"))
    return Key(POD, made["metadata"]["name"], namespace="shop")


@pytest.fixture
def world(control_plane, connect):
    return connect(control_plane.kubeconfig, Timeouts(logs=2))


@both_transports
async def test_the_last_lines_of_this_run_or_the_one_before(world, kubelet, pod):
    kubelet.logs, kubelet.previous_logs = {"app": b"one\ntwo\nthr\xffee\n"}, {"app": b"panic\n"}
    assert await world.logs(pod, "app", previous=False, lines=2) == "two\nthr\ufffdee\n"
    assert await OverlayWorld(world, {}, POD, "files").logs(pod, "app", previous=True, lines=2) == "panic\n"


async def test_the_limit_drops_the_oldest_lines(world, kubelet, pod):
    kubelet.logs = {"app": (b"x" * 9999 + b"\n") * 400 + b"the end\n"}
    log = await world.logs(pod, "app", previous=False, lines=500)
    assert log.endswith("x\nthe end\n")
    assert MAX_LOG_BYTES / 4 < len(log) < MAX_LOG_BYTES
    kubelet.logs = {"app": b"x" * 3 * MAX_LOG_BYTES}
    assert len(await world.logs(pod, "app", previous=False, lines=500)) == MAX_LOG_BYTES


async def test_refusals_have_the_servers_words(world, kubelet, pod):
    kubelet.logs, kubelet.previous_logs = {"app": None}, {}
    for key, container, previous, words in [
        (pod, "other", False, "container other is not valid for pod"),
        (pod, "app", True, 'previous terminated container "app"'),
        (Key(POD, "gone", namespace="shop"), "app", False, 'pods "gone" not found'),
        (pod, "app", False, "no answer in time"),
    ]:
        with pytest.raises(WorldError, match=words):
            await world.logs(key, container, previous=previous, lines=5)
    with pytest.raises(Rejected, match="node/one is not a Pod"):
        await world.logs(Key(NODE, "one"), "app", previous=False, lines=5)


async def test_a_user_of_one_namespace_reads_only_there(control_plane, connect, kubelet, pod):
    kubelet.logs = {"app": b"hello\n"}
    world = connect(control_plane.kubeconfig_in("shop"))
    assert [obj.key for obj in (await world.list(Selection(POD, namespace="shop"))).objects] == [pod]
    assert await world.logs(pod, "app", previous=False, lines=5) == "hello\n"
    with pytest.raises(Forbidden, match="pods/log"):
        await world.logs(Key(POD, "web", namespace="default"), "app", previous=False, lines=5)


async def test_files_have_no_logs():
    with pytest.raises(Unavailable, match=r"there are no logs in dump\.yaml"):
        await MemoryWorld([], "dump.yaml").logs(Key(POD, "web"), "app", previous=False, lines=5)
