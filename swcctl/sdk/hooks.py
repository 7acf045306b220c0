"""Calls the async methods of an `External`, a `Probe` or an `Action`, and says what came of it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from swcctl.model import concealment
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object
from swcctl.runtime.controller import Controller
from swcctl.runtime.reads import Observation
from swcctl.runtime.reads import Result as ReadResult
from swcctl.sdk.fields import as_json
from swcctl.sdk.user_code import awaiting, report_error

if TYPE_CHECKING:
    from swcctl.sdk.client import Client

log = logging.getLogger("swcctl.sdk")

SecretReader = Callable[[Key], Awaitable[Mapping[str, bytes] | None]]
Lifespan = Callable[[Any], AbstractAsyncContextManager[Any]]
_LONGEST_SHUTDOWN = 2.0


class Outcome(Observation, frozen=True):
    """What came of the last call of a hook."""

    source, noun = "external", "External"

    work: str
    result: Any = None
    error: str = ""
    timed_out: bool = False

    def outcome(self) -> tuple[ReadResult, str]:
        return (ReadResult.ERROR, self.error) if self.error else (ReadResult.FOUND, "")


class _Values(Mapping[str, str]):
    """A Secret's values.

    Only those that are looked up get concealed, since a Secret may hold a user's name too.
    """

    def __init__(self, values: Mapping[str, bytes], reveal: Callable[[bytes], object]) -> None:
        self._values, self._reveal = values, reveal

    def __getitem__(self, name: str) -> str:
        self._reveal(value := self._values[name])
        return value.decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class ExternalContext:
    """What a hook may know of the object that it works for."""

    def __init__(self, hooks: "Hooks", owner: Object, read_secret: SecretReader) -> None:
        self._hooks, self._owner, self._read_secret = hooks, owner, read_secret
        self._secret_values: set[str] = set()
        self._has_given_uid = False
        self._client: Client | None = None

    @property
    def name(self) -> str:
        return self._owner.key.name

    @property
    def namespace(self) -> str:
        return self._owner.key.namespace

    @property
    def uid(self) -> str:
        """The owner's uid. A thing whose hooks use it is taken to belong to that owner alone."""
        self._has_given_uid = True
        return self._owner.meta.uid

    @property
    def settings(self) -> Any:
        return self._hooks.settings

    @property
    def cluster(self) -> "Client":
        if self._client is None:
            raise LookupError("only an sdk.Action is lent a client for the cluster")
        return self._client

    async def shared(self) -> Any:
        """What the controller's `lifespan` yields."""
        return await self._hooks.shared()

    async def secret(self, name: str, *, namespace: str | None = None) -> Mapping[str, str]:
        """The values of a Secret, as they are now. Raises LookupError if it does not exist."""
        controller = self._hooks.controller
        if SECRET not in (controller.kind, *controller.kinds_read):
            raise LookupError("add sdk.Secret to reads=[...] in @sdk.controller")
        key = Key(SECRET, name, self._owner.key.workspace, namespace or self.namespace)
        if (found := await self._read_secret(key)) is None:
            raise LookupError(f"{key.in_full} does not exist")
        return _Values(found, self._reveal)

    def _reveal(self, value: bytes) -> None:
        self._secret_values.update(concealment.reveal(value, self._owner))


def _result_of_action(name: str, result: object) -> Any:
    """It has run, and failing it would run it again."""
    try:
        return as_json(result)
    except (TypeError, ValueError, RecursionError) as error:
        log.warning("what %s.run returned is not JSON, so None is recorded: %s", name, error)
        return None


class Hooks:
    def __init__(
        self,
        controller: Controller[Any],
        settings: Any,
        lifespan: Lifespan | None,
        fakes: Mapping[str, Callable[[Any, str], Awaitable[Any]]],
    ) -> None:
        self.controller, self.settings, self.lifespan, self._fakes = controller, settings, lifespan, fakes
        self._started: asyncio.Future[Any] | None = None
        self._living: asyncio.Task[None] | None = None
        self._ending = asyncio.Event()

    async def call(
        self, thing: Any, hook: str, context: ExternalContext, work: str, timeout: float, *, is_stored: bool
    ) -> Outcome:
        """Call a hook, and raise only if cancelled. A result that `is_stored` may hold no Secret's value."""
        name = type(thing).__name__
        deadline = asyncio.timeout(timeout)
        try:
            async with deadline:
                fake = self._fakes.get(name)
                result = await (fake(thing, hook) if fake else awaiting(getattr(thing, hook), context))
            result = _result_of_action(name, result) if hook == "run" else as_json(result)
        except (Exception, SystemExit, asyncio.CancelledError) as raised:
            # A hook that awaits something cancelled has failed. It must not take the worker with it.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if deadline.expired():
                return Outcome(
                    work, error=f"{name}.{hook} did not return within {timeout:g} s", timed_out=True
                )
            return Outcome(work, error=concealment.conceal(report_error(raised)))
        if is_stored and (cleared := concealment.without(result, context._secret_values)) != result:
            if hook == "run":
                return Outcome(work, cleared)  # Failing it would run it again.
            error = f"{name}.{hook} returned a Secret's value, which its owner's status would show"
            return Outcome(work, error=error)
        return Outcome(work, result)

    async def shared(self) -> Any:
        """Starts the lifespan if need be. Raises what that raised, and tries again the next time."""
        if self.lifespan is None:
            raise LookupError("give @sdk.controller a lifespan=")
        if self._started is None:
            self._started = asyncio.get_running_loop().create_future()
            # One task enters and leaves it, as libraries built on anyio demand.
            self._living = asyncio.create_task(self._live(self.lifespan, self._started))
        return await asyncio.shield(self._started)

    async def close(self) -> None:
        self._ending.set()
        if self._living:
            await asyncio.wait([self._living], timeout=_LONGEST_SHUTDOWN)
            self._living.cancel()

    async def _live(self, lifespan: Lifespan, started: asyncio.Future[Any]) -> None:
        try:
            async with lifespan(self.settings) as shared:
                started.set_result(shared)
                await self._ending.wait()
        except Exception as error:
            if started.done():
                report_error(error)
            else:
                started.set_exception(error)
            self._started = None
