"""The reads and status writes of `swcctl run --relay-source none`, on kopf.

An event handler is kopf's cheapest kind: it stores no progress and adds no finalizer. A change to a Relay
wakes nothing here, which spares kopf work that the others do.
"""

import os
from datetime import UTC, datetime
from typing import Any

import kopf

GROUP, VERSION = "socialweb.computer", "v1alpha1"
MESSAGE = os.environ["PEER_MESSAGE"]
RELAYS: set[str] = set()


@kopf.on.startup()
async def tune(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.posting.enabled = False
    settings.queueing.worker_limit = 64
    settings.queueing.idle_timeout = 0.1
    settings.persistence.consistency_timeout = 0


@kopf.on.event(GROUP, VERSION, "relays")
async def remember(name: str, type: str | None, **_: Any) -> None:
    (RELAYS.discard if type == "DELETED" else RELAYS.add)(name)


@kopf.on.event(GROUP, VERSION, "relaystatuses")
async def reconcile(
    type: str | None, meta: kopf.Meta, spec: kopf.Spec, status: kopf.Status, patch: kopf.Patch, **_: Any
) -> None:
    RELAYS.issuperset([spec["relayRef"]["name"]])  # The read, which decides nothing without a source.
    (stored,) = status.get("conditions") or [{}]
    wanted = {
        "type": "Ready",
        "status": "False",
        "reason": "SourceUnavailable",
        "message": MESSAGE,
        "observedGeneration": meta["generation"],
        "lastTransitionTime": stored.get("lastTransitionTime") or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    if type != "DELETED" and wanted != stored:
        patch.status.update(observedGeneration=meta["generation"], conditions=[wanted])
