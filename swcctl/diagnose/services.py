"""Whether a Service has a ready Pod behind it. Its own status never says."""

from difflib import SequenceMatcher

from swcctl.diagnose.links.link import Role, mappings_at, text_at, value_at
from swcctl.diagnose.links.reader import LinkReader, Links, selects
from swcctl.diagnose.links.references import is_built_in, owner_of
from swcctl.diagnose.next_steps import change, source_of
from swcctl.diagnose.pod_faults import has_finished
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Edit, Health, Kubectl
from swcctl.worlds.files.kinds import kind_for

SERVICE = kind_for("v1", "Service", True)
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_AUTOSCALERS = (("ScaledObject", "keda.sh"), ("HorizontalPodAutoscaler", "autoscaling"))
_CLOSE_ENOUGH = 0.75


async def service_faults(reader: LinkReader, links: Links, port: int | str | None = None) -> list[Cause]:
    """`port` is the one that matters, if only one does."""
    labels, key = value_at(links.body, "spec.selector"), links.obj.key
    if not labels or not isinstance(labels, dict) or value_at(links.body, "spec.type") == "ExternalName":
        return []
    selected = await reader.select_pods(links, {"matchLabels": labels})
    if selected is None:
        return []
    await reader.judge(link.target for link in selected)
    pods = [link.target for link in selected if link.target and not has_finished(link.target.body())]
    if any(reader.verdicts[pod.key].health is Health.READY for pod in pods):
        return await _unnamed_ports(reader, links, pods, port)
    if pods:
        return [Cause(pod.key, "") for pod in pods]
    if await _is_vouched_for(reader, links, links.obj):
        return []
    spelled = ",".join(f"{name}={value}" for name, value in labels.items())
    if workloads := await _workloads_with(reader, links, labels):
        return await _of_workloads(reader, links, workloads)
    listing = Advice(
        "Compare the selector with the Pods' labels", Kubectl(key, ("get", "pods", "--show-labels"))
    )
    advice = (*await _closest_labels(reader, links, labels), listing)
    return [
        Cause(key, f"{key} selects no Pod: none has the labels {spelled}", advice, "spec.selector", "NoPods")
    ]


async def _unnamed_ports(
    reader: LinkReader, links: Links, pods: list[Object], port: int | str | None
) -> list[Cause]:
    """A `targetPort` that is a name leads nowhere unless a container gives a port that name."""
    key = links.obj.key
    wanted = {
        name: path
        for path, each in mappings_at(links.body, "spec.ports[]")
        if (name := text_at(each, "targetPort")) and port in (None, each.get("port"), each.get("name"))
    }
    if not wanted:
        return []
    offered = {
        text_at(each, "name")
        for body in (pod.body() for pod in pods)
        for containers in ("containers", "initContainers")
        for _, each in mappings_at(body, f"spec.{containers}[].ports[]")
    } - {""}
    absent = [name for name in wanted if name not in offered and not name.isdecimal()]
    if not absent or await _is_vouched_for(reader, links, links.obj):
        return []
    theirs = f"they have {', '.join(sorted(offered))}" if offered else "they name no port"
    message = f"{key} sends to a port named {absent[0]}, which none of its Pods has; {theirs}"
    step = change(
        f"Give one of the Pods' ports in {wanted[absent[0]]}.targetPort", await source_of(reader, links.obj)
    )
    return [Cause(key, message, (step,), "spec.ports[].targetPort", "TargetPortNotFound")]


async def _is_vouched_for(reader: LinkReader, links: Links, obj: Object) -> bool:
    """If an operator calls the owner ready, a Service with no Pod, or a scale of zero, is meant."""
    owners = (await reader.owners_of(obj))[:1]
    await reader.judge(owners)
    await reader.check(links, (each.key for each in owners))
    return any(
        not is_built_in(each.key.kind) and reader.verdicts[each.key].health is Health.READY for each in owners
    )


async def _wakes_on_demand(reader: LinkReader, links: Links, workload: Object) -> bool:
    """A plain autoscaler neither scales to zero nor back. One that another controller drives may."""

    def scales_it(scaler: Object) -> bool:
        body = scaler.body()
        kind, name = (text_at(body, f"spec.scaleTargetRef.{each}") for each in ("kind", "name"))
        reaches_zero = (
            not is_built_in(scaler.key.kind) or owner_of(scaler) or value_at(body, "spec.minReplicas") == 0
        )
        return bool(reaches_zero) and (kind or "Deployment", name) == (
            workload.key.kind.name,
            workload.key.name,
        )

    for kind in filter(None, (reader.catalog.named(*each) for each in _AUTOSCALERS)):
        read = await reader.list_beside(workload.key, kind, "scaled by")
        if scalers := list(filter(scales_it, read.objects)):
            reader.keep(links, read, scalers, Role.OPTIONAL)
            return True
    return False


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


async def _of_workloads(reader: LinkReader, links: Links, workloads: list[Object]) -> list[Cause]:
    """One that has no status, or says that it has Pods, shows only that these files hold no Pods."""
    causes = []
    for obj in workloads:
        if value_at(obj.body(), "spec.replicas") == 0:
            if await _is_vouched_for(reader, links, obj) or await _wakes_on_demand(reader, links, obj):
                return []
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
