"""Finding the objects in a file of a dump by their shape, whichever tool wrote it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from swcctl.model.built_in import kind_for
from swcctl.model.errors import InputError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Origin
from swcctl.worlds.files.block_yaml import BlockReader
from swcctl.worlds.files.bundles.old_kubectl import OPENING, in_api_form, is_internal_list
from swcctl.worlds.files.bundles.paths import kind_called, kind_in, kind_of_empty_list, kind_of_object
from swcctl.worlds.files.documents import tidied, values_in
from swcctl.worlds.files.pieces import is_list

HIDDEN = b"***HIDDEN***"
"""troubleshoot.sh puts this for a value with no regard for quotes, and YAML takes it for an alias."""
_STAND_IN = b"x0xHIDDENx0x"
_OF_RANCHER = re.compile(r"(?:^|/)yamls/(?:cluster|namespaced)/")
_EMPTIED = re.compile(rb'(?m)(?<=[:-] )"null"$')
"""Rancher's support bundles have this for every value that is empty or null."""


class Found(NamedTuple):
    origin: Origin
    body: Json
    of_list: Json | None
    """The List or array that it stood in, which is the same value for all its items."""


class NoneOf(NamedTuple):
    """An empty List."""

    kind: Kind


class OfNoKind(InputError):
    """The file is sound, and cannot be used."""


_METADATA = re.compile(rb"""metadata["']?\s*:""")
_OF_OLD_KUBECTL = re.compile(rb"\s*" + OPENING)


def may_hold_objects(data: bytes) -> bool:
    if _OF_OLD_KUBECTL.match(data):
        return True
    return bool(_METADATA.search(data)) and any(each in data for each in (b"apiVersion", b"uid", b'"items"'))


def objects_in(data: bytes, label: str, reader: BlockReader) -> Iterator[Found | NoneOf | InputError]:
    """The objects in a file. An error loses only the document, or the List item, that it is in."""
    data = tidied(data)
    if _OF_RANCHER.search(label):
        data = _EMPTIED.sub(b'""', data)
    is_redacted = HIDDEN in data
    for value in values_in(data.replace(HIDDEN, _STAND_IN) if is_redacted else data, label, reader):
        if isinstance(value, InputError):
            yield value
            continue
        origin, body, of_list = value
        if is_redacted:
            body = msgspec.json.decode(msgspec.json.encode(body).replace(_STAND_IN, HIDDEN))
        if isinstance(body, str) and of_list is None:
            yield InputError(f"{origin}: it has text in place of objects")
        else:
            yield from _within(body, origin, of_list, "")


def _within(
    value: Any, origin: Origin, of_list: Json | None, field: str
) -> Iterator[Found | NoneOf | InputError]:
    """The objects nested in a value. `field` holds the value, in a document that is no object itself."""
    if isinstance(value, list):
        yield from _in_list({}, value, origin, field)
    elif not isinstance(value, dict):
        return
    elif _is_named(value):
        # What lies deep in another document and has no uid is a template, or an example.
        if not field or "uid" in value["metadata"]:
            yield _typed(value, origin, of_list, field)
    elif isinstance(items := value.get("items", 0), list | None):
        yield from _in_list(value, items or [], origin, field)
    elif is_internal_list(value):
        kind = kind_called(value["selfLink"].rpartition("/")[2])
        head = {"apiVersion": kind.api_version, "kind": f"{kind.name}List"} if kind else {}
        yield from _in_list(head, list(map(in_api_form, value["Items"] or ())), origin, field)
    elif (value.get("kind"), value.get("status")) == ("Status", "Failure"):
        yield InputError(f"{origin}: the server refused the request ({value.get('reason')})")
    elif not field and (
        ("apiVersion" in value and "metadata" in value) or is_list((of_list or {}).get("kind"))
    ):
        yield InputError(f"{origin}: metadata.name is missing")
    else:
        for name, inner in value.items():
            yield from _within(inner, origin, None, name or field)


def _is_named(value: Json) -> bool:
    metadata = value.get("metadata")
    if not (isinstance(metadata, dict) and metadata.keys() & {"name", "generateName"}):
        return False
    return "kind" in value or bool(
        metadata.keys() & {"uid", "resourceVersion", "creationTimestamp", "namespace"}
    )


def _in_list(
    head: Json, items: list[Any], origin: Origin, field: str
) -> Iterator[Found | NoneOf | InputError]:
    for item in items:
        yield from _within(item, origin, head, field)
    if not items:
        if typed := _type_of_items(head):
            yield NoneOf(kind_for(*typed, True))
        elif not field and (kind := kind_of_empty_list(origin.path)):
            yield NoneOf(kind)


def _type_of_items(head: Json) -> tuple[str, str] | None:
    api_version, kind = head.get("apiVersion"), head.get("kind")
    if isinstance(api_version, str) and api_version and is_list(kind) and kind != "List":
        return api_version, head["kind"].removesuffix("List")
    return None


def _by_path(body: Json, origin: Origin, of_list: Json | None) -> Kind | None:
    metadata = body["metadata"]
    name, namespace = str(metadata.get("name")), str(metadata.get("namespace") or "")
    kind = kind_of_object(origin.path, name, namespace) if of_list is None else kind_in(origin.path)
    # A server prints the namespace of whatever has one.
    return None if kind and "uid" in metadata and kind.namespaced != bool(namespace) else kind


def _by_link(body: Json) -> Kind | None:
    """Servers before 1.20 give each object a `selfLink`, which ends in PLURAL/NAME."""
    link = str(body["metadata"].get("selfLink"))
    found = re.fullmatch(r"/apis?/(?:([^/]+)/)??v[^/]+/(?:namespaces/[^/]+/)?([^/]+)/[^/]+", link)
    kind = kind_called(found[2]) if found else None
    return kind if found and kind and kind.group == (found[1] or "") else None


def _typed(body: Json, origin: Origin, of_list: Json | None, field: str) -> Found | InputError:
    if not (body.get("apiVersion") and body.get("kind")):
        typed = _type_of_items(of_list or {})
        if not typed:
            said = body.get("kind") or str((of_list or {}).get("kind") or "").removesuffix("List")
            kind = kind_called(str(said)) if said else kind_called(field) or _by_path(body, origin, of_list)
            kind = kind or _by_link(body)
            if not kind:
                return OfNoKind(f"{origin.path}: nothing says what kind of object it holds")
            typed = kind.api_version, kind.name
        body = body | {"apiVersion": body.get("apiVersion") or typed[0], "kind": body.get("kind") or typed[1]}
    return Found(origin, body, of_list)
