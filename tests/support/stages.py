"""Each world, with a way to change it from outside, as its users would."""

from contextlib import asynccontextmanager

import pytest

from swcctl.registry import known_kinds
from swcctl.worlds.files.manifests import Input
from swcctl.worlds.files.world import FilesWorld
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.world import KubernetesWorld
from tests.support.bodies import key_of, save
from tests.support.kcp import ADMIN, INNER, PROVIDER, TEAM, TENANT, world_at


class FilesStage:
    home, team = "root", "root:team"

    def __init__(self, folder):
        self._file, self._bodies = folder / "objects.yaml", {}
        self.world = FilesWorld([Input(str(folder))], known_kinds())

    async def put(self, *bodies):
        self._bodies |= {key_of(body): body for body in bodies}
        await self._save()

    async def remove(self, body):
        del self._bodies[key_of(body)]
        await self._save()

    async def _save(self):
        save(self._file, {"apiVersion": "v1", "kind": "List", "items": [*self._bodies.values()]})
        await self.world.reload()


class KubernetesStage:
    home, team = "root", "root:team"

    def __init__(self, cluster):
        self._cluster = cluster
        self.world = KubernetesWorld(ApiClient(load_credentials(str(cluster.kubeconfig), None)))

    async def put(self, *bodies):
        self._cluster.apply(*bodies)

    async def remove(self, body):
        key = key_of(body)
        self._cluster.delete(key.kind, key.name, key.namespace)


class KcpStage:
    """On a real kcp or the double. Its world is connected later, once there is an event loop."""

    def __init__(self, server, kubeconfig, home="root", team=TEAM):
        self._server, self.kubeconfig, self.home, self.team = server, kubeconfig, home, team

    async def put(self, *bodies):
        self._server.put(*bodies)

    async def remove(self, body):
        self._server.remove(body)


def _set_stage(request, tmp_path):
    if request.param == "files":
        return FilesStage(tmp_path)
    if request.param == "kubernetes":
        return KubernetesStage(request.getfixturevalue("cluster"))
    if request.param == "kcp-double":
        double = request.getfixturevalue("kcp_double")
        double.bind("root", "a")
        double.bind(TEAM, "b")
        double.advertise("a", "b")
        return KcpStage(double, double.kubeconfig)
    kcp, user = request.getfixturevalue("kcp"), request.param.removeprefix("kcp-")
    places = (TEAM, INNER) if user == TENANT else ("root", TEAM)
    return KcpStage(kcp, kcp.kubeconfig(user, places[0]), *places)


@pytest.fixture(params=["files", "kubernetes"])
def _stage(request, tmp_path):
    return _set_stage(request, tmp_path)


@pytest.fixture(
    params=["files", "kubernetes", "kcp-double", *(f"kcp-{u}" for u in (ADMIN, PROVIDER, TENANT))]
)
def _any_stage(request, tmp_path):
    return _set_stage(request, tmp_path)


@pytest.fixture
async def stage(_stage):
    yield _stage
    await _stage.world.close()


@pytest.fixture
async def any_stage(_any_stage):
    """`stage`, and kcp too, where objects can only be in `home` and `team`, and there are no Pods."""
    async with _connected(_any_stage):
        yield _any_stage


@pytest.fixture(params=["files", "kubernetes", f"kcp-{TENANT}"])
def _child_stage(request, tmp_path):
    return _set_stage(request, tmp_path)


@pytest.fixture
async def child_stage(_child_stage):
    """The worlds in which ConfigMaps and Secrets can be applied."""
    async with _connected(_child_stage):
        yield _child_stage


@asynccontextmanager
async def _connected(stage):
    if isinstance(stage, KcpStage):
        async with world_at(stage.kubeconfig) as stage.world:
            yield
    else:
        yield
        await stage.world.close()
