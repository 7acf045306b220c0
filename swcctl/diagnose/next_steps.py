"""What to do about a root cause. Each step is a command that tells something new, or that mends the fault."""

import re
from typing import Any

from swcctl.diagnose.links.link import Link, mappings_at, text_at, value_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.pod_faults import Stage, pod_fault
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Cause, Edit, Health, Kubectl, Run, Verdict

Steps = tuple[Advice, ...]

_CONTROLLERS = {
    "cert-manager.io": ("cert-manager", "deployment/cert-manager"),
    "external-secrets.io": ("external-secrets", "deployment/external-secrets"),
    "helm.toolkit.fluxcd.io": ("flux-system", "deployment/helm-controller"),
    "kustomize.toolkit.fluxcd.io": ("flux-system", "deployment/kustomize-controller"),
    "source.toolkit.fluxcd.io": ("flux-system", "deployment/source-controller"),
    "cluster.x-k8s.io": ("capi-system", "deployment/capi-controller-manager"),
    "keda.sh": ("keda", "deployment/keda-operator"),
}
"""Where each project installs its controller by default."""
_TAINTS = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key"
_SCHEDULING = (
    ("Insufficient|Too many pods", "See what each Node has left to give", ("describe", "nodes")),
    ("affinity|selector", "Compare its selector with the Nodes' labels", ("get", "nodes", "--show-labels")),
    (
        "taint|unschedulable",
        "Compare its tolerations with the Nodes' taints",
        ("get", "nodes", "-o", _TAINTS),
    ),
    ("", "See which Nodes there are", ("get", "nodes", "-o", "wide")),
)
_RESOURCES_CAN_BE_SET = ("Deployment", "StatefulSet", "DaemonSet")


def target(key: Key) -> str:
    """As kubectl takes it. Another group may have a kind of the same name."""
    is_unique = key.kind.group in ("", "apps", "batch")
    return str(key) if is_unique else f"{key.kind.name.lower()}.{key.kind.group}/{key.name}"


async def for_own_fault(reader: LinkReader, links: Links, verdict: Verdict, words: str) -> Steps:
    """For an object that nothing else accounts for. There are none where only `as_a_last_resort` applies."""
    key, kind = links.obj.key, links.obj.key.kind
    if verdict.health is Health.SUSPENDED:
        fields = [
            name
            for name in ("suspend", "paused", "unschedulable")
            if value_at(links.body, f"spec.{name}") is True
        ]
        return tuple(
            Advice("If it should run, resume it", Edit(key, {"spec": {name: False}})) for name in fields
        )
    if kind == POD:
        return _for_pod(links, [links.obj, *await reader.owners_of(links.obj)], words)
    if kind.resource == "nodes":
        on_it = ("get", "pods", "--all-namespaces", "--field-selector", f"spec.nodeName={key.name}")
        journal = (
            Run(("ssh", key.name, "journalctl", "-u", "kubelet", "-n", "50")) if key.name[0] != "-" else None
        )
        return Advice("Read its kubelet's log", journal), Advice("See what runs on it", Kubectl(key, on_it))
    if kind.resource == "persistentvolumeclaims":
        return (
            Advice("See which classes and volumes there are", Kubectl(key, ("get", "storageclasses,pv"))),
        )
    if "violates PodSecurity" in words:
        return (
            _edit(
                "Give its Pods the security context that the message asks for", await _top(reader, links.obj)
            ),
        )
    if place := _CONTROLLERS.get(kind.group.removeprefix("acme.")):
        logs = Kubectl(Key(POD, "", key.workspace, place[0]), ("logs", place[1], "--tail=100"))
        return (
            Advice("Read its controller's log, if that is installed where it usually is", logs),
            *as_a_last_resort(key, verdict.health),
        )
    return ()


def as_a_last_resort(key: Key, health: Health) -> Steps:
    if health in (Health.FAILED, Health.BLOCKED):
        return (_edit("If the message names a mistake in its spec, correct it", key),)
    return (
        Advice(
            "Follow what its controller does next", Kubectl(key, ("events", "--for", target(key), "--watch"))
        ),
    )


def for_absent(link: Link) -> Steps:
    key = link.key
    if key.kind.resource == "serviceaccounts":
        return (Advice("Create it", Kubectl(key, ("create", "serviceaccount", key.name))),)
    text = f"Create {key}, or name one that exists in {link.field}"
    if key.kind.name == "APIService":
        text = f"Install the server that provides {key.name}"
    return (Advice(text, Kubectl(key, ("get", key.kind.resource))),)


def quota_cause(quota: Object, words: str) -> Cause:
    key, said = quota.key, re.search(r"(?:exceeded|failed) quota: .*", words)
    steps = [Advice("See how much of the quota is used", Kubectl(key, ("describe", target(key))))]
    if said and said[0].startswith("exceeded"):
        steps.append(_edit("Raise the quota, or ask for less", key))
    return Cause(
        key,
        f"it refuses new objects: {said[0] if said else words}",
        tuple(steps),
        "spec.hard",
        "ExceededQuota",
    )


def absent_key_cause(key: Key, name: str) -> Cause:
    # `describe` gives a Secret's keys without their values.
    steps = (
        Advice("See which keys it has", Kubectl(key, ("describe", target(key)))),
        _edit("Add the key", key),
    )
    return Cause(
        key,
        f"{key} has no key {name}",
        steps[:1] if key.kind == SECRET else steps,
        f"data.{name}",
        "KeyNotFound",
    )


def absent_port_cause(own: Key, link: Link, ports: list[Json]) -> Cause:
    offered = ", ".join(
        str(port.get("port")) + (f" ({port['name']})" if port.get("name") else "") for port in ports
    )
    message = f"{link.key} has no port {link.port}, which {own} asks for; it has {offered}"
    return Cause(
        link.key,
        message,
        (_edit(f"Name one of its ports in {link.field}", own),),
        "spec.ports",
        "PortNotFound",
    )


def _for_pod(links: Links, lineage: list[Object], words: str) -> Steps:
    pod, (stage, container, restarted) = links.obj.key, pod_fault(links.body)
    workload = next(
        (each for each in reversed(lineage) if each.key.kind.group in ("apps", "batch")), links.obj
    )
    log = ("logs", pod.name, "-c", container, *(["--previous"] if restarted else []))
    read_log = Advice("Read what the container printed before it ended", Kubectl(pod, log))
    match stage:
        case Stage.CRASHING:
            return (read_log,)
        case Stage.OUT_OF_MEMORY:
            return (*_more_memory(links.body, container, workload.key), read_log)
        case Stage.PROBING:
            return (Advice("Read its log, to see why its probes fail", Kubectl(pod, log)),)
        case Stage.PULLING:
            return (
                _edit(f"Correct the image of container {container}, or its pull secret", workload.key),
                *_undo(workload),
            )
        case Stage.SCHEDULING:
            text, argv = next(
                (text, argv) for pattern, text, argv in _SCHEDULING if re.search(pattern, words)
            )
            return Advice(text, Kubectl(Key(POD, "", pod.workspace), argv)), _edit(
                "Or change what the Pod asks for", workload.key
            )
        case Stage.EVICTED if node := text_at(links.body, "spec.nodeName"):
            return (
                Advice(
                    "See what its Node is short of",
                    Kubectl(Key(POD, "", pod.workspace), ("describe", f"node/{node}")),
                ),
            )
    return ()


def _more_memory(body: Json, container: str, workload: Key) -> Steps:
    specs = (spec for _, spec in mappings_at(body, "spec.containers[]") if spec.get("name") == container)
    limit: Any = re.fullmatch(r"(\d{1,15})([A-Za-z]*)", text_at(next(specs, {}), "resources.limits.memory"))
    if not limit or workload.kind.name not in _RESOURCES_CAN_BE_SET:
        return ()
    argv = (
        "set",
        "resources",
        target(workload),
        "-c",
        container,
        f"--limits=memory={int(limit[1]) * 2}{limit[2]}",
    )
    return (Advice(f"Raise its memory limit, which is {limit[0]}", Kubectl(workload, argv)),)


def _undo(workload: Object) -> Steps:
    if workload.meta.annotations.get("deployment.kubernetes.io/revision", "1") == "1":
        return ()
    return (
        Advice(
            "Or go back to the last revision",
            Kubectl(workload.key, ("rollout", "undo", target(workload.key))),
        ),
    )


async def _top(reader: LinkReader, obj: Object) -> Key:
    return [obj, *await reader.owners_of(obj)][-1].key


def _edit(text: str, key: Key) -> Advice:
    return Advice(text, Kubectl(key, ("edit", target(key))))
