"""Calls that a NetworkPolicy shuts out."""

from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.call_faults import CALLERS, CALLS, Obstacle, call_faults
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.network_policies import NAME_LABEL, PEERS, Block, plugin_has_policies
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Change, Clue, Finding
from swcctl.model.objects import Json

_NAMING_LABELS = ("app", "app.kubernetes.io/name", "k8s-app")
_OF_ONE_POD = (
    "pod-template-hash",
    "controller-revision-hash",
    "pod-template-generation",
    "pod-name",
    "pod-index",
)
_FIELDS = {*PEERS.values(), "ports", "port", "endPort", "protocol", "ipBlock", "cidr", "except"}


@check("call/blocked", on=CALLERS, when=When.RUNNING)
def a_policy_shuts_it_out(caller: Suspect, evidence: Evidence) -> Leads:
    """No NetworkPolicy allows a call that a workload makes: out of its own Pods, into those of the Service,
    or to the cluster's DNS. `change` suggests the peer, the port or the rule that would allow just that call.
    Not every network plugin enforces policies, so it is `likely` until a log shows the call to fail.
    Beside policies of Cilium's or Calico's own, which may allow it, it takes such a log."""
    for each in call_faults(evidence, caller, Obstacle.POLICY):
        if not (block := each.block):
            continue
        if not each.clues and plugin_has_policies(evidence, block.policy.key):
            continue
        key, who, port = block.policy.key, evidence.source(caller.obj).key, block.port
        called = each.call.key if each.call else "the cluster's DNS"
        how = f"does not let {who} out to" if block.direction == "egress" else f"does not admit {who} to"
        change = _with_the_call(block, evidence)
        yield Finding(
            key,
            f"{key} {how} {called} on port {port._replace(name='')}, and no other policy does",
            [steps.mend("If the call is meant, allow it", change, evidence)],
            change=change,
            evidence=[Clue("spec", key, f"{change.field} is {change.spelled_value}"), *each.clues],
            certainty="certain" if each.clues else "likely",
            via=each.via if each.call else f"{CALLS} {called}",
            field=f"spec.{block.direction}",
            reason="CallBlocked",
            container=each.container,
            accounts=each.accounts,
        )


def _with_the_call(block: Block, evidence: Evidence) -> Change:
    change, port = evidence.change(block.policy, block.field), block.port
    # An answer of DNS that is too long comes over TCP.
    protocols = ("UDP", "TCP") if port.protocol == "UDP" and port.name == "dns" else (port.protocol,)
    ports, peers = [{"port": port.number, "protocol": each} for each in protocols], [_selecting(block)]
    more = {"ports": ports, PEERS[block.direction]: peers}
    value = _known(change.value) if isinstance(change.value, list) else None
    return change._replace(value=value, suggested=[*(value or ()), *more.get(str(change.path[-1]), [more])])


def _selecting(block: Block) -> Json:
    peer, labels = block.peer, block.peer.labels or {}
    naming = {name: labels[name] for name in _NAMING_LABELS if name in labels}
    lasting = naming or {name: value for name, value in labels.items() if not name.endswith(_OF_ONE_POD)}
    pods = {"podSelector": {"matchLabels": lasting} if lasting else {}}
    if peer.namespace == block.policy.key.namespace:
        return pods
    return {"namespaceSelector": {"matchLabels": {NAME_LABEL: peer.namespace}}} | (pods if lasting else {})


def _known(value: Any) -> Any:
    """A copy of the value without unknown fields, which a file may hold but a server would drop."""
    if isinstance(value, list):
        return list(map(_known, value))
    if not isinstance(value, dict):
        return value
    selectors = {name: each for name, each in value.items() if name.endswith("Selector")}
    return selectors | {name: _known(each) for name, each in value.items() if name in _FIELDS}
