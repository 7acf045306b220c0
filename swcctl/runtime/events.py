"""Kubernetes Events: one for each change of reason, and those that a reconciler states.

Events are a courtesy, so any excess and any that fail are dropped.
"""

import asyncio
import logging
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import Conflict, Forbidden
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.ownership import short_hash
from swcctl.model.tasks import Tasks
from swcctl.model.times import format_micro_time, utc_now
from swcctl.model.verdicts import Health
from swcctl.runtime.controller import Event
from swcctl.runtime.reads import Notification
from swcctl.runtime.report import Report
from swcctl.runtime.store import Change
from swcctl.worlds.events import EVENT, EVENT_NAMESPACE
from swcctl.worlds.kubernetes.world import ClusterWorld

log = logging.getLogger(__name__)

_MAX_NOTE_BYTES, _MAX_WORD = 1024, 128
_MOST_UNSENT = 200
_NO_NAME = re.compile(r"[^a-z0-9.-]+")


@dataclass(slots=True)
class TokenBucket:
    burst: int
    per_second: float
    _used: float = 0
    _at: float = field(default_factory=time.monotonic)

    def take(self) -> bool:
        now = time.monotonic()
        self._used, self._at = max(0, self._used - (now - self._at) * self.per_second), now
        allowed = self._used + 1 <= self.burst
        self._used += allowed
        return allowed


class StatedEvents:
    """Tells which of the Events that a reconciler states are new."""

    def __init__(self) -> None:
        self.last: dict[Key, tuple[Event, ...]] = {}

    def new_in(self, report: Report) -> list[Event]:
        if report.error:
            return []
        before, events = self.last.pop(report.key, ()), report.trace.decision.events
        if events and report.after:
            self.last[report.key] = events
        # A restart on a settled object must not announce everything again. For someone else's kind a new
        # object may need no write either, so there the Event's name decides.
        is_restart = report.previous is None and not (report.wrote or report.controller.foreign)
        return [] if is_restart else [event for event in events if event not in before]


class EventRecorder:
    """A listener for a manager's reports and, so as to forget gone objects, for the cache's notifications."""

    def __init__(self, world: ClusterWorld, instance: str) -> None:
        self.dropped = 0
        self._world, self._instance = world, instance[:_MAX_WORD]
        # One for each type, so that a flood of Normal Events cannot crowd out a warning.
        self._overall = {type_: TokenBucket(50, 2) for type_ in ("Normal", "Warning")}
        self._by_object: dict[Key, TokenBucket] = {}
        self._stated = StatedEvents()
        self._tasks = Tasks()
        self._failing = False
        # A burst would otherwise open a connection for each.
        self._one_at_a_time = asyncio.Lock()
        self._unsent = 0

    def on_notification(self, notification: Notification) -> None:
        if isinstance(notification, Change) and notification.after is None:
            self._forget(notification.key)

    def _forget(self, key: Key) -> None:
        self._by_object.pop(key, None)
        self._stated.last.pop(key, None)

    def on_report(self, report: Report) -> None:
        if report.managed_by:
            return
        for event in self._stated.new_in(report):
            self._record(report, event, at_most_once=report.controller.foreign and report.previous is None)
        if report.after is None:
            self._forget(report.key)
            return
        verdict = report.verdict
        bad = bool(report.error) or verdict.health in (Health.FAILED, Health.BLOCKED)
        event = Event(verdict.reason, verdict.message, bad)
        if not report.controller.foreign:
            if _changed_reason(report):
                self._record(report, event)
        elif report.children:
            made = "; ".join(f"{each.past_action} {each.name_beside(report.key)}" for each in report.children)
            told = event._replace(message=f"{event.message} ({made})")
            self._record(report, told, stands_for=None if verdict.health is Health.READY else event)
        elif report.previous is None:
            if verdict.health is not Health.READY:
                self._record(report, event, at_most_once=True)
        elif report.is_transition or (bad and report.previous.message != verdict.message):
            self._record(report, event, stands_for=None if verdict.health is Health.READY else event)

    async def close(self) -> None:
        await self._tasks.cancel()

    def _record(
        self, report: Report, event: Event, *, at_most_once: bool = False, stands_for: Event | None = None
    ) -> None:
        """Record an Event.

        With `at_most_once`, its name is fixed, so one sent before a restart is not sent again.

        It takes the name of the Event that it `stands_for`, which a restart would otherwise send.
        """
        key, type_ = report.key, "Warning" if event.warning else "Normal"
        own = self._by_object.get(key) or TokenBucket(10, 1 / 60)
        if not (self._unsent < _MOST_UNSENT and own.take() and self._overall[type_].take()):
            self.dropped += 1
            return
        self._unsent += 1
        self._by_object[key] = own
        regarding = {"apiVersion": key.kind.api_version, "kind": key.kind.name, "name": key.name}
        body = {
            "eventTime": format_micro_time(utc_now()),
            "type": type_,
            "action": "Reconcile",
            "reason": event.reason[:_MAX_WORD],
            "note": event.message.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": regarding | {"namespace": key.namespace, "uid": report.before.meta.uid},
            "reportingController": report.controller.field_manager,
            "reportingInstance": self._instance,
        }
        named_for = event if at_most_once else stands_for
        suffix = short_hash(f"{report.before.meta.uid} {named_for}") if named_for else ""
        self._tasks.keep("Event sender", partial(self._send, key, body, suffix, at_most_once))

    async def _send(self, key: Key, event: Json, suffix: str, at_most_once: bool) -> None:
        # The name of a built-in kind may hold what an Event's may not, as a Role's does.
        stem = _NO_NAME.sub("-", key.name[:200].lower()).strip(".-") or "object"
        namespace, fresh = key.namespace or EVENT_NAMESPACE, f"{stem}.{time.time_ns():x}"
        name = f"{stem}.{suffix}" if suffix else fresh
        try:
            async with self._one_at_a_time:
                resources = await self._world.beside(key)
                is_taken = False
                with suppress(Forbidden):  # The create finds out too, but is a write.
                    is_taken = bool(suffix and await resources.get(EVENT, namespace, name))
                if not (is_taken and at_most_once):
                    await resources.create(EVENT, namespace, fresh if is_taken else name, event)
        except Conflict:
            self._failing = False
        except Exception as error:  # An Event is not worth a second try, whatever went wrong.
            self.dropped += 1
            if not self._failing:
                log.warning("Events are being dropped: %s", error)
            self._failing = True
        else:
            self._failing = False
        finally:
            self._unsent -= 1


def _changed_reason(report: Report) -> bool:
    if report.previous is not None:
        return report.is_transition
    # The first pass of this process: a restart must not announce again what is stored.
    stored_anew = (
        report.after is not None
        and report.wrote
        and _reasons_and_phase(report.before) != _reasons_and_phase(report.after)
    )
    return stored_anew or report.trace.error is not None


def _reasons_and_phase(obj: Object) -> object:
    return [each.reason for each in stored_conditions(obj).values()], obj.status().get("phase")
