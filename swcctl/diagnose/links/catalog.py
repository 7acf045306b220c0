"""Which kind a reference means, and which kinds an object's children may have."""

import re
from collections.abc import Iterable
from itertools import takewhile

from swcctl.diagnose.links.link import Reference
from swcctl.diagnose.links.references import is_built_in
from swcctl.model.built_in import BUILT_IN, METRICS, kind_for
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.runtime.options import Environment

_CHILDREN_OF_BUILT_IN = {
    "Deployment": {"ReplicaSet"},
    "CronJob": {"Job"},
    "Pod": {"PersistentVolumeClaim"},
    **{
        owner: {"Pod"} for owner in ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
    },
}
_NUMEROUS = {"Pod", "ReplicaSet", "ConfigMap", "Secret"}
_MADE_BY_OPERATORS = _NUMEROUS | {
    *(
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "Job",
        "CronJob",
        "Service",
        "Ingress",
        "PersistentVolumeClaim",
    ),
    *("HorizontalPodAutoscaler", "PodDisruptionBudget", "Namespace", "Node", "APIService"),
}
_NAMED_BY_SUFFIX = ("secret", "configmap", "serviceaccount", "storageclass")
"""`passwordSecretRef` names a Secret."""
_STEM = re.compile(r"(\w*?)(?:Key|Target|Id|Arn)?(?:To)?(?:Refs?|Name)(?:\[\d+\])?")
_CLUSTER_WIDE = re.compile(r"Cluster(?!Class$)\w+|\w+Cluster(?:Issuer|\w*Identity)|GatewayClass|Function")


class Catalog:
    def __init__(self, served: Iterable[Kind], environment: Environment) -> None:
        self._environment = environment
        # Files serve any kind: an object that they lack is absent, even if they hold none like it.
        kinds = (*served, *BUILT_IN) if environment.from_files and environment.one_shot else served
        self.served = list(dict.fromkeys(kind for kind in kinds if kind.group != METRICS))
        self._meanings: dict[tuple[Kind, str, str, str | None], Kind | None] = {}

    def named(self, name: str, group: str = "") -> Kind | None:
        return next((kind for kind in self.served if (kind.name, kind.group) == (name, group)), None)

    def key_of(self, own: Key, reference: Reference) -> Key | None:
        """The key of a reference's target. None if its kind or namespace cannot be determined."""
        stem = "" if reference.kind else _stem(reference.field)
        question = (own.kind, reference.kind, stem, reference.group)
        if question not in self._meanings:
            self._meanings[question] = self._meaning(*question)
        namespace = reference.namespace or own.namespace
        kind = self._meanings[question] or self._unserved(own.kind, reference, bool(namespace))
        if kind is None or (kind.namespaced and not namespace):
            return None
        return Key(
            kind, reference.name, reference.workspace or own.workspace, namespace if kind.namespaced else ""
        )

    def child_kinds(self, owner: Kind) -> list[Kind]:
        if is_built_in(owner):
            names = _CHILDREN_OF_BUILT_IN.get(owner.name, ())
            return [kind for kind in self.served if kind.name in names and is_built_in(kind)] if names else []
        # The children of a cluster-scoped owner may be in any namespace, and some kinds are too many to list.
        anywhere = not owner.namespaced and not self._environment.from_files
        names = _MADE_BY_OPERATORS - _NUMEROUS if anywhere else _MADE_BY_OPERATORS
        return [
            kind
            for kind in self.served
            if (kind.name in names or not is_built_in(kind)) and (kind.namespaced or not owner.namespaced)
        ]

    def _meaning(self, own: Kind, named: str, stem: str, group: str | None) -> Kind | None:
        """The kind that a reference means. None if two kinds fit equally well."""
        served = [kind for kind in self.served if group in (None, kind.group)]
        word = named.lower() or next(filter(stem.endswith, _NAMED_BY_SUFFIX), stem)
        exact = [kind for kind in served if kind.name.lower() == word]
        closest = max((_shared_labels(own, kind) for kind in exact), default=0)
        # Within one group, `networkRef` may stand for a MarketNetwork.
        longer = [
            kind
            for kind in served
            if stem and kind.group == own.group and kind.name.lower().endswith(stem) and not exact
        ]
        tiers = (
            [kind for kind in exact if kind.group == own.group],
            [kind for kind in exact if _shared_labels(own, kind) == closest >= 2],
            # A reference that means the cluster-wide twin of a kind says so.
            [kind for kind in longer if not kind.name.startswith("Cluster")] or longer,
            [kind for kind in exact if is_built_in(kind)],
            exact,
        )
        fitting = next(filter(None, tiers), [])
        return fitting[0] if len(fitting) == 1 else None

    def _unserved(self, own: Kind, reference: Reference, has_namespace: bool) -> Kind | None:
        """A Kind for a fully named reference that is not served, so that its absence is reported."""
        group = own.group if reference.group is None and self._environment.from_files else reference.group
        is_ambiguous = any(kind.name == reference.kind and reference.group is None for kind in self.served)
        if not reference.kind.isalnum() or group is None or is_ambiguous or not self._environment.one_shot:
            return None
        namespaced = has_namespace and not _CLUSTER_WIDE.fullmatch(reference.kind)
        return kind_for(f"{group}/v1" if group else "v1", reference.kind, namespaced)


def _stem(field: str) -> str:
    found = _STEM.fullmatch(field.rpartition(".")[2])
    return found[1].lower() if found else ""


def _shared_labels(one: Kind, other: Kind) -> int:
    """How many trailing labels the two API groups share."""
    labels = zip(*(reversed(kind.group.split(".")) for kind in (one, other)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], labels)))
