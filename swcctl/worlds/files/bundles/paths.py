"""What a file's path says of the objects in it."""

import re
from pathlib import PurePosixPath

from swcctl.model.built_in import BUILT_IN
from swcctl.model.kinds import Kind

# Of two kinds with one name, the first in the table.
_BY_PLURAL = {kind.plural: kind for kind in reversed(BUILT_IN)}
_BY_WORD = {kind.name.lower(): kind for kind in reversed(BUILT_IN)} | _BY_PLURAL
_BY_NAME = {name + s: kind for kind in reversed(BUILT_IN) for name in kind.short_names for s in ("", "s")}
_BY_NAME |= _BY_WORD
_WORD = re.compile(r"[a-z0-9]+")
_MOST_WORDS = 12
_BY_KIND = re.compile(r"(?:^|/)cluster-resources/([^/]+)/[^/]+$")
_BY_NAMESPACE = re.compile(r".*(?:^|/)(?:namespace[sd]|ns)/([^/]+)/")
_OF_OBJECTS = re.compile(
    r"(?:^|/)(?:cluster-scoped-resources/|cluster-resources/custom-resources/|namespaces/[^/]+/[^/]+/"
    r"|resources/(?:cluster|ns)/)"
)
_IN_FULL = re.compile(r"k8s-(?P<of_cilium>[a-z]+)-\d{8}-\d{6}|(?P<group>[^_]+)_v\d[^_]*_(?P<plural>[a-z]+)")
_GROUP_FOLDER = re.compile(r"/((?:[a-z0-9-]+\.)+[a-z]+)/(?:v\d\w*/)?[^/]+$")


def kind_called(name: str) -> Kind | None:
    """The built-in kind of this name, however it is spelt: `Pods`, `pvcs` or `storage-classes`."""
    return _BY_NAME.get("".join(_WORD.findall(name.lower())))


def kind_in(path: str, *, plural: bool = False) -> Kind | None:
    """The kind that a path names: by the file's or folder's name, or by words in the name, as in
    `k8s-pods-1`.
    """
    if folder := _BY_KIND.search(path):
        return kind_called(folder[1])
    file = PurePosixPath(path)
    return kind_called(file.stem) or kind_called(file.parent.name) or _among(file.stem, plural)


def kind_of_empty_list(path: str) -> Kind | None:
    """The kind of an empty List.

    The match is strict, since it proves an absence: `sealed-secrets` or another group's `nodes` must not pass
    for a built-in kind.
    """
    file = PurePosixPath(path)
    if folder := _BY_KIND.search(path):
        return kind_called(folder[1])
    if name := _IN_FULL.fullmatch(file.stem):
        kind, group = kind_called(name["of_cilium"] or name["plural"]), name["group"]
    else:
        kind = kind_called(file.stem) or kind_called(file.parent.name)
        group = folder[1] if (folder := _GROUP_FOLDER.search(path)) else None
    return kind if kind and group in (None, kind.group or "core") else None


def kind_of_object(path: str, name: str, namespace: str) -> Kind | None:
    """The kind of a lone object, from its path. In `pod/jobs/web-service.json`, only `pod` names a kind."""
    file = PurePosixPath(path)
    if file.stem != name:
        return kind_in(path)
    folders = (each for each in reversed(file.parent.parts) if each not in (name, namespace))
    return kind_called(next(folders, ""))


def is_for_objects(path: str) -> bool:
    return bool(kind_in(path, plural=True) or _OF_OBJECTS.search(path))


def _among(name: str, plural: bool) -> Kind | None:
    """The kind that some words of the name spell.

    A singular counts only at the end, as in `web-deployment`.
    """
    words = [word for word in _WORD.findall(name.lower()) if not word.isdigit()][-_MOST_WORDS:]
    for end in range(len(words), 0, -1):
        table = _BY_WORD if end == len(words) and not plural else _BY_PLURAL
        for start in range(end):
            if kind := table.get("".join(words[start:end])):
                return kind
    return None


def namespace_in(path: str, kind: Kind) -> str | None:
    """The namespace of an empty List, from its path. None if the path does not show it."""
    file = PurePosixPath(path)
    if _BY_KIND.search(path):
        return file.stem
    if found := _BY_NAMESPACE.match(path):
        return found[1]
    if kind_called(file.stem) == kind:
        return file.parent.name or None
    return file.stem if kind_called(file.parent.name) == kind else None
