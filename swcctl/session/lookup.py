"""From what people type (`relaystatus/foo`, `relays a b`) to objects. Nothing ambiguous is guessed."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from swcctl.model.built_in import BUILT_IN
from swcctl.model.errors import Forbidden, InputError, NotServed, WorldError, did_you_mean
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.selectors import DESCENDANTS
from swcctl.registry import kinds_of, may_describe
from swcctl.session.session import Session
from swcctl.worlds.world import Listing, Selection

log = logging.getLogger(__name__)


class Named(NamedTuple):
    kind: str
    name: str | None


def parse_names(words: Sequence[str]) -> list[Named]:
    """`kind/name…`, `kind name…`, or a bare `kind`, which may be several with commas."""
    if odd := next((word for word in words if not word.isprintable()), None):
        raise InputError(f"{odd!a} is not an object's name: it has characters that cannot be printed")
    if words and "/" not in words[0]:
        if any("/" in word for word in words[1:]):
            raise InputError("name objects as kind/name, or as kind and names, but not both ways at once")
        names: Sequence[str | None] = words[1:] or [None]
        return [Named(kind, name) for kind in words[0].split(",") for name in names]
    for word in words:
        if word.count("/") != 1 or not all(word.split("/")):
            raise InputError(f"{word!r} is not an object's name; write kind/name, such as relaystatus/foo")
    return [Named(*word.split("/")) for word in words]


class Finder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._served: list[Kind] | None = None

    @cached_property
    def _known(self) -> Sequence[Kind]:
        return self._session.roster.known_kinds

    async def served(self) -> list[Kind]:
        """The world's kinds. One that a controller knows keeps its version and gains the server's aliases."""
        if self._served is None:
            try:
                self._served = _as_known(await self._session.engine.served(), self._known)
            except Forbidden:
                self._served = list(self._known)
        return self._served

    async def kinds(self, text: str) -> list[Kind]:
        """Every served kind that answers to `text`: at least one."""
        if self._session.cluster and self._served is None:
            with suppress(Forbidden):  # First without the built-in controllers, which are slow to import.
                served = _as_known(await self._session.engine.served(), kinds_of(self._session.roster.loaded))
                if (kinds := _called(text, served)) and not any(map(may_describe, kinds)):
                    return kinds
        served = await self.served()
        if kinds := _called(text, served):
            return kinds
        if unserved := [kind for kind in self._known if kind.answers_to(text)]:
            raise InputError(self._session.world.description + await self.unserved_hint(unserved[:1]))
        if not self._session.cluster and (built_in := [kind for kind in BUILT_IN if kind.answers_to(text)]):
            return built_in[:1]  # Files may hold any kind, and these hold none of this one.
        down = ", ".join(self._session.world.undiscovered)
        unless = f", unless it is one of {down}, which does not answer" if down else ""
        aliases = [alias for kind in (*served, *self._known) for alias in kind.aliases]
        raise InputError(f"no kind is called {text}{did_you_mean(text.lower(), aliases) or unless}")

    async def unserved_hint(self, kinds: Iterable[Kind]) -> str:
        """A hint on unserved kinds, to follow the world's name in a message. Empty if all are served."""
        try:
            served = await self._session.engine.served()  # `self.served` would import every controller.
        except Forbidden:
            return ""
        if not (missing := ", ".join(kind.resource for kind in kinds if kind not in served)):
            return ""
        return f": it does not serve {missing}; on a fresh cluster: {self._session.installing}"

    async def hidden_hint(self, words: Sequence[str]) -> str:
        """A hint to show if the namespace hides objects of the kinds that `words` ask for."""
        session, names = self._session, parse_names(words)
        if session.home_namespace is None or any(name for _, name in names):
            return ""
        kinds = [kind for text, _ in names for kind in await self.kinds(text)] if words else session.kinds
        for kind in kinds:
            with suppress(WorldError):
                if kind.namespaced and await session.world.has_outside(kind, session.home_namespace):
                    return f"Other namespaces have {kind.plural} too; -A shows them."
        return ""

    async def one(self, words: Sequence[str]) -> Object:
        names = parse_names(words)
        if len(names) != 1 or names[0].name is None:
            raise InputError("name one object, as kind/name")
        return await self._named(names[0].kind, names[0].name)

    async def at(self, key: Key) -> Sequence[Object]:
        """The object, if it is there."""
        return (
            await self._load(Selection(key.kind, key.workspace, key.namespace or None, name=key.name))
        ).objects

    async def many(self, words: Sequence[str]) -> list[Object]:
        """The named objects, and for a bare kind all that are in scope."""
        found: list[Object] = []
        for text, name in parse_names(words):
            found += [await self._named(text, name)] if name else await self.every(await self.kinds(text))
        return list({obj.key: obj for obj in found}.values())

    async def every(self, kinds: Iterable[Kind]) -> list[Object]:
        """Objects in scope. A kind that is refused is an error only if nothing else is found."""
        found, refusals = await self._search(kinds, None, self._session.home_namespace)
        if refusals and not found:
            raise refusals[0]
        for refusal in refusals:
            log.warning("%s", refusal)
        return sorted(found, key=lambda obj: obj.key.order)

    async def _named(self, text: str, name: str) -> Object:
        kinds = await self.kinds(text)
        found, refusals = await self._search(kinds, name, self._session.home_namespace)
        if len(found) == 1:
            return found[0]
        if found:
            choices = "; ".join(
                _spelled(obj, len(kinds) > 1) for obj in sorted(found, key=lambda o: o.key.order)
            )
            raise InputError(f"{text}/{name} fits several objects; name one of: {choices}")
        if refusals:
            raise refusals[0]
        raise InputError(f"{text}/{name} does not exist{await self._near_miss(kinds, name)}")

    async def _search(
        self, kinds: Iterable[Kind], name: str | None, namespace: str | None
    ) -> tuple[list[Object], list[WorldError]]:
        scope, refusals = self._session.scope, list[WorldError]()
        exact = bool(scope.workspaces) and not any(path.endswith(DESCENDANTS) for path in scope.workspaces)

        async def objects(kind: Kind, workspace: str | None) -> Sequence[Object]:
            selection = Selection(kind, workspace, namespace if kind.namespaced else None, scope.labels, name)
            try:
                return (await self._load(selection)).objects
            except Forbidden as error:
                refusals.append(error)
            except NotServed:
                pass
            return ()

        workspaces: Iterable[str | None] = dict.fromkeys(scope.workspaces) if exact else [None]
        batches = await asyncio.gather(*(objects(kind, path) for kind in kinds for path in workspaces))
        return [obj for batch in batches for obj in batch if scope.has(obj)], refusals

    async def _load(self, selection: Selection) -> Listing:
        engine = self._session.engine
        # In a long-running command, only informers may fill the cache, or it would never be updated.
        return await (engine.cache.load if engine.environment.one_shot else self._session.world.list)(
            selection
        )

    async def _near_miss(self, kinds: list[Kind], name: str) -> str:
        others: list[Object] = []
        for kind in kinds:
            with suppress(WorldError):
                others += (await self._session.world.list(Selection(kind))).objects
        if elsewhere := next((obj for obj in others if obj.key.name == name), None):
            return f" in what was selected; did you mean {_spelled(elsewhere, len(kinds) > 1)}?"
        return did_you_mean(name, (obj.key.name for obj in others))


def _as_known(served: Iterable[Kind], by_controllers: Iterable[Kind]) -> list[Kind]:
    known = {kind: kind for kind in by_controllers}
    return [
        replace(known[kind], short_names=(*known[kind].short_names, *kind.short_names))
        if kind in known
        else kind
        for kind in served
    ]


def _called(text: str, served: Iterable[Kind]) -> list[Kind]:
    kinds = [kind for kind in served if kind.answers_to(text)]
    # The two groups of Events are one set of objects.
    return [kind for kind in kinds if kind.group != "events.k8s.io"] or kinds


def _spelled(obj: Object, with_group: bool) -> str:
    """The arguments that name just this object."""
    key = obj.key
    kind = (
        f"{key.kind.name.lower()}.{key.kind.group or key.kind.version}"
        if with_group
        else key.kind.name.lower()
    )
    return f"{kind}/{key.name} --workspace {key.workspace}" + (
        f" -n {key.namespace}" if key.namespace else ""
    )
