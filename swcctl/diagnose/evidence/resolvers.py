"""How a Pod resolves names: its own DNS settings, and the cluster's DNS Service."""

from typing import NamedTuple

from swcctl.diagnose.evidence.backends import (
    SERVICE,
    PodPort,
    backends,
    front_of,
    ports_of,
    reached,
)
from swcctl.diagnose.evidence.calls import by_port
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.network_policies import Block, Peer, block_between, block_of, has_policies
from swcctl.diagnose.evidence.settings import Template
from swcctl.diagnose.links.link import text_at, value_at
from swcctl.model.keys import Key
from swcctl.model.objects import Object

_DNS = PodPort(53, "UDP", "dns")
_NAMESPACES = {"kube-system": _DNS, "openshift-dns": _DNS._replace(number=5353)}
"""Where the cluster's DNS runs, and the port of its Pods there."""


class OwnResolver(NamedTuple):
    """DNS settings that leave the cluster's names out."""

    why: str
    policy: str
    """The `dnsPolicy` that would resolve them."""


def own_resolver(evidence: Evidence, caller: Template, host: str, *, has_failed: bool) -> OwnResolver | None:
    """The caller's DNS settings, if they bypass the cluster's DNS.

    Another nameserver may forward to the cluster's, so it counts only if a call has failed.
    """
    spec = caller.spec
    policy = text_at(spec, "dnsPolicy") or "ClusterFirst"
    right = "ClusterFirstWithHostNet" if spec.get("hostNetwork") else "ClusterFirst"
    if policy == "Default":
        return OwnResolver("dnsPolicy is Default, which is its Node's resolver", right)
    if policy == "ClusterFirst" and spec.get("hostNetwork"):
        return OwnResolver("dnsPolicy is ClusterFirst, which with hostNetwork is its Node's resolver", right)
    if policy != "None":
        return None
    servers, searches = (_texts(value_at(spec, f"dnsConfig.{name}")) for name in ("nameservers", "searches"))
    service = cluster_dns(evidence, caller.obj.key)
    own = front_of(evidence, service).ip if service else ""
    # A cache on each Node has a link-local address.
    is_foreign = not any(each == own or each.startswith("169.254.") for each in servers[:1])
    lacks_searches = ".svc." not in host and not any("svc." in each for each in searches)
    if is_foreign and (has_failed or lacks_searches):
        instead = f", not the cluster's {own}" if own else ""
        return OwnResolver(f"dnsPolicy is None, and its nameserver is {', '.join(servers)}{instead}", right)
    if lacks_searches:
        return OwnResolver("dnsPolicy is None, and dnsConfig.searches lacks the cluster's domains", right)
    return None


def cluster_dns(evidence: Evidence, beside: Key) -> Object | None:
    for namespace in _NAMESPACES:
        place = Key(SERVICE, "", beside.workspace, namespace)
        if found := evidence.lookup(SERVICE, place, by_port, _DNS.number):
            return min(found, key=lambda each: each.key.name != "kube-dns")
    return None


def block_of_dns(evidence: Evidence, caller: Template) -> Block | None:
    """The policy that keeps the caller from the cluster's DNS."""
    if caller.spec.get("hostNetwork") or text_at(caller.spec, "dnsPolicy") in ("Default", "None"):
        return None
    if not has_policies(evidence, caller.obj.key):
        return None
    service = cluster_dns(evidence, caller.obj.key)
    if service is None or (server := next(iter(backends(evidence, service)), None)) is None:
        namespaces = [service.key.namespace] if service else list(_NAMESPACES)
        blocks = [
            block_of(evidence, caller, "egress", Peer(each, None), _NAMESPACES[each]) for each in namespaces
        ]
        return blocks[0] if all(blocks) else None
    ports = (reached(each, ports_of(server)) for each in front_of(evidence, service).ports)
    port = next((each for each in ports if each and each.protocol == _DNS.protocol), _DNS)
    # With a cache on each Node, a rule for any block of addresses may be the one that matters.
    return block_between(evidence, caller, server._replace(ip=""), port)


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
