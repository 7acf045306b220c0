"""The cluster client that an action is given. It works on whatever world the controller runs in."""

import builtins
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from swcctl.model.errors import Conflict
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object, merge_patch
from swcctl.model.ownership import named_only
from swcctl.sdk.fields import as_json
from swcctl.sdk.kinds import Secret, SecretValues, checked_kind
from swcctl.sdk.resource import Resource
from swcctl.worlds.world import Selection, World

R = TypeVar("R", bound=Resource)
_TRIES = 5


class Client:
    """An uncached client, whose writes create no children. A namespace defaults to the owner's.

    Whatever it does beyond the controller's declared kinds needs a rule in `rights=[...]`.
    """

    def __init__(self, world: World, owner: Key, manager: str, reveal: Callable[[bytes], object]) -> None:
        self._world, self._owner, self._manager, self._reveal = world, owner, f"{manager}/action", reveal

    async def get(self, kind: type[R], name: str, /, *, namespace: str | None = None) -> R | None:
        found = await self._world.get(self._key(kind, name, namespace))
        return await self._wrapped(kind, found) if found else None

    async def list(
        self, kind: type[R], /, *, labels: Mapping[str, str] | None = None, namespace: str | None = None
    ) -> builtins.list[R]:
        """List objects. The namespace `""` means all namespaces."""
        place = (self._owner.namespace if namespace is None else namespace) or None
        selector = ",".join(f"{name}={value}" for name, value in (labels or {}).items())
        listing = await self._world.list(
            Selection(checked_kind(kind), self._owner.workspace, place, selector)
        )
        return [
            await self._wrapped(kind, obj) for obj in sorted(listing.objects, key=lambda obj: obj.key.order)
        ]

    async def create(self, kind: type[R], name: str, /, *, namespace: str | None = None, **fields: Any) -> R:
        """Create an object. Raises if the name is taken."""
        key = self._key(kind, name, namespace or fields.get("metadata", {}).get("namespace"))
        body = merge_patch(as_json(fields), named_only(key))
        return await self._wrapped(kind, await self._world.apply_child(key, body, self._manager, None))

    async def patch(
        self, kind: type[Resource], name: str, /, *, namespace: str | None = None, **fields: Any
    ) -> None:
        """Merge-patch an object.

        Maps merge, lists replace, and None removes. Raises LookupError if the object is absent.
        """
        key, patch = self._key(kind, name, namespace), msgspec.json.decode(msgspec.json.encode(fields))
        if "status" in patch:
            raise ValueError("a status is a subresource: write it with `request`")
        for _ in range(_TRIES):
            if (live := await self._world.get(key)) is None:
                raise LookupError(f"{key.in_full} does not exist")
            with suppress(Conflict):
                await self._world.patch(live, patch, self._manager)
                return
        raise Conflict(f"{key.in_full} keeps changing")

    async def delete(self, kind: type[Resource], name: str, /, *, namespace: str | None = None) -> None:
        """Delete an object, if it exists."""
        if live := await self._world.get(self._key(kind, name, namespace)):
            await self._world.delete_child(live)

    async def request(self, method: str, path: str, /, body: Any = None) -> Any:
        """Any other request to the API server, as for a subresource. Returns its JSON, or else its text."""
        from swcctl.worlds.kubernetes.errors import Action
        from swcctl.worlds.kubernetes.world import ClusterWorld

        if not path.startswith("/") or path.startswith("//"):
            raise ValueError(f"{path!r} is not a path on the API server, such as /api/v1/nodes")
        if not isinstance(world := self._world, ClusterWorld):
            raise LookupError(
                f"there is no API server behind {world.description}; in a test, fake this action"
            )
        patch = "json-patch" if isinstance(body, builtins.list) else "merge-patch"
        answer = await world.client.request(
            method.upper(),
            world.directly(self._owner.workspace).base + path,
            Action(method.lower(), path.partition("?")[0]),
            body=body,
            content_type=f"application/{patch}+json" if method.upper() == "PATCH" else "application/json",
            accept="application/json, */*",
        )
        try:
            return msgspec.json.decode(answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return answer.decode(errors="replace")

    def _key(self, kind: type[Resource], name: str, namespace: str | None) -> Key:
        its_kind, own = checked_kind(kind), self._owner
        return Key(its_kind, name, own.workspace, (namespace or own.namespace) if its_kind.namespaced else "")

    async def _wrapped(self, kind: type[R], obj: Object) -> R:
        resource = kind._of(obj.key, obj)
        if obj.key.kind == SECRET and isinstance(resource, Secret):
            values = await self._world.secret_values(obj.key) or {}
            resource._values = SecretValues(lambda: values, self._reveal)
        return resource
