"""A made-up cluster of any size, as `kubectl get -A --show-managed-fields` would print it."""

import json
import random
import textwrap
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]
FAULTS = ("crash", "image", "config", "unschedulable")
OBJECTS_PER_APP = 8
"""A ConfigMap, a Service, a Deployment, an old and a new ReplicaSet, and three Pods."""
_KEYED_BY = {"conditions": "type", "ownerReferences": "uid"}


def objects(number: int, seed: int = 1) -> Iterator[Json]:
    """Every tenth app is broken, by each of FAULTS in turn. No two apps have the same environment."""
    chance = random.Random(seed)
    return islice((body for index in count() for body in _App(index, chance).objects()), number)


def fault_of(index: int) -> str | None:
    """Of the app `app-INDEX`. For `config`, its Pods name a ConfigMap that is absent."""
    return FAULTS[index // 10 % len(FAULTS)] if index % 10 == 9 else None


def write_dump(path: Path, bodies: Iterable[Json]) -> None:
    """One List, as JSON if the path's suffix says so."""
    with path.open("w") as file:
        if path.suffix == ".json":
            file.write('{\n    "apiVersion": "v1",\n    "items": [')
            for index, body in enumerate(bodies):
                text = textwrap.indent(json.dumps(body, indent=4, sort_keys=True), " " * 8)
                file.write(f"{',' if index else ''}\n{text}")
            file.write(
                '\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n'
            )
        else:
            file.write("apiVersion: v1\nitems:\n")
            for body in bodies:
                yaml.dump([body], file, _Dumper)
            file.write('kind: List\nmetadata:\n  resourceVersion: ""\n')


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """With kubectl's choice of quotes."""
        is_text = self.resolve(yaml.ScalarNode, text, (True, False)) == self.DEFAULT_SCALAR_TAG
        style = "|" if "\n" in text else None if is_text and not _is_number(text) else '"'
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _is_number(text: str) -> bool:
    """PyYAML would leave `123e45` bare."""
    return text.replace("e", "", 1).isdecimal()


class _App:
    def __init__(self, index: int, chance: random.Random) -> None:
        self.name, self.namespace, self.fault = f"app-{index}", f"team-{index // 25}", fault_of(index)
        self.labels = {"app.kubernetes.io/name": self.name, "app.kubernetes.io/part-of": self.namespace}
        self.chance = chance

    def objects(self) -> Iterator[Json]:
        settings = "".join(f"option_{self._hex(6)} = {self._hex(24)}\n" for _ in range(50))
        yield self._object("v1", "ConfigMap", self.name, {"data": {"app.conf": settings}})
        ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}]
        spec = {"clusterIP": self._address(), "ports": ports, "selector": self.labels, "type": "ClusterIP"}
        yield self._object("v1", "Service", self.name, {"spec": spec, "status": {"loadBalancer": {}}})

        pod, ready = self._pod_spec(), 0 if self.fault else 3
        counts = {"observedGeneration": 2, "replicas": 3} | (
            {"availableReplicas": ready, "readyReplicas": ready} if ready else {}
        )
        conditions = [
            self._condition(
                "Available", bool(ready), f"MinimumReplicas{'Available' if ready else 'Unavailable'}"
            ),
            self._condition(
                "Progressing", bool(ready), "NewReplicaSetAvailable" if ready else "ProgressDeadlineExceeded"
            ),
        ]
        status = counts | {"conditions": conditions, "updatedReplicas": 3}
        status |= {} if ready else {"unavailableReplicas": 3}
        fields = {"spec": _replicas(3, self.labels, pod), "status": status}
        deployment = self._object("apps/v1", "Deployment", self.name, fields, revision=2)
        yield deployment

        old = {"observedGeneration": 2, "replicas": 0}
        for revision, wanted, template, status in ((1, 0, self._pod_spec(), old), (2, 3, pod, counts)):
            labels = self.labels | {"pod-template-hash": self._hex(10)}
            name = f"{self.name}-{labels['pod-template-hash']}"
            fields = {"spec": _replicas(wanted, labels, template), "status": status}
            replica_set = self._object("apps/v1", "ReplicaSet", name, fields, deployment, labels, revision)
            yield replica_set
            for number in range(wanted):
                yield self._object(
                    "v1", "Pod", f"{name}-{self._hex(4)}{number}", self._pod(pod), replica_set, labels
                )

    def _pod_spec(self) -> Json:
        config = self.name + ("-v2" if self.fault == "config" else "")
        probe = {"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
        probe |= {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}}
        container = {
            "env": [{"name": f"SETTING_{self._hex(6).upper()}", "value": self._hex(16)} for _ in range(10)],
            "envFrom": [{"configMapRef": {"name": config}}],
            "image": f"registry.example/{self.name}:v{self._hex(7)}",
            "imagePullPolicy": "IfNotPresent",
            "livenessProbe": probe,
            "name": "app",
            "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
            "readinessProbe": probe,
            "resources": {
                "limits": {"memory": f"{self.chance.randrange(256, 2048)}Mi"},
                "requests": {"cpu": f"{self.chance.randrange(50, 900)}m", "memory": "128Mi"},
            },
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }
        return {
            "containers": [container],
            "dnsPolicy": "ClusterFirst",
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {"runAsNonRoot": True},
            "terminationGracePeriodSeconds": 30,
        }

    def _pod(self, spec: Json) -> Json:
        """Its `spec` and `status`."""
        if self.fault == "unschedulable":
            words = "0/200 nodes are available: 200 Insufficient memory. preemption: no victims were found."
            waiting = self._condition("PodScheduled", False, "Unschedulable") | {"message": words}
            return {"spec": spec, "status": {"conditions": [waiting], "phase": "Pending"}}
        (container,), ready = spec["containers"], not self.fault
        image, config = container["image"], container["envFrom"][0]["configMapRef"]["name"]
        reason, message = {
            "crash": ("CrashLoopBackOff", "back-off 5m0s restarting failed container=app"),
            "image": ("ImagePullBackOff", f'Back-off pulling image "{image}"'),
            "config": ("CreateContainerConfigError", f'configmap "{config}" not found'),
        }.get(self.fault or "", ("", ""))
        crashed = self.fault == "crash"
        exit_ = {"terminated": {"exitCode": 1, "finishedAt": self._time(), "reason": "Error"}}
        running = {"running": {"startedAt": self._time()}}
        state = {
            "containerID": f"containerd://{self._hex(64)}",
            "image": image,
            "imageID": f"registry.example/{self.name}@sha256:{self._hex(64)}",
            "lastState": exit_ if crashed else {},
            "name": "app",
            "ready": ready,
            "restartCount": 14 if crashed else 0,
            "started": ready,
            "state": running if ready else {"waiting": {"message": message, "reason": reason}},
        }
        conditions = [self._condition(name, True) for name in ("PodScheduled", "Initialized")]
        conditions += [
            self._condition(name, ready, "" if ready else "ContainersNotReady")
            for name in ("ContainersReady", "Ready")
        ]
        status = {
            "conditions": conditions,
            "containerStatuses": [state],
            "hostIP": self._address(),
            "phase": "Running" if ready or crashed else "Pending",
            "podIP": self._address(),
            "qosClass": "Burstable",
            "startTime": self._time(),
        }
        return {"spec": spec | {"nodeName": f"node-{self.chance.randrange(200)}"}, "status": status}

    def _object(
        self,
        api_version: str,
        kind: str,
        name: str,
        fields: Json,
        owner: Json | None = None,
        labels: Json | None = None,
        revision: int = 0,
    ) -> Json:
        head = {"apiVersion": api_version, "kind": kind}
        metadata: Json = {"labels": labels or self.labels}
        written = {name: value for name, value in fields.items() if name != "status"}
        annotations = {"deployment.kubernetes.io/revision": str(revision)} if revision else {}
        if owner:
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
            metadata["ownerReferences"] = [
                reference | {key: owner["metadata"][key] for key in ("name", "uid")}
            ]
        else:
            applied = json.dumps(head | {"metadata": metadata | {"name": name}} | written, separators=",:")
            annotations["kubectl.kubernetes.io/last-applied-configuration"] = applied + "\n"
        metadata |= {"annotations": annotations} if annotations else {}
        entry = {"apiVersion": api_version, "fieldsType": "FieldsV1", "operation": "Update"}
        manager = "kube-controller-manager" if owner else "kubectl-client-side-apply"
        owned = _managed({"metadata": metadata, **written})
        managed = [entry | {"fieldsV1": owned, "manager": manager, "time": self._time()}]
        if "status" in fields:
            manager = "kubelet" if kind == "Pod" else "kube-controller-manager"
            owned = _managed({"status": fields["status"]})
            managed += [
                entry | {"fieldsV1": owned, "manager": manager, "subresource": "status", "time": self._time()}
            ]
        metadata |= {
            "creationTimestamp": self._time(),
            "managedFields": managed,
            "name": name,
            "namespace": self.namespace,
            "resourceVersion": str(self.chance.randrange(10**8)),
            "uid": str(uuid.UUID(int=self.chance.getrandbits(128))),
        } | ({"generation": 2} if revision else {})
        return head | {"metadata": metadata} | fields

    def _condition(self, name: str, holds: bool, reason: str = "") -> Json:
        condition = {"lastTransitionTime": self._time(), "status": str(holds), "type": name}
        return condition | ({"reason": reason} if reason else {})

    def _hex(self, digits: int) -> str:
        return f"{self.chance.getrandbits(4 * digits):0{digits}x}"

    def _address(self) -> str:
        return f"10.{self.chance.randrange(256)}.{self.chance.randrange(256)}.{self.chance.randrange(1, 255)}"

    def _time(self) -> str:
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=self.chance.randrange(10**6))
        return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _replicas(number: int, labels: Json, pod: Json) -> Json:
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": number, "selector": {"matchLabels": labels}, "template": template}


def _managed(value: Any, field: str = "") -> Json:
    """The `fieldsV1` of a manager that owns all of `value`."""
    if isinstance(value, dict):
        return {f"f:{name}": _managed(item, name) for name, item in value.items()}
    key = _KEYED_BY.get(field, "name")
    if isinstance(value, list) and all(isinstance(item, dict) and key in item for item in value):
        return {f'k:{{"{key}":"{item[key]}"}}': {".": {}} | _managed(item) for item in value}
    return {}
