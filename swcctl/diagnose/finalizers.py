"""What a deletion waits for, where the finalizer is one of Kubernetes' own."""

import re

from swcctl.diagnose.links.link import Reference, Role, mappings_at, text_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.pod_faults import has_finished
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Kubectl
from swcctl.runtime.store import Query

_CLAIM_PROTECTION, _VOLUME_PROTECTION = "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"


async def holding(reader: LinkReader, links: Links) -> list[Cause]:
    """The other objects that must go first."""
    obj = links.obj
    if _CLAIM_PROTECTION in obj.meta.finalizers:
        return await _pods_that_mount(reader, links)
    if _VOLUME_PROTECTION in obj.meta.finalizers:
        return await _claim_that_binds(reader, links)
    if obj.key.kind.resource == "namespaces":
        remaining = stored_conditions(obj).get("NamespaceContentRemaining")
        resources = re.findall(r"(\S+?)\.? has \d+ resource", remaining.message) if remaining else []
        return await _remaining(reader, links, resources, obj.key.name)
    if obj.key.kind.name == "CustomResourceDefinition":
        return await _remaining(reader, links, [obj.key.name], None)
    return [Cause(link.key, "") for link in links.having(Role.CHILD) if link.target and link.target.deleting]


async def _pods_that_mount(reader: LinkReader, links: Links) -> list[Cause]:
    key = links.obj.key

    def mounts_it(pod: Object) -> bool:
        body = pod.body()
        claims = mappings_at(body, "spec.volumes[].persistentVolumeClaim")
        return any(claim.get("claimName") == key.name for _, claim in claims) and bool(
            text_at(body, "spec.nodeName")
        )

    read = await reader.list_beside(key, POD, "mounted by")
    pods = list(filter(mounts_it, read.objects))
    reader.keep(links, read, pods, Role.OPTIONAL)
    causes = []
    for pod in pods:
        state = "has finished, but still names" if has_finished(pod.body()) else "still mounts"
        message = f"{pod.key} {state} {key}, so the finalizer {_CLAIM_PROTECTION} stays"
        advice = (
            Advice(
                "See whether the Pod is still at work",
                Kubectl(pod.key, ("logs", pod.key.name, "--all-containers", "--tail=20")),
            ),
            Advice("Once the Pod is stopped, the claim goes, and its data may go with it"),
        )
        causes.append(
            Cause(pod.key, "") if pod.deleting else Cause(pod.key, message, advice, "spec.volumes", "InUse")
        )
    return causes


async def _claim_that_binds(reader: LinkReader, links: Links) -> list[Cause]:
    name, namespace = (text_at(links.body, f"spec.claimRef.{each}") for each in ("name", "namespace"))
    reference = Reference("spec.claimRef", name, Role.OPTIONAL, "PersistentVolumeClaim", "", namespace)
    causes = []
    for claim in filter(
        None, (link.target for link in await reader.follow(links, [reference] if name else []))
    ):
        message = (
            f"{claim.key} is still bound to {links.obj.key}, so the finalizer {_VOLUME_PROTECTION} stays"
        )
        advice = Advice("See what uses the claim", Kubectl(claim.key, ("describe", f"pvc/{name}")))
        held = Cause(claim.key, message, (advice,), "spec.volumeName", "InUse")
        causes.append(Cause(claim.key, "") if claim.deleting else held)
    return causes


async def _remaining(
    reader: LinkReader, links: Links, resources: list[str], namespace: str | None
) -> list[Cause]:
    kinds = [kind for kind in reader.catalog.served if kind.resource in resources]
    reads = await reader.read_all(
        [(Query(kind, links.obj.key.workspace, namespace), "holds") for kind in kinds]
    )
    return [
        Cause(link.key, "")
        for read in reads
        for link in reader.keep(links, read, [each for each in read.objects if each.deleting], Role.OPTIONAL)
    ]
