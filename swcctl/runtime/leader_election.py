"""Leader election on a Lease, by client-go's rules, so that `kubectl get lease` reads as usual.

No two clocks are compared: a record has expired when it has not changed for its duration, as timed here.
The leader gives up a third of that duration earlier. Nothing fences a write that is already on the wire.
"""

import asyncio
import logging
import random
import re
import time
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from swcctl.model.errors import Conflict, Unavailable, WorldError
from swcctl.model.keys import ROOT, is_dns_label
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape
from swcctl.model.selectors import DESCENDANTS, Scope
from swcctl.model.times import format_micro_time, utc_now
from swcctl.runtime.controller import Controller
from swcctl.runtime.options import ServiceSettings
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Watch
from swcctl.worlds.world import Changed, Deleted, Selection, WatchEvent

log = logging.getLogger(__name__)


LEASE = Kind("coordination.k8s.io", "Lease", "leases", "v1", namespaced=True)
_LONGEST_RELEASE = 2.0
_LONGEST_NAME = 253


class LeaseLost(Unavailable):
    """Another process may be the leader by now."""


class _Record(Shape, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str = ""
    renew_time: str = ""
    lease_transitions: int = 0


class _Lease(Shape, frozen=True):
    spec: _Record = _Record()


class LeaderElector:
    def __init__(self, resources: Resources, namespace: str, name: str, identity: str, duration: int) -> None:
        self.name = name
        self.leading = False
        self.problem = ""
        """Why the Lease cannot be read or written, while that is so."""
        self._resources, self._namespace, self._identity = resources, namespace, identity
        self._duration = duration
        self._renew_deadline, self._period = duration * 2 / 3, duration * 2 / 15
        self._record = _Record()
        self._record_seen_at = self._renewed_at = 0.0

    async def acquire(self) -> None:
        """Return once this process holds the Lease."""
        freed = asyncio.Event()

        def on_event(event: WatchEvent) -> None:
            if isinstance(event, Deleted) or (isinstance(event, Changed) and not _holder(event.object)):
                freed.set()

        selection = Selection(LEASE, namespace=self._namespace, name=self.name)
        watching = Watch(self._resources, selection, on_event).start()
        try:
            while not await self._try_to_hold():
                with suppress(TimeoutError):
                    await asyncio.wait_for(freed.wait(), self._period * random.uniform(1, 1.2))
                freed.clear()
        finally:
            watching.cancel()
        self.leading = True
        log.info("became the leader", extra={"fields": {"lease": self.name, "identity": self._identity}})

    async def renew(self) -> None:
        """Renew for as long as possible, and then raise LeaseLost."""
        with suppress(TimeoutError):
            while self._record.holder_identity == self._identity:
                async with asyncio.timeout(self._renewed_at + self._renew_deadline - time.monotonic()):
                    await asyncio.sleep(self._period)
                    await self._try_to_hold()
        self.leading, holder = False, self._record.holder_identity
        why = (
            f"{holder} holds it" if holder != self._identity else self.problem or "it was not renewed in time"
        )
        raise LeaseLost(f"lost the Lease {self._namespace}/{self.name}: {why}")

    async def release(self) -> None:
        """Free the Lease for a standby. Call it only once nothing more will be written."""
        if not self.leading:
            return
        self.leading = False
        with suppress(WorldError, TimeoutError):
            async with asyncio.timeout(_LONGEST_RELEASE):
                lease = await self._resources.get(LEASE, self._namespace, self.name)
                if lease and _holder(lease) == self._identity:
                    free = replace(self._record, holder_identity="", lease_duration_seconds=1)
                    await self._write(lease, free)

    async def _try_to_hold(self) -> bool:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._renew_deadline / 2):
                held = await self._take_or_renew()
        except Conflict:
            return False
        except (WorldError, TimeoutError) as error:
            problem = str(error) or "the API server did not answer in time"
            if not self.problem:
                log.warning("%s", problem, extra={"fields": {"lease": self.name}})
            self.problem = problem
            return False
        self.problem = ""
        if held:
            self._renewed_at = began
        return held

    async def _take_or_renew(self) -> bool:
        lease = await self._resources.get(LEASE, self._namespace, self.name)
        if lease:
            self._saw(lease.read(_Lease).spec)
        # A deleted Lease still stands for its duration, since its holder does not know yet.
        record, now = self._record, format_micro_time(utc_now())
        if record.holder_identity != self._identity:
            expired = time.monotonic() - self._record_seen_at > record.lease_duration_seconds
            if record.holder_identity and not expired:
                return False
            record = _Record(self._identity, 0, now, now, record.lease_transitions + bool(lease))
        record = replace(record, renew_time=now, lease_duration_seconds=self._duration)
        await self._write(lease, record)
        self._record = record
        return True

    def _saw(self, record: _Record) -> None:
        if record.holder_identity not in (self._record.holder_identity, self._identity, ""):
            fields = {"lease": self.name, "leader": record.holder_identity}
            log.info("standing by", extra={"fields": fields})
        if record != self._record:
            self._record, self._record_seen_at = record, time.monotonic()

    async def _write(self, lease: Object | None, record: _Record) -> None:
        spec = {"holderIdentity": "", "leaseTransitions": 0, **msgspec.to_builtins(record)}
        if lease:
            await self._resources.update(lease, lease.body() | {"spec": spec})
        else:
            await self._resources.create(LEASE, self._namespace, self.name, {"spec": spec})


def _holder(lease: Object) -> str:
    return lease.read(_Lease).spec.holder_identity


_LABEL_TERM = re.compile(r"(?:[^,(]|\([^)]*\))+")


class LeaseKey(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def choose_lease(
    settings: ServiceSettings,
    scope: Scope,
    chosen: Collection[Controller[Any]],
    built_in: Collection[Controller[Any]],
    *,
    own_namespace: str,
    on_kcp: bool,
    pods_on_kcp: bool = False,
) -> LeaseKey:
    """Which Lease a process uses. `run`, `doctor` and `manifests` all ask here, so that they agree."""
    if on_kcp:
        # A context's namespace belongs to another workspace, and may differ between replicas.
        own_namespace = "default"
    if on_kcp and not pods_on_kcp:
        chosen = [each for each in chosen if each.kind.export or each not in built_in]
        built_in = [each for each in built_in if each.kind.export]
    name = settings.lease_name or _name(scope, chosen, built_in)
    return LeaseKey(settings.lease_namespace or own_namespace, name)


def _name(scope: Scope, chosen: Collection[Controller[Any]], built_in: Collection[Controller[Any]]) -> str:
    """The Lease's name. It depends only on what narrows the chosen controllers, however that is spelled."""
    patterns = set(scope.workspaces)
    workspaces = sorted(
        pattern
        for pattern in patterns
        if not any(Scope((other,)).has_workspace(pattern) for other in patterns - {pattern})
    )
    narrowing = (
        [] if workspaces == [ROOT + DESCENDANTS] else workspaces,
        # Every namespace's process would reconcile all the objects of a cluster-scoped kind.
        scope.namespace if all(each.kind.namespaced for each in chosen) else None,
        sorted(
            {"".join(term.split()).replace("==", "=") for term in _LABEL_TERM.findall(scope.labels)} - {""}
        ),
    )
    members = sorted(each.kind.resource + ("" if each in built_in else f"/{each.name}") for each in chosen)
    selection = (*narrowing, [] if set(chosen) == set(built_in) else members)
    # Without shards the digest is made of the rest alone, so that replicas of every release share a Lease.
    shards = [sorted(set(scope.shards))] if scope.shards else []
    if not any(selection) and not shards:
        return "swcctl"
    digest = sha256(msgspec.json.encode([*selection, *shards])).hexdigest()[:10]
    only = next(iter(chosen)) if len(chosen) == 1 else None
    if not only or only in built_in or not is_dns_label(only.name):
        return f"swcctl-{digest}"
    # The group is spelled out, since no process can know that another group has a kind of this name.
    readable = f"swcctl-{only.name}.{only.kind.group}".rstrip(".")
    is_unambiguous = (
        not (any(narrowing) or shards or only.foreign)
        and only.name == only.kind.name.lower()
        and len(readable) <= _LONGEST_NAME
    )
    return readable if is_unambiguous else f"swcctl-{only.name}-{digest}"
