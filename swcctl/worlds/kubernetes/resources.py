"""Reading and writing objects under one base URL."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import msgspec

from swcctl.model.errors import Conflict, NotServed, Rejected, Unavailable
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.managed_fields import former_managers, handed_over
from swcctl.model.objects import SECRET, Json, Object, Shape, merge_patch, parse_object, without_nulls
from swcctl.model.secrets import spellings, without_string_data
from swcctl.worlds.kubernetes.client import JSON, ApiClient, Params
from swcctl.worlds.kubernetes.errors import Action, Expired, NotFound
from swcctl.worlds.world import SecretData, Selection

log = logging.getLogger(__name__)
T = TypeVar("T")

PAGE_SIZE = 500
FIRST_PAGE_SIZE = 100
"""The size of a list's first page, while the objects' size is unknown. One can be over a megabyte."""
PAGE_BYTES = 8 * 2**20
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MAX_NAME = 1024
_NO_OBJECTS_VERSION = "1"
"""An empty etcd is at this revision. An apply that names it conflicts with any object, and still creates."""
_DRY_RUN = {"dryRun": "All"}


class _ListMeta(Shape, frozen=True):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _Page(Shape, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Grace(Shape, frozen=True):
    deletion_grace_period_seconds: int = 0


class _Deleting(Shape, frozen=True):
    metadata: _Grace


class _Partial(msgspec.Struct):
    metadata: msgspec.Raw


class _Values(msgspec.Struct):
    data: dict[str, bytes] | None = None
    type: str | None = None
    immutable: bool | None = None


class Snapshot(NamedTuple):
    objects: list[Object]
    version: str
    """The resourceVersion from which a watch can continue."""


@dataclass(frozen=True)
class Resources:
    """A client for one base URL. The server narrows selections, but knows nothing of their `workspace`."""

    client: ApiClient
    base: str = ""
    """An absolute URL, or a path under the client's server."""
    parse: Callable[[Kind, bytes], Object] = parse_object
    """Wraps an object's JSON, and so decides its workspace."""
    page_size: int = PAGE_SIZE
    guard: Callable[[Kind, Action], AbstractAsyncContextManager[None]] = lambda *_: nullcontext()
    """Surrounds each read, and may cut it short."""
    keeps: Callable[[Object], bool] = lambda _: True
    """A list drops other objects as they arrive, so that they never fill the memory."""
    on_page: Callable[[Sequence[Object]], None] = lambda _: None
    """Is given each page of a list but the last."""

    @property
    def server(self) -> str:
        return self.client.server_of(self.base + "/")

    def url(self, kind: Kind, namespace: str | None = None, name: str | None = None) -> str:
        within = namespace if kind.namespaced else None
        collection = self.base + _collection_path(kind.group, kind.version, within, kind.plural)
        return f"{collection}/{quote(name, safe='')}" if name else collection

    def query(self, selection: Selection) -> tuple[str, dict[str, str | int]]:
        """The URL and parameters that list or watch `selection`."""
        namespace = selection.namespace if selection.kind.namespaced else None
        fields = {} if selection.name is None else {"metadata.name": selection.name}
        if namespace is not None and not is_path_segment(namespace):
            fields["metadata.namespace"], namespace = namespace, None
        params: dict[str, str | int] = {}
        if fields:
            params["fieldSelector"] = ",".join(f"{name}={_escaped(text)}" for name, text in fields.items())
        if selection.labels:
            params["labelSelector"] = selection.labels
        return self.url(selection.kind, namespace), params

    async def get(self, kind: Kind, namespace: str, name: str) -> Object | None:
        """The object, or None if it is absent. Raises NotServed if its kind is not served."""
        if not _can_exist(Key(kind, name, namespace=namespace)):
            return None
        action = Action("get", kind.resource)
        try:
            answer = await self._read(kind, self.url(kind, namespace, name), action)
        except NotFound:
            return None
        return self._object(kind, answer, action)

    async def list(self, selection: Selection) -> Snapshot:
        url, params = self.query(selection)
        with suppress(Expired):
            return await self._pages(
                selection.kind, url, {**params, "limit": min(FIRST_PAGE_SIZE, self.page_size)}
            )
        # The snapshot expired between pages, and might again. An unpaged list cannot.
        return await self._pages(selection.kind, url, params)

    async def create(self, kind: Kind, namespace: str, name: str, fields: Json) -> None:
        """Create an object. Raises Conflict if the name is taken."""
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, **fields}
        await self.client.request(
            "POST", self.url(kind, namespace), Action("create", kind.resource), body=body
        )

    async def update(self, obj: Object, body: Json) -> None:
        """`body` carries the version that was read, and that guards the write."""
        key = obj.key
        url = self.url(key.kind, key.namespace, key.name)
        await self.client.request("PUT", url, Action("update", key.kind.resource), body=body)

    async def write_status(self, obj: Object, status: Json, manager: str, *, dry_run: bool = False) -> Object:
        """Write the status with a PUT, since an apply ignores the uid and, through kcp, never removes a
        field.
        """
        key = obj.key
        body = obj.body()
        body["status"] = status
        body["metadata"].pop("managedFields", None)
        action = Action("update", f"{key.kind.resource}/status")
        url = self.url(key.kind, key.namespace, key.name) + "/status"
        params = _managed(manager) | (_DRY_RUN if dry_run else {})
        try:
            answer = await self.client.request("PUT", url, action, params=params, body=body)
        except (NotFound, NotServed) as error:
            with suppress(NotServed):
                present = await self.get(key.kind, key.namespace, key.name)
                if present and present.meta.uid == obj.meta.uid:
                    problem = f"cannot {action} on {self.server}: the kind has no status subresource"
                    raise Rejected(problem) from error
            raise Conflict(f"{key.in_full} is gone") from error
        return self._object(key.kind, answer, action)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        """Merge-patch the object. Returns None if it went with its last finalizer."""
        key, guard = obj.key, _version_of(obj)
        action = Action("patch", key.kind.resource)
        try:
            answer = await self.client.request(
                "PATCH",
                self.url(key.kind, key.namespace, key.name),
                action,
                params=_managed(manager),
                body={**patch, "metadata": merge_patch(patch.get("metadata"), guard)},
                content_type="application/merge-patch+json",
                accept=media_type(key.kind),
            )
        except (NotFound, NotServed) as error:
            raise Conflict(f"{key.in_full} is gone") from error
        patched = self._object(key.kind, answer, action)
        released = patched.deleting and not patched.meta.finalizers
        # A Pod stays for its grace period even without finalizers.
        if released and not patched.read(_Deleting).metadata.deletion_grace_period_seconds:
            return None
        return patched

    async def edit(self, obj: Object, operations: Sequence[Json], manager: str, *, dry_run: bool) -> Object:
        """Apply a JSON Patch. Raises Conflict unless the object is still exactly `obj`."""
        key, action = obj.key, Action("patch", obj.key.kind.resource)
        guards = [
            {"op": "replace", "path": f"/metadata/{field}", "value": value}
            for field, value in _version_of(obj).items()
        ]
        try:
            answer = await self.client.request(
                "PATCH",
                self.url(key.kind, key.namespace, key.name),
                action,
                params={"fieldManager": manager, **(_DRY_RUN if dry_run else {})},
                body=[*guards, *operations],
                content_type="application/json-patch+json",
                accept=media_type(key.kind),
            )
        except (NotFound, Rejected) as error:
            # A patch that no longer fits is refused before its version is compared.
            present = await self.get(key.kind, key.namespace, key.name)
            if present is None or _version_of(present) != _version_of(obj):
                raise Conflict(f"{key.in_full} has changed") from error
            raise
        return self._object(key.kind, answer, action)

    async def apply(
        self, key: Key, body: Json, manager: str, existing: Object | None, *, dry_run: bool = False
    ) -> Object:
        """Server-side apply by force, only to `existing`. Without that, it only creates."""
        kind, action = key.kind, Action("patch", key.kind.resource)
        if not _can_exist(key):
            raise Rejected(f"cannot create {kind.resource}: {key.name!r} is not a valid name")
        hidden: Collection[str] = ()
        if kind == SECRET:
            body = without_string_data(body, key.in_full)
            hidden = spellings(body.get("data", {}))
        if existing and (former := former_managers(existing, manager)):
            if dry_run:
                manager = former[-1]
            else:
                entries = {"managedFields": handed_over(existing, former, manager)}
                await self.patch(existing, {"metadata": entries}, manager)
        guard = {"uid": existing.meta.uid} if existing else {"resourceVersion": _NO_OBJECTS_VERSION}
        try:
            answer = await self.client.request(
                "PATCH",
                self.url(kind, key.namespace, key.name),
                action,
                params={"fieldManager": manager, "force": "true", **(_DRY_RUN if dry_run else {})},
                body=body | {"metadata": body["metadata"] | guard},
                content_type="application/apply-patch+yaml",
                accept=media_type(kind),
                hidden=hidden,
            )
        except NotFound as error:  # The namespace does not exist.
            raise Rejected(str(error)) from error
        except Rejected as error:
            if existing and "metadata.uid: Invalid value" in str(error):
                raise Conflict(f"{key.in_full} has been replaced") from error
            raise
        return self._object(kind, answer, action)

    async def delete(self, obj: Object, *, if_unchanged: bool = False, dry_run: bool = False) -> None:
        key, preconditions = obj.key, _version_of(obj) if if_unchanged else {"uid": obj.meta.uid}
        options: Json = {"preconditions": preconditions, "propagationPolicy": "Background"}
        options |= {"dryRun": ["All"]} if dry_run else {}
        with suppress(NotFound, NotServed):
            await self.client.request(
                "DELETE",
                self.url(key.kind, key.namespace, key.name),
                Action("delete", key.kind.resource),
                body=options,
                # The server returns the object if a finalizer holds it.
                accept=media_type(key.kind),
            )

    async def secret_values(self, key: Key) -> SecretData | None:
        """The only request that asks for more of a Secret than its metadata."""
        if not _can_exist(key):
            return None
        action = Action("get", SECRET.resource)
        try:
            answer = await self.client.request("GET", self.url(SECRET, key.namespace, key.name), action)
        except NotFound:
            return None
        with suppress(*UNDECODABLE):  # The decoder's own error may hold the answer.
            if self.wrap(SECRET, answer).key != key:
                return None
            whole = msgspec.json.decode(answer, type=_Values)
            values = SecretData(whole.data or {})
            values.fields = without_nulls({"type": whole.type, "immutable": whole.immutable})
            return values
        raise self._garbled(action)

    def wrap(self, kind: Kind, raw: bytes) -> Object:
        """An object as it was sent. Raises one of UNDECODABLE."""
        if kind == SECRET:
            # Its own type is PartialObjectMetadata.
            raw = msgspec.json.encode(msgspec.json.decode(raw, type=_Partial))
        return self.parse(kind, raw)

    def decode(self, answer: bytes, shape: type[T], action: Action) -> T:
        try:
            return msgspec.json.decode(answer, type=shape)
        except UNDECODABLE as error:
            raise self._garbled(action) from error

    async def _read(self, kind: Kind, url: str, action: Action, params: Params | None = None) -> bytes:
        accept = media_type(kind, listed=action.verb == "list")
        async with self.guard(kind, action):
            return await self.client.request("GET", url, action, params=params, accept=accept)

    async def _pages(self, kind: Kind, url: str, params: dict[str, str | int]) -> Snapshot:
        action = Action("list", kind.resource)
        objects: list[Object] = []
        while True:
            before = len(objects)
            answer = await self._read(kind, url, action, params)
            page = self.decode(answer, _Page, action)
            for item in page.items or ():
                try:
                    if self.keeps(obj := self.wrap(kind, bytes(item))):
                        objects.append(obj)
                except UNDECODABLE as error:
                    log.warning("skipped one of %s that cannot be read: %s", kind.resource, error)
            if not page.metadata.next_page:
                return Snapshot(objects, page.metadata.resource_version)
            self.on_page(objects[before:])
            # With a selector, a page may be empty.
            fitting = PAGE_BYTES * len(page.items or ()) // len(answer) or FIRST_PAGE_SIZE
            params = {**params, "limit": min(fitting, self.page_size), "continue": page.metadata.next_page}

    def _object(self, kind: Kind, answer: bytes, action: Action) -> Object:
        try:
            return self.wrap(kind, answer)
        except UNDECODABLE as error:
            raise self._garbled(action) from error

    def _garbled(self, action: Action) -> Unavailable:
        return Unavailable(f"cannot {action} on {self.server}: the answer is not a Kubernetes API's")


def media_type(kind: Kind, *, listed: bool = False) -> str:
    """Secrets are asked for as metadata, with no second choice, so that the server never sends their data."""
    if kind != SECRET:
        return JSON
    return f"{JSON};as=PartialObjectMetadata{'List' if listed else ''};g=meta.k8s.io;v=v1"


def is_path_segment(name: str) -> bool:
    """Whether an object can have this name. Any other would change the meaning of its URL."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name and len(name) <= _MAX_NAME


@lru_cache(maxsize=256)
def _collection_path(group: str, version: str, namespace: str | None, plural: str) -> str:
    api = ["apis", group, version] if group else ["api", version]
    segments = [*api, "namespaces", namespace, plural] if namespace else [*api, plural]
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def _version_of(obj: Object) -> Json:
    return {"uid": obj.meta.uid, "resourceVersion": obj.meta.resource_version}


def _can_exist(key: Key) -> bool:
    return is_path_segment(key.name) and (not key.kind.namespaced or is_path_segment(key.namespace))


def _escaped(value: str) -> str:
    return re.sub(r"[\\,=]", r"\\\g<0>", value)


def _managed(manager: str) -> dict[str, str]:
    # Nobody reads the warnings about unknown fields, and the server decodes faster without looking for any.
    return {"fieldManager": manager, "fieldValidation": "Ignore"}
