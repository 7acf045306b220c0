"""Whether a Service has a ready Pod behind it. Its own status never says."""

from difflib import SequenceMatcher

from swcctl.diagnose.links.link import Role, value_at
from swcctl.diagnose.links.reader import LinkReader, Links, selects
from swcctl.diagnose.pod_faults import has_finished
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Edit, Health, Kubectl
from swcctl.worlds.files.kinds import kind_for

SERVICE = kind_for("v1", "Service", True)
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_CLOSE_ENOUGH = 0.75


async def service_faults(reader: LinkReader, links: Links) -> list[Cause]:
    labels, key = value_at(links.body, "spec.selector"), links.obj.key
    if not labels or not isinstance(labels, dict) or value_at(links.body, "spec.type") == "ExternalName":
        return []
    selected = await reader.select_pods(links, {"matchLabels": labels})
    if selected is None:
        return []
    await reader.judge(link.target for link in selected)
    pods = []
    for pod in filter(None, (link.target for link in selected)):
        if not has_finished(pod.body()):
            if reader.verdicts[pod.key].health is Health.READY:
                return []
            pods.append(pod)
    if pods:
        return [Cause(pod.key, "") for pod in pods]
    spelled = ",".join(f"{name}={value}" for name, value in labels.items())
    if workloads := await _workloads_with(reader, links, labels):
        return _of_workloads(reader, links, workloads)
    listing = Advice(
        "Compare the selector with the Pods' labels", Kubectl(key, ("get", "pods", "--show-labels"))
    )
    advice = (*await _closest_labels(reader, links, labels), listing)
    return [
        Cause(key, f"{key} selects no Pod: none has the labels {spelled}", advice, "spec.selector", "NoPods")
    ]


async def _workloads_with(reader: LinkReader, links: Links, labels: Json) -> list[Object]:
    """Those whose Pods would be selected, if they had any."""
    found = []
    for kind in filter(None, (reader.catalog.named(name, "apps") for name in _WORKLOADS)):
        read = await reader.list_beside(links.obj.key, kind, "spec.selector")
        for obj in read.objects:
            its_labels = value_at(obj.body(), "spec.template.metadata.labels")
            if isinstance(its_labels, dict) and selects({"matchLabels": labels}, its_labels):
                found.append(obj)
        reader.keep(links, read, [obj for obj in found if obj.key.kind == kind], Role.SELECTED)
    await reader.judge(found)
    return found


def _of_workloads(reader: LinkReader, links: Links, workloads: list[Object]) -> list[Cause]:
    """One that has no status, or says that it has Pods, shows only that these files hold no Pods."""
    causes = []
    for obj in workloads:
        if value_at(obj.body(), "spec.replicas") == 0:
            message = f"{links.obj.key} selects no Pod, since {obj.key} is scaled to zero"
            advice = Advice("If it should serve, scale it up", Edit(obj.key, {"spec": {"replicas": 1}}))
            causes.append(Cause(links.obj.key, message, (advice,), "spec.selector", "NoPods"))
        elif reader.verdicts[obj.key].health in (Health.READY, Health.UNKNOWN):
            return []
        else:
            causes.append(Cause(obj.key, ""))
    return causes


async def _closest_labels(reader: LinkReader, links: Links, labels: Json) -> list[Advice]:
    """Advice for a selector that is a slip of the pen away from some Pod's labels."""
    key = links.obj.key
    pods = (await reader.list_beside(key, POD, "spec.selector")).objects
    theirs = {tuple(pod.meta.labels.get(name, "") for name in labels): pod for pod in pods}

    def likeness(values: tuple[str, ...]) -> float:
        return min(
            SequenceMatcher(None, a, str(b)).ratio() for a, b in zip(values, labels.values(), strict=True)
        )

    values = max(theirs, key=likeness, default=None)
    if values is None or likeness(values) < _CLOSE_ENOUGH:
        return []
    meant = {name: value for name, value in zip(labels, values, strict=True) if value != labels[name]}
    spelled = ",".join(f"{name}={value}" for name, value in meant.items())
    return [
        Advice(
            f"Did you mean {spelled}, as {theirs[values].key} has?", Edit(key, {"spec": {"selector": meant}})
        )
    ]
