"""Test doubles for the outside world, and for a server that refuses writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from swcctl.model.errors import Forbidden, Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.managed_fields import OUR_MANAGERS
from swcctl.model.objects import Json, Object
from swcctl.testing.validation import as_served, refusal
from swcctl.worlds.files.applying import applied
from swcctl.worlds.files.memory import MemoryWorld


@dataclass
class Fake:
    """Stands in for the hooks of one `External`, `Probe` or `Action`."""

    returns: Any = None
    """What `apply`, `read` or `run` gives: a value, or a function of the instance. An exception is raised."""
    things: dict[str, Any] = field(default_factory=dict)
    """For an `External`, the things that exist outside, by name."""
    calls: list[Any] = field(default_factory=list)
    """The instance of each call, oldest first."""

    async def _call(self, instance: Any, hook: str) -> Any:
        self.calls.append(instance)
        if isinstance(self.returns, Exception):
            raise self.returns
        if hook == "delete":
            self.things.pop(instance.name, None)
            return None
        result = self.returns(instance) if callable(self.returns) else self.returns
        if hook == "apply":
            self.things[instance.name] = instance
        return result


@dataclass(frozen=True)
class Refusal:
    kind: Kind
    name: str | None
    namespace: str | None
    message: str

    def covers(self, key: Key) -> bool:
        return (
            key.kind == self.kind
            and self.name in (None, key.name)
            and self.namespace in (None, key.namespace)
        )


class RefusingWorld(MemoryWorld):
    """A world that refuses only the controllers' writes, so that the test can still act as everyone else."""

    refusals: tuple[Refusal, ...] = ()
    served: Mapping[Kind, Kind] = {}
    """The kinds whose CRDs the controllers define."""

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        if manager.startswith(OUR_MANAGERS):
            self._refuse(key)
            before = existing.body() if existing else None
            whole = applied(before or {}, body, None)
            if key.kind in self.served and (
                problem := refusal(self.served[key.kind], key, whole, body, before)
            ):
                raise Rejected(problem)
        return await super().apply_child(key, body, manager, existing)

    async def delete_child(self, obj: Object) -> None:
        self._refuse(obj.key)
        await super().delete_child(obj)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        if manager.startswith(OUR_MANAGERS):
            self._refuse(obj.key)
        return await super().patch(obj, patch, manager)

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        if manager.startswith(OUR_MANAGERS):
            self._refuse(obj.key)
        return await super().write_status(obj, status, manager)

    def serve(self, kinds: list[Kind]) -> None:
        """Install new CRDs: stored objects then get the new defaults, and lose the dropped fields."""
        self.served = {kind: kind for kind in kinds}
        for kind in kinds:
            for held in list(self._objects[kind].values()):
                if (body := as_served(kind, held.body())) != held.body():
                    self._publish(held, replace(held, raw=msgspec.json.encode(body)))

    def _refuse(self, key: Key) -> None:
        if found := next((each for each in self.refusals if each.covers(key)), None):
            raise Forbidden(found.message)
