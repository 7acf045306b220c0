"""The sample world's namespace `shop`: everyday workloads, as a cluster's controllers would leave them."""

import hashlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from swcctl.model.objects import Json
from swcctl.model.times import format_time

NAMESPACE, _NODE = "shop", "node-1"
_REGISTRY, _PORT = "registry.example.com/shop", 8080
_DAYS_AGO, _BROKE_AGO = 9 * 24 * 60, 25
"""Minutes."""

Fault = Literal["", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError"]


@dataclass(frozen=True)
class App:
    name: str
    version: str
    replicas: int
    fault: Fault = ""
    earlier: str = ""
    """The version that still serves while a rollout is stuck."""
    config_map: str = ""
    sidecar: str = ""
    selects: str = ""
    """The label that its Service selects, if it has one."""
    probed_port: int = 0
    """The port of its liveness probe, if it has one. A wrong port is why the app restarts."""


APPS = {
    "api": App("api", "5.2.0", 4, "CrashLoopBackOff", selects="api", probed_port=8081),
    "web": App("web", "2.4.1", 2, "ImagePullBackOff", earlier="2.4.0", selects="web"),
    "checkout": App("checkout", "1.9.0", 3, "CrashLoopBackOff", sidecar="proxy", selects="checkout"),
    "mailer": App("mailer", "0.7.2", 2, "CreateContainerConfigError", config_map="mailer-settings"),
    "search": App("search", "3.1.0", 1, selects="search-v2"),
}
_CRASH = """\
level=info msg="checkout 1.9.0 is starting"
level=info msg="connecting to the database" host=orders-db user=checkout
level=warn msg="cannot connect, trying once more" error="password authentication failed for user checkout"
level=fatal msg="cannot connect to the database" error="password authentication failed for user checkout"
"""


class Shop:
    def __init__(self, now: datetime) -> None:
        self._now = now

    def objects(self) -> Iterator[Json]:
        ready = self._condition("Ready", True, "KubeletReady", "kubelet is posting ready status")
        yield self._object("v1", "Namespace", NAMESPACE, status={"phase": "Active"})
        yield self._object("v1", "Node", _NODE, status={"conditions": [ready]})
        for app in APPS.values():
            yield from self.objects_of(app)

    def objects_of(self, app: App) -> Iterator[Json]:
        """The app's objects. Without its fault, an app has its ConfigMap, and a rollout has finished."""
        stuck = bool(app.fault and app.earlier)
        ready = app.replicas if stuck or not app.fault else 0
        new = f"{app.name}-{_digest(app.name, app.version)}"
        available = ("MinimumReplicasAvailable", "Deployment has minimum availability.")
        progress = ("NewReplicaSetAvailable", f'ReplicaSet "{new}" has successfully progressed.')
        if not ready:
            available = ("MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
        if app.fault:
            progress = ("ProgressDeadlineExceeded", f'ReplicaSet "{new}" has timed out progressing.')
        status = _counts(app.replicas + stuck, ready) | {
            "updatedReplicas": 1 if stuck else app.replicas,
            "conditions": [
                self._condition("Available", bool(ready), *available),
                self._condition("Progressing", not app.fault, *progress),
            ],
        }
        spec = _workload(app, app.version, app.replicas, {"app": app.name})
        deployment = self._object("apps/v1", "Deployment", app.name, spec=spec, status=status)
        deployment["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "2"}
        yield deployment
        yield from self._replica_set(app, deployment, app.version, 1 if stuck else app.replicas, app.fault)
        if app.earlier:
            yield from self._replica_set(app, deployment, app.earlier, app.replicas if stuck else 0, "")
        if app.config_map and not app.fault:
            yield self._object("v1", "ConfigMap", app.config_map, data={"SMTP_HOST": "mail.example.com"})
        if app.selects:
            spec = {"selector": {"app": app.selects}, "ports": [{"port": 80, "targetPort": _PORT}]}
            yield self._object("v1", "Service", app.name, spec=spec | {"type": "ClusterIP"})

    def _replica_set(
        self, app: App, owner: Json, version: str, replicas: int, fault: Fault
    ) -> Iterator[Json]:
        digest, newest = _digest(app.name, version), version == app.version
        labels, age = {"app": app.name, "pod-template-hash": digest}, _BROKE_AGO if newest else _DAYS_AGO
        spec, status = _workload(app, version, replicas, labels), _counts(replicas, 0 if fault else replicas)
        made = self._object(
            "apps/v1", "ReplicaSet", f"{app.name}-{digest}", age, owner, spec=spec, status=status
        )
        revision = {"deployment.kubernetes.io/revision": "2" if newest else "1"}
        made["metadata"] |= {"labels": labels, "annotations": revision}
        yield made
        pod_spec = spec["template"]["spec"] | {"nodeName": _NODE}
        for number in range(replicas):
            name = f"{app.name}-{digest}-{_digest(digest, str(number))[:5]}"
            pod = self._object("v1", "Pod", name, age, made, spec=pod_spec)
            pod["metadata"]["labels"] = labels
            yield pod | {"status": self._pod_status(app, pod, fault)}
            yield from self._events(app, pod, fault, age)

    def _pod_status(self, app: App, pod: Json, fault: Fault) -> Json:
        running = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
        containers = [
            {"name": each["name"], "image": each["image"], "ready": True, "restartCount": 0, "state": running}
            for each in pod["spec"]["containers"]
        ]
        if fault:
            waiting = {"reason": fault, "message": _waiting_message(app, pod)}
            containers[0] |= {"ready": False, "state": {"waiting": waiting}}
        if fault == "CrashLoopBackOff":
            reason, code = ("Completed", 0) if app.probed_port else ("Error", 1)
            ended = {"reason": reason, "exitCode": code, "finishedAt": self._ago(2)}
            containers[0] |= {"restartCount": 9, "lastState": {"terminated": ended}}
        why = ("ContainersNotReady", f"containers with unready status: [{app.name}]") if fault else ()
        return {
            "phase": "Running" if fault in ("", "CrashLoopBackOff") else "Pending",
            "conditions": [self._condition("PodScheduled", True), self._condition("Ready", not fault, *why)],
            "containerStatuses": containers,
        }

    def _events(self, app: App, pod: Json, fault: Fault, age: int) -> Iterator[Json]:
        name, image = pod["metadata"]["name"], pod["spec"]["containers"][0]["image"]
        last = {
            "": ("Started", f"Started container {app.name}"),
            "ImagePullBackOff": ("Failed", f'Failed to pull image "{image}": manifest unknown'),
            "CrashLoopBackOff": ("BackOff", f"Back-off restarting failed container {app.name} in pod {name}"),
            "CreateContainerConfigError": ("Failed", f"Error: {_waiting_message(app, pod)}"),
        }[fault]
        events = [
            ("Normal", "Scheduled", f"Successfully assigned {NAMESPACE}/{name} to {_NODE}", age, 1),
            ("Warning", *last, 1, 42) if fault else ("Normal", *last, age - 1, 1),
        ]
        if fault and app.probed_port:
            address = f"10.244.0.7:{app.probed_port}"
            refused = f'Get "http://{address}/healthz": dial tcp {address}: connect: connection refused'
            killed = f"Container {app.name} failed liveness probe, will be restarted"
            events += [
                ("Warning", "Unhealthy", f"Liveness probe failed: {refused}", 2, 27),
                ("Normal", "Killing", killed, 2, 9),
            ]
        for type_, reason, message, minutes, count in events if age < _DAYS_AGO else ():
            fields = {"type": type_, "reason": reason, "message": message, "count": count}
            about = _reference(pod) | {"namespace": NAMESPACE}
            yield (
                self._object("v1", "Event", f"{name}.{_digest(reason)}", age)
                | fields
                | {
                    "involvedObject": about,
                    "lastTimestamp": self._ago(minutes),
                }
            )

    def _object(
        self,
        api_version: str,
        kind: str,
        name: str,
        age: int = _DAYS_AGO,
        owner: Json | None = None,
        **rest: Json,
    ) -> Json:
        uid = uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}")
        metadata: Json = {"name": name, "uid": str(uid), "creationTimestamp": self._ago(age)}
        if kind not in ("Namespace", "Node"):
            metadata["namespace"] = NAMESPACE
        if owner:
            metadata["ownerReferences"] = [_reference(owner) | {"controller": True}]
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}

    def _condition(self, name: str, holds: bool, reason: str = "", message: str = "") -> Json:
        why = {"reason": reason, "message": message} if reason else {}
        return {"type": name, "status": str(holds), "lastTransitionTime": self._ago(_BROKE_AGO - 10), **why}

    def _ago(self, minutes: int) -> str:
        return format_time(self._now - timedelta(minutes=minutes))


def log_of(container: str, now: datetime, *, crashes: bool) -> str:
    """An invented log. A healthy container answers a probe every two seconds."""
    if crashes:
        return _CRASH if container == "checkout" else f'level=info msg="listening on :{_PORT}"\n'
    moments = (now - timedelta(seconds=ago + now.second % 2) for ago in range(80, -1, -2))
    return "".join(f"{format_time(at)} {container}: GET /healthz 200\n" for at in moments)


def _workload(app: App, version: str, replicas: int, labels: Json) -> Json:
    containers: list[Json] = [{"name": app.name, "image": f"{_REGISTRY}/{app.name}:{version}"}]
    if app.config_map:
        containers[0]["envFrom"] = [{"configMapRef": {"name": app.config_map}}]
    if app.probed_port:
        probe = {"httpGet": {"path": "/healthz", "port": app.probed_port}}
        containers[0] |= {"ports": [{"containerPort": _PORT}], "livenessProbe": probe}
    if app.sidecar:
        containers.append({"name": app.sidecar, "image": f"{_REGISTRY}/{app.sidecar}:1.2.0"})
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def _waiting_message(app: App, pod: Json) -> str:
    if app.fault == "ImagePullBackOff":
        return f'Back-off pulling image "{pod["spec"]["containers"][0]["image"]}"'
    if app.fault == "CrashLoopBackOff":
        return f"back-off 5m0s restarting failed container={app.name} pod={pod['metadata']['name']}"
    return f'configmap "{app.config_map}" not found'


def _counts(replicas: int, ready: int) -> Json:
    return {"observedGeneration": 1, "replicas": replicas, "readyReplicas": ready, "availableReplicas": ready}


def _reference(body: Json) -> Json:
    metadata = body["metadata"]
    return {
        "apiVersion": body["apiVersion"],
        "kind": body["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
    }


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:9]
