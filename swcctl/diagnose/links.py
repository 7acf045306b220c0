"""What an object of any kind refers to, by convention: `*Ref` fields, owners, and the Pods it selects."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Health, Inspect
from swcctl.runtime.context import Context
from swcctl.runtime.controller import Decision
from swcctl.runtime.store import by_label

MOST_REFERENCES = 200
_MOST_BLAMED_PODS = 3
_WORKLOAD_GROUPS = ("apps", "batch")


class Reference(NamedTuple):
    field: str
    key: Key | None
    """None if its kind cannot be told."""
    needed: bool = True


def survey(ctx: Context[Collection[Kind]], obj: Object) -> Decision:
    """The stand-in reconciler of other kinds. Its settings are the served kinds, and it wants no write."""
    verdict, causes, untold = verdict_from_status(obj, ctx.environment.health_rules), [], []
    found = list(references(obj, ctx.settings))
    for field, key, needed in found[:MOST_REFERENCES]:
        if key is None:
            untold.append(field)
            continue
        with suppress(WorldError):
            referent = ctx.get(key, via=field)
            if needed and referent is None:
                advice = Advice(f"Create {key.in_full}, or name another in {field}")
                causes.append(Cause(key, f"{key.in_full} does not exist", (advice,)))
            elif needed and referent and _is_ailing(ctx, referent):
                causes.append(_ailing(referent))
    with suppress(WorldError):
        causes += [_ailing(pod) for pod in _selected_pods(ctx, obj) if _is_ailing(ctx, pod)][
            :_MOST_BLAMED_PODS
        ]
    notes = (
        [f"The kind that {', '.join(untold)} names is not known here, so it was not read."] if untold else []
    )
    if found[MOST_REFERENCES:]:
        notes.append(f"Only the first {MOST_REFERENCES} of its {len(found)} references were read.")
    if verdict.health is Health.READY and causes:
        notes.append(
            f"It says that it is ready, although {'; '.join(cause.message for cause in causes[:3])}."
        )
    if verdict.health in (Health.READY, Health.SUSPENDED) or verdict.causes:
        causes = list(verdict.causes)
    return Decision(replace(verdict, causes=tuple(causes), notes=tuple(notes)))


def references(obj: Object, served: Collection[Kind]) -> Iterator[Reference]:
    body = obj.body()
    owners = body["metadata"].get("ownerReferences")
    for owner in owners if isinstance(owners, list) else ():
        if isinstance(owner, dict) and isinstance(owner.get("name"), str):
            yield Reference("metadata.ownerReferences", _key(obj.key, "", owner, served), needed=False)
    desired = {name: value for name, value in body.items() if name not in ("metadata", "status")}
    for path, stem, ref in _ref_fields("", desired):
        yield Reference(path, _key(obj.key, stem, ref, served), needed=ref.get("optional") is not True)


def _ref_fields(path: str, value: Any) -> Iterator[tuple[str, str, Json]]:
    """Each reference's path, the field's name before `Ref`, and the reference as a mapping."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _ref_fields(f"{path}[{index}]", item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _ref_fields(f"{path}.{name}" if path else name, item)
    stem, suffix, rest = path.rpartition(".")[2].partition("[")[0].rpartition("Ref")
    if suffix and rest in ("", "s"):
        if isinstance(value, str) and value and "://" not in value:
            kind, _, name = value.rpartition("/")
            yield path, stem, {"kind": kind if kind[:1].isupper() else "", "name": name}
        elif isinstance(value, dict) and isinstance(name := value.get("name"), str) and name.strip():
            yield path, stem, value


def _key(own: Key, stem: str, ref: Json, served: Collection[Kind]) -> Key | None:
    said = {name: value.strip() for name, value in ref.items() if isinstance(value, str)}
    group = split_api_version(said["apiVersion"])[0] if said.get("apiVersion") else None
    group = said.get("group") or said.get("apiGroup") or group
    kind = _kind(own.kind, said.get("kind", ""), stem, [k for k in served if group in (None, k.group)])
    if kind is None:
        return None
    namespace = (said.get("namespace") or own.namespace) if kind.namespaced else ""
    if kind.namespaced and not namespace:
        return None
    return Key(kind, said["name"], said.get("workspace") or own.workspace, namespace)


def _kind(own: Kind, named: str, stem: str, served: list[Kind]) -> Kind | None:
    """Nothing is guessed between two kinds that fit equally."""
    word = (named or stem.removesuffix("Key")).lower()
    exact = [kind for kind in served if kind.name.lower() == word]
    # Within one group, `networkRef` may stand for a MarketNetwork.
    kin = [k for k in served if word and not named and k.group == own.group and k.name.lower().endswith(word)]
    family = [
        kind for kind in exact if kind.group and own.group.split(".")[-2:] == kind.group.split(".")[-2:]
    ]
    tiers = (
        [kind for kind in exact if kind.group == own.group],
        family,
        kin,
        [k for k in exact if not k.group],
        exact,
    )
    fitting = next(filter(None, tiers), [])
    return fitting[0] if len(fitting) == 1 else None


def _selected_pods(ctx: Context[Collection[Kind]], obj: Object) -> list[Object]:
    labels: Any = obj.body()
    for name in ("spec", "selector", "matchLabels"):
        labels = labels.get(name) if isinstance(labels, dict) else None
    if (
        obj.key.kind.group not in _WORKLOAD_GROUPS
        or not labels
        or not isinstance(labels, dict)
        or POD not in ctx.settings
    ):
        return []
    key, (label, value) = obj.key, next(iter(labels.items()))
    where = (by_label(label), str(value))
    pods = ctx.list(POD, workspace=key.workspace, namespace=key.namespace, where=where, via="spec.selector")
    return [pod for pod in pods if labels.items() <= pod.meta.labels.items()]


def _is_ailing(ctx: Context[Collection[Kind]], obj: Object) -> bool:
    return verdict_from_status(obj, ctx.environment.health_rules).health not in (Health.READY, Health.UNKNOWN)


def _ailing(obj: Object) -> Cause:
    advice = Advice(f"Look at {obj.key}", Inspect(obj.key))
    return Cause(obj.key, f"{obj.key} is not ready", (advice,))
