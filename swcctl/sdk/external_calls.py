"""Runs `apply` and `delete` in the background, so that a slow service holds up no reconcile."""

import asyncio
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import msgspec

from swcctl.model import concealment
from swcctl.model.keys import Key
from swcctl.model.tasks import Tasks
from swcctl.runtime.effects import Effects
from swcctl.runtime.external import Sink, Source
from swcctl.runtime.workqueue import WorkQueue
from swcctl.sdk.external import Call, External, ExternalContext, Outcome
from swcctl.sdk.fields import as_json
from swcctl.sdk.user_code import awaiting, report_error

LONGEST_CALL = 300.0
_WORKERS = 16


class Outcomes(Source[Outcome]):
    def __init__(self, notify: Any) -> None:
        super().__init__(notify)
        self.latest: dict[str, Outcome] = {}

    def observe(self, subject: str, hint: Any = None) -> Outcome | None:
        return self.latest.get(subject)


class Calls(Sink):
    """Calls for one thing never overlap."""

    def __init__(
        self,
        effects: Effects,
        outcomes: Outcomes,
        classes: Collection[type[External]],
        *,
        may_read_secrets: bool,
    ) -> None:
        super().__init__(effects)
        self._outcomes, self._classes = outcomes, {each.__name__: each for each in classes}
        self._may_read_secrets = may_read_secrets
        self._queue, self._tasks = WorkQueue[str](), Tasks()
        self._due: dict[str, Call] = {}
        self._failures: dict[str, int] = {}
        self._last_read: dict[str, dict[Key, Mapping[str, bytes]]] = {}
        """The Secrets that each thing last read. A namespace's deletion takes them before the clean-up."""

    async def start(self) -> None:
        for _ in range(_WORKERS):
            self._tasks.keep("worker for things outside the cluster", self._work)

    def changed(self, key: Key, before: tuple[Call, ...] | None, after: tuple[Call, ...] | None) -> None:
        for call in set(before or ()) - set(after or ()):
            self._queue.cancel_delay(call.subject)
            for by_subject in (self._due, self._failures, self._outcomes.latest):
                by_subject.pop(call.subject, None)
        for call in set(after or ()) - set(before or ()):
            if not call.has_succeeded:
                self._due[call.subject] = call
                self._queue.add(call.subject)

    async def drain(self) -> None:
        while not self._queue.idle:
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        self._queue.shut_down()
        await self._tasks.cancel()

    async def _work(self) -> None:
        while True:
            subject, _ = await self._queue.take()
            try:
                if call := self._due.get(subject):
                    self._publish(call, await self._make(call))
            finally:
                self._queue.done(subject)

    def _publish(self, call: Call, outcome: Outcome) -> None:
        subject = call.subject
        if self._due.get(subject) != call:
            return
        if outcome.error:
            self._failures[subject] = self._failures.get(subject, 0) + 1
            self._queue.retry(subject, self._failures[subject])
        elif call.record.state == "Deleting":
            self._last_read.pop(subject, None)
        if self._outcomes.latest.get(subject) != outcome:
            self._outcomes.latest[subject] = outcome
            self._outcomes.notify(subject)

    async def _make(self, call: Call) -> Outcome:
        record, owner = call.record, call.owner
        if record.kind not in self._classes:
            return Outcome(
                call.work, error=f"{record.kind} is no longer among external=[...] in @sdk.controller"
            )
        secret_values: set[str] = set()

        def reveal(value: bytes) -> None:
            secret_values.update(concealment.reveal(value, owner))

        context = ExternalContext(owner.key, owner.meta.uid, partial(self._read_secret, call), reveal)
        try:
            external = msgspec.convert(record.spec, self._classes[record.kind])
            async with asyncio.timeout(LONGEST_CALL):
                result = await awaiting(
                    external.delete if record.state == "Deleting" else external.apply, context
                )
            if concealment.without(result := as_json(result), secret_values) != result:
                error = f"{record.kind}.apply returned a Secret's value, which its owner's status would show"
                return Outcome(call.work, error=error)
            return Outcome(call.work, result)
        except Exception as raised:
            return Outcome(call.work, error=concealment.conceal(report_error(raised), secret_values))

    async def _read_secret(self, call: Call, key: Key) -> Mapping[str, bytes] | None:
        if not self._may_read_secrets:
            raise LookupError("add sdk.Secret to reads=[...] in @sdk.controller")
        last_read = self._last_read.setdefault(call.subject, {})
        if (values := await call.read_secret(key)) is not None:
            last_read[key] = values
        elif call.record.state == "Deleting":
            values = last_read.get(key)
        return values
