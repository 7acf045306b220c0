"""The real engine and manager, in the test's own process."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime

from swcctl.model.errors import NotServed
from swcctl.registry import known_kinds
from swcctl.runtime.cache import Cache
from swcctl.runtime.engine import Engine
from swcctl.runtime.manager import Manager
from swcctl.runtime.options import Environment, ManagerOptions
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.world import Broken
from tests.support.bodies import as_object, key_of
from tests.support.waiting import eventually

NOW = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)


class Memory(MemoryWorld):
    """The files world without the files. `faults` maps a kind to the error that reading it gives."""

    def __init__(self, *bodies, faults=None):
        super().__init__(known_kinds())
        self.faults = faults or {}
        self.writes = []
        self._manifests = {}
        self.put(*bodies)

    def put(self, *bodies):
        for obj in map(as_object, bodies):
            self.apply(obj, self._manifests.get(obj.key))
            self._manifests[obj.key] = obj

    def remove(self, *bodies):
        for key in map(key_of, bodies):
            self._manifests.pop(key, None)
            self.delete(key)

    def stored(self, body):
        """The object as it is now, or None."""
        return self._held(key_of(body))

    def status(self, body):
        return obj.status() if (obj := self.stored(body)) else None

    async def get(self, key):
        self._fail(key.kind)
        return await super().get(key)

    async def list(self, selection):
        self._fail(selection.kind)
        return await super().list(selection)

    async def watch(self, selection, emit):
        if error := self.faults.get(selection.kind):
            emit(Broken(error))
        else:
            await super().watch(selection, emit)

    async def write_status(self, obj, status, manager):
        self.writes.append(("status", obj.key))
        return await super().write_status(obj, status, manager)

    async def patch(self, obj, patch, manager):
        self.writes.append(("patch", obj.key))
        return await super().patch(obj, patch, manager)

    def _fail(self, kind):
        if error := self.faults.get(kind):
            raise error


def unserved(*kinds):
    return {kind: NotServed(f"{kind.resource} is not served") for kind in kinds}


@asynccontextmanager
async def one_shot(world, settings, **environment):
    """An engine as `explain` has it. `settings` maps each controller to its settings."""
    environment = Environment(**{"one_shot": True, "from_files": True, **environment})
    engine = Engine(Cache(world), settings, environment, clock=lambda: NOW)
    try:
        yield engine
    finally:
        await engine.close()


async def decide(controller, body, *others, settings=None, faults=None, function="decide", **environment):
    """The trace of one reconcile of `body` among `others`, or of another `function` of the reconciler."""
    world = Memory(body, *others, faults=faults)
    async with one_shot(world, {controller: settings or controller.settings()}, **environment) as engine:
        return await engine.settled(
            getattr(engine.reconcilers[controller.kind], function), world.stored(body)
        )


class Rig:
    def __init__(self, manager):
        self.manager = manager
        self.reports = []
        manager.listeners.append(self.reports.append)

    async def settle(self):
        """Return once every watch has answered and no work is left, delays aside."""
        cache = self.manager.engine.cache
        await eventually(lambda: all(part.state != "unsynced" for _, _, part in cache.parts()))
        await self.manager.settle()

    def passes(self, body):
        key = key_of(body)
        return [report for report in self.reports if report.key == key]

    async def reaches(self, body, reason):
        """Wait until the object's latest pass gives `reason`, and return that report."""
        await eventually(lambda: [each.verdict.reason for each in self.passes(body)[-1:]] == [reason])
        return self.passes(body)[-1]


@asynccontextmanager
async def running(world, settings, options=None, **environment):
    """A manager as `run` has it, already settled."""
    environment = Environment(**{"from_files": world.has_manifests, **environment})
    engine = Engine(Cache(world), settings, environment)
    engine.cache.watch(engine.watches(engine.reconcilers))
    rig = Rig(Manager(engine, options or ManagerOptions()))
    try:
        await rig.manager.lead()
        await rig.settle()
        yield rig
    finally:
        await rig.manager.stop()
        await engine.close()
