"""Why a PersistentVolumeClaim is not bound. Its own status says no more than Pending."""

import re

from swcctl.diagnose.inquiry import Inquiry
from swcctl.diagnose.links.link import Role, mappings_at, text_at
from swcctl.diagnose.next_steps import target
from swcctl.diagnose.pod_faults import has_finished, scheduler_objections
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Kubectl
from swcctl.worlds.files.kinds import kind_for

CLAIM = kind_for("v1", "PersistentVolumeClaim", True)
UNUSED = "WaitForFirstConsumer"
"""The reason of a claim that no Pod uses yet, which is no fault."""
_PROVISIONER, _SELECTED_NODE = (
    "volume.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
)
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


async def awaited_pods(inquiry: Inquiry) -> list[Cause]:
    """Some classes make a volume only once a Pod that mounts the claim has been given a Node."""
    key, reader = inquiry.obj.key, inquiry.reader
    if not _waits_for_a_pod(inquiry):
        return []
    read = await reader.list_beside(key, POD, "mounted by")
    pods = [pod for pod in read.objects if _mounts(pod, inquiry.obj)]
    reader.keep(inquiry.links, read, pods, Role.OPTIONAL)
    if not pods:
        step = Advice("Its class says when a volume is made", Kubectl(key, ("get", "storageclasses")))
        return [Cause(key, "it gets a volume once a Pod uses it, and none does yet", (step,), reason=UNUSED)]
    # A Pod that is refused for the lack of a volume waits for this claim, and not the other way round.
    return [
        Cause(pod.key, "")
        for pod in pods
        if (said := " ".join(scheduler_objections(pod))) and not re.search("[Cc]laim|[Vv]olume", said)
    ]


def own_fault(inquiry: Inquiry) -> Cause:
    key, message = inquiry.obj.key, inquiry.verdict.message
    if text_at(inquiry.links.body, "status.phase") == "Bound":
        step = Advice(
            "See what was asked for, and what the driver said", Kubectl(key, ("describe", target(key)))
        )
        return Cause(key, message, (step,))
    provisioner = _provisioner(inquiry)
    if provisioner in ("", _NO_PROVISIONER) or inquiry.verdict.reason != "Pending":
        step = Advice("See which classes and volumes there are", Kubectl(key, ("get", "storageclasses,pv")))
        return Cause(key, message, (step,))
    name = text_at(inquiry.links.body, "spec.storageClassName")
    if name and any(each.type == "Warning" for each in inquiry.events):
        step = Advice(
            "See what its class asks of the provisioner", Kubectl(key, ("describe", f"storageclass/{name}"))
        )
        return Cause(key, f"{message}: the provisioner {provisioner} has failed to make one", (step,))
    step = Advice(f"Check that {provisioner} is installed", Kubectl(key, ("get", "csidrivers")))
    return Cause(key, f"{message}: it waits for the provisioner {provisioner}", (step,))


def _waits_for_a_pod(inquiry: Inquiry) -> bool:
    is_under_way = _SELECTED_NODE in inquiry.obj.meta.annotations or text_at(
        inquiry.links.body, "spec.volumeName"
    )
    if inquiry.verdict.reason != "Pending" or is_under_way:
        return False
    if inquiry.events:
        return inquiry.events[-1].reason in (UNUSED, "WaitForPodScheduled")
    return _storage_class(inquiry).get("volumeBindingMode") == UNUSED


def _mounts(pod: Object, claim: Object) -> bool:
    body = pod.body()
    names = [
        # The claim of an ephemeral volume is named after its Pod.
        f"{pod.key.name}-{text_at(volume, 'name')}"
        if volume.get("ephemeral")
        else text_at(volume, "persistentVolumeClaim.claimName")
        for _, volume in mappings_at(body, "spec.volumes[]")
    ]
    return claim.key.name in names and not has_finished(body)


def _provisioner(inquiry: Inquiry) -> str:
    return inquiry.obj.meta.annotations.get(_PROVISIONER) or text_at(_storage_class(inquiry), "provisioner")


def _storage_class(inquiry: Inquiry) -> Json:
    classes = (link.target for link in inquiry.links.found if link.field == "spec.storageClassName")
    return next((each.body() for each in classes if each), {})
