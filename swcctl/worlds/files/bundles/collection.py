"""The format of what `swcctl collect` saves. Every later release must open it."""

from typing import Literal
from urllib.parse import quote

import msgspec

from swcctl.model.errors import Forbidden, InputError, NotServed, Rejected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import Shape, field_problem

FORMAT = 1
TOP = "swcctl-collection"
INDEX = "swcctl-collection.json"
"""The name of the index, which is the archive's first member."""

Result = Literal["forbidden", "unserved", "refused", "error"]
_ERRORS: dict[Result, type[WorldError]] = {
    "forbidden": Forbidden,
    "unserved": NotServed,
    "refused": Rejected,
    "error": Unavailable,
}


class SavedKind(Shape, frozen=True):
    api_version: str
    kind: str
    plural: str
    namespaced: bool = False
    short_names: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    """The namespaces in which all its objects were saved. `*` is the whole cluster."""
    file: str = ""

    def as_kind(self) -> Kind:
        group, version = split_api_version(self.api_version)
        return Kind(group, self.kind, self.plural, version, self.namespaced, self.short_names)


class Failure(Shape, frozen=True):
    """A failed read of one object or, with no name, of a list. With a container, it is of that Pod's log."""

    api_version: str
    kind: str
    result: Result
    message: str
    namespace: str = ""
    name: str = ""
    container: str = ""
    previous: bool = False

    def is_of(self, kind: Kind) -> bool:
        return not self.container and (split_api_version(self.api_version)[0], self.kind) == (
            kind.group,
            kind.name,
        )

    def as_error(self) -> WorldError:
        return _ERRORS[self.result](self.message)


class Collection(Shape, frozen=True):
    format: int
    collected_by: str = ""
    taken_at: str = ""
    namespace: str = ""
    """The namespace that was asked for, if only one was. Objects outside it are its dependencies."""
    kinds: tuple[SavedKind, ...] = ()
    failed_reads: tuple[Failure, ...] = ()
    undiscovered: dict[str, str] = {}
    """The APIs that did not say which kinds they have, and why."""
    notes: tuple[str, ...] = ()

    def failure(self, kind: Kind, namespace: str, name: str) -> WorldError | None:
        """What the cluster answered to this read, or to one that includes it."""
        for each in self.failed_reads:
            if each.is_of(kind) and each.namespace in ("", namespace) and each.name in ("", name):
                return each.as_error()
        return None

    def failure_of_log(self, pod: Key, container: str, previous: bool) -> WorldError | None:
        for each in self.failed_reads:
            is_its = (each.name, each.container, each.previous) == (pod.name, container, previous)
            # Whoever may not read one log of a namespace asks for no more there.
            if each.container and each.namespace == pod.namespace and (is_its or each.result == "forbidden"):
                return each.as_error()
        return None


class _Version(Shape, frozen=True):
    format: int


def read_index(data: bytes, label: str) -> Collection:
    """Parse the index, or raise InputError.

    Without an index, a partial list might be taken for a whole one.
    """
    try:
        if (version := msgspec.json.decode(data, type=_Version).format) != FORMAT:
            raise InputError(f"{label}: this swcctl reads collections of format {FORMAT}, not {version}")
        return msgspec.json.decode(data, type=Collection)
    except msgspec.ValidationError as error:
        raise InputError(f"{label}: {field_problem(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label}: bad JSON") from error


def result_of(error: WorldError) -> Result:
    return next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "error")


def objects_file(kind: Kind) -> str:
    return f"objects/{_as_a_name(kind.resource)}.json"


def log_file(pod: Key, container: str, previous: bool) -> str:
    """The path of a log in the archive. A container's name has no dot, so `.previous` is unambiguous."""
    place = "/".join(map(_as_a_name, (pod.namespace, pod.name, container)))
    return f"logs/{place}{'.previous' if previous else ''}.log"


def _as_a_name(text: str) -> str:
    """Escape a name for use in a path, since objects from files may have any name."""
    return quote(text, safe="").replace("..", "%2E%2E")
