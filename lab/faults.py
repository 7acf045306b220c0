"""What the check breaks, and what `triage` must then say. The answers are model-labelled."""

from collections.abc import Sequence
from typing import NamedTuple

from lab.disk import APP
from lab.workloads import IMAGE, caller, container, every_minute, manifest, probe, service, workload
from swcctl.model.objects import Json

APP_0 = "spec.template.spec.containers[0]"


class Answer(NamedTuple):
    code: str
    object: str = "Deployment/web"
    """That of the finding's `change`, or else the finding's own. A Pod counts as its topmost owner."""
    field: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()


class Fault(NamedTuple):
    name: str
    """Of its namespace too."""
    answer: Answer
    objects: Sequence[Json]
    before: Sequence[Json] = ()
    """They are applied first, and their Deployments are rolled out."""


def _with_a_key(key: str) -> Json:
    variable = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "web", "key": key}}}
    return workload(container(env=[variable]))


def _with_an_item(key: str) -> Json:
    volume = {"name": "files", "secret": {"secretName": "web", "items": [{"key": key, "path": "a"}]}}
    return workload(container(volumeMounts=[{"name": "files", "mountPath": "/files"}]), volumes=[volume])


_PANICS = "-requires", "QUEUE_NAME"
_SERVER = [workload(container(readinessProbe=probe())), service()]

FAULTS = [
    Fault(
        "liveness-port",
        Answer("probe/wrong-port", field=f"{APP_0}.livenessProbe.httpGet.port"),
        [workload(container(livenessProbe=probe(9090)))],
    ),
    Fault(
        "readiness-path",
        Answer("probe/wrong-path", field=f"{APP_0}.readinessProbe.httpGet.path"),
        [workload(container(readinessProbe=probe(path="/health")))],
        before=_SERVER,
    ),
    Fault(
        "readiness-scheme",
        Answer("probe/wrong-protocol", field=f"{APP_0}.readinessProbe.httpGet.scheme"),
        [workload(container(readinessProbe=probe(scheme="HTTPS")))],
    ),
    Fault(
        "slow-start",
        Answer("probe/too-early", field=f"{APP_0}.startupProbe"),
        [workload(container("-warm-up", "90s", livenessProbe=probe()))],
    ),
    Fault(
        "memory",
        Answer("container/out-of-memory", field=f"{APP_0}.resources.limits.memory"),
        [workload(container("-allocate", "64", resources={"limits": {"memory": "24Mi"}}))],
    ),
    Fault(
        "command",
        Answer("container/bad-command", field=f"{APP_0}.command"),
        [workload(container(command=["/bin/app"]))],
    ),
    Fault(
        "read-only",
        Answer("container/permission-denied", field=f"{APP_0}.securityContext.readOnlyRootFilesystem"),
        [workload(container("-write", "/app.pid", securityContext={"readOnlyRootFilesystem": True}))],
    ),
    Fault(
        "hook",
        Answer("container/crash", field=f"{APP_0}.lifecycle.postStart"),
        [workload(container(lifecycle={"postStart": {"exec": {"command": ["/bin/sh", "-c", "exit 1"]}}}))],
    ),
    Fault(
        "sub-path",
        Answer("storage/mount-failed", field=f"{APP_0}.volumeMounts[0].subPath"),
        [
            workload(
                container(volumeMounts=[{"name": "files", "mountPath": "/app", "subPath": "absent"}]),
                volumes=[{"name": "files", "emptyDir": {}}],
            )
        ],
    ),
    Fault(
        "as-root",
        Answer("container/security-context", field=f"{APP_0}.securityContext.runAsNonRoot"),
        [workload(container(securityContext={"runAsNonRoot": True}))],
    ),
    Fault("one-shot", Answer("container/exits", field=f"{APP_0}.args"), [workload(container("-once"))]),
    Fault(
        "image-tag",
        Answer("image/not-found", field=f"{APP_0}.image"),
        [workload(container(image=f"{APP}:3"))],
        before=_SERVER,
    ),
    Fault(
        "image-login",
        Answer("image/unauthorized", field="spec.template.spec.imagePullSecrets"),
        [workload(container(image=IMAGE.replace("/", "/private/")))],
    ),
    Fault(
        "registry-down",
        Answer("image/registry-unreachable", field=f"{APP_0}.image"),
        [workload(container(image=IMAGE.replace(":5000", ":5001")))],
    ),
    Fault(
        "variable-key",
        Answer("reference/absent-key", field=f"{APP_0}.env[0].valueFrom.configMapKeyRef.key"),
        [manifest("ConfigMap", data={"LOG_LEVEL": "info"}), _with_a_key("log-level")],
    ),
    Fault(
        "volume-key",
        Answer("reference/absent-key", field="spec.template.spec.volumes[0].secret.items[0].key"),
        [manifest("Secret", stringData={"ca.pem": "none"}), _with_an_item("ca.crt")],
    ),
    Fault(
        "too-large",
        Answer("scheduling/insufficient-resources", field=f"{APP_0}.resources.requests.memory"),
        [workload(container(resources={"requests": {"memory": "64Gi"}}))],
    ),
    Fault(
        "target-port",
        Answer("service/wrong-port", "Service/web", "spec.ports[0].targetPort"),
        [service(8000), caller()],
        before=_SERVER[:1],
    ),
    Fault(
        "wrong-host",
        Answer("call/wrong-address", "Deployment/front", f"{APP_0}.env[0].value"),
        [caller("http://webb/healthz")],
        before=_SERVER,
    ),
    Fault(
        "cascade",
        Answer("container/crash"),
        [workload(container(*_PANICS, readinessProbe=probe())), service(), caller()],
    ),
    Fault(
        "sidecar",
        Answer(
            "job/held-by-sidecar",
            "CronJob/report",
            "spec.jobTemplate.spec.template.spec.containers[1].restartPolicy",
        ),
        [every_minute(container("-once", ports=[]), container(name="proxy"))],
    ),
    Fault(
        "hung-job",
        Answer("cronjob/held", "CronJob/report", "spec.jobTemplate.spec.activeDeadlineSeconds"),
        [every_minute(container("-once", "-warm-up", "24h"))],
    ),
    Fault(
        "old-revision",
        Answer("rollout/stuck-revision", "StatefulSet/web"),
        [workload(container(readinessProbe=probe()), kind="StatefulSet")],
        before=[workload(container(*_PANICS, readinessProbe=probe()), kind="StatefulSet")],
    ),
    Fault(
        "many-pods",
        Answer("container/crash"),
        [workload(container("-requires", "REGION"), replicas=6)],
    ),
]

SOUND = [
    [
        workload(container("-warm-up", "5s", readinessProbe=probe()), replicas=2),
        service(),
        manifest(
            "PodDisruptionBudget", spec={"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}
        ),
        every_minute(container("-once", "-warm-up", "10s")),
    ],
    [caller()],
    [workload(container("-warm-up", "5s", image=f"{APP}:2", readinessProbe=probe()), replicas=2)],
]
"""Steps, each applied once the one before is rolled out. At no moment is there anything to find."""
