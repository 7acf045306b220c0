"""Whether NetworkPolicies let one Pod reach another. What cannot be told counts as allowed."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Literal, NamedTuple

from swcctl.diagnose.evidence.backends import PodPort
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.pods import selects
from swcctl.diagnose.evidence.settings import Template
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object

NETWORK_POLICY, NAMESPACE = built_in("NetworkPolicy"), built_in("Namespace")
NAME_LABEL = "kubernetes.io/metadata.name"
Direction = Literal["ingress", "egress"]
PEERS = {"ingress": "from", "egress": "to"}
_OF_PLUGINS = (
    ("CiliumNetworkPolicy", "cilium.io"),
    ("CiliumClusterwideNetworkPolicy", "cilium.io"),
    ("NetworkPolicy", "crd.projectcalico.org"),
    ("GlobalNetworkPolicy", "crd.projectcalico.org"),
)


class Peer(NamedTuple):
    namespace: str
    labels: Json | None
    """None if its Pods are not known."""
    ip: str = ""


class Block(NamedTuple):
    policy: Object
    direction: Direction
    peer: Peer
    """The peer that the policy does not admit."""
    port: PodPort
    field: str
    """The list that lacks the peer, the port or a whole rule."""


def peer_of(template: Template) -> Peer:
    return Peer(template.obj.key.namespace, template.labels, template.ip)


def block_between(evidence: Evidence, caller: Template, server: Template, port: PodPort) -> Block | None:
    # What a policy does to a Pod in its Node's network is left to the plugin.
    if caller.spec.get("hostNetwork") or server.spec.get("hostNetwork"):
        return None
    return block_of(evidence, caller, "egress", peer_of(server), port) or block_of(
        evidence, server, "ingress", peer_of(caller), port
    )


def block_of(
    evidence: Evidence, pod: Template, direction: Direction, peer: Peer, port: PodPort
) -> Block | None:
    """What blocks this traffic, if anything. Policies add up: any one that selects the Pod can allow it."""
    blocks = []
    for policy, spec in _isolating(evidence, pod, direction):
        fields = []
        for path, rule in mappings_at(spec, f"{direction}[]", "spec"):
            peers, ports = (_items(rule, name) for name in (PEERS[direction], "ports"))
            has_peer = not peers or any(_admits(evidence, policy.key, each, peer) for each in peers)
            has_port = not ports or any(_covers(each, port) for each in ports)
            if has_peer and has_port:
                return None
            fields += [f"{path}.ports"] if has_peer else [f"{path}.{PEERS[direction]}"] if has_port else []
        is_for_all = not any(spec["podSelector"].values())
        block = Block(policy, direction, peer, port, [*fields, f"spec.{direction}"][0])
        blocks.append((is_for_all, not fields, policy.key.name, block))
    return min(blocks, key=lambda each: each[:3])[3] if blocks else None


def has_policies(evidence: Evidence, beside: Key) -> bool:
    return bool(evidence.list(NETWORK_POLICY, beside))


def plugin_has_policies(evidence: Evidence, beside: Key) -> bool:
    kinds = filter(None, (evidence.catalog.named(*each) for each in _OF_PLUGINS))
    return any(evidence.list(kind, beside) for kind in kinds)


def _isolating(evidence: Evidence, pod: Template, direction: Direction) -> Iterator[tuple[Object, Json]]:
    for term in (None, *((name, str(value)) for name, value in pod.labels.items())):
        for policy in evidence.lookup(NETWORK_POLICY, pod.obj.key, _by_a_label, term):
            if not isinstance(spec := policy.body().get("spec"), dict):
                continue
            selector = spec["podSelector"] if isinstance(spec.get("podSelector"), dict) else {}
            types = spec.get("policyTypes") or ["Ingress", *(["Egress"] if spec.get("egress") else [])]
            if isinstance(types, list) and direction.title() in types and selects(selector, pod.labels):
                yield policy, spec | {"podSelector": selector}


def _by_a_label(policy: Object) -> list[Hashable]:
    labels = value_at(policy.body(), "spec.podSelector.matchLabels")
    return [min((k, str(v)) for k, v in labels.items()) if labels and isinstance(labels, dict) else None]


def _admits(evidence: Evidence, policy: Key, allowed: Json, peer: Peer) -> bool:
    if isinstance(block := allowed.get("ipBlock"), dict):
        return _holds(block, peer.ip)
    pods, namespaces = allowed.get("podSelector"), allowed.get("namespaceSelector")
    if isinstance(pods, dict) and peer.labels is not None and not selects(pods, peer.labels):
        return False
    if not isinstance(namespaces, dict):
        return peer.namespace == policy.namespace
    if namespace := evidence.get(Key(NAMESPACE, peer.namespace, policy.workspace)):
        return selects(namespaces, {**namespace.meta.labels, NAME_LABEL: peer.namespace})
    return value_at(namespaces, "matchLabels") is None or _named(namespaces) in (None, peer.namespace)


def _named(selector: Json) -> object:
    return selector["matchLabels"].get(NAME_LABEL) if isinstance(selector["matchLabels"], dict) else None


def _holds(block: Json, ip: str) -> bool:
    with suppress(ValueError):
        address, excepted = ip_address(ip), block.get("except")
        return address in ip_network(text_at(block, "cidr"), strict=False) and not any(
            address in ip_network(str(each), strict=False)
            for each in (excepted if isinstance(excepted, list) else ())
        )
    return True


def _covers(allowed: Json, port: PodPort) -> bool:
    first, last = allowed.get("port"), allowed.get("endPort")
    if (text_at(allowed, "protocol") or "TCP") != port.protocol:
        return False
    if isinstance(first, int):
        return first <= port.number <= (last if isinstance(last, int) else first)
    return first is None or first in (port.name, str(port.number))


def _items(rule: Json, name: str) -> Sequence[Json]:
    return [each for _, each in mappings_at(rule, f"{name}[]")]
