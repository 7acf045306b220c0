"""Each world, with a way to change it from outside, as its users would."""

import pytest

from controllers.registry import known_kinds
from controllers.worlds.files.manifests import Input
from controllers.worlds.files.world import FilesWorld
from controllers.worlds.kubernetes.client import ApiClient
from controllers.worlds.kubernetes.credentials import load_credentials
from controllers.worlds.kubernetes.world import KubernetesWorld
from tests.support.bodies import key_of, save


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
        save(self._file, *self._bodies.values())
        await self.world.reload()


class KubernetesStage:
    home, team = "root", "root:team"

    def __init__(self, cluster):
        self._cluster = cluster
        self.world = KubernetesWorld(ApiClient(load_credentials(str(cluster.kubeconfig), None), busy=True))

    async def put(self, *bodies):
        self._cluster.apply(*bodies)

    async def remove(self, body):
        key = key_of(body)
        self._cluster.delete(key.kind, key.name, key.namespace)


@pytest.fixture(params=["files", "kubernetes"])
def _stage(request, tmp_path):
    if request.param == "files":
        return FilesStage(tmp_path)
    return KubernetesStage(request.getfixturevalue("cluster"))


@pytest.fixture
async def stage(_stage):
    yield _stage
    await _stage.world.close()
