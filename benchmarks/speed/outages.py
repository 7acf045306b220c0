"""`triage` when nearly everything is broken, in the shapes where a search could grow with the square."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.speed.dumps import write_dump
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, measured
from tests.support.clusters import (
    CRASHING,
    deployment,
    mounting,
    node,
    obj,
    pod,
    ready,
    service,
    unschedulable,
)

Bodies = Iterator[dict[str, Any]]
_FEW, _MANY = 250, 2500
_UNREACHABLE = "node.kubernetes.io/unreachable"


def in_outages(folder: Path, figures: Figures, rounds: int) -> None:
    for title, (shape, answer) in _SHAPES.items():
        cpu, memory, output = f"{title}, CPU", f"{title}, peak memory", folder / "output"
        for count in (_FEW, _MANY):
            write_dump(folder / f"outage-{count}.json", shape(count))
        for count in [_FEW, _MANY] * rounds:
            dump = folder / f"outage-{count}.json"
            cost = measured(SWCCTL, "triage", "-f", dump, output=output, expecting=answer(count))
            figures.add(cpu, f"{count:,}", cost.cpu_seconds)
            figures.add(memory, f"{count:,}", cost.peak_mib)
        for row, unit, most in ((cpu, "s", 8), (memory, "MiB", 4)):
            figures.show(row, unit)
            figures.ratio(row, f"{_MANY:,}", f"{_FEW:,}", most=most)


def _waiting(name: str, objection: str, spec: dict[str, Any] | None = None) -> dict[str, Any]:
    body: dict[str, Any] = unschedulable(f"0/9 nodes are available: 9 {objection}.", spec)
    return body | {"metadata": pod(name, labels={"app": name})["metadata"]}


def _nodes_down(count: int) -> Bodies:
    tainted = {"spec": {"taints": [{"key": _UNREACHABLE, "effect": "NoSchedule"}]}}
    for number in range(count // 11):
        yield node(f"node-{number}", ready("Unknown", "NodeStatusUnknown")) | tainted
    for number in range(count - count // 11):
        yield _waiting(f"pod-{number}", f"node(s) had untolerated taint {{{_UNREACHABLE}: }}")


def _claims_waiting(count: int) -> Bodies:
    late = {"provisioner": "disks.example.test", "volumeBindingMode": "WaitForFirstConsumer"}
    yield obj("storage.k8s.io/v1", "StorageClass", "late", namespace=None) | late
    for name in _names(count // 2):
        yield obj("v1", "PersistentVolumeClaim", name, {"storageClassName": "late"}, {"phase": "Pending"})
        yield _waiting(name, "Insufficient cpu", mounting(persistentVolumeClaim={"claimName": name}))


def _selecting_nothing(count: int) -> Bodies:
    for name in _names(count // 2):
        yield from (service(name, {"app": f"{name}-v2"}), pod(name, labels={"app": name}))


def _at_zero(count: int) -> Bodies:
    for name in _names(count // 3):
        yield from (service(name), *deployment(name))


def _budgets(count: int) -> Bodies:
    for name in _names(count // 2):
        yield from (_budget(name, "In", name), pod(name, CRASHING, labels={"app": name}))


def _sharing_pods(count: int) -> Bodies:
    yield from deployment("web", *[CRASHING] * (count * 4 // 5))
    for name in _names(count // 10):
        yield from (service(name, {"app": "web"}), _budget(name, "NotIn", "other"))


def _budget(name: str, operator: str, app: str) -> dict[str, Any]:
    counts = {"currentHealthy": 0, "desiredHealthy": 1, "expectedPods": 1}
    status = counts | ready(False, "InsufficientPods", type="DisruptionAllowed")
    selector = {"matchExpressions": [{"key": "app", "operator": operator, "values": [app]}]}
    body: dict[str, Any] = obj("policy/v1", "PodDisruptionBudget", name, {"selector": selector}, status)
    return body


def _names(count: int) -> Iterator[str]:
    return (f"app-{number}" for number in range(count))


_SHAPES: dict[str, tuple[Callable[[int], Bodies], Callable[[int], str]]] = {
    "Pods that wait while Nodes are down": (_nodes_down, lambda _: "1 root cause in"),
    "Claims that wait for their Pods": (_claims_waiting, lambda count: f"{count // 2} root causes in"),
    "Services that select nothing": (_selecting_nothing, lambda count: f"{count // 2} warnings in"),
    "Services of Deployments at zero": (_at_zero, lambda count: f"{count // 3} warnings in"),
    "Budgets with `matchExpressions`": (_budgets, lambda count: f"{count // 2} root causes in"),
    "Services and budgets that share their Pods": (_sharing_pods, lambda _: "1 root cause in"),
}
"""For a number of objects, each outage's dump and what its triage must say."""
