"""What can be done to the selected object. On a cluster, each write asks first."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual.app import App

from swcctl.model.errors import InputError, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.inert import inert
from swcctl.render.terminal import text
from swcctl.session import steering
from swcctl.session.session import Session
from swcctl.tui.dialogs import Confirm

PATIENCE = 15.0


class Actions:
    def __init__(self, app: App[Any], session: Session) -> None:
        self._app, self._session = app, session

    async def on(self, key: Key | None, act: Callable[[Object], Awaitable[None]]) -> None:
        """Act on the object as it is now."""
        try:
            obj = await self._session.world.get(key) if key else None
            problem = f"{key.in_full} does not exist" if key else "Select an object first"
        except WorldError as error:
            obj, problem = None, str(error)
        if obj is None:
            self.tell(problem, "Nothing to act on")
        else:
            await act(obj)

    def copy(self, command: str | None) -> None:
        if command:
            self._app.copy_to_clipboard(inert(command))
            self.tell(f"Copied: {command}")

    async def reconcile(self, obj: Object) -> None:
        async def request() -> str:
            await steering.request_reconcile(self._session, obj)
            return f"{obj.key} has been reconciled"

        if await self._ask("Reconcile", obj) is not None:
            await self._attempt(
                "Reconcile", request(), "no controller has answered; is `swcctl run` running?"
            )

    async def suspend_or_resume(self, obj: Object) -> None:
        if steering.is_suspended(obj):
            if await self._ask("Resume", obj) is not None:
                await self._attempt("Resume", steering.resume(self._session, obj))
        elif (reason := await self._ask("Suspend", obj, "Why? (optional)")) is not None:
            await self._attempt("Suspend", steering.suspend(self._session, obj, reason))

    def tell(self, words: str, title: str = "") -> None:
        """With a title, it is a failure."""
        severity: Any = "error" if title else "information"
        self._app.notify(
            inert(words), title=title, severity=severity, timeout=10 if title else 4, markup=False
        )

    async def _ask(self, verb: str, obj: Object, asking: str = "") -> str | None:
        if not self._session.cluster:
            return ""
        question = text(f"{verb} ", (obj.key.in_full, "bold"), f" on {self._session.world.description}?")
        return await self._app.push_screen_wait(Confirm(question, asking))

    async def _attempt(self, verb: str, work: Awaitable[str], late: str = "no answer in time") -> None:
        try:
            self.tell(await asyncio.wait_for(work, PATIENCE))
        except (InputError, WorldError, TimeoutError) as error:
            self.tell(str(error) or late, f"{verb} failed")
