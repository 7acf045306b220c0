"""Follows an object's links through the cache, side by side, and keeps a record of each read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from swcctl.diagnose import events
from swcctl.diagnose.health import health_of_each
from swcctl.diagnose.links.catalog import Catalog
from swcctl.diagnose.links.dump_time import newest_time
from swcctl.diagnose.links.link import Link, Reference, Role, mappings_at, text_at, value_at
from swcctl.diagnose.links.references import applies_here, owner_of, owner_reference, ownership, references
from swcctl.model.errors import Pending, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Verdict
from swcctl.runtime.context import Context
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Read, Result
from swcctl.runtime.store import Index, Query, by_label
from swcctl.worlds.world import Selection

MOST_REFERENCES = 1000
MOST_OWNERS = 8
CHILD_FIELD = "owns"
CHECKED = "also checked"
"""In place of a field, for what was read without being linked."""

_BY_OWNER = Index("owner", lambda obj: f"{owner.kind}/{owner.name}" if (owner := owner_of(obj)) else None)
_TELLING_LABELS = ("app", "app.kubernetes.io/instance", "app.kubernetes.io/name", "k8s-app")
_LABELLED_BY_FLUX = (
    *(("apps", name) for name in ("Deployment", "StatefulSet", "DaemonSet")),
    ("batch", "Job"),
    ("", "Service"),
    ("", "PersistentVolumeClaim"),
)
_PRODUCERS = {
    ("Certificate", "cert-manager.io"): "spec.secretName",
    ("ExternalSecret", "external-secrets.io"): "spec.target.name",
    ("SealedSecret", "bitnami.com"): "spec.template.metadata.name",
}
"""The kinds that write a Secret, and the field that names it. Without that, it is named as they are."""


@dataclass
class Links:
    """One object's links, and all that was read for them."""

    obj: Object
    body: Json
    found: list[Link] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def having(self, *roles: Role) -> list[Link]:
        return [link for link in self.found if link.role in roles]

    def checked(self, reads: Iterable[Read]) -> None:
        """Keep what settled a doubt, so that a recording settles it in the same way."""
        self.reads += [replace(read, via=CHECKED, holder=None) for read in reads if read.objects]


class LinkReader:
    """It serves one question, and takes the world to be still for that long."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.catalog = engine, Catalog((), engine.environment)
        self.verdicts: dict[Key, Verdict] = {}
        self.in_bulk = False
        """Many objects will be asked about, so Events are listed rather than looked up."""
        self._prepared = False
        self._newest: tuple[datetime, Key] | None = None
        self._events: dict[Key, list[events.Event]] = {}
        self._held_kinds: dict[Kind, bool] = {}
        self._child_kinds: defaultdict[str, dict[Kind, None]] | None = None

    async def prepare(self) -> None:
        """Learn the kinds. A long-running command reads only those that it watches."""
        if not self._prepared:
            served: Iterable[Kind] = [kind for kind, _, _ in self.engine.cache.parts()]
            if self.engine.environment.one_shot:
                with suppress(WorldError):
                    served = await self.engine.served()
            self.catalog, self._prepared = Catalog(served, self.engine.environment), True

    def know_everything(self, objects: Iterable[Object]) -> None:
        """These are all the objects there are, so children need be sought only among kinds that have some."""
        self._child_kinds = defaultdict(dict)
        for obj in objects:
            if owner := owner_of(obj):
                self._child_kinds[owner.kind][obj.key.kind] = None

    async def links_of(self, obj: Object, *, idle: bool = False) -> Links:
        """`idle` is for an object that has finished or is scaled to zero, and so needs nothing."""
        links = Links(obj, obj.body())
        await self.add_children(links)
        named = [each for each in references(obj, links.body) if each.role is not Role.OWNER]
        await self.follow(links, [each._replace(role=Role.OPTIONAL) for each in named] if idle else named)
        if obj.key.kind.group.endswith(".fluxcd.io") and not links.having(Role.APPLIED):
            await self._add_labelled_by_flux(links)
        return links

    async def follow(self, links: Links, named: Sequence[Reference]) -> list[Link]:
        """Read these references' targets, and add them to `links`."""
        own, wanted, untold = links.obj.key, dict[tuple[Key, int | str | None], Reference](), []
        for reference in named:
            key = self.catalog.key_of(own, reference)
            if key is None:
                untold += [reference.field] if reference.role is Role.NEEDED else []
            elif key != own or reference.role is not Role.APPLIED:
                first = wanted.setdefault((key, reference.port), reference)
                if reference.role.value < first.role.value:
                    wanted[key, reference.port] = reference
        if untold:
            links.notes.append(f"What {', '.join(untold[:3])} names could not be told, so it was not read.")
        if len(wanted) > MOST_REFERENCES:
            links.notes.append(f"Only the first {MOST_REFERENCES} of its {len(wanted)} references were read.")
        chosen = list(wanted.items())[:MOST_REFERENCES]
        reads = await self.read_all([(key, reference.field) for (key, _), reference in chosen])
        added = []
        for ((key, port), reference), read in zip(chosen, reads, strict=True):
            if read.result is not Result.MISSING or reference.role not in (Role.OPTIONAL, Role.IF_MENTIONED):
                links.reads.append(read)
            added.append(
                Link(reference.field, reference.role, key, next(iter(read.objects), None), read, port)
            )
        links.found += added
        return added

    async def select_pods(self, links: Links, selector: Json) -> list[Link] | None:
        """The Pods that `spec.selector` matches, or None if Pods cannot be listed."""
        key, labels = links.obj.key, _required_labels(selector)
        label = next((name for name in _TELLING_LABELS if name in labels), min(labels, default=None))
        where = (by_label(label), labels[label]) if label else ()
        (read,) = await self.read_all([(Query(POD, key.workspace, key.namespace, *where), "spec.selector")])
        pods = [pod for pod in read.objects if selects(selector, pod.meta.labels)]
        found = self.keep(links, read, pods, Role.SELECTED, even_if_empty=True)
        return found if read.served and read.result in (Result.FOUND, Result.MISSING) else None

    async def producers_of(self, links: Links, secret: Key) -> list[Link]:
        """Whatever should have written an absent Secret."""
        found = []
        for (name, group), path in _PRODUCERS.items():
            if kind := self.catalog.named(name, group):
                read = replace(await self.list_beside(secret, kind, "writer"), holder=secret)
                makers = [
                    each
                    for each in read.objects
                    if (text_at(each.body(), path) or each.key.name) == secret.name
                ]
                found += self.keep(links, read, makers, Role.OPTIONAL)
        return found

    async def list_beside(self, key: Key, kind: Kind, via: str) -> Read:
        (read,) = await self.read_all([(Query(kind, key.workspace, key.namespace or None), via)])
        return read

    async def owners_of(self, obj: Object) -> list[Object]:
        """From its own owner upwards, as far as they can be read."""
        chain = [obj]
        while len(chain) <= MOST_OWNERS and (owner := owner_of(chain[-1])):
            await self.prepare()
            key = self.catalog.key_of(chain[-1].key, owner_reference(owner))
            found = (await self.read_all([(key, "")]))[0].objects if key else ()
            if not found:
                break
            chain += found
        return chain[1:]

    async def judge(self, objects: Iterable[Object | None]) -> None:
        """Fill `verdicts` for these."""
        fresh = [obj for obj in objects if obj and obj.key not in self.verdicts]
        for row in await health_of_each(self.engine, fresh, in_bulk=False):
            self.verdicts[row.object.key] = row.verdict

    async def events_of(self, obj: Object) -> list[events.Event]:
        if obj.key not in self._events:
            if self.in_bulk:
                query = events.query_for(obj.key, self.engine.cache.world)
                found = events.among(obj, (await self.read_all([(query, "")]))[0].objects)
            else:
                found = await events.recent_events(self.engine.cache.world, obj)
            self._events[obj.key] = found
        return self._events[obj.key]

    async def is_left_out(self, kind: Kind) -> bool:
        """Whether the world is files that hold no object of the kind, as a dump of other kinds would."""
        if not self.engine.environment.from_files or self.engine.environment.replay:
            return False
        if kind not in self._held_kinds:
            self._held_kinds[kind] = bool((await self.engine.cache.world.list(Selection(kind))).objects)
        return not self._held_kinds[kind]

    async def now(self, links: Links) -> datetime | None:
        """For files, the newest time in them, if they hold any."""
        if not self.engine.environment.from_files:
            return self.engine.clock()
        self._newest = self._newest or await newest_time(self.engine.cache.world)
        if self._newest is None:
            return None
        time, holder = self._newest
        await self.check(links, [holder])
        return time

    async def check(self, links: Links, keys: Iterable[Key]) -> None:
        links.checked(await self.read_all([(key, "") for key in keys]))

    async def read_all(self, topics: Sequence[tuple[Key | Query, str]]) -> list[Read]:
        """Each topic comes with the field that names it. A read that fails is returned as such."""
        engine, reads = self.engine, dict[int, Read]()
        context = Context(None, engine.environment, engine.cache, engine.clock)
        while True:
            for number, (topic, via) in enumerate(topics):
                if number not in reads:
                    with suppress(Pending):
                        with suppress(WorldError):
                            context.read(topic, via)
                        reads[number] = context.reads[-1]
            if len(reads) == len(topics):
                return [reads[number] for number in range(len(topics))]
            await engine.cache.next_notification()

    def keep(
        self, links: Links, read: Read, objects: Sequence[Object], role: Role, *, even_if_empty: bool = False
    ) -> list[Link]:
        """Add those objects of a list that are linked, and record the list as if it had held no others."""
        if read.result is Result.FOUND:
            read = replace(read, objects=tuple(objects), result=Result.FOUND if objects else Result.MISSING)
        if even_if_empty or read.result is not Result.MISSING:
            links.reads.append(read)
        added = [Link(read.via, role, obj.key, obj, read) for obj in objects]
        links.found += added
        return added

    async def add_children(self, links: Links) -> None:
        key = links.obj.key
        kinds = (
            self.catalog.child_kinds(key.kind)
            if self._child_kinds is None
            else self._child_kinds[key.kind.name]
        )
        name, namespace = f"{key.kind.name}/{key.name}", key.namespace or None
        queries = [(Query(kind, key.workspace, namespace, _BY_OWNER, name), CHILD_FIELD) for kind in kinds]
        uid = ownership(links.obj).uid if queries else ""
        for read in await self.read_all(queries):
            self.keep(
                links, read, [each for each in read.objects if _is_owned_by(each, key, uid)], Role.CHILD
            )

    async def _add_labelled_by_flux(self, links: Links) -> None:
        """A HelmRelease may have no inventory, but Flux labels all that it applies."""
        key = links.obj.key
        if key.kind.name not in ("HelmRelease", "Kustomization") or not applies_here(links.body):
            return
        label, group = by_label(f"{key.kind.group}/name"), key.kind.group
        kinds = filter(None, (self.catalog.named(name, group) for group, name in _LABELLED_BY_FLUX))
        for read in await self.read_all(
            [(Query(k, key.workspace, None, label, key.name), "applied") for k in kinds]
        ):
            own = [
                each for each in read.objects if each.meta.labels.get(f"{group}/namespace") == key.namespace
            ]
            self.keep(links, read, own, Role.APPLIED)


def _is_owned_by(obj: Object, key: Key, uid: str) -> bool:
    """An earlier object of the same name had another uid. Manifests may give none."""
    owner = owner_of(obj)
    return bool(owner and owner_reference(owner).group == key.kind.group and len({owner.uid, uid} - {""}) < 2)


def _required_labels(selector: Json) -> dict[str, str]:
    labels = value_at(selector, "matchLabels")
    return {name: str(value) for name, value in labels.items()} if isinstance(labels, dict) else {}


def selects(selector: Json, labels: Mapping[str, Any]) -> bool:
    """For a LabelSelector, with its `matchLabels` and `matchExpressions`."""
    for _, expression in mappings_at(selector, "matchExpressions[]"):
        name, operator, values = (
            text_at(expression, "key"),
            expression.get("operator"),
            expression.get("values"),
        )
        found = name in labels and (not values or (isinstance(values, list) and labels[name] in values))
        if found != (operator in ("In", "Exists")):
            return False
    return all(labels.get(name) == value for name, value in _required_labels(selector).items())
