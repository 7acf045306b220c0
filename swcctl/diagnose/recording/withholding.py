"""What a recording may hold of each object.

An object that a controller reads is kept whole, with credentials masked. Any other keeps only the fields
without which its health, its references or the replayed explanation would change.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.links.references import ownership, references
from swcctl.diagnose.recording.pruning import Cut, Group, harmless
from swcctl.diagnose.recording.scrubbing import scrubbed
from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.annotations import APPLIED, GROUP, LAST_APPLIED, OWNER, PATCH
from swcctl.model.concealment import conceal, concealed
from swcctl.model.keys import PATH_ANNOTATION, ROOT, Key
from swcctl.model.kinds import Kind
from swcctl.model.masking import masked_tree
from swcctl.model.objects import REDACTED, SECRET, Json, Object
from swcctl.model.ownership import is_bookkeeping, patch_marks
from swcctl.model.secrets import SECTIONS
from swcctl.runtime.admission import object_schema
from swcctl.runtime.engine import Engine

Replay = Callable[[Sequence[Object]], Awaitable[Json]]
"""The answer that a recording of these objects would give."""

_PLACEMENT = [("metadata", "annotations", name) for name in (PATH_ANNOTATION, APPLIED)]
_WRITTEN_BY_SWCCTL = [("status", "conditions"), ("status", "external"), ("status", "once")]
"""The status fields that swcctl writes. Secret values were already kept out of them then."""
_HARMLESS_ON_A_SECRET = ("kcp.io/", "kubernetes.io/", f"{GROUP}/")


async def recordable(
    objects: Sequence[Object], explanation: Explanation, engine: Engine, replay: Replay
) -> list[Json]:
    """The objects' bodies, as they may be recorded."""
    read = _read_by_controllers(objects, explanation, engine)
    topics = (each.topic for reconciled in explanation.reconciles for each in reconciled.reads)
    names = {topic.name for topic in topics if isinstance(topic, Key)}
    shapes: Iterable[Any] = filter(None, map(engine.shape_of, {obj.key.kind for obj in objects}))
    names.update(choice for shape in shapes for choice in _choices(object_schema(shape)))
    bodies = {obj.key: _without_credentials(obj, names, is_whole=obj.key in read) for obj in objects}
    for obj in (each.obj for each in explanation.reconciles):
        if obj.withheld:
            # A controller of Secrets is configured by their annotations. Only those that affect the answer
            # stay.
            told = concealed(scrubbed(dict(obj.withheld), "annotations"))
            bodies[obj.key]["metadata"]["annotations"] |= told
    groups = list(_groups(objects, bodies, read, explanation))
    trials = _Trials({obj.key: obj for obj in objects}, bodies, engine, replay)
    for group, cuts in _by_group(await trials.cuts(groups) if groups else ()).items():
        bodies.update(group.without(cuts))
    for body in bodies.values():
        body["metadata"] = {name: value for name, value in body["metadata"].items() if value}
    return list(bodies.values())


def _groups(
    objects: Sequence[Object], bodies: Mapping[Key, Json], read: Collection[Key], explanation: Explanation
) -> Iterator[Group]:
    """The groups of objects to prune.

    A controller's output may hold a Secret's earlier value, which this process cannot recognise. So in a
    child, and in the controller's own status fields, a text stays only if it is stated or needed now.
    """
    controlled = {each.obj.key: each for each in explanation.reconciles}
    statements = [change.body for each in controlled.values() for change in each.children]
    stated = {text for _, text in _texts(statements) if conceal(text) == text}
    if not any(SECRET in (each.obj.key.kind, *each.controller.kinds_read) for each in controlled.values()):
        # An earlier version of the controller may have read Secrets, but hardly for the name of an image.
        stated.update(text for field, text in _texts(list(bodies.values())) if field == "image")
    by_kind = defaultdict[Kind, dict[Key, Json]](dict)
    for obj in objects:
        key, body = obj.key, bodies[obj.key]
        controller = controlled[key].controller if key in controlled else None
        if key not in read:
            by_kind[key.kind][key] = body
        elif APPLIED in obj.meta.annotations or patch_marks(obj):
            marks = [
                ("metadata", "annotations", name) for name in obj.meta.annotations if is_bookkeeping(name)
            ]
            yield Group({key: body}, [*_PLACEMENT, *marks], stated)
        elif controller and key.kind == SECRET:
            yield Group({key: body}, [*_PLACEMENT, *((name,) for name in body if name != "metadata")], ())
        elif controller and SECRET in controller.kinds_read:
            others: list[tuple[str, ...]] = [(name,) for name in body if name != "status"]
            if SECRET in controller.owns:
                # An object that describes a Secret may hold its values, under the same names.
                others = [each for each in others if each[0] not in ("spec", *SECTIONS)]
                others += [("spec", name) for name in body.get("spec") or () if name not in SECTIONS]
            yield Group({key: body}, [*others, *_WRITTEN_BY_SWCCTL], stated=())
    yield from (Group(each, _PLACEMENT) for each in by_kind.values())


def _read_by_controllers(objects: Sequence[Object], explanation: Explanation, engine: Engine) -> set[Key]:
    keys = {obj.key for obj in objects if obj.key.kind in engine.reconcilers or engine.shape_of(obj.key.kind)}
    for reconciled in explanation.reconciles:
        # What a child has made in turn, such as a Pod, repeats what the child has copied.
        keys.update(
            key
            for key, (_, obj) in reconciled.found.items()
            if not reconciled.controller.owns
            or APPLIED in obj.meta.annotations
            or not ownership(obj).owner_references
        )
    return keys


class _Trials:
    def __init__(
        self, originals: Mapping[Key, Object], bodies: Mapping[Key, Json], engine: Engine, replay: Replay
    ) -> None:
        self._originals, self._replay, self._rules = originals, replay, engine.environment.health_rules
        self._uncut = {key: self._object(key, body) for key, body in bodies.items()}
        self._latest: dict[Group, tuple[list[Cut], dict[Key, Object]]] = {}

    async def cuts(self, groups: Sequence[Group]) -> list[Cut]:
        # A look at one object costs far less than a replay, and settles most fields.
        candidates = [cut for group in groups for cut in await self._harmless_alone(group)]
        expected = await self._answer([])

        async def is_the_same(cuts: list[Cut]) -> bool:
            return expected.items() <= (await self._answer(cuts)).items()

        while True:
            # What a controller says differently each time would make every field seem to matter.
            expected = dict(expected.items() & (await self._answer([])).items())
            cuts = await harmless(candidates, is_the_same)
            if await is_the_same([]):
                return cuts

    async def _harmless_alone(self, group: Group) -> list[Cut]:
        expected = {key: self._reading(self._uncut[key], body) for key, body in group.bodies.items()}

        async def is_the_same(cuts: list[Cut]) -> bool:
            return all(
                self._reading(self._object(key, body), body) == expected[key]
                for key, body in group.without(cuts)
            )

        return await harmless(group.widest_cuts(), is_the_same)

    def _reading(self, obj: Object, body: Json) -> object:
        return verdict_from_status(obj, self._rules), list(references(obj, body))

    async def _answer(self, cuts: Sequence[Cut]) -> dict[str, bytes]:
        objects = dict(self._uncut)
        for group, its_cuts in _by_group(cuts).items():
            if group not in self._latest or self._latest[group][0] != its_cuts:
                cut = {key: self._object(key, body) for key, body in group.without(its_cuts)}
                self._latest[group] = its_cuts, cut
            objects |= self._latest[group][1]
        answer = await self._replay(list(objects.values()))
        return {name: msgspec.json.encode(part, enc_hook=str) for name, part in answer.items()}

    def _object(self, key: Key, body: Json) -> Object:
        marks = {name: body["metadata"].get(name) or {} for name in ("labels", "annotations")}
        return Object(
            key, msgspec.structs.replace(self._originals[key].meta, **marks), msgspec.json.encode(body)
        )


def _by_group(cuts: Iterable[Cut]) -> dict[Group, list[Cut]]:
    groups = defaultdict[Group, list[Cut]](list)
    for cut in cuts:
        groups[cut.group].append(cut)
    return groups


def _texts(tree: Any, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(tree, str):
        yield field, tree
    elif isinstance(tree, dict):
        for name, item in tree.items():
            yield from _texts(item, name)
    elif isinstance(tree, list):
        for item in tree:
            yield from _texts(item, field)


def _choices(schema: Json) -> Iterator[str]:
    """The values of a schema's enums, which the CRD makes public anyway."""
    yield from (each for each in schema.get("enum", ()) if isinstance(each, str))
    within = (*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties"))
    for inner in filter(None, within):
        yield from _choices(inner)


def _with_names(left: Any, original: Any, names: Collection[str]) -> Any:
    """Restore masked values that only name an object, since the recording holds that name anyway."""
    if isinstance(left, dict) and isinstance(original, dict):
        return {field: _with_names(item, original.get(field), names) for field, item in left.items()}
    if isinstance(left, list) and isinstance(original, list):
        return [_with_names(*pair, names) for pair in zip(left, original, strict=True)]
    return original if isinstance(original, str) and original in names else left


def _without_credentials(obj: Object, names: Collection[str], *, is_whole: bool) -> Json:
    body, is_secret = obj.body(), obj.key.kind == SECRET
    metadata = body.pop("metadata")
    annotations = {
        name: REDACTED if is_secret and not name.startswith(_HARMLESS_ON_A_SECRET) else value
        for name, value in obj.meta.annotations.items()
        if name not in (LAST_APPLIED, PATH_ANNOTATION)
    }
    if APPLIED in annotations:
        # With the digest, a guess at a value that is left out could be checked.
        annotations[APPLIED] = REDACTED
    annotations = scrubbed(annotations, "annotations") if is_whole else masked_tree(annotations)
    for name, text in obj.meta.annotations.items():
        if name.startswith((OWNER, PATCH)):
            annotations[name] = text if name == OWNER else f"{text.rpartition(' ')[0]} {REDACTED}"
    if obj.key.workspace != ROOT:
        annotations[PATH_ANNOTATION] = obj.key.workspace
    metadata |= {
        "annotations": annotations,
        "managedFields": _writers(metadata.get("managedFields"), obj.key.kind.name),
    }
    if not is_secret:
        given = {name: part for name, part in body.items() if name != "status"}
        body = scrubbed(body, bulk=obj.key.kind.name == "ConfigMap") if is_whole else masked_tree(body)
        if is_whole:
            body = _with_names(body, given, names)
    head = {"apiVersion": body["apiVersion"], "kind": body["kind"]}
    whole: Json = concealed(head | {"metadata": metadata} | body)
    return whole


def _writers(entries: Any, kind: str) -> list[Json]:
    """managedFields, reduced to who owns a status field, condition, finalizer, ConfigMap key or ports."""
    kept = []
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case {"fieldsV1": dict(fields)}:
                short: Json = {}
                if isinstance(status := fields.get("f:status"), dict):
                    short["f:status"] = {name: {} for name in status if name != "."}
                    if isinstance(conditions := status.get("f:conditions"), dict):
                        short["f:status"]["f:conditions"] = {name: {} for name in conditions if name != "."}
                if isinstance(metadata := fields.get("f:metadata"), dict) and "f:finalizers" in metadata:
                    short["f:metadata"] = {"f:finalizers": metadata["f:finalizers"]}
                if kind == "ConfigMap" and isinstance(data := fields.get("f:data"), dict):
                    short["f:data"] = {name: {} for name in data if name != "."}
                if kind == "Service" and isinstance(spec := fields.get("f:spec"), dict) and "f:ports" in spec:
                    short["f:spec"] = {"f:ports": {}}
                if short:
                    kept.append(
                        {name: entry[name] for name in ("manager", "time") if name in entry}
                        | {"fieldsV1": short}
                    )
    return kept
