"""Volumes that a Pod's claims have, and that cannot be attached to its Node or mounted there."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence import binder
from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import NODE
from swcctl.diagnose.evidence.pods import by_claim, by_node
from swcctl.diagnose.evidence.starting import is_only_starting, is_within
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, has_finished, read_pod, remembered
from swcctl.diagnose.findings import Change, Clue, Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice

_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_FOR_ONE_NODE, _FOR_ONE_POD = "ReadWriteOnce", "ReadWriteOncePod"
_TO_DETACH = timedelta(minutes=2)
_OF_A_VOLUME = re.compile(r'\w+\.\w+ (?:failed )?for volume "([^"]+)" ?: (.*)', re.DOTALL)
_NO_DRIVER = re.compile(r"driver name (\S+) not found in the list|CSINode \S+ does not contain driver (\S+)")
_SOURCES = (
    ("hostPath type check failed", "hostPath.path", "Make that path on the Node, or name one that is there"),
    ("does not exist", "local.path", "Make that path on the Node"),
    ("No such file or directory", "nfs.path", "Name a path that the server exports"),
    ("access denied by server", "nfs.path", "Have the server export the path to the Nodes"),
    (
        "resolve server|timed out|refused|No route to host",
        "nfs.server",
        "Name a server that the Nodes can reach",
    ),
    (
        "bad option|wrong fs type",
        "",
        "Check the file system and mount options, and that the Node has its mount helper",
    ),
)
"""What the kubelet or `mount` says, the field of the volume that it is about, and what to do."""


class _Held(NamedTuple):
    claim: Key
    mode: str
    holder: Object


@check("storage/multi-attach", on=POD)
def another_pod_holds_a_volume(pod: Suspect, evidence: Evidence) -> Leads:
    """One of the Pod's volumes serves one Node or one Pod at a time, and another Pod has it. In a rolling
    update that lasts for ever, and `change` names the Deployment's strategy."""
    key, is_said = pod.key, any(_FOR_ONE_POD in each for each in scheduler_objections(pod.obj))
    if not (is_said or _is_being_set_up(pod)):
        return
    event = next((each for each in _failures(evidence, pod) if each.message.startswith("Multi-Attach")), None)
    # The Event comes once, and is gone after an hour.
    if not (is_said or event or (not _failures(evidence, pod) and not is_only_starting(evidence, pod))):
        return
    held = next(_held(pod, evidence, is_known=bool(event)), None)
    node = evidence.get(Key(NODE, read_pod(held.holder).spec.node_name, key.workspace)) if held else None
    if node and (ready := stored_conditions(node).get("Ready")) and not ready.holds:
        yield Follow([node], "volume's holder")
    elif (
        event
        and (not held or held.holder.deleting)
        and is_within(evidence, pod.obj, pod.obj.meta.creation_timestamp, _TO_DETACH)
    ):
        step = steps.kubectl("Wait for it", key, "wait", "--for=condition=Ready", steps.target(key))
        yield Finding(key, "its volume is being detached from another Node", [step], is_passing=True)
    elif held:
        yield _in_use(pod, held, event, is_said, evidence)
    elif event or is_said:
        step = steps.kubectl("See which Pods use each claim", key, "describe", "pvc")
        attached = steps.on_the_cluster("See where each volume is attached", key, "get", "volumeattachments")
        yield Finding(
            key,
            f"a volume is held elsewhere: {event.message if event else pod.verdict.message}",
            [step, attached],
        )


def _held(pod: Suspect, evidence: Evidence, *, is_known: bool) -> Iterator[_Held]:
    """The Pod's claims that another Pod holds.

    With `is_known`, the cluster has reported such a conflict, so a claim that the dump lacks counts too.
    """
    for name in by_claim(pod.obj):
        key = Key(binder.CLAIM, name, pod.key.workspace, pod.key.namespace)
        claim = binder.claim_of(evidence, found) if (found := evidence.get(key)) else None
        modes = claim.asks.access_modes if claim else (_FOR_ONE_NODE,)
        if modes not in ((_FOR_ONE_NODE,), (_FOR_ONE_POD,)):
            continue
        if modes == (_FOR_ONE_NODE,) and not (
            is_known or (pod.pod.spec.node_name and claim and _is_attached(claim, evidence))
        ):
            continue
        for holder in _holders(evidence, key):
            if holder.key != pod.key and (
                modes == (_FOR_ONE_POD,) or read_pod(holder).spec.node_name != pod.pod.spec.node_name
            ):
                yield _Held(key, modes[0], holder)


@remembered
def _holders(evidence: Evidence, claim: Key) -> list[Object]:
    pods = (each for each in evidence.lookup(POD, claim, by_claim, claim.name) if not has_finished(each))
    return [
        each
        for each in pods
        if any(its.stage is not Stage.WAITING for its in evidence.suspect(each).standings)
    ]


def _is_attached(claim: binder.Claim, evidence: Evidence) -> bool:
    """Whether the claim's volume needs attaching.

    Only attaching enforces the access mode, and a network share or a hostPath is not attached.
    """
    volume = (
        evidence.get(Key(binder.VOLUME, claim.volume_name, claim.obj.key.workspace))
        if claim.volume_name
        else None
    )
    if not (volume and (name := text_at(volume.body(), "spec.csi.driver"))):
        return False
    driver = evidence.get(Key(binder.DRIVER, name, volume.key.workspace))
    return not driver or value_at(driver.body(), "spec.attachRequired") is not False


def _in_use(pod: Suspect, held: _Held, event: Event | None, is_said: bool, evidence: Evidence) -> Finding:
    workload, holder, node = evidence.source(pod.obj), held.holder, read_pod(held.holder).spec.node_name
    message = f"{held.claim} is {held.mode}, and {holder.key} has it on node {node}"
    is_its_own = workload.key.kind.name == "Deployment" and evidence.source(holder).key == workload.key
    change: Change | None = None
    if is_its_own and value_at(workload.body(), "spec.replicas") not in (0, 1, None):
        change = evidence.change(workload, "spec.replicas", suggested=1)
        text = "Run one replica. More need a ReadWriteMany volume, or a StatefulSet with a claim for each"
        step = steps.mend(text, change, evidence)
    elif is_its_own and owner_of(holder) != owner_of(pod.obj) and not holder.deleting:
        message += ", while the rolling update keeps that Pod until this one is ready"
        change = evidence.change(workload, "spec.strategy.type", suggested="Recreate")
        # The server refuses the other type's settings.
        change = change._replace(also=[(("spec", "strategy", "rollingUpdate"), None)])
        step = steps.mend(
            "Stop the old Pod before the new one starts, with the strategy Recreate", change, evidence
        )
    else:
        text = "Stop that Pod, or give this one a claim of its own"
        step = steps.kubectl(text, holder.key, "describe", steps.target(holder.key))
    clues = (
        [event.clue]
        if event
        else [Clue("spec", holder.key, f"{holder.key} mounts {held.claim} on node {node}")]
    )
    return Finding(
        pod.key,
        message,
        [step],
        change=change,
        evidence=clues,
        certainty="certain" if event or is_said else "likely",
    )


@check(on=POD)
def its_driver_is_broken(pod: Suspect, evidence: Evidence) -> Leads:
    for event in _failures(evidence, pod)[:1]:
        if said := _NO_DRIVER.search(event.message):
            yield Follow(
                _broken_drivers(
                    evidence, Key(NODE, pod.pod.spec.node_name, pod.key.workspace), said[1] or said[2]
                ),
                "CSI driver",
            )


@remembered
def _broken_drivers(evidence: Evidence, node: Key, driver: str) -> list[Object]:
    """The CSI driver's broken Pods on the Node, recognized by a socket folder named after the driver."""
    return [
        pod
        for pod in evidence.lookup(POD, node, by_node, node.name, everywhere=True)
        if evidence.health(pod).health in BROKEN
        and any(
            driver in text_at(each, "path") for _, each in mappings_at(pod.body(), "spec.volumes[].hostPath")
        )
    ]


@check("storage/mount-failed", on=POD, weight=Weight.SYMPTOM)
def a_volume_cannot_be_mounted(pod: Suspect, evidence: Evidence) -> Leads:
    """One of the Pod's volumes cannot be attached or mounted. Where the error is about a path or a server,
    `change` names that field, of the Pod or of its PersistentVolume."""
    key = pod.key
    for event in _failures(evidence, pod)[:1]:
        said = _OF_A_VOLUME.search(event.message)
        name, why = said.groups() if said else ("", event.message)
        # `mount` prints its whole command line before what went wrong.
        why = " ".join(why.rpartition("Output: ")[2].split()) or why
        advice, change = (
            [steps.kubectl("See what was tried", key, "events", "--for", steps.target(key))],
            None,
        )
        if driver := _NO_DRIVER.search(why):
            text = f"Install the driver {driver[1] or driver[2]} on that Node. See which it has"
            advice.insert(0, steps.on_the_cluster(text, key, "describe", "csinode", pod.pod.spec.node_name))
        for pattern, field, text in _SOURCES:
            if re.search(pattern, why) and (not field or (change := _source(pod, name, field, evidence))):
                advice.insert(0, _correct(text, change, evidence))
                break
        what = f"its volume {name}" if name else "a volume"
        verb = "attached" if event.reason == "FailedAttachVolume" else "mounted"
        message = f"{what} cannot be {verb} on node {pod.pod.spec.node_name}: {why}"
        yield Finding(key, message, advice, change=change, evidence=[event.clue], variant=event.reason)


def _correct(text: str, change: Change | None, evidence: Evidence) -> Advice:
    if change and change.key.kind == binder.VOLUME:
        text += ". A volume's source cannot be changed, but you can make another from its manifest"
        return steps.kubectl(text, change.key, "get", steps.target(change.key), "-o", "yaml")
    return steps.mend(text, change, evidence) if change else Advice(text)


def _source(pod: Suspect, name: str, field: str, evidence: Evidence) -> Change | None:
    """The field at fault in the Pod's volume or its PersistentVolume.

    The kubelet calls a claim's volume by the PersistentVolume's name.
    """
    for path, volume in mappings_at(pod.body, "spec.volumes[]"):
        if volume.get("name") == name and text_at(volume, field):
            return evidence.change(pod.obj, f"{path}.{field}")
    found = evidence.get(Key(binder.VOLUME, name, pod.key.workspace)) if name else None
    return (
        evidence.change(found, f"spec.{field}") if found and text_at(found.body(), f"spec.{field}") else None
    )


def _is_being_set_up(pod: Suspect) -> bool:
    is_placed = bool(pod.pod.spec.node_name) and pod.pod.status.phase == "Pending"
    return is_placed and all(each.stage is Stage.WAITING for each in pod.standings)


@remembered
def _failures(evidence: Evidence, pod: Suspect) -> list[Event]:
    """The Pod's unresolved mount failures, most informative first.

    A timeout only results from another failure.
    """
    found = list[Event]()
    for event in evidence.events(pod.obj) if _is_being_set_up(pod) else ():
        if event.reason in _FAILURES:
            found.insert(0, event)
        elif event.reason == "SuccessfulAttachVolume":
            found = [
                each
                for each in found
                if each.reason != "FailedAttachVolume" or _volume(each) != _volume(event)
            ]
        elif event.reason in ("Pulling", "Pulled", "FailedCreatePodSandBox"):  # These come after mounting.
            found.clear()
    return sorted(found, key=lambda each: each.message.startswith("Unable to"))


def _volume(event: Event) -> str:
    return "".join(re.findall(r'for volume "([^"]*)"', event.message)[:1])
