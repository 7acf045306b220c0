"""The controllers as a long-running service: the manager, with its Lease, Events, log and probes."""

import asyncio
import logging
import secrets
import socket
from contextlib import AsyncExitStack, suppress

from controllers.model.errors import InputError, WorldError
from controllers.operating.events import EventRecorder
from controllers.operating.lease import Election, LeaseLost, lease_name
from controllers.operating.settings import ServiceSettings
from controllers.runtime.journal import Journal
from controllers.runtime.manager import STOP_GRACE, Manager
from controllers.runtime.policy import Policy
from controllers.runtime.watched import WatchedView
from swcctl.lookup import Finder
from swcctl.session import Session, chosen_names

log = logging.getLogger(__name__)


class Service:
    def __init__(self, session: Session, policy: Policy) -> None:
        self._session = session
        self._settings = settings = session.settings.read(ServiceSettings)
        if settings.leader_elect and not session.cluster:
            raise InputError("--leader-elect needs a cluster to hold the Lease")
        if settings.leader_elect and policy.dry_run:
            raise InputError("a dry run writes no Lease, so it cannot use --leader-elect")
        self.manager = Manager(session.engine, policy, session.kinds)
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._election: Election | None = None
        self._started = False

    async def run(self) -> None:
        """Until cancelled. Raises LeaseLost, by which time nothing more is being written."""
        grace = STOP_GRACE
        async with AsyncExitStack() as stack:
            await self._equip(stack)
            try:
                await self._work()
            except LeaseLost:
                grace = 0
                raise
            finally:
                self._started = False
                await self.manager.stop(grace)
                if self._election:
                    await self._election.resign()

    def obstacles(self) -> list[str]:
        """Why this process is not ready; nothing if it is. A kind that is not served is no obstacle."""
        view = self._session.engine.view
        assert isinstance(view, WatchedView)
        lines = [
            f"watch of {kind.resource}{f' at {endpoint}' if endpoint else ''} is {part.state}"
            + (f": {part.error}" if part.error else "")
            for kind, endpoint, part in view.parts()
            if part.state not in ("live", "unserved")
        ]
        if self._election and self._election.problem:
            lines.append(f"Lease {self._election.name}: {self._election.problem}")
        return lines if self._started else ["the controllers are starting or stopping"]

    async def _equip(self, stack: AsyncExitStack) -> None:
        session, settings, dry_run = self._session, self._settings, self.manager.policy.dry_run
        self._listen(Journal(dry_run=dry_run))
        events = None
        if session.cluster and settings.events and not dry_run:
            events = EventRecorder(session.cluster, self._identity)
            stack.push_async_callback(events.close)
            self._listen(events)
        if session.cluster and settings.leader_elect:
            namespace, name = lease_place(session)
            home = await session.cluster.home()
            self._election = Election(home, namespace, name, self._identity, int(settings.lease_duration))
        if settings.metrics_listen:
            from controllers.operating.metrics import Metrics
            from swcctl.probes import serve_probes

            registry = Metrics(self.manager, self._election, events).registry
            await stack.enter_async_context(serve_probes(settings.metrics_listen, registry, self.obstacles))

    def _listen(self, listener: Journal | EventRecorder) -> None:
        self.manager.listeners.append(listener.on_report)
        self._session.engine.view.subscribe(listener.on_news)

    async def _work(self) -> None:
        if self._election:
            await self.manager.stand_by()
            self._started = True
            await self._election.win()
        await self.manager.lead()
        self._started = True
        advising = asyncio.create_task(self._warn_of_unserved_kinds())
        try:
            if self._election:
                await self._election.keep()
            if self._session.files:
                await self._session.files.follow_edits()
            await asyncio.Event().wait()
        finally:
            advising.cancel()

    async def _warn_of_unserved_kinds(self) -> None:
        session = self._session
        with suppress(WorldError):
            if hint := await Finder(session).unserved_hint(session.kinds):
                log.warning("some controllers have nothing to do in %s%s", session.world.description, hint)


def lease_place(session: Session) -> tuple[str, str]:
    """The Lease's namespace and name."""
    assert session.cluster
    settings = session.settings.read(ServiceSettings)
    return (
        settings.lease_namespace or session.cluster.client.credentials.namespace,
        settings.lease_name or lease_name(session.scope, chosen_names(session.flags.controller)),
    )
