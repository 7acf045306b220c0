"""An immutable object: its JSON as received, read through small typed shapes.

Keeping the bytes makes a cached object compact, and keeps every field that swcctl does not know.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar

import msgspec

from swcctl.model.annotations import GROUP, LAST_APPLIED, PAUSED
from swcctl.model.keys import PATH_ANNOTATION, ROOT, Key
from swcctl.model.kinds import Kind
from swcctl.model.secrets import REDACTED as REDACTED
from swcctl.model.secrets import Sealed

Json = dict[str, Any]
T = TypeVar("T")

SECRET = Kind("", "Secret", "secrets", "v1", namespaced=True)
NAMESPACE = Kind("", "Namespace", "namespaces", "v1")

_A_MANIFEST = re.compile(r"""(?:["']|^ *)(?:data|stringData)["']?:""", re.MULTILINE)
_A_TOKEN = "openshift.io/token-secret.value"


class Shape(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    """The base of the types that objects are read as. JSON has camelCase fields, and no defaults."""

    unread: ClassVar[tuple[str, ...]] = ()
    """Fields that the real schema has and this shape does not, and which are therefore no mistake."""
    volatile: ClassVar[tuple[str, ...]] = ()
    """Fields that move by themselves, such as a counter, and which a diff therefore leaves out."""


class Owner(Shape, frozen=True, gc=False):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Meta(Shape, frozen=True, gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 1
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where a manifest starts."""

    path: str
    line: int
    refusal: str = ""
    """Why an API server would refuse the manifest. Its spec then cannot be read."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Undecodable(Exception):
    """A field of an object has a type that its reader cannot use, or is one that its schema lacks."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(f"{key} cannot be read: {problem}")
        self.key = key


class _Head(Shape, frozen=True):
    metadata: Meta


class _Tail(Shape, frozen=True):
    status: Any = None


class _Unprinted(dict[str, str]):
    def __repr__(self) -> str:
        return REDACTED


class Object(msgspec.Struct, frozen=True, gc=False):
    key: Key
    meta: Meta
    raw: bytes
    origin: Origin | None = None
    sealed: Sealed | None = None
    """The values of a Secret's manifest, on their way into a world. No object that a world gives has any."""
    withheld: Mapping[str, str] | None = None
    """The annotations of a Secret that `meta` and `raw` have redacted. They are for its controllers only."""

    @property
    def deleting(self) -> bool:
        return bool(self.meta.deletion_timestamp)

    @property
    def paused(self) -> bool:
        """Whether it is to be left as it is. Deletion ends a pause."""
        return PAUSED in self.meta.annotations and not self.deleting

    @property
    def version(self) -> int:
        """Orders the states of one object. Versions of different objects are unrelated."""
        return int(self.meta.resource_version or 0)

    def read(self, shape: type[T]) -> T:
        """The object as `shape`, with nulls read as absent. Raises Undecodable."""
        if self.origin and self.origin.refusal and "spec" in getattr(shape, "__struct_fields__", ()):
            raise Undecodable(self.key, self.origin.refusal)
        try:
            return _decode(self.raw, shape)
        except msgspec.ValidationError as error:
            raise Undecodable(self.key, field_problem(error)) from error

    def status(self) -> Json:
        """A fresh copy of the stored status."""
        status = _decode(self.raw, _Tail).status
        return status if isinstance(status, dict) else {}

    def body(self) -> Json:
        """A fresh copy of the whole object. Servers leave the type off list items, so it is put back."""
        kind = self.key.kind
        return {"apiVersion": kind.api_version, "kind": kind.name, **msgspec.json.decode(self.raw)}

    def annotated_body(self) -> Json:
        """`body`, with a Secret's annotations as they are, less any that holds a copy of its values."""
        body = self.body()
        if self.withheld is not None:
            shown = {name: text for name, text in self.meta.annotations.items() if text != REDACTED}
            body["metadata"]["annotations"] = shown | dict(self.withheld)
        return body

    def with_status(self, status: Json) -> "Object":
        body = self.body()
        body["status"] = status
        return msgspec.structs.replace(self, raw=msgspec.json.encode(body))


def parse_object(kind: Kind, raw: bytes, workspace: str | None = None) -> Object:
    """Wrap an object's JSON. Without `workspace`, its `kcp.io/path` annotation places it.

    Every object enters here, so this is where a Secret loses its values.
    Raises msgspec.ValidationError for malformed metadata.
    """
    raw, sealed, withheld = _redacted(raw) if kind == SECRET else (raw, None, None)
    meta = _meta_of(raw)
    workspace = workspace or meta.annotations.get(PATH_ANNOTATION) or ROOT
    return Object(Key(kind, meta.name, workspace, meta.namespace), meta, raw, None, sealed, withheld)


def placed_in(workspace: str, body: Json) -> Json:
    """A body that `parse_object` will find to be in this workspace."""
    if workspace == ROOT:
        return body
    placed: Json = merge_patch(body, {"metadata": {"annotations": {PATH_ANNOTATION: workspace}}})
    return placed


def field_problem(error: msgspec.ValidationError, within: str = "") -> str:
    """msgspec's complaint as `field: what is wrong`, of a value that lies at the path `within`."""
    problem, _, path = str(error).partition(" - at `$")
    problem = problem[0].lower() + problem[1:].replace("`", "")
    return f"{(within + path).strip('.`')}: {problem}" if within or path else problem


def desired_state(body: Json) -> Json:
    """The part of an object whose change makes a new generation."""
    return {name: value for name, value in body.items() if name not in ("apiVersion", "metadata", "status")}


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386: maps merge, null removes, anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


@cache
def _decoder(shape: type) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(shape)


def _decode(raw: bytes, shape: type[T]) -> T:
    decoded: T
    try:
        decoded = _decoder(shape).decode(raw)  # type: ignore[arg-type]
    except msgspec.ValidationError:
        # Go clients write null for empty lists. That is rare, so it takes the slow path.
        decoded = msgspec.convert(without_nulls(msgspec.json.decode(raw)), shape)
    return decoded


def _meta_of(raw: bytes) -> Meta:
    """Parse the metadata. Malformed owner references are dropped, so that the object can still be read."""
    try:
        return _decode(raw, _Head).metadata
    except msgspec.ValidationError as error:
        if not field_problem(error).startswith("metadata.ownerReferences"):
            raise
    ownerless = merge_patch(msgspec.json.decode(raw), {"metadata": {"ownerReferences": None}})
    return _decode(msgspec.json.encode(ownerless), _Head).metadata


def _redacted(raw: bytes) -> tuple[bytes, Sealed | None, Mapping[str, str] | None]:
    body = msgspec.json.decode(raw)
    sealed, withheld = Sealed(body), None
    for section, values in sealed.sections.items():
        body[section] = dict.fromkeys(values, REDACTED) if isinstance(values, dict) else REDACTED
    annotations = body["metadata"].get("annotations")
    if isinstance(annotations, dict):
        # Deployment tools keep whole copies of the applied manifest, or of a token, in annotations.
        withheld = _Unprinted()
        for name, text in annotations.items():
            if not name.startswith(("kcp.io/", "kubernetes.io/", f"{GROUP}/")):
                annotations[name] = REDACTED
                if (
                    isinstance(text, str)
                    and name not in (LAST_APPLIED, _A_TOKEN)
                    and not _A_MANIFEST.search(text)
                ):
                    withheld[name] = text
    return msgspec.json.encode(body), sealed if sealed.sections else None, withheld
