"""Claims that wait for a Pod, a provisioner or a snapshot. Their own status says no more than Pending."""

from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.checks.references import fault_of
from swcctl.diagnose.evidence import binder
from swcctl.diagnose.evidence.binder import (
    CLAIM,
    VOLUME,
)
from swcctl.diagnose.evidence.claims import (
    PROVISIONER,
    SELECTED_NODE,
    UNUSED,
    binds_late,
    lacks_a_volume,
    users,
    waits_for_a_pod,
)
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.starting import is_within
from swcctl.diagnose.evidence.suspects import Suspect, read_pod, remembered
from swcctl.diagnose.findings import Finding, Follow
from swcctl.diagnose.links.link import Reference, Role, is_name, text_at, value_at
from swcctl.diagnose.spelling import closest
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.times import format_time

_TO_BE_NOTICED, _TO_BE_MADE = timedelta(seconds=30), timedelta(minutes=5)


@check("status/reported", on=CLAIM, weight=Weight.OUTSIDE)
def it_waits_for_a_pod(claim: Suspect, evidence: Evidence) -> Leads:
    # Some classes make a volume only once a Pod that mounts the claim has been given a Node.
    key = claim.key
    if not waits_for_a_pod(claim, evidence):
        return
    if not (pods := users(claim, evidence)):
        step = steps.kubectl("Its class says when a volume is made", key, "get", "storageclasses")
        message = "it gets a volume once a Pod uses it, and none does yet"
        yield Finding(key, message, [step], reason=UNUSED, is_passing=True)
    # A Pod that is refused for the lack of a volume waits for this claim, and not the other way round.
    if _can_be_served(claim, evidence) or not any(map(lacks_a_volume, pods)):
        yield Follow([pod for pod in pods if not _has_a_node(pod)], "mounted by")


@check("status/reported", on=CLAIM, weight=Weight.SYMPTOM)
def a_volume_is_on_its_way(claim: Suspect, evidence: Evidence) -> Leads:
    key, step = claim.key, steps.kubectl("Wait for it", claim.key, "get", steps.target(claim.key), "--watch")
    if waits_for_a_pod(claim, evidence):
        if _can_be_served(claim, evidence) or not any(map(lacks_a_volume, users(claim, evidence))):
            yield Finding(
                key, "it gets a volume once its Pod has a Node", [step], reason=UNUSED, is_passing=True
            )
    elif (provisioner := _provisioner(claim, evidence)) and _has_time(claim, provisioner, evidence):
        yield Finding(key, f"the provisioner {provisioner} is making its volume", [step], is_passing=True)


@check("reference/absent", on=CLAIM)
def its_source_is_broken(claim: Suspect, evidence: Evidence) -> Leads:
    # A claim that is restored from a snapshot, or cloned, gets no volume until its source is ready.
    field = "spec.dataSourceRef" if value_at(claim.body, "spec.dataSourceRef") else "spec.dataSource"
    name, kind, group, namespace = (
        text_at(claim.body, f"{field}.{each}") for each in ("name", "kind", "apiGroup", "namespace")
    )
    if claim.verdict.reason == "Pending" and is_name(name) and kind:
        for link in evidence.resolve(claim, [Reference(field, name, Role.TO_START, kind, group, namespace)]):
            yield from fault_of(link, claim, evidence)


@check("storage/no-provisioner", on=CLAIM, weight=Weight.SYMPTOM)
def nothing_provisions_the_class(claim: Suspect, evidence: Evidence) -> Leads:
    """Nothing makes volumes for the claim's class: its provisioner has never answered. All the claims of the
    class are one finding."""
    key, read = claim.key, binder.claim_of(evidence, claim.obj)
    its_class, same_as = binder.class_of(evidence, read), (key.workspace, read.asks.storage_class)
    provisioner = _provisioner(claim, evidence)
    if not provisioner or _has_answered(claim, evidence) or _has_time(claim, provisioner, evidence):
        return
    advice = [
        steps.on_the_cluster(
            f"Check that {provisioner} is installed, and that its Pods run", key, "get", "csidrivers"
        )
    ]
    message, change = f"it waits for the provisioner {provisioner}, which has not answered", None
    known = _provisioners(evidence, key.workspace)
    if its_class and provisioner not in known and (meant := closest(provisioner, known)):
        change = evidence.change(its_class, "provisioner", suggested=meant)
        text = f"Did you mean {meant}? That takes a new StorageClass, from this one's manifest"
        advice.insert(
            0, steps.kubectl(text, its_class.key, "get", f"storageclass/{its_class.key.name}", "-o", "yaml")
        )
    yield Finding(key, message, advice, change=change, certainty="likely", same_as=same_as)


@check("status/reported", on=CLAIM, weight=Weight.HINT)
def it_has_no_volume(claim: Suspect, evidence: Evidence) -> Leads:
    key, message, name = claim.key, claim.verdict.message, text_at(claim.body, "spec.storageClassName")
    if text_at(claim.body, "status.phase") == "Bound":
        text = "See what was asked for, and what the driver said"
        yield Finding(key, message, [steps.kubectl(text, key, "describe", steps.target(key))])
    elif name and (provisioner := _provisioner(claim, evidence)):
        step = steps.kubectl(
            "See what its class asks of the provisioner", key, "describe", f"storageclass/{name}"
        )
        yield Finding(key, f"{message}: the provisioner {provisioner} has failed to make one", [step])
    elif claim.obj.status():
        step = steps.kubectl("See which classes and volumes there are", key, "get", "storageclasses,pv")
        yield Finding(key, message, [step])


def _has_a_node(pod: Object) -> bool:
    return bool(read_pod(pod).spec.node_name)


def _can_be_served(suspect: Suspect, evidence: Evidence) -> bool:
    """Whether a volume exists or can be made for the claim, though maybe not where its Pod can run."""
    claim = binder.claim_of(evidence, suspect.obj)
    if binder.provisioner_of(its_class := binder.class_of(evidence, claim)):
        return bool(its_class and binder.allowed_topologies(its_class))
    return any(each.fits for each in binder.matches(evidence, claim)[:1])


def _has_answered(claim: Suspect, evidence: Evidence) -> bool:
    """Whether a provisioner has responded.

    The controller manager's "no volume plugin matched" does not count.
    """
    return any(
        (each.type == "Warning" or each.reason == "Provisioning")
        and "no volume plugin matched" not in each.message
        for each in evidence.events(claim.obj)
    )


def _has_time(claim: Suspect, provisioner: str, evidence: Evidence) -> bool:
    events = evidence.events(claim.obj)
    if any(each.type == "Warning" for each in events):
        return False
    is_at_work = _has_answered(claim, evidence)
    if not (is_at_work or provisioner in _provisioners(evidence, claim.key.workspace)):
        return False
    asked = [format_time(each.first_at) for each in events if each.reason == "ExternalProvisioning"]
    began = min(asked, default=claim.obj.meta.creation_timestamp)
    return is_within(evidence, claim.obj, began, _TO_BE_MADE if is_at_work else _TO_BE_NOTICED)


@remembered
def _provisioners(evidence: Evidence, workspace: str) -> list[str]:
    """The provisioners that are installed, or have made a volume."""
    place = Key(VOLUME, "", workspace)
    made = (
        each.meta.annotations.get("pv.kubernetes.io/provisioned-by", "")
        for each in evidence.list(VOLUME, place)
    )
    return sorted({*made, *(each.key.name for each in evidence.list(binder.DRIVER, place))} - {""})


def _provisioner(claim: Suspect, evidence: Evidence) -> str:
    """The provisioner that the claim is waiting for, or an empty string."""
    annotations, read = claim.obj.meta.annotations, binder.claim_of(evidence, claim.obj)
    if read.phase != "Pending" or read.volume_name:
        return ""
    is_early = binds_late(claim, evidence) and SELECTED_NODE not in annotations
    return annotations.get(PROVISIONER) or (
        "" if is_early else binder.provisioner_of(binder.class_of(evidence, read))
    )
