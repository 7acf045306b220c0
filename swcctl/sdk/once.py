"""The record of what must not be done twice for an object: the children made once, and the actions run.

It is in `status.once`, or in an annotation where the kind is someone else's. Each is claimed there
before it is made or started, by a write that only one process can win.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from swcctl.model.annotations import ONCE
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, Shape, Undecodable
from swcctl.model.ownership import seal
from swcctl.model.tasks import doubling
from swcctl.model.times import format_time, parse_time
from swcctl.model.verdicts import Advice, Cause, Health, Kubectl
from swcctl.runtime import reasons
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.controller import Controller
from swcctl.runtime.pruned_fields import noted_fields
from swcctl.sdk.fields import Fields, as_json
from swcctl.sdk.hooks import ExternalContext, Outcome
from swcctl.sdk.kinds import Job, Pod, has_finished
from swcctl.sdk.results import Result, Stop, of_verdict

MOST_REMEMBERED = 100
"""How many records are kept for each kind or class, besides those that are still stated."""
_SLACK = 15.0
"""Extra seconds for the writes around an action, and for clock skew."""
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 300.0

Identity = tuple[str, str]


class Action(Fields):
    """Something to do once. Its fields are never stored, so they may hold a credential."""

    async def run(self, ctx: ExternalContext) -> Any:
        """What this returns is kept as JSON, for `ctx.run`. To raise says that it may be tried again."""
        raise NotImplementedError


class ActionCall(NamedTuple):
    action: Action
    timeout: float
    secret_values: frozenset[str]
    """Those that the function had read, which the action's fields may hold."""


class OnceRecord(Shape, frozen=True):
    kind: str
    """The child's kind, or the action's class."""
    name: str
    """The child's name, or the action's key."""
    state: Literal["Made", "Running", "Failed", "Interrupted", "Finished"]
    """How far it has come."""
    result: Any = None
    """What the action returned."""
    error: str = ""
    """Why the last try failed."""
    tries: int = 0
    """How often the action has been started."""
    runner: str = ""
    """The process that runs it."""
    since: str = ""
    """When the last try began or failed."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".rstrip()

    @property
    def work(self) -> str:
        return f"{self.runner} {self.tries} {self.since}"


class _Status(Shape, frozen=True):
    once: tuple[OnceRecord, ...] = ()


class _Recorded(Shape, frozen=True):
    status: _Status = _Status()


@dataclass(frozen=True)
class Run:
    """An action that this process has claimed, and whose end the record has yet to show."""

    subject: str
    work: str
    can_start: bool
    call: ActionCall | None = field(compare=False)
    owner: Object = field(compare=False)


class OnceRecords:
    """One object's record, during one pass."""

    def __init__(self, reads: Reads[Any], owner: Object, *, is_declared: bool) -> None:
        self._reads, self._owner, self._controller = reads, owner, reads.controller
        source: Any = reads.source
        self._runner: str = source.runner if source else ""
        self._may_claim = bool(source and source.may_claim)
        stored = _stored_records(self._controller, owner) if is_declared else ()
        self._stored = {(each.kind, each.name): each for each in stored}
        self._records = {identity: self._advanced(each) for identity, each in self._stored.items()}
        self._stated: set[Identity] = set()
        self._to_start: dict[Identity, ActionCall] = {}
        self._has_new_children = False
        self.due_in: float | None = None
        self.calls: list[str] = []
        self.awaits_its_crd = False

    def child(self, key: Key, live: Object | None) -> Literal["new", "there", "finished"]:
        """The state of a child made once.

        A new one is recorded by the runtime as it creates it, and not here.
        """
        identity = self._state(self._identity(key))
        record = self._records.get(identity)
        if live:
            is_finished = has_finished(live) or (record is not None and record.state == "Finished")
            self._records[identity] = OnceRecord(*identity, "Finished" if is_finished else "Made")
            return "there"
        if record is None:
            self._has_new_children = True
            return "new"
        if record.state == "Finished":
            return "finished"
        message = f"{key.in_full} was made once and has gone, so it is not made again"
        first = (
            self._amending(identity, "If it had succeeded, say so", "Finished")
            if key.kind in (Job._kind, Pod._kind)
            else Advice("Restore it, as from a backup")
        )
        advice = first, self._amending(identity, "Or have a new one made")
        raise Stop(Result(Health.BLOCKED, "Gone", message, (Cause(key, message, advice),)))

    def has(self, key: Key) -> bool:
        return self._identity(key) in self._stored

    def run(self, call: ActionCall, key: str, *, repeatable: bool) -> Any:
        identity = self._state((type(call.action).__name__, key))
        record = self._records.get(identity) or OnceRecord(*identity, "Failed")
        if record.state == "Finished":
            return record.result
        is_ours = record.state == "Running" and record.runner == self._runner
        if is_ours:
            self._to_start[identity] = call
        elif not self._is_waiting(record, call.timeout):
            if record.state != "Failed" and not repeatable:
                raise Stop(self._interrupted(record))
            self.calls.append(f"run {record}")
            if self._may_claim:
                claim = {"runner": self._runner, "since": format_time(self._reads.now())}
                self._records[identity] = replace(record, state="Running", tries=record.tries + 1, **claim)
        if record.error:
            raise Stop(Result(Health.FAILED, "ActionFailed", f"{record} failed: {record.error}"))
        raise Stop(Result(Health.PROGRESSING, "Running", f"running {record}"))

    def forget_the_oldest(self) -> None:
        """Drop the oldest records that are not stated.

        Call it only after a complete pass, which knows which those are.
        """
        counts = dict[str, int]()
        for identity in reversed([each for each in self._records if each not in self._stated]):
            counts[identity[0]] = counts.get(identity[0], 0) + 1
            if counts[identity[0]] > MOST_REMEMBERED:
                del self._records[identity]

    @property
    def records(self) -> list[OnceRecord]:
        return list(self._records.values())

    def as_patch(self, made: Collection[Key]) -> Json:
        """The owner's merge patch that stores the records, with those of the children that are `made`."""
        records = [*self.records, *(OnceRecord(*self._identity(key), "Made") for key in made)]
        if not (records or self._has_new_children):
            return {}
        if not self._controller.foreign:
            return {"status": {"once": as_json(records) or None}}
        text = _as_annotation(self._owner, records) if records else None
        return {"metadata": {"annotations": {_annotation_of(self._controller): text}}}

    @property
    def has_new_claims(self) -> bool:
        return any(
            each.state == "Running" and each != self._stored.get(identity)
            for identity, each in self._records.items()
        )

    def runs(self) -> Iterator[Run]:
        for identity, record in self._stored.items():
            if record.state == "Running" and record.runner == self._runner:
                call = self._to_start.get(identity)
                yield Run(self._subject(record), record.work, call is not None, call, self._owner)

    def _identity(self, child: Key) -> Identity:
        is_near = child.namespace in ("", self._owner.key.namespace)
        return child.kind.name, child.name if is_near else f"{child.namespace}/{child.name}"

    def _state(self, identity: Identity) -> Identity:
        kind, name = identity
        if identity in self._stated:
            raise ValueError(f"{kind} {name} is stated twice")
        if "status.once" in noted_fields(self._owner):
            self.awaits_its_crd = True
            raise Stop(of_verdict(reasons.crd_outdated(self._owner, f"{kind} {name}".rstrip())))
        self._stated.add(identity)
        return identity

    def _is_waiting(self, record: OnceRecord, timeout: float) -> bool:
        """Whether the action is waiting for its backoff, or for another process to finish it."""
        if (since := parse_time(record.since)) is None:
            return False
        backoff = doubling(record.tries, _FIRST_RETRY, _LONGEST_RETRY)
        end = since + timedelta(seconds=timeout + _SLACK if record.state == "Running" else backoff)
        if (left := (end - self._reads.now()).total_seconds()) > 0:
            self.due_in = min(left, self.due_in or left)
        return left > 0

    def _advanced(self, record: OnceRecord) -> OnceRecord:
        is_ours = record.state == "Running" and record.runner == self._runner
        seen = self._reads.observe(Outcome, self._subject(record)) if is_ours else None
        if seen is None or seen.work != record.work:
            return record
        if not seen.error:
            return OnceRecord(record.kind, record.name, "Finished", seen.result)
        state: Any = "Interrupted" if seen.timed_out else "Failed"
        return replace(record, state=state, error=seen.error, runner="", since=format_time(self._reads.now()))

    def _interrupted(self, record: OnceRecord) -> Result:
        why = record.error if record.state == "Interrupted" else "the process that ran it did not see it end"
        message = f"{record} may or may not have taken effect, so it is not run again: {why}"
        advice = self._amending((record.kind, record.name), "If it has not, have it run again", "Failed")
        settle = self._amending((record.kind, record.name), "If it has, say so", "Finished")
        return Result(
            Health.BLOCKED, "Interrupted", message, (Cause(self._owner.key, message, (advice, settle)),)
        )

    def _amending(self, identity: Identity, text: str, state: Any = None) -> Advice:
        """A command that removes one record or gives it another state. It fails if that has since moved."""
        key, edit = self._owner.key, list[Json]()
        if self._controller.foreign:
            name = _annotation_of(self._controller)
            changed = self._records | {identity: OnceRecord(*identity, state)}
            path, expected = (
                f"/metadata/annotations/{name.replace('/', '~1')}",
                _as_annotation(self._owner, self.records),
            )
            value = _as_annotation(self._owner, [each for each in changed.values() if each.state])
            edit += [_op("test", path, expected), _op("replace", path, value)]
        else:
            path = f"/status/once/{list(self._stored).index(identity)}"
            expected_of = {"kind": identity[0], "name": identity[1], "state": self._records[identity].state}
            edit += [_op("test", f"{path}/{name}", each) for name, each in expected_of.items()]
            edit += [_op("replace", f"{path}/state", state) if state else {"op": "remove", "path": path}]
        part = () if self._controller.foreign else ("--subresource=status",)
        patch = "--type=json", "-p", msgspec.json.encode(edit).decode()
        return Advice(text, Kubectl(key, ("patch", f"{key.kind.resource}/{key.name}", *part, *patch)))

    def _subject(self, record: OnceRecord) -> str:
        return f"{record} of {self._owner.meta.uid}"


def _op(op: str, path: str, value: str) -> Json:
    return {"op": op, "path": path, "value": value}


def _as_annotation(owner: Object, records: list[OnceRecord]) -> str:
    return f"{seal(owner.key)} {msgspec.json.encode(records).decode()}"


def _annotation_of(controller: Controller[Any]) -> str:
    return ONCE + controller.name[:58].rstrip("-")


def _stored_records(controller: Controller[Any], owner: Object) -> tuple[OnceRecord, ...]:
    if not controller.foreign:
        return owner.read(_Recorded).status.once
    its_seal, _, text = owner.meta.annotations.get(_annotation_of(controller), "").partition(" ")
    try:
        return msgspec.json.decode(text, type=tuple[OnceRecord, ...]) if its_seal == seal(owner.key) else ()
    except msgspec.DecodeError as error:
        raise Undecodable(owner.key, f"the annotation {_annotation_of(controller)}: {error}") from error
