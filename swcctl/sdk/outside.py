"""The source and the sink behind `ctx.observe`, `ctx.ensure` and `ctx.run`."""

import asyncio
import secrets
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from swcctl.model import concealment
from swcctl.model.errors import InputError
from swcctl.model.keys import Key
from swcctl.model.tasks import Tasks
from swcctl.runtime.effects import EffectsLedger
from swcctl.runtime.external import Sink, Source
from swcctl.runtime.options import Environment
from swcctl.sdk.client import Client
from swcctl.sdk.external import External, Wanted
from swcctl.sdk.external_calls import Calls
from swcctl.sdk.hooks import ExternalContext, Hooks, Outcome
from swcctl.sdk.once import ActionCall, Run
from swcctl.sdk.probes import Probes, Question
from swcctl.sdk.user_code import report_error


class Effect(NamedTuple):
    things: Wanted | None
    runs: frozenset[Run]


class Observations(Source[Outcome]):
    """What probes have read, and what has come of the sink's calls."""

    def __init__(self, hooks: Hooks, environment: Environment, notify: Callable[[str], None]) -> None:
        super().__init__(notify)
        self.hooks, self.probes = hooks, Probes(hooks, notify, one_shot=environment.one_shot)
        self.of_things: dict[str, Outcome] = {}
        self.of_actions: dict[str, Outcome] = {}
        self.runner = ""
        """Identifies this process, once it runs actions."""
        self.may_claim = False

    def observe(self, subject: str, hint: Any = None) -> Outcome | None:
        if isinstance(hint, Question):
            return self.probes.latest(subject, hint)
        return self.of_things.get(subject) or self.of_actions.get(subject)

    def refresh(self, subject: str) -> None:
        self.probes.refresh(subject)

    def release(self, subject: str) -> None:
        self.probes.release(subject)

    async def close(self) -> None:
        await self.probes.close()
        await self.hooks.close()


class Work(Sink):
    effects: EffectsLedger

    def __init__(
        self,
        effects: EffectsLedger,
        source: Observations,
        classes: Collection[type[External]],
        *,
        on_a_cluster: bool,
    ) -> None:
        super().__init__(effects)
        self._source, self._tasks = source, Tasks()
        self._things = Calls(
            effects, source.hooks, source.of_things, source.notify, classes, on_a_cluster=on_a_cluster
        )
        self._claimed: dict[str, str] = {}
        """By subject, the try that has been started."""
        self._running = 0

    async def start(self) -> None:
        if self._source.hooks.lifespan:
            try:
                await self._source.hooks.shared()
            except Exception as error:
                raise InputError(f"the lifespan failed: {concealment.conceal(report_error(error))}") from None
        self._source.runner, self._source.may_claim = secrets.token_hex(4), True
        await self._things.start()

    def changed(self, key: Key, before: Effect | None, after: Effect | None) -> None:
        (things_before, were), (things, are) = (each or Effect(None, frozenset()) for each in (before, after))
        if things != things_before:
            self._things.changed(key, things_before, things)
        for subject in {run.subject for run in were} - {run.subject for run in are}:
            self._claimed.pop(subject, None)
            self._source.of_actions.pop(subject, None)
        for run in are:
            if run.call and self._claimed.get(run.subject) != run.work:
                self._claimed[run.subject] = run.work
                self._running += 1
                self._tasks.keep("run of an action", partial(self._run, run, run.call))

    async def drain(self) -> None:
        await self._things.drain()
        while self._running or not self._source.probes.queue.idle:
            await asyncio.sleep(0.001)

    async def wind_down(self) -> None:
        self._source.may_claim = False
        while self._claimed:
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        await asyncio.gather(self._things.close(), self._tasks.cancel())

    async def _run(self, run: Run, call: ActionCall) -> None:
        hooks, world = self._source.hooks, self.effects.cache.world
        context = ExternalContext(hooks, run.owner, world.secret_values)
        context._client = Client(world, run.owner.key, hooks.controller.field_manager, context._reveal)
        context._secret_values |= call.secret_values
        outcome = await hooks.call(call.action, "run", context, run.work, call.timeout, is_stored=True)
        self._running -= 1
        if self._claimed.get(run.subject) == run.work:
            self._source.of_actions[run.subject] = outcome
            self._source.notify(run.subject)
