"""Runs `apply` and `delete` in the background, so that a slow service holds up no reconcile.

Another replica may be at work too, and this one's cache may be far behind. So the API server is asked before
each call whether the record still calls for it, and afterwards whether the record still agrees with what was
done. If it does not, the call may have landed after the other replica's, and is put right.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import Conflict, NotServed, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object, field_problem
from swcctl.model.tasks import Tasks
from swcctl.runtime.effects import EffectsLedger
from swcctl.runtime.orphaning import is_orphaning
from swcctl.runtime.reads import Notification
from swcctl.runtime.store import Change
from swcctl.runtime.workqueue import WorkQueue
from swcctl.sdk.cleanup_secrets import CleanupSecrets, Place, has_things
from swcctl.sdk.external import RETAIN, Call, External, Record, Wanted, stored_records
from swcctl.sdk.hooks import ExternalContext, Hooks, Outcome

log = logging.getLogger("swcctl.sdk")

LONGEST_CALL = 300.0
FRESH = 1.0
"""For how many seconds a record that was read from the server counts as current."""
_WORKERS = 16


class _Superseded(BaseException):
    """Ends a call that the record no longer asks for. A hook's `except Exception` lets it by."""


@dataclass
class _Attempt:
    record: Record
    owner: Object
    last_read: dict[Key, Mapping[str, bytes]]
    """The owner's Secrets as they were last read, for a `delete` that comes after they have gone."""
    confirmed_at: float | None = None
    """When the record was last confirmed.

    None for an attempt that corrects an earlier one, and so has no record.
    """
    used_uid: bool = False


class Calls:
    """Runs the calls, one at a time for each thing.

    Each outcome is put in `outcomes`, and announced with `notify`.
    """

    def __init__(
        self,
        effects: EffectsLedger,
        hooks: Hooks,
        outcomes: dict[str, Outcome],
        notify: Callable[[str], None],
        classes: Collection[type[External]],
        *,
        on_a_cluster: bool,
    ) -> None:
        self._effects, self._hooks, self._outcomes, self._notify = effects, hooks, outcomes, notify
        self._cache, self._controller = effects.cache, hooks.controller
        self._classes = {each.__name__: each for each in classes}
        self._secrets = (
            CleanupSecrets(self._cache, hooks.controller.kind, hooks.controller.field_manager)
            if on_a_cluster and hooks.controller.kind.namespaced
            else None
        )
        self._queue, self._tasks = WorkQueue[str | Place](), Tasks()
        self._due: dict[str, Call] = {}
        self._unconfirmed: dict[str, _Attempt] = {}
        self._failures: dict[str | Place, int] = {}
        self._last_read: dict[Key, dict[Key, Mapping[str, bytes]]] = {}
        self._owners: dict[Place, dict[Key, frozenset[str]]] = {}
        """The owners that have things outside, with the names of the Secrets that they may use."""
        self._to_hold: dict[Place, set[str]] = {}

    async def start(self) -> None:
        for _ in range(_WORKERS if self._classes else 1):
            self._tasks.keep("worker for things outside the cluster", self._work)
        if self._controller.holds_secrets and self._secrets:
            self._cache.subscribe(self._on_notification)
            for secret in self._cache.held(SECRET):
                self._on_notification(Change(secret.key, None, secret, frozenset()))

    def changed(self, key: Key, before: Wanted | None, after: Wanted | None) -> None:
        were, are = (set(each.calls if each else ()) for each in (before, after))
        for call in were - are:
            for by_subject in (self._due, self._failures, self._outcomes):
                by_subject.pop(call.subject, None)
            self._queue.cancel_delay(call.subject)
            if call.subject in self._unconfirmed:
                self._queue.add(call.subject)
        for call in are - were:
            if not call.has_succeeded:
                self._due[call.subject] = call
                self._queue.add(call.subject)
        place = Place.of(key)
        owners = self._owners.setdefault(place, {})
        if after:
            owners[key] = after.secrets
        else:
            del owners[key]
            self._last_read.pop(key, None)
        if not owners:
            del self._owners[place]
        if after and (before is None or before.secrets != after.secrets):
            self._look_at(place, after.secrets)

    async def drain(self) -> None:
        while not self._queue.idle:
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        self._cache.unsubscribe(self._on_notification)
        self._queue.shut_down()
        await self._tasks.cancel()

    def _on_notification(self, change: Notification) -> None:
        """Review a namespace's Secrets when one appears or starts to be deleted, or its last thing may have
        gone.
        """
        if not (isinstance(change, Change) and self._secrets):
            return
        key, place = change.key, Place.of(change.key)
        if key.kind == SECRET and change.after:
            owners = self._owners.get(place, {})
            if self._secrets.was_held(key) or any(key.name in names for names in owners.values()):
                self._look_at(place, [key.name])
            elif self._secrets.holds(change.after):
                self._look_at(place, ())
        elif key.kind == self._controller.kind and has_things(change.before) and not has_things(change.after):
            self._look_at(place, ())

    def _look_at(self, place: Place, names: Iterable[str]) -> None:
        if self._secrets and self._effects.has_place(*place):
            self._to_hold.setdefault(place, set()).update(names)
            self._queue.add(place)

    async def _work(self) -> None:
        while True:
            item, _ = await self._queue.take()
            try:
                is_done = await (self._review(item) if isinstance(item, Place) else self._attend(item))
            except WorldError as error:
                is_done = False
                if item not in self._failures and not isinstance(error, Conflict):
                    what = f"the Secrets of namespace {item.namespace}" if isinstance(item, Place) else item
                    log.warning("cannot see to %s yet: %s", what, error)
            finally:
                self._queue.done(item)
            if is_done:
                self._failures.pop(item, None)
            else:
                self._failures[item] = self._failures.get(item, 0) + 1
                self._queue.retry(item, self._failures[item])

    async def _review(self, place: Place) -> bool:
        assert self._secrets
        names = set(self._to_hold.get(place, ()))
        if self._controller.holds_secrets:
            await self._secrets.review(place, names, self._owners.get(place, ()), self._remember)
        else:
            await self._secrets.release_all(place)
        if rest := self._to_hold.pop(place, names) - names:
            self._to_hold[place] = rest
        return True

    def _remember(self, owners: Sequence[Object], secret: Key, values: Mapping[str, bytes]) -> None:
        for owner in owners:
            self._last_read.setdefault(owner.key, {})[secret] = values

    async def _attend(self, subject: str) -> bool:
        """Make the call that is due for a thing. Returns whether nothing is left to do."""
        if call := self._due.get(subject):
            attempt = _Attempt(call.record, call.owner, self._last_read.setdefault(call.owner.key, {}))
            try:
                await self._confirm(attempt)
                self._unconfirmed[subject] = attempt
                outcome = await self._make(attempt)
            except _Superseded:
                pass
            else:
                self._publish(call, outcome)
                if outcome.error:
                    return False
        return await self._put_right(subject) and subject not in self._due

    async def _confirm(self, attempt: _Attempt) -> None:
        """Check with the server that the record still asks for the call, or raise _Superseded.

        A slow answer is asked for again.
        """
        for _ in range(2):
            attempt.confirmed_at = time.monotonic()
            owner, record = await self._as_stored(attempt)
            if not (owner and owner.meta.uid == attempt.owner.meta.uid and record):
                raise _Superseded
            if record.work != attempt.record.work:
                raise _Superseded
            if time.monotonic() - attempt.confirmed_at < FRESH:
                return

    async def _put_right(self, subject: str) -> bool:
        """Correct the last attempt if the record disagrees.

        Returns whether the thing is known to match its record.
        """
        while last := self._unconfirmed.get(subject):
            owner, record = await self._as_stored(last)
            if owner and owner.meta.uid != last.owner.meta.uid and last.used_uid:
                record = None  # The new owner of that name has a thing of its own.
            is_retained = record is None and (
                RETAIN in last.record.spec or bool(owner and is_orphaning(owner))
            )
            if is_retained or _aim(record) == _aim(last.record):
                del self._unconfirmed[subject]
            elif record and record.state != "Applied":
                return False  # Whoever makes that call may still get there after this one.
            elif record is None and _may_still_want(owner, last):
                return False
            else:
                wanted = msgspec.structs.replace(
                    record or last.record, state="Applying" if record else "Deleting"
                )
                attempt = replace(last, record=wanted, confirmed_at=None)
                attempt.owner = owner if owner and record else last.owner
                log.info("%s changed during a call, so it is put right", subject)
                if (await self._make(attempt)).error:
                    return False
                self._unconfirmed[subject] = attempt
        return True

    async def _as_stored(self, attempt: _Attempt) -> tuple[Object | None, Record | None]:
        """Read the current owner and its record of the thing from the server, and update the cache."""
        key = attempt.owner.key
        try:
            owner = await self._cache.world.get(key)
        except NotServed:
            owner = None
        if held := self._cache.peek(key):
            is_behind = owner.version > held.version if owner else held.meta.uid == attempt.owner.meta.uid
            if is_behind:
                self._cache.stores[key.kind].advance(held, owner)
        return owner, stored_records(owner).get(attempt.record.identity) if owner else None

    def _publish(self, call: Call, outcome: Outcome) -> None:
        subject = call.subject
        if self._due.get(subject) != call:
            return
        if not outcome.error:
            del self._due[subject]
        if self._outcomes.get(subject) != outcome:
            self._outcomes[subject] = outcome
            self._notify(subject)

    async def _make(self, attempt: _Attempt) -> Outcome:
        record, owner = attempt.record, attempt.owner
        if record.kind not in self._classes:
            error = f"{record.kind} is no longer among external=[...] in @sdk.controller"
            return Outcome(record.work, error=error)
        try:
            external = msgspec.convert(record.spec, self._classes[record.kind])
        except msgspec.ValidationError as error:
            return Outcome(
                record.work, error=f"its recorded fields do not fit the class: {field_problem(error)}"
            )
        hook = "delete" if record.state == "Deleting" else "apply"
        context = ExternalContext(self._hooks, owner, partial(self._read_secret, attempt))
        try:
            return await self._hooks.call(external, hook, context, record.work, LONGEST_CALL, is_stored=True)
        finally:
            attempt.used_uid |= context._has_given_uid

    async def _read_secret(self, attempt: _Attempt, key: Key) -> Mapping[str, bytes] | None:
        is_a_delete = attempt.record.state == "Deleting"
        if (values := await self._cache.world.secret_values(key)) is None:
            return attempt.last_read.get(key) if is_a_delete else None
        attempt.last_read[key] = values
        if self._secrets and not is_a_delete and Place.of(key) == Place.of(attempt.owner.key):
            await self._secrets.hold(key)
        if attempt.confirmed_at is not None and time.monotonic() - attempt.confirmed_at >= FRESH:
            await self._confirm(attempt)
        return values


def _may_still_want(owner: Object | None, attempt: _Attempt) -> bool:
    """Whether an owner with no record may still want its thing.

    A schema can drop records, so only a ready owner is trusted.
    """
    if owner is None or owner.deleting or owner.meta.uid != attempt.owner.meta.uid:
        return False
    ready = stored_conditions(owner).get("Ready")
    return not (ready and ready.holds)


def _aim(record: Record | None) -> object:
    """The thing's target state: its fields, or None for deleted."""
    return record.spec if record and record.state != "Deleting" else None
