"""What can be done to the selected object. On a cluster, each write asks first."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from rich.text import Text
from textual.app import App

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.explain import explain
from swcctl.drive import fixing, remedies, steering, steering_ways
from swcctl.drive.outcomes import faults_of, has_recovered, read_into
from swcctl.drive.proposals import Proposal, apply, proposed
from swcctl.drive.remedies import Refusal, Remedy
from swcctl.model.errors import InputError, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.documents import as_yaml
from swcctl.render.findings import draw_tags
from swcctl.render.inert import inert
from swcctl.render.proposal import draw_kept, draw_proposal, draw_question
from swcctl.render.terminal import text
from swcctl.session.command_lines import CommandLines
from swcctl.session.session import Session, open_session
from swcctl.tui.dialogs import Confirm, Picker
from swcctl.worlds.kubernetes.kubeconfig import context_names

PATIENCE = 15.0
_LONGEST_RECOVERY = 300.0


class Actions:
    def __init__(self, app: App[Any], session: Session) -> None:
        self._app, self._session = app, session
        self.undo = ""
        """The command that undoes the last change."""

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
        session = self._session
        async with self._steering("Reconcile"):
            if await self._ask("Reconcile", obj, steering_ways.request_for(session, obj).effect) is not None:
                late = f"no controller has answered; {steering.silence(session, obj)}"
                await self._tell_outcome(steering.reconcile(session, obj), late)

    async def suspend_or_resume(self, obj: Object) -> None:
        session = self._session
        async with self._steering("Suspend"):
            if steering.is_suspended(session, obj):
                await self._resume(obj)
                return
            way = await steering_ways.suspension_for(session, obj)
            if (reason := await self._ask("Suspend", obj, way.effect, "Why? (optional)")) is not None:
                await self._tell_outcome(steering.suspend(session, obj, reason))

    async def _resume(self, obj: Object) -> None:
        async with self._steering("Resume"):
            if await self._ask("Resume", obj) is not None:
                await self._tell_outcome(steering.resume(self._session, obj))

    async def fix(self, obj: Object, fault: Hashable = None) -> None:
        """Fix the object: only `fault`, if it has that one."""
        async with self._reporting("Nothing was written"), self._session.afresh() as fresh:
            if not (present := await read_into(fresh, obj.key)):
                raise Refusal(f"{obj.key.in_full} is gone")
            explanation = await explain(fresh.engine, present, trust_stored=True)
            fix = await fixing.fix_for(fresh, explanation, fault)
            cause = [draw_tags(fix.root, explanation.at), text(fix.root.message), text()]
            if not await self._apply(fix.proposal, cause):
                return
        async with self._reporting("It has not recovered"):
            latest = await fixing.after(self._session, explanation, fix, _LONGEST_RECOVERY)
            if not has_recovered(latest):
                raise Refusal(next((each.message for each in faults_of(latest)), latest.verdict.message))
            self.tell(f"{latest.obj.key} has recovered")

    async def roll_back(self, obj: Object) -> None:
        await self._change(obj, remedies.rolling_back)

    async def restart(self, obj: Object) -> None:
        await self._change(
            obj, lambda workload, evidence: remedies.restarting(workload, evidence.engine.clock())
        )

    async def scale(self, obj: Object) -> None:
        question = text("Scale the workload of ", (obj.key.in_full, "bold"), " to how many replicas?")
        typed = await self._app.push_screen_wait(Confirm(question, "A number"))
        if typed is not None and not re.fullmatch(r"[0-9]{1,9}", typed.strip()):
            self.tell(f"{typed!r} is no number of replicas", "Nothing was written")
        elif typed is not None:
            await self._change(obj, lambda workload, _: remedies.scaling(workload, int(typed)))

    async def other_context(self) -> str | None:
        """Ask the user for another context, and return it if it is confirmed and its cluster answers."""
        assert self._session.cluster
        present = self._session.cluster.client.credentials.context
        others = {
            name: text(name) for name in context_names(self._session.flags.kubeconfig) if name != present
        }
        if not others:
            self.tell("The kubeconfig has no other context")
        elif name := await self._app.push_screen_wait(Picker("Switch to the context", others)):
            question = text(f"Leave {self._session.world.description} for context ", (name, "bold"), "?")
            if await self._app.push_screen_wait(Confirm(question)) is not None:
                try:
                    async with open_session(replace(self._session.flags, context=name)):
                        return name
                except (InputError, WorldError) as error:
                    self.tell(str(error), f"Context {name} cannot be opened")
        return None

    def tell(self, words: str, title: str = "") -> None:
        """Show a notification. With a title, it is shown as an error."""
        severity: Any = "error" if title else "information"
        self._app.notify(
            inert(words), title=title, severity=severity, timeout=10 if title else 4, markup=False
        )

    async def _change(self, obj: Object, make: Callable[[Object, Evidence], Remedy]) -> None:
        """Propose and apply a change to the workload that the object is, or belongs to."""
        async with self._reporting("Nothing was written"), self._session.afresh() as fresh:
            evidence = Evidence(fresh.engine, reads_logs=False)

            def remedy() -> Remedy:
                lineage = [obj, *evidence.owners(obj)]
                workloads = (each for each in lineage if each.key.kind.resource in remedies.WORKLOADS)
                return make(next(workloads, obj), evidence)

            await self._apply(await proposed(fresh, evidence, remedy))

    async def _apply(self, proposal: Proposal, cause: Sequence[Text] = ()) -> bool:
        """Ask for confirmation and write. Returns whether it was written."""
        lines = [*cause, *draw_proposal(proposal)]
        if proposal.keeper:
            story = Text("\n").join([*lines, text(), *draw_kept(proposal)])
            if await self._app.push_screen_wait(Confirm(text("Copy this patch?"), story=story)) is not None:
                self._app.copy_to_clipboard(as_yaml(proposal.patch))
            return False
        question = draw_question(proposal, self._session.world.description)
        if await self._app.push_screen_wait(Confirm(question, story=Text("\n").join(lines))) is None:
            return False
        await apply(self._session, proposal)
        self.undo = CommandLines(self._session).step(proposal.remedy.undo).command
        self.tell("Done. U copies the command that undoes it." if self.undo else "Done.")
        return True

    @asynccontextmanager
    async def _reporting(self, title: str) -> AsyncIterator[None]:
        try:
            yield
        except (Refusal, WorldError) as error:
            self.tell(str(error), title if isinstance(error, Refusal) else "No answer")

    @asynccontextmanager
    async def _steering(self, verb: str) -> AsyncIterator[None]:
        try:
            yield
        except (InputError, WorldError) as error:
            self.tell(str(error), f"{verb} failed")

    async def _ask(self, verb: str, obj: Object, effect: str = "", asking: str = "") -> str | None:
        if not self._session.cluster:
            return ""
        where = f" on {self._session.world.description}?"
        question = text(f"{verb} ", (obj.key.in_full, "bold"), f"{where} {effect}".rstrip())
        return await self._app.push_screen_wait(Confirm(question, asking))

    async def _tell_outcome(self, work: Awaitable[steering.Outcome], late: str = "no answer in time") -> None:
        try:
            outcome = await asyncio.wait_for(work, PATIENCE)
        except TimeoutError:
            raise Unavailable(late) from None
        self.tell(outcome.words)
        if outcome.warning:
            self.tell(outcome.warning, "It may not last")
