"""A cluster in memory, in which a test plays everyone but the controllers."""

import builtins
import os
import weakref
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Self, TypeVar

import msgspec

from swcctl.diagnose.recording.replay import ReplayWorld, recording_among
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, merge_patch, without_nulls
from swcctl.model.times import parse_time
from swcctl.runtime.controller import Controller, Event
from swcctl.runtime.engine import Trace
from swcctl.runtime.options import Environment, SettingsGroup
from swcctl.sdk.kinds import Secret, SecretValues, checked_kind
from swcctl.sdk.resource import Resource
from swcctl.sdk.results import Result, of_verdict
from swcctl.testing.clock import ClockedLoop
from swcctl.testing.faults import Fake, Refusal, RefusingWorld
from swcctl.testing.operator import Operator
from swcctl.testing.statuses import ready_status
from swcctl.testing.validation import refusal
from swcctl.worlds.files.manifests import Input, Manifests
from swcctl.worlds.world import Selection

R = TypeVar("R", bound=Resource)
T = TypeVar("T")

_START = datetime(2026, 1, 1, tzinfo=UTC)
_MANAGER = "test"

_abandoned: list[Operator] = []
"""The operators of garbage-collected clusters. They are stopped later, since collection may run anywhere."""


def _close_abandoned() -> None:
    while _abandoned:
        _abandoned.pop().close()


class Cluster:
    """Runs these controllers, and no others: a Deployment gets no Pods, and no status until `make_ready`.

    Each call that changes something reconciles until nothing is left to do, and raises whatever a
    controller's function raised. The clock starts at `now`, by default 2026-01-01 00:00 UTC, and only
    `advance` moves it. An `sdk.External` is really applied and deleted, unless it is given to `fake`.
    """

    def __init__(
        self,
        *controllers: Controller[Any],
        now: datetime | None = None,
        settings: Sequence[SettingsGroup] = (),
    ) -> None:
        self._open(_checked(controllers), now, None, settings)

    @classmethod
    def replay(
        cls, path: str | os.PathLike[str], /, *controllers: Controller[Any], now: datetime | None = None
    ) -> Self:
        """Start from a recording of `explain --record`, at its time, or from any manifests or dump.

        These may describe production, so no `sdk.External` is ever applied or deleted.
        """
        __tracebackhide__ = True
        known = [each.kind for each in _checked(controllers)]
        known += [watch.kind for each in controllers for watch in each.watches if watch.kind not in known]
        self = cls.__new__(cls)
        self._open(controllers, now, [*Manifests([Input(os.fspath(path))], known).read().values()])
        return self

    def _open(
        self,
        controllers: tuple[Controller[Any], ...],
        now: datetime | None,
        replayed: builtins.list[Object] | None,
        settings: Sequence[SettingsGroup] = (),
    ) -> None:
        __tracebackhide__ = True
        _close_abandoned()
        recording = recording_among(replayed or ())
        now = now or (parse_time(recording.at) if recording else None) or _START
        loop = self._loop = ClockedLoop(now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC))
        self._controllers = {each.kind: each for each in controllers}
        self._world = RefusingWorld([*self._controllers], clock=lambda: loop.now)
        self._world.serve([*self._controllers])
        self._fakes: dict[str, Any] = {}
        for obj in replayed or ():
            self._world.apply(obj)
        world = ReplayWorld(self._world, recording) if recording else self._world
        environment = Environment(from_files=True, replay=replayed is not None, fakes=self._fakes)
        self._operator = Operator(controllers, settings, world, environment, loop)
        weakref.finalize(self, _abandoned.append, self._operator).atexit = False
        self._operator.settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._operator.close()

    # Changing

    def apply(self, kind: type[R], name: str, /, *, namespace: str = "default", **fields: Any) -> R:
        """Create an object or apply it anew, with top-level fields such as `spec`, by their JSON names.

        Returns it as the controllers have left it.
        """
        __tracebackhide__ = True
        live, given = self._find(kind, name, namespace), without_nulls(_as_json(fields))
        place = namespace if kind._kind.namespaced else ""
        key = live.key if live else Key(kind._kind, name, namespace=place)
        head = {"apiVersion": key.kind.api_version, "kind": key.kind.name}
        body = merge_patch(head | given, {"metadata": {"name": name, "namespace": place or None}})
        self._check(key, body, given, live)
        applied = _at_once(self._world.apply_child(key, body, _MANAGER, live))
        self._settle_with(applied, given.get("status"))
        return self.get(kind, name, namespace=namespace)

    def patch(self, kind: type[Resource], name: str, /, *, namespace: str = "default", **fields: Any) -> None:
        """Make someone else's change, to the `status` too. Maps merge, lists replace, and None removes."""
        __tracebackhide__ = True
        live, patch = self._require(kind, name, namespace), _as_json(fields)
        body = merge_patch(live.body(), patch)
        self._check(live.key, body, without_nulls(patch), live)
        patched = _at_once(self._world.patch(live, patch, _MANAGER))
        self._settle_with(patched, body.get("status", {}) if "status" in patch else None)

    def make_ready(self, kind: type[Resource], name: str, /, *, namespace: str = "default") -> None:
        """Write the status that its own controller would: a workload rolls out, a Job completes, a Pod runs,
        a claim is bound, and a load balancer gets an address. Any other kind gets the condition `Ready`.
        """
        __tracebackhide__ = True
        live = self._require(kind, name, namespace)
        self._settle_with(live, ready_status(live, self.now))

    def delete(
        self, kind: type[Resource], name: str, /, *, namespace: str = "default", orphan: bool = False
    ) -> None:
        """Delete an object.

        It stays while a finalizer holds it. Its children go too, unless `orphan` is set.
        """
        __tracebackhide__ = True
        (self._world.delete_orphaning if orphan else self._world.delete)(
            self._require(kind, name, namespace).key
        )
        self._operator.settle()

    def advance(self, delay: float | timedelta, /) -> None:
        """Move the clock by this many seconds, running each requeue and retry at the time that it is due."""
        __tracebackhide__ = True
        end = self.now + (delay if isinstance(delay, timedelta) else timedelta(seconds=delay))
        if end < self.now:
            raise ValueError("the clock cannot go back")
        self._operator.settle()
        while self._loop.step_towards(end):
            self._operator.settle()

    def restart(self, *controllers: Controller[Any], settings: Sequence[SettingsGroup] | None = None) -> None:
        """Start a process that knows only what is stored: of these controllers and their CRDs, if any."""
        __tracebackhide__ = True
        self._operator.stop()
        if controllers:
            self._controllers = {each.kind: each for each in _checked(controllers)}
            self._world.serve([*self._controllers])
        self._operator.start(controllers, settings)
        self._operator.settle()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """No controller runs during the block, and a new process starts after it."""
        __tracebackhide__ = True
        self._operator.stop()
        yield
        self.restart()

    # Standing in for others

    def fake(self, cls: type, /, returns: Any = None) -> Fake:
        """From now on, no hook of this `External`, `Probe` or `Action` is really called."""
        fake = Fake(returns)
        self._fakes[cls.__name__] = fake._call
        return fake

    @contextmanager
    def refuse(
        self,
        kind: type[Resource],
        name: str | None = None,
        /,
        *,
        namespace: str | None = None,
        message: str = "denied by the test",
    ) -> Iterator[None]:
        """During the block, the server refuses the controllers' writes of these objects."""
        before = self._world.refusals
        self._world.refusals = (*before, Refusal(checked_kind(kind), name, namespace, message))
        try:
            yield
        finally:
            self._world.refusals = before

    # Looking

    def get(self, kind: type[R], name: str, /, *, namespace: str = "default") -> R:
        """The object as it is now; later changes do not show in it. Raises AssertionError if it is absent."""
        __tracebackhide__ = True
        return self._wrapped(kind, self._require(kind, name, namespace))

    def list(self, kind: type[R], /, *, namespace: str | None = None) -> builtins.list[R]:
        """The objects of a kind, sorted by namespace and name. By default they are of every namespace."""
        return [self._wrapped(kind, obj) for obj in self._objects(kind, namespace)]

    def result(self, kind: type[Resource], name: str, /, *, namespace: str = "default") -> Result | None:
        """The result of the object's last pass, even for someone else's kind.

        None if the object is not selected.
        """
        __tracebackhide__ = True
        verdict = self._operator.verdict_on(self._require(kind, name, namespace).key)
        return of_verdict(verdict) if verdict else None

    def gauge(self, name: str, /, **labels: str) -> float:
        """The sum of what `ctx.gauge` has set under that name, with all of these labels."""
        gauges = (gauge for loop in self._operator.manager.loops.values() for gauge in loop.gauges())
        values = [
            each.value for each in gauges if each.name == name and labels.items() <= each.labels.items()
        ]
        if not values:
            raise AssertionError(f"no pass has set {name}{' with those labels' * bool(labels)}")
        return sum(values)

    @property
    def now(self) -> datetime:
        """What `ctx.now()` gives."""
        return self._loop.now

    @property
    def events(self) -> builtins.list[Event]:
        """What `ctx.event` has recorded, oldest first. Each has a `reason`, a `message` and `warning`."""
        return [*self._operator.events]

    @property
    def writes(self) -> int:
        """A count that grows whenever a controller writes. Compare it with an earlier one."""
        return self._operator.writes

    def _settle_with(self, obj: Object | None, status: Json | None) -> None:
        __tracebackhide__ = True
        if obj and status is not None:
            _at_once(self._world.write_status(obj, status, _MANAGER))
            if obj.key.kind in self._operator.manager.engine.status_writers and self._operator.is_running:
                # A running controller would take this for a rival's write, and back off in real time.
                self._operator.stop()
                self._operator.start()
        self._operator.settle()

    def _check(self, key: Key, body: Json, given: Json, live: Object | None) -> None:
        """Validate an object against its CRD, as a server does."""
        __tracebackhide__ = True
        controller = self._controllers.get(key.kind)
        if controller and (
            problem := refusal(controller.kind, key, body, given, live.body() if live else None)
        ):
            raise ValueError(problem)

    def _objects(self, kind: type[Resource], namespace: str | None) -> builtins.list[Object]:
        listing = _at_once(self._world.list(Selection(checked_kind(kind), namespace=namespace)))
        return sorted(listing.objects, key=lambda obj: obj.key.order)

    def _find(self, kind: type[Resource], name: str, namespace: str) -> Object | None:
        return next((obj for obj in self._objects(kind, namespace) if obj.key.name == name), None)

    def _require(self, kind: type[Resource], name: str, namespace: str) -> Object:
        __tracebackhide__ = True
        if found := self._find(kind, name, namespace):
            return found
        key = Key(kind._kind, name, namespace=namespace if kind._kind.namespaced else "")
        others = ", ".join(obj.key.in_full for obj in self._objects(kind, None)) or f"no {kind.__name__}"
        raise AssertionError(f"{key.in_full} does not exist; the cluster has {others}")

    def _wrapped(self, kind: type[R], obj: Object) -> R:
        resource = kind._of(obj.key, obj)
        if reconciler := self._operator.manager.engine.status_writers.get(obj.key.kind):
            stored = reconciler.stored_verdict(obj)
            assert isinstance(stored, Trace)
            resource._verdict = stored.decision.verdict
        if isinstance(resource, Secret):
            values = _at_once(self._world.secret_values(obj.key)) or {}
            resource._values = SecretValues(lambda: values, lambda _: None)
        return resource


def _checked(controllers: tuple[Controller[Any], ...]) -> tuple[Controller[Any], ...]:
    kinds = set()
    for each in controllers:
        if not isinstance(each, Controller):
            raise TypeError(f"expected a function under @sdk.controller, and not {each!r}")
        if each.kind in kinds:
            raise ValueError(f"{each.kind.name} has two controllers")
        kinds.add(each.kind)
    return controllers


def _at_once(call: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits, off the event loop, so that no controller sees half a change."""
    try:
        call.send(None)
    except StopIteration as returned:
        result: T = returned.value
        return result
    raise RuntimeError("the world in memory waited")


def _as_json(fields: Json) -> Json:
    decoded: Json = msgspec.json.decode(msgspec.json.encode(fields))
    return decoded
