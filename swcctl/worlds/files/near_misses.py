"""Recognising what was meant as an object of a known kind, and would not be read as one.

Three things point to a kind: the group, the name and the fields of the spec. It takes two of them, since
other vendors have their own Service and Workspace, and our own groups have kinds that swcctl does not read.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any, get_type_hints

from swcctl.model.errors import InputError
from swcctl.model.kinds import SOCIALWEB_GROUP, Kind, split_api_version
from swcctl.model.objects import Json, Origin

_SIMILAR = 0.88
_VENDOR = SOCIALWEB_GROUP.partition(".")[0]


class NearMisses:
    def __init__(self, known: Sequence[Kind]) -> None:
        self._known = [kind for kind in known if kind.group]
        self._match = lru_cache(4096)(self._first_match)

    def typo_in(self, origin: Origin, body: Json) -> str:
        """A warning if the object's kind looks like a typo of a known one.

        Raises InputError if it can only be ours.
        """
        api_version, name = body["apiVersion"], body["kind"]
        if not (meant := self._meant(body)):
            return self.buried_in(body) if name.endswith("List") and "spec" not in body else ""
        problem = f"{api_version} {name} is unknown; did you mean {meant.api_version} {meant.name}?"
        group, _ = split_api_version(api_version.lower())
        if meant.name.lower() == name.lower() and group in ("", meant.group) and api_version != "v1":
            raise InputError(f"{origin}: {problem}")
        return problem

    def buried_in(self, document: Any) -> str:
        """A warning if a document that gives no object has one nested inside it."""
        for body in _mappings(document):
            if "kind" in body and body.keys() & {"metadata", "spec"} and (kind := self._meant(body)):
                return (
                    f"this seems to hold a {kind.name}, which is not read; an object needs apiVersion, "
                    "kind and metadata, and must be a document of its own or among the items of a List"
                )
        return ""

    def _meant(self, body: Json) -> Kind | None:
        spec, metadata = body.get("spec"), body.get("metadata")
        return self._match(
            str(body.get("apiVersion", "")).lower(),
            str(body.get("kind", "")).lower(),
            frozenset(spec if isinstance(spec, dict) else ()),
            isinstance(metadata, dict) and "uid" in metadata,
        )

    def _first_match(self, api_version: str, name: str, fields: frozenset[str], stored: bool) -> Kind | None:
        for kind in self._known:
            shape: type | None = kind.shape
            ours = fields & _spec_fields(shape)
            has_its_name = _are_similar(name, kind.name.lower())
            if has_its_name and len(ours) >= 2 and len(ours) > len(fields - ours):
                return kind
            # A server knew the kind of whatever it gave a uid, unless the manifest was edited since.
            has_its_spec = len(ours) >= 2 and ours == fields
            if (has_its_name or has_its_spec) and not stored and _has_its_group(api_version, name, kind):
                return kind
        return None


def _has_its_group(api_version: str, name: str, kind: Kind) -> bool:
    group, version = split_api_version(api_version)
    is_ours = kind.group.endswith(SOCIALWEB_GROUP)
    if group:
        return _are_similar(group, kind.group) or (is_ours and _VENDOR in group)
    is_half = version in (kind.group, kind.version)
    # Service is the one name that the core group shares with ours.
    return is_half or (is_ours and name == kind.name.lower() != "service")


def _are_similar(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= _SIMILAR


@cache
def _spec_fields(shape: type | None) -> frozenset[str]:
    spec = get_type_hints(shape).get("spec") if shape else None
    return frozenset((*getattr(spec, "__struct_encode_fields__", ()), *getattr(spec, "unread", ())))


def _mappings(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _mappings(item)
