"""The controllers as a long-running service: the manager, with its Lease, Events, log and probes."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from swcctl.model import tasks
from swcctl.model.errors import InputError, WorldError
from swcctl.model.kinds import Kind
from swcctl.registry import all_controllers, is_built_in
from swcctl.runtime import rbac
from swcctl.runtime.events import EventRecorder
from swcctl.runtime.leader_election import LeaderElector, LeaseKey, LeaseLost, choose_lease
from swcctl.runtime.manager import STOP_GRACE, Manager
from swcctl.runtime.options import ManagerOptions, ServiceSettings
from swcctl.runtime.rbac import refusals, some
from swcctl.runtime.reconcile_log import ReconcileLog
from swcctl.runtime.tenancy import namespace_of
from swcctl.service.doctor_kcp import kcp_refusals, workspace_refusals
from swcctl.session.lookup import Finder
from swcctl.session.session import Session
from swcctl.worlds.kcp.settings import KcpSettings
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.kubernetes.resources import Resources

log = logging.getLogger(__name__)

_LONGEST_REVIEW_PAUSE = 15.0


class Service:
    def __init__(self, session: Session, options: ManagerOptions) -> None:
        self._session = session
        self._settings = settings = session.settings.read(ServiceSettings)
        if settings.leader_elect and not session.cluster:
            raise InputError("--leader-elect needs a cluster to hold the Lease")
        if settings.leader_elect and options.dry_run:
            raise InputError("a dry run writes no Lease, so it cannot use --leader-elect")
        self.manager = Manager(session.engine, options, session.kinds)
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._election: LeaderElector | None = None
        self._home: Resources | None = None
        self._lease: LeaseKey | None = None
        self._unfit = ""
        """Why this process does not campaign, while that is so."""
        self._started = False

    async def run(self) -> None:
        """Run until cancelled. Raises LeaseLost, by which time nothing more is being written."""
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
                    await self._election.release()

    def obstacles(self) -> list[str]:
        """Why this process is not ready; nothing if it is. A kind that is not served is no obstacle."""
        engine = self._session.engine
        needed = {watch.kind for watch in engine.watches(self._session.kinds)}
        parts = [each for each in engine.cache.parts() if each[0] in needed and not each[2].incidental]
        lines = list({part.outage.shard: str(part.outage) for *_, part in parts if part.outage}.values())
        lines += [
            f"watch of {kind.resource}{f' at {endpoint}' if endpoint else ''} is {part.state}"
            + (f": {part.error}" if part.error else "")
            for kind, endpoint, part in parts
            if part.state not in ("live", "unserved") and not part.outage
        ]
        if isinstance(self._session.cluster, KcpWorld):
            lines += self._session.cluster.shards.misspellings()
        lines += tasks.broken()
        lines += [
            f"{loop.controller.name}: passes have waited long for a read: {some(map(str, overdue))}"
            for loop in self.manager.loops.values()
            if (overdue := loop.overdue)
        ]
        if self._election and self._election.problem:
            lines.append(f"Lease {self._election.name}: {self._election.problem}")
        return lines if self._started else [self._unfit or "the controllers are starting or stopping"]

    async def _equip(self, stack: AsyncExitStack) -> None:
        session, settings, dry_run = self._session, self._settings, self.manager.options.dry_run
        self._listen(ReconcileLog(dry_run=dry_run))
        events = None
        if session.cluster and settings.events and not dry_run:
            events = EventRecorder(session.cluster, self._identity)
            stack.push_async_callback(events.close)
            self._listen(events)
        if session.cluster and settings.leader_elect:
            namespace, name = self._lease = await usable_lease(session)
            home = self._home = await session.cluster.home()
            fields = {"lease": name, "namespace": namespace}
            if isinstance(session.cluster, KcpWorld):
                fields["workspace"] = session.cluster.lease_workspace
            log.info("electing a leader", extra={"fields": fields})
            self._election = LeaderElector(
                home, namespace, name, self._identity, int(settings.lease_duration)
            )
        if settings.metrics_listen:
            from swcctl.runtime.metrics import Metrics
            from swcctl.service.probes import serve_probes

            registry = Metrics(self.manager, self._election, events).registry
            await stack.enter_async_context(serve_probes(settings.metrics_listen, registry, self.obstacles))

    def _listen(self, listener: ReconcileLog | EventRecorder) -> None:
        self.manager.listeners.append(listener.on_report)
        self._session.engine.cache.subscribe(listener.on_notification)

    async def _work(self) -> None:
        if self._election:
            await self.manager.stand_by()
            await self._become_fit()
            self._started = True
            await self._election.acquire()
        await self.manager.lead()
        self._started = True
        background = tasks.Tasks()
        background.keep("search for unserved kinds", self._warn_of_unserved_kinds)
        if self._session.files:
            self._session.files.follow_edits(background)
        try:
            await (self._election.renew() if self._election else asyncio.Event().wait())
        finally:
            await background.cancel()

    async def _become_fit(self) -> None:
        """Return once this user may do a leader's work, so that the Lease never passes to one who may not."""
        pause = 0.5
        while True:
            try:
                if not (refused := await self._refusals()):
                    self._unfit = ""
                    return
                why = f"forbidden: {some(refused)}; see swcctl doctor"
            except WorldError as error:
                why = str(error)
            if (unfit := f"not campaigning for the Lease: {why}") != self._unfit:
                log.warning("%s", unfit)
            self._unfit = unfit
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_REVIEW_PAUSE)

    async def _refusals(self) -> list[str]:
        assert self._home and self._lease
        session = self._session
        needs, read = rbac.lease_needs(*self._lease), kinds_read(session, session.kinds)
        if not isinstance(session.cluster, KcpWorld):
            return await refusals(self._home, [*needs_of(session, session.kinds), *needs])
        of_kinds = await kcp_refusals(session.cluster, session.kinds, read, session.scope)
        for kind in unexported(session):
            of_kinds += await workspace_refusals(session.cluster, needs_of(session, [kind]), session.scope)
        return of_kinds + await refusals(self._home, needs)

    async def _warn_of_unserved_kinds(self) -> None:
        session = self._session
        with suppress(WorldError):
            if hint := await Finder(session).unserved_hint(session.kinds):
                log.warning("some controllers have nothing to do in %s%s", session.world.description, hint)


def kinds_read(session: Session, kinds: Iterable[Kind]) -> list[Kind]:
    """The other kinds that the controllers of these kinds read, with the session's settings."""
    return [watch.kind for kind in kinds for watch in session.engine.reconcilers[kind].watches[1:]]


def needs_of(session: Session, kinds: Iterable[Kind]) -> list[rbac.Need]:
    """What the controllers of these kinds must be allowed, with the session's settings."""
    needs = []
    for each in (session.engine.reconcilers[kind] for kind in kinds):
        controller = replace(each.controller, watches=each.watches[1:], optional_reads=())
        needs += rbac.controller_needs([controller], namespace_of([controller], session.scope))
    return list(dict.fromkeys(needs))


def unexported(session: Session) -> list[Kind]:
    """The chosen kinds that, on kcp, are served by a CRD in each workspace."""
    return [kind for kind in session.kinds if not kind.export]


def lease_key(session: Session) -> LeaseKey:
    assert session.cluster
    return choose_lease(
        session.settings.read(ServiceSettings),
        session.scope,
        session.controllers,
        all_controllers() if any(map(is_built_in, session.roster.chosen)) else (),
        own_namespace=session.cluster.client.credentials.own_namespace,
        on_kcp=isinstance(session.cluster, KcpWorld),
        pods_on_kcp=session.settings.read(KcpSettings).pods_on_kcp,
    )


async def usable_lease(session: Session) -> LeaseKey:
    """The Lease to use: the usual one, or the one in the namespace of `-n` if a tenant may hold only that."""
    assert session.cluster
    usual, tenant = lease_key(session), namespace_of(session.controllers, session.scope)
    is_fixed = session.settings.read(ServiceSettings).lease_namespace or isinstance(session.cluster, KcpWorld)
    if is_fixed or tenant in ("", usual.namespace):
        return usual
    home, own = await session.cluster.home(), usual._replace(namespace=tenant)
    is_refused = await refusals(home, rbac.lease_needs(*usual))
    return own if is_refused and not await refusals(home, rbac.lease_needs(*own)) else usual
