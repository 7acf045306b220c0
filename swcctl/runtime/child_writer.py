"""Decides whether a pass's children are written now, and records first those that are made only once."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from swcctl.model.errors import Conflict, Rejected, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, merge_patch
from swcctl.model.tasks import doubling
from swcctl.runtime import reasons
from swcctl.runtime.children import ChildChange, ChildRefused, write_children
from swcctl.runtime.controller import After, Decision
from swcctl.runtime.engine import Reconciler
from swcctl.runtime.field_managers import FIRST_WAIT, LONGEST_WAIT
from swcctl.runtime.report import Report
from swcctl.runtime.status_writer import StatusWriter
from swcctl.runtime.workqueue import Wake

MOST_REWRITES = 20
"""How many passes in a row may each be woken by the writes of the last, and write again."""
MOST_STEPS = 300
"""The same limit, for passes that their controller knows to be making progress."""
PROMPT_REPAIRS = 15
"""How often in a row another writer's change is undone at once, before the two count as rivals."""
_CALM = 10.0
"""A repair that lasts this many seconds resets the count of repairs."""


@dataclass(slots=True)
class History:
    """What an object's recent passes wrote, from which a loop of writes can be told."""

    rewrites: int = 0
    steps: int = 0
    last_keys: tuple[Key, ...] = ()
    _bodies: dict[Key, int] = field(default_factory=dict)
    _repairs: int = 0
    _written_at: float = 0

    def count(self, decision: Decision, wake: Wake, key: Key) -> None:
        is_own_doing = wake.by == key or wake.by in self.last_keys
        if not (is_own_doing and (decision.children or decision.then == After(0))):
            self.rewrites = self.steps = 0
        elif decision.is_a_step:
            self.steps += 1
        else:
            self.rewrites += 1
        self.last_keys = tuple(each.key for each in decision.children)

    def wait(self, changes: tuple[ChildChange, ...], now: float) -> float:
        """How long to hold these changes back. Anything new is written at once."""
        return (
            self._written_at + self._pause - now if self._pause and all(map(self._is_repair, changes)) else 0
        )

    def note(self, written: list[ChildChange], now: float) -> None:
        if now - self._written_at > 2 * self._pause + _CALM:
            self._bodies, self._repairs = {}, 0
        self._repairs += any(map(self._is_repair, written))
        self._bodies |= {each.key: _hash_of(each) for each in written}
        self._written_at = now

    @property
    def _pause(self) -> float:
        beyond = self._repairs - PROMPT_REPAIRS
        return doubling(beyond + 1, FIRST_WAIT, LONGEST_WAIT) if beyond >= 0 else 0

    def _is_repair(self, change: ChildChange) -> bool:
        return self._bodies.get(change.key) == _hash_of(change)


class ChildWriter:
    def __init__(self, reconciler: Reconciler, writer: StatusWriter, *, dry_run: bool) -> None:
        self._reconciler, self._writer, self._dry_run = reconciler, writer, dry_run
        self._cache, self._manager = reconciler.cache, reconciler.controller.field_manager

    async def write(self, report: Report, history: History) -> None:
        """Write the children, and note in the report what was written and any verdict on what was refused."""
        reconciler, changes = self._reconciler, report.trace.decision.children
        now = reconciler.clock().timestamp()
        if self._dry_run:
            report.trace = await reconciler.previewed(_parent(report), report.trace)
            report.children += report.trace.decision.children
        elif history.rewrites > MOST_REWRITES or history.steps > MOST_STEPS:
            verdict = reasons.unsettled(changes[0].key if changes else report.key)
            report.trace = reconciler.without_children(_parent(report), report.trace, verdict, then=None)
        elif changes and (wait := history.wait(changes, now)) > 0:
            verdict = reasons.contested(changes[0].key)
            report.trace = reconciler.without_children(
                _parent(report), report.trace, verdict, then=After(wait)
            )
        elif changes:
            if any(_adopts(each, report.before) for each in changes):
                await self._confirm(report.before)
            try:
                await write_children(
                    self._cache, changes, self._manager, report.children, partial(self._make_once, report)
                )
            except ChildRefused as refusal:
                report.trace = reconciler.child_refused(_parent(report), report.trace, refusal)
            finally:
                if changed := [
                    each for each in report.children if self._cache.peek(each.key) is not each.live
                ]:
                    history.note(changed, now)

    async def _confirm(self, parent: Object) -> None:
        """Check that the owner still exists, or the garbage collector would delete a child adopted for it."""
        live = await self._cache.world.get(parent.key)
        if live is None or live.deleting or live.meta.uid != parent.meta.uid:
            raise Conflict(f"{parent.key.in_full} has been deleted")

    async def _make_once(
        self, report: Report, change: ChildChange, create: Callable[[], Awaitable[None]]
    ) -> None:
        """Record a child and then create it, so that neither a crash nor a lagging replica makes a second."""
        record, made = report.trace.decision.record, [each.key for each in report.children if each.is_once]
        assert record and change.body
        # A refusal is found out beforehand, so that its retries write nothing and wake no other replica.
        await self._cache.world.preview_child(change.key, change.body, self._manager, None)
        claim = record([*made, change.key])
        report.after = await self._writer.record(_parent(report), claim)
        if not _holds(report.after, claim):
            _keep_in_status(report, claim)  # Storing the whole status finds out what the schema drops.
            raise Rejected("its owner's schema has no place for the record of it")
        try:
            await create()
        except WorldError:
            await self._take_back(report, claim, record(made))
            raise
        _keep_in_status(report, claim)

    async def _take_back(self, report: Report, claim: Json, before: Json) -> None:
        """Withdraw the record of a child that was not created.

        If that fails, it reads as gone and a person decides.
        """
        parent: Object | None = _parent(report)
        with suppress(WorldError):
            while parent and parent.meta.uid == report.before.meta.uid and _holds(parent, claim):
                with suppress(Conflict):
                    report.after = await self._writer.record(parent, before)
                    return
                stale, parent = parent, await self._cache.world.get(parent.key)
                parent = parent if parent and parent.version > stale.version else None


def _parent(report: Report) -> Object:
    assert report.after, "it is released only after its children are written"
    return report.after


def _adopts(change: ChildChange, parent: Object) -> bool:
    if not (change.live and change.body) or change.is_merge:
        return False
    uid, wanted = parent.meta.uid, change.body["metadata"].get("ownerReferences", ())
    is_owned = any(each.uid == uid for each in change.live.meta.owner_references)
    return not is_owned and any(each.get("uid") == uid for each in wanted)


def _holds(obj: Object, patch: Json) -> bool:
    return bool(merge_patch(body := obj.body(), patch) == body)


def _keep_in_status(report: Report, record: Json) -> None:
    if (decision := report.trace.decision).status is not None:
        status = merge_patch(decision.status, record["status"])
        report.trace = replace(report.trace, decision=replace(decision, status=status))


def _hash_of(change: ChildChange) -> int:
    return hash(msgspec.json.encode(change.body, order="sorted"))
