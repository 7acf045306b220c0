"""What to do about a root cause. Each step is a command that tells something new, or that mends the fault."""

import re
from itertools import takewhile

from swcctl.diagnose.leftovers import is_a_run
from swcctl.diagnose.links.link import Link, Role, value_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.links.references import owner_of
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
_KEEPS_WITHOUT_WRITING = ("nodes", "namespaces", "clusters.cluster.x-k8s.io")
"""Owners that an object is deleted with, but does not get its spec from."""


def target(key: Key) -> str:
    """As kubectl takes it. Another group may have a kind of the same name."""
    is_unique = key.kind.group in ("", "apps", "batch")
    return str(key) if is_unique else f"{key.kind.name.lower()}.{key.kind.group}/{key.name}"


async def source_of(reader: LinkReader, obj: Object) -> Object:
    """Where a change must be made. An owner would undo one that is made below it."""
    owners = await reader.owners_of(obj)
    return [obj, *takewhile(lambda owner: owner.key.kind.resource not in _KEEPS_WITHOUT_WRITING, owners)][-1]


def change(text: str, source: Object) -> Advice:
    """To edit a Pod, a ReplicaSet or a run is refused, or changes nothing that has been started."""
    key = source.key
    if key.kind != POD and key.kind.resource != "replicasets.apps" and not is_a_run(source):
        return _edit(text, key)
    owner = owner_of(source)
    how = (
        f"Do so in whatever made {owner.kind.lower()}/{owner.name}"
        if owner
        else f"That takes a new {key.kind.name}, which you can make from this one's manifest"
    )
    return Advice(f"{text}. {how}", Kubectl(key, ("get", target(key), "-o", "yaml")))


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
    if kind.resource == "nodes":
        on_it = ("get", "pods", "--all-namespaces", "--field-selector", f"spec.nodeName={key.name}")
        journal = (
            Run(("ssh", key.name, "journalctl", "-u", "kubelet", "-n", "50")) if key.name[0] != "-" else None
        )
        return Advice("Read its kubelet's log", journal), Advice("See what runs on it", Kubectl(key, on_it))
    if "violates PodSecurity" in words:
        source = await source_of(reader, links.obj)
        return (change("Give its Pods the security context that the message asks for", source),)
    if verdict.reason == "RefNotPermitted" and (grants := _reference_grants(links, words)):
        return grants
    if place := _CONTROLLERS.get(kind.group.removeprefix("acme.")):
        logs = Kubectl(Key(POD, "", key.workspace, place[0]), ("logs", place[1], "--tail=100"))
        return (
            Advice("Read its controller's log, if that is installed where it usually is", logs),
            *await as_a_last_resort(reader, key, verdict.health),
        )
    return ()


def _reference_grants(links: Links, words: str) -> Steps:
    own = links.obj.key
    keys = (link.key for link in links.having(Role.NEEDED) if "parentRefs" not in link.field)
    abroad = [key for key in keys if key.namespace not in ("", own.namespace)]
    return tuple(
        Advice(
            f"Namespace {key.namespace} needs a ReferenceGrant from {own.kind.name} in {own.namespace}"
            f" to {key}. See which it has",
            Kubectl(key, ("get", "referencegrants.gateway.networking.k8s.io", "-o", "yaml")),
        )
        for key in [key for key in abroad if key.name in words] or abroad
    )


async def as_a_last_resort(reader: LinkReader, key: Key, health: Health) -> Steps:
    if health not in (Health.FAILED, Health.BLOCKED):
        watch = Kubectl(key, ("events", "--for", target(key), "--watch"))
        return (Advice("Follow what its controller does next", watch),)
    text, obj = "If the message names a mistake in its spec, correct it", reader.engine.cache.peek(key)
    if obj is None or reader.engine.shape_of(key.kind):
        return (_edit(text, key),)
    source = await source_of(reader, obj)
    return (change(text if source is obj else f"{text} in {source.key}", source),)


def absent_cause(link: Link) -> Cause:
    key = link.key
    text, argv = f"Create {key}, or name one that exists in {link.field}", ["get", key.kind.resource]
    if key.kind.resource == "serviceaccounts":
        text, argv = "Create it", ["create", "serviceaccount", key.name]
    elif key.kind.name == "APIService":
        text = f"Install the server that provides {key.name}"
    return Cause(key, f"{key.in_full} does not exist", (Advice(text, Kubectl(key, tuple(argv))),))


def quota_cause(key: Key, words: str) -> Cause:
    said = re.search(r"(?:exceeded|failed) quota: .*", words)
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


async def absent_port_cause(reader: LinkReader, own: Object, link: Link, ports: list[Json]) -> Cause:
    offered = ", ".join(
        str(port.get("port")) + (f" ({port['name']})" if port.get("name") else "") for port in ports
    )
    message = f"{link.key} has no port {link.port}, which {own.key} asks for; it has {offered}"
    source = await source_of(reader, own)
    step = change(f"Name one of its ports in {link.field if source is own else source.key}", source)
    return Cause(link.key, message, (step,), "spec.ports", "PortNotFound")


def _edit(text: str, key: Key) -> Advice:
    return Advice(text, Kubectl(key, ("edit", target(key))))
