"""For a root cause that is absent, the object that was probably meant."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from swcctl.diagnose import steps
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leftovers import order_of_making
from swcctl.diagnose.findings import Change
from swcctl.diagnose.links.link import is_name
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.spelling import Names
from swcctl.model.errors import Forbidden, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice, Inspect
from swcctl.worlds.world import Selection, World

LONGEST_SEARCH = 2.0


def with_near_miss(root: RootCause, evidence: Evidence) -> RootCause:
    """The root cause, with a near miss and the step that follows from it if there is one."""
    absent, change = root.key, root.finding.change
    if change and (earlier := _named_before(absent, change, evidence)):
        change = change._replace(suggested=earlier)
        step = steps.mend(f"Go back to {earlier}, which the revision before names", change, evidence)
        return replace(root, finding=replace(root.finding, steps=(step, *root.finding.steps), change=change))
    found = evidence.fetched(("near miss", absent), partial(_search, evidence.engine.cache.world, absent))
    if found is None:
        return root
    evidence.keep([found])
    if found.key.name == absent.name:
        where = found.key.place or "workspace root"
        step = Advice(f"There is a {found.key} in {where}: is that the one meant?", Inspect(found.key))
    elif change and isinstance(change.value, str) and change.value.rpartition("/")[2].strip() == absent.name:
        change = change._replace(suggested=change.value.rstrip().removesuffix(absent.name) + found.key.name)
        step = _to_name(found.key, change, evidence)
    else:
        step = Advice(f"Did you mean {found.key}?", Inspect(found.key))
    finding = replace(root.finding, steps=(step, *root.finding.steps), change=change)
    return replace(root, finding=finding, near_miss=found)


def _to_name(meant: Key, change: Change, evidence: Evidence) -> Advice:
    text, key = f"Did you mean {meant}?", change.key
    if key.kind.name != "PersistentVolumeClaim":
        return steps.mend(text, change, evidence)
    text += " A claim cannot be changed in that, so make it anew from its manifest"
    return steps.kubectl(text, key, "get", steps.target(key), "-o", "yaml")


def _named_before(absent: Key, change: Change, evidence: Evidence) -> str:
    """What a Deployment's field named one revision earlier, unless that is gone too."""
    workload = evidence.get(change.key) if change.key.kind.name == "Deployment" else None
    if workload is None or change.value != absent.name:
        return ""
    for revision in sorted(evidence.children(workload), key=order_of_making)[-2:-1]:
        body = revision.body()
        name = at(body, change.path)
        # An item of a list may have moved, and its place then holds another's reference.
        items = [change.path[: depth + 1] for depth, step in enumerate(change.path) if isinstance(step, int)]
        labels = [(*item, "name") for item in items if (*item, "name") != change.path]
        is_in_place = all(at(body, each) == at(workload.body(), each) for each in labels)
        if is_name(name) and name != absent.name and is_in_place:
            key = Key(absent.kind, name, absent.workspace, absent.namespace)
            return key.name if evidence.get(key) or not evidence.knows(key.kind, key) else ""
    return ""


async def _search(world: World, absent: Key) -> Object | None:
    """An object of that name in another place, or else one with a similar name in the same place."""
    with suppress(WorldError, TimeoutError):
        async with asyncio.timeout(LONGEST_SEARCH):
            with suppress(Forbidden):  # Many users may list only their own namespace.
                namesakes = (await world.list(Selection(absent.kind, name=absent.name))).objects
                if others := [obj for obj in namesakes if obj.key != absent]:
                    return min(others, key=lambda obj: obj.key.order)
            there = await world.list(Selection(absent.kind, absent.workspace, absent.namespace or None))
            by_name = {obj.key.name: obj for obj in there.objects}
            return by_name.get(Names(by_name).closest(absent.name) or "")
    return None
