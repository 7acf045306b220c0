"""For a root cause that is absent, the object that was probably meant."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from swcctl.diagnose.root_causes import RootCause, State
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Advice, Edit, Inspect
from swcctl.runtime.engine import Engine
from swcctl.worlds.world import Selection

LONGEST_SEARCH = 2.0


async def with_near_miss(engine: Engine, root: RootCause) -> RootCause:
    """The root cause, with a near miss and the advice that follows from it if there is one."""
    absent, link = root.key, root.chain[-1]
    if link.state is not State.ABSENT:
        return root
    found = None
    with suppress(WorldError, TimeoutError):
        async with asyncio.timeout(LONGEST_SEARCH):
            found = await _elsewhere(engine, absent) or await _similar(engine, absent)
    if found is None:
        return root
    if found.key.name == absent.name:
        where = found.key.place or "workspace root"
        advice = Advice(f"There is a {found.key} in {where}: is that the one meant?", Inspect(found.key))
    else:
        referrer = engine.cache.peek(root.chain[-2].key)
        # A field such as `spec.app` or `metadata.name` means more than the referent that it leads to.
        names_it = link.via.startswith("spec.") and link.via.endswith(("Ref", ".name"))
        body = referrer.body() if referrer and names_it else None
        patch = _renaming(body, link.via.split("."), absent.name, found.key.name)
        action = Edit(root.chain[-2].key, patch) if patch else Inspect(found.key)
        advice = Advice(f"Did you mean {found.key}?", action)
    return replace(root, near_miss=found, advice=(advice, *root.advice))


async def _elsewhere(engine: Engine, absent: Key) -> Object | None:
    listing = await engine.cache.world.list(Selection(absent.kind, name=absent.name))
    others = (obj for obj in listing.objects if obj.key != absent)
    return min(others, key=lambda obj: obj.key.order, default=None)


async def _similar(engine: Engine, absent: Key) -> Object | None:
    listing = await engine.cache.world.list(
        Selection(absent.kind, absent.workspace, absent.namespace or None)
    )
    by_name = {obj.key.name: obj for obj in listing.objects if obj.key != absent}
    matches = get_close_matches(absent.name, sorted(by_name), n=1, cutoff=0.7)
    return by_name[matches[0]] if matches else None


def _renaming(value: object, path: list[str], old: str, new: str) -> Json | None:
    """A merge patch that replaces the name at `path`, if that is where it is written."""
    field, *deeper = path
    held = value.get(field) if isinstance(value, dict) else None
    if isinstance(held, dict):
        inner = _renaming(held, deeper or ["name"], old, new)
        return {field: inner} if inner else None
    if isinstance(held, str) and held.rpartition("/")[2].strip() == old:
        return {field: held.rstrip().removesuffix(old) + new}
    return None
