"""Where a dump is known to hold every object of a kind. Only there does an absence prove anything."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence, Set

from swcctl.model.built_in import BUILT_IN
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.worlds.files.bundles.collection import Collection
from swcctl.worlds.files.bundles.paths import kind_in, namespace_in

EVERYWHERE = "*"
_OF_THE_CLUSTER = re.compile(r"(?:^|/)k8s-[a-z]+-\d{8}-\d{6}\.yaml$")
"""cilium lists these across all namespaces."""


class Coverage:
    def __init__(self) -> None:
        self.whole = defaultdict[Kind, set[str]](set)
        """For each kind, the namespaces that were listed in full. A cluster-scoped kind has the empty one."""
        self._damaged = set[tuple[Kind, str]]()
        self._sound = set[str]()

    def has(self, kind: Kind, namespace: str) -> bool:
        places = {(kind, namespace), (kind, EVERYWHERE)}
        return any(place in self.whole.get(kind, ()) for _, place in places) and not places & self._damaged

    def note(self, path: str, listed: Iterable[Key], empty: Sequence[Kind], *, is_one_list: bool) -> None:
        """Note the Lists of a file that was read in full. A lone object proves nothing about the others."""
        self._sound.add(path)
        seen = defaultdict[Kind, set[str]](set)
        for key in listed:
            seen[key.kind].add(key.namespace)
        for kind, namespaces in seen.items():
            # One request is for one namespace, or for all.
            is_of_all = _OF_THE_CLUSTER.search(path) or (
                is_one_list and len(seen) == 1 and len(namespaces) > 1
            )
            self.whole[kind] |= {EVERYWHERE} if is_of_all else namespaces
        for kind in empty:
            if _OF_THE_CLUSTER.search(path) or not kind.namespaced:
                self.whole[kind].add(EVERYWHERE)
            elif seen:
                # `cluster-info dump` asks each namespace for the same kinds.
                self.whole[kind] |= set[str]().union(*seen.values()) - {""}
            elif namespace := namespace_in(path, kind):
                self.whole[kind].add(namespace)

    def note_damage(self, path: str) -> None:
        """Note a damaged file.

        Its kind no longer counts as complete, whatever else says that it was listed.
        """
        if kind := kind_in(path):
            self._damaged.add((kind, (kind.namespaced and namespace_in(path, kind)) or EVERYWHERE))

    def take_as_stated(self, collection: Collection) -> None:
        """Take coverage from a collection's index, since a List there may hold only part of its kind."""
        sound = {"", *(path[path.rfind("objects/") :] for path in self._sound)}
        self._damaged.clear()
        self.whole.clear()
        self.whole.update(
            (each.as_kind(), set(each.listed)) for each in collection.kinds if each.file in sound
        )

    @property
    def built_in_kinds(self) -> list[Kind]:
        return [kind for kind in BUILT_IN if self.whole.get(kind)]


class Collected(Container[str]):
    """The namespaces in which a kind is complete: those given, and those that any of the dumps covers."""

    def __init__(self, kind: Kind, given: Set[str], dumps: Sequence[Coverage]) -> None:
        self._kind, self._given, self._dumps = kind, given, dumps

    def __contains__(self, namespace: object) -> bool:
        return namespace in self._given or any(each.has(self._kind, str(namespace)) for each in self._dumps)
