"""Which Lease a process uses. `run`, `doctor` and `manifests` all ask here, so that they agree."""

import re
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

import msgspec

from controllers.model.keys import ROOT
from controllers.model.kinds import Kind
from controllers.model.scope import DESCENDANTS, Scope
from controllers.operating.settings import ServiceSettings

_LABEL_TERM = re.compile(r"(?:[^,(]|\([^)]*\))+")


class LeasePlace(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def place_lease(
    settings: ServiceSettings,
    scope: Scope,
    chosen: Collection[Kind],
    every: Collection[Kind],
    *,
    own_namespace: str,
    on_kcp: bool,
) -> LeasePlace:
    """`chosen` are the kinds to reconcile, out of `every` controller's."""
    if on_kcp:
        # A context's namespace belongs to another workspace, and may differ between replicas.
        own_namespace = "default"
        chosen, every = ([kind for kind in kinds if kind.export] for kinds in (chosen, every))
    name = settings.lease_name or _name(scope, chosen, every)
    return LeasePlace(settings.lease_namespace or own_namespace, name)


def _name(scope: Scope, chosen: Collection[Kind], every: Collection[Kind]) -> str:
    """Only what narrows the chosen controllers counts, however it is spelled."""
    patterns = set(scope.workspaces)
    workspaces = sorted(
        pattern
        for pattern in patterns
        if not any(Scope((other,)).has_workspace(pattern) for other in patterns - {pattern})
    )
    selection = (
        [] if workspaces == [ROOT + DESCENDANTS] else workspaces,
        # Every namespace's process would reconcile all the objects of a cluster-scoped kind.
        scope.namespace if all(kind.namespaced for kind in chosen) else None,
        sorted(
            {"".join(term.split()).replace("==", "=") for term in _LABEL_TERM.findall(scope.labels)} - {""}
        ),
        [] if set(chosen) == set(every) else sorted(kind.resource for kind in chosen),
    )
    if not any(selection):
        return "swcctl"
    return f"swcctl-{sha256(msgspec.json.encode(selection)).hexdigest()[:10]}"
