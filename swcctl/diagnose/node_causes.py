"""When a Node accounts for a Pod, and when a Pod accounts for its Node."""

import re

from swcctl.diagnose.inquiry import BROKEN, UNWELL, Inquiry
from swcctl.diagnose.links.link import Role, mappings_at, text_at, value_at
from swcctl.diagnose.pod_faults import Stage, has_finished, pod_fault, read_pod, scheduler_objections
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Cause
from swcctl.runtime.store import Index, Query
from swcctl.worlds.files.kinds import kind_for

NODE = kind_for("v1", "Node", False)
_BY_NODE = Index("node", lambda pod: read_pod(pod).spec.node_name or None)
_TAINT_OF_A_CONDITION = re.compile(r"node\.kubernetes\.io/(\w+-pressure|not-ready|unreachable|network-\w+)")


def its_node(inquiry: Inquiry) -> list[Cause]:
    """A Node that is down accounts for any Pod on it. One that is under pressure, for those it evicts."""
    body = inquiry.links.body
    link = next((link for link in inquiry.links.found if link.field == "spec.nodeName"), None)
    if inquiry.obj.key.kind != POD or not link or not link.target:
        return []
    if value_at(body, "spec.hostNetwork") is True and _lacks_network(link.target):
        return []  # This Pod needs no network plugin, and may be the one that provides it.
    ready = stored_conditions(link.target).get("Ready")
    is_down = ready and not ready.holds and not has_finished(body)
    evicts = inquiry.health_of(link) in UNWELL and pod_fault(inquiry.obj).stage is Stage.EVICTED
    return [Cause(link.key, "")] if is_down or evicts else []


async def nodes_that_keep_it_off(inquiry: Inquiry) -> list[Cause]:
    """Kubernetes taints a Node that is unwell. That is why a Pod waits, if no Node is refused for more."""
    objections = scheduler_objections(inquiry.obj)
    if not objections or not all(re.search("taint|unschedulable", each) for each in objections):
        return []
    said, reader = " ".join(objections), inquiry.reader

    def keeps_it_off(node: Object) -> bool:
        taints = (text_at(taint, "key") for _, taint in mappings_at(node.body(), "spec.taints[]"))
        # A newer scheduler does not say which taints it met.
        met = (taint for taint in taints if taint in said or "taint(s)" in said)
        return any(map(_TAINT_OF_A_CONDITION.fullmatch, met))

    (read,) = await reader.read_all([(Query(NODE, inquiry.obj.key.workspace, None), "spec.tolerations")])
    tainted = reader.keep(inquiry.links, read, list(filter(keeps_it_off, read.objects)), Role.OPTIONAL)
    return await inquiry.among(tainted, BROKEN)


async def network_plugin(inquiry: Inquiry) -> list[Cause]:
    """For a Node that has no network: the broken Pod that should have set it up."""
    key, reader = inquiry.obj.key, inquiry.reader
    if not _lacks_network(inquiry.obj):
        return []
    (read,) = await reader.read_all([(Query(POD, key.workspace, None, _BY_NODE, key.name), "network plugin")])
    on_host = [
        pod
        for pod in read.objects
        if value_at(body := pod.body(), "spec.hostNetwork") is True and not has_finished(body)
    ]
    plugins = list(filter(_installs_cni, on_host)) or on_host
    return await inquiry.among(reader.keep(inquiry.links, read, plugins, Role.OPTIONAL), BROKEN)


def _lacks_network(node: Object) -> bool:
    ready = stored_conditions(node).get("Ready")
    return ready is not None and ready.status == "False" and "NetworkPluginNotReady" in ready.message


def _installs_cni(pod: Object) -> bool:
    return any(
        "cni" in text_at(each, "path") for _, each in mappings_at(pod.body(), "spec.volumes[].hostPath")
    )
