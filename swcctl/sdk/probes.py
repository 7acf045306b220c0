"""Reads of the world outside the cluster. A value lives in memory, and is refreshed in the background."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from swcctl.model import concealment
from swcctl.model.errors import Pending
from swcctl.model.objects import REDACTED, Object
from swcctl.model.ownership import short_hash
from swcctl.model.tasks import Tasks, doubling
from swcctl.model.verdicts import Health
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.workqueue import WorkQueue
from swcctl.sdk.fields import Fields
from swcctl.sdk.hooks import ExternalContext, Hooks, Outcome
from swcctl.sdk.results import Result, Stop
from swcctl.worlds.world import World

LONGEST_READ = 20.0
"""The time limit on a read, shorter than the runtime lets a pass wait."""
_WORKERS = 64
_SOONEST = 0.1


class Probe(Fields):
    """A question for the world outside. Its fields are never stored, so they may hold a credential."""

    async def read(self, ctx: ExternalContext) -> Any:
        """Answer it, and change nothing: `explain` and dry runs call this too."""
        raise NotImplementedError


@dataclass
class Question:
    """A pass's hint to the source."""

    probe: Probe
    fields: str
    owner: Object
    world: World
    every: float
    is_public: bool
    is_supposed: bool
    answer: "_Answer | None" = None
    """The answer, which the source fills in. It is not in the observation, since that may be recorded."""

    @classmethod
    def of(cls, reads: Reads[Any], owner: Object, probe: Probe, every: float, *, is_public: bool) -> Self:
        fields = msgspec.json.encode(probe, order="sorted").decode()
        return cls(probe, fields, owner, reads.world, max(every, _SOONEST), is_public, reads.is_supposed)


@dataclass(frozen=True)
class _Answer:
    value: Any
    outcome: Outcome


def observe(
    reads: Reads[Any], question: Question, asked: dict[str, list[str]], secret_values: set[str]
) -> Any:
    name, owner, public = type(question.probe).__name__, question.owner, question.is_public
    # The subject is logged and recorded. With a credential in its hash, guesses at that could be tested.
    shown = concealment.without(msgspec.json.decode(question.fields), secret_values)
    subject = f"{name} of {owner.key.in_full} ({short_hash(f'{public} {shown}')})"
    if question.fields not in (namesakes := asked.setdefault(subject, [])):
        namesakes.append(question.fields)
    subject += f" {place + 1}" if (place := namesakes.index(question.fields)) else ""
    seen, lacks = reads.observe(Outcome, subject, hint=question), f"an answer to {name}"
    if seen is None:
        raise Stop(Result(Health.UNKNOWN, "NotObserved", f"{name} is not read from here", _lacks=lacks))
    if seen.error:
        raise Stop(Result(Health.BLOCKED, "ProbeFailed", f"cannot read {name}: {seen.error}", _lacks=lacks))
    value = question.answer.value if question.answer else seen.result
    for text in () if public else _texts(value):
        secret_values |= concealment.reveal(text.encode(), owner)
    return deepcopy(value)


@dataclass
class _Subject:
    question: Question
    answer: _Answer | None = None
    failures: int = 0


class Probes:
    """Runs probes. Each subject is read for as long as a pass asks for it."""

    def __init__(self, hooks: Hooks, notify: Callable[[str], None], *, one_shot: bool) -> None:
        self._hooks, self._notify, self._one_shot = hooks, notify, one_shot
        self._subjects: dict[str, _Subject] = {}
        self.queue, self._tasks, self._workers = WorkQueue[str](), Tasks(), 0

    def latest(self, name: str, question: Question) -> Outcome:
        subject = self._subjects.get(name)
        if subject and subject.question.fields != question.fields:
            subject = None  # A credential has changed.
        if subject is None and not question.is_supposed:
            subject = self._subjects[name] = _Subject(question)
            self.queue.add(name)
            if self._workers < _WORKERS:
                self._workers += 1
                self._tasks.keep("reader of probes", self._work)
        if subject is None or subject.answer is None:
            raise Pending
        if not question.is_supposed:
            if question.every < subject.question.every and not self._one_shot:
                self.queue.add_after(name, question.every)
            subject.question = question
        question.answer = subject.answer
        return subject.answer.outcome

    def refresh(self, name: str) -> None:
        if subject := self._subjects.get(name):
            subject.answer = None
            self.queue.add(name)

    def release(self, name: str) -> None:
        self._subjects.pop(name, None)
        self.queue.cancel_delay(name)

    async def close(self) -> None:
        self.queue.shut_down()
        await self._tasks.cancel()

    async def _work(self) -> None:
        while True:
            name, _ = await self.queue.take()
            try:
                if subject := self._subjects.get(name):
                    await self._read(name, subject)
            finally:
                self.queue.done(name)

    async def _read(self, name: str, subject: _Subject) -> None:
        question = subject.question
        context = ExternalContext(self._hooks, question.owner, question.world.secret_values)
        outcome = await self._hooks.call(question.probe, "read", context, "", LONGEST_READ, is_stored=False)
        if self._subjects.get(name) is not subject:
            return
        value, before = outcome.result, subject.answer
        shown = concealment.without(value, context._secret_values) if question.is_public else _shape_of(value)
        subject.answer = _Answer(value, msgspec.structs.replace(outcome, result=shown))
        subject.failures = subject.failures + 1 if outcome.error else 0
        if not self._one_shot:
            every = subject.question.every
            self.queue.add_after(
                name, doubling(subject.failures, min(1, every), every) if outcome.error else every
            )
        if subject.answer != before:
            self._notify(name)


def _texts(value: Any) -> Iterator[str]:
    """Its strings, and its numbers as they would be printed, since a PIN is one."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif type(value) in (str, int, float):
        yield str(value)


def _shape_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shape_of(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_shape_of, value))
    return REDACTED if isinstance(value, str) else 0 if type(value) in (int, float) else value
