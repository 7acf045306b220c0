import secrets
from contextlib import asynccontextmanager

import msgspec
import pytest

from examples.operators import website
from swcctl.model.keys import Key
from swcctl.model.objects import merge_patch, parse_object
from swcctl.model.selectors import Scope
from swcctl.runtime.options import ManagerOptions, SettingsGroup
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.world import KubernetesWorld
from tests.sdk import copier, keeper, operators, teams
from tests.sdk.accounts import account_for
from tests.support.rig import running
from tests.support.waiting import eventually

CONTROLLERS = {"website": website, "kit": operators, "copier": copier, "keeper": keeper, "teams": teams}


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.accounts = _Accounts(control_plane)
    return control_plane


class _Accounts(dict):
    def __init__(self, plane):
        self._plane = plane

    def __missing__(self, name):
        self[name] = account_for(self._plane, CONTROLLERS[name].__file__)
        return self[name]


class Site:
    """A namespace in some world, changed from outside the controller."""

    def __init__(self):
        self.namespace, self.writes = f"n{secrets.token_hex(4)}", []

    def body(self, kind, name, **fields):
        metadata = {"name": name, "namespace": self.namespace, **fields.pop("metadata", {})}
        return {"apiVersion": kind._kind.api_version, "kind": kind._kind.name, "metadata": metadata, **fields}

    @asynccontextmanager
    async def running(self, name, controller=None):
        """With `controller`, that runs in place of the named one, under the same account."""
        async with self.world(name) as world:
            for method in ("apply_child", "delete_child", "write_status", "patch"):
                setattr(world, method, self._counted(method, getattr(type(world), method), world))
            options = ManagerOptions(Scope(namespace=self.namespace))
            async with running(
                world, {controller or CONTROLLERS[name].reconcile: SettingsGroup()}, options
            ) as rig:
                yield rig

    def _counted(self, name, method, world):
        def counted(subject, *args):
            self.writes.append((name, str(getattr(subject, "key", subject))))
            return method(world, subject, *args)

        return counted

    async def reaches(self, kind, name, reason):
        """The Ready condition, once it gives this reason for the current generation."""

        def current():
            body = self.get(kind, name)
            conditions = body.get("status", {}).get("conditions", ())
            ready = next((each for each in conditions if each["type"] == "Ready"), {})
            generation = body["metadata"].get("generation", 1)
            return (ready.get("reason"), ready.get("observedGeneration")) == (reason, generation) and ready

        return await eventually(current)


class InMemory(Site):
    def __init__(self):
        super().__init__()
        self._world = MemoryWorld(())

    @asynccontextmanager
    async def world(self, _):
        yield self._world

    def get(self, kind, name):
        held = self._world._held(Key(kind._kind, name, namespace=self.namespace))
        return held and held.body()

    def put(self, kind, name, **fields):
        self._world.apply(parse_object(kind._kind, msgspec.json.encode(self.body(kind, name, **fields))))

    def patch(self, kind, name, **patch):
        held = self._world._held(Key(kind._kind, name, namespace=self.namespace))
        self._world._store(held, merge_patch(held.body(), patch))

    def delete(self, kind, name):
        self._world.delete(Key(kind._kind, name, namespace=self.namespace))


class OnACluster(Site):
    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        plane.add_namespace(self.namespace)

    @asynccontextmanager
    async def world(self, name):
        world = KubernetesWorld(ApiClient(load_credentials(str(self.plane.accounts[name]), None)))
        try:
            yield world
        finally:
            await world.close()

    def get(self, kind, name):
        return self.plane.get(kind._kind, name, self.namespace)

    def put(self, kind, name, **fields):
        for each, module in CONTROLLERS.items():
            if module.reconcile.kind == kind._kind:
                assert self.plane.accounts[each]
        self.plane.apply(self.body(kind, name, **fields))

    def patch(self, kind, name, **patch):
        self.plane.patch(kind._kind, name, patch, self.namespace)

    def delete(self, kind, name):
        self.plane.delete(kind._kind, name, self.namespace)


@pytest.fixture
def on_a_cluster(plane):
    return OnACluster(plane)


@pytest.fixture(params=["files", "cluster"])
def site(request):
    return InMemory() if request.param == "files" else request.getfixturevalue("on_a_cluster")
