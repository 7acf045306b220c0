"""What the worlds that stand on an API server offer beyond the seam: a place for Leases and Events."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from controllers.model.events import CORE_EVENT
from controllers.model.keys import Key
from controllers.model.objects import Object, parse_object
from controllers.worlds.events import FindsEvents, events_beside
from controllers.worlds.kubernetes.client import ApiClient
from controllers.worlds.kubernetes.errors import Action
from controllers.worlds.kubernetes.resources import Resources
from controllers.worlds.world import World


class _Items(msgspec.Struct):
    items: list[msgspec.Raw] | None = None


class _OpenApi(msgspec.Struct):
    components: dict[str, dict[str, Any]] = {}


class ClusterWorld(World, FindsEvents):
    client: ApiClient
    manifests = "crds"
    """What `swcctl manifests` must print for the controllers' kinds to be served here."""

    @abstractmethod
    async def home(self) -> Resources:
        """Where swcctl keeps objects of its own, such as its Lease."""

    @abstractmethod
    async def beside(self, key: Key) -> Resources:
        """Where the Events of an object are written."""

    def server_for(self, workspace: str) -> str | None:
        """What kubectl needs as `--server` to reach a workspace, if the kubeconfig's will not do."""
        return None

    async def events(self, about: Key) -> Sequence[Object]:
        resources, action = self.directly(about.workspace), Action("list", CORE_EVENT.resource)
        url, _ = resources.query(events_beside(about))
        # A name that no selector can spell is refused, and so has no Events.
        selector = f"involvedObject.kind={about.kind.name},involvedObject.name={about.name}"
        answer = await self.client.request("GET", url, action, params={"fieldSelector": selector})
        items = resources.decode(answer, _Items, action).items or ()
        return [parse_object(CORE_EVENT, bytes(item), about.workspace) for item in items]

    async def spec_fields(self, key: Key) -> Collection[str]:
        """The names under `spec` in the server's schema of an object's kind."""
        resources, kind, action = self.directly(key.workspace), key.kind, Action("get", "the OpenAPI schema")
        path = f"apis/{kind.api_version}" if kind.group else f"api/{kind.version}"
        answer = await self.client.request("GET", f"{resources.base}/openapi/v3/{path}", action)
        schemas = resources.decode(answer, _OpenApi, action).components.get("schemas", {})
        identity = {"group": kind.group, "kind": kind.name, "version": kind.version}
        for schema in schemas.values():
            if identity in schema.get("x-kubernetes-group-version-kind", ()):
                spec = schema.get("properties", {}).get("spec", {})
                # A built-in kind's spec is a schema of its own, and a custom kind's is written in place.
                named = spec.get("allOf", [spec])[0].get("$ref", "").rpartition("/")[2]
                return list(schemas.get(named, spec).get("properties", ()))
        return ()

    def directly(self, workspace: str) -> Resources:
        """A workspace, as its users reach it."""
        return Resources(self.client, self.server_for(workspace) or "")

    async def close(self) -> None:
        await self.client.close()
