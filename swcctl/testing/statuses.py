"""The status that an object's own controller would write once all is well."""

from datetime import datetime

from swcctl.model.objects import Json, Object
from swcctl.model.times import format_time


def ready_status(obj: Object, now: datetime) -> Json:
    spec, stored, at = obj.body().get("spec") or {}, obj.status(), format_time(now)
    seen = {"observedGeneration": obj.meta.generation}

    def holding(**reasons: str) -> Json:
        each = {"status": "True", "message": "", "lastTransitionTime": at}
        return {"conditions": [{"type": type_, "reason": why, **each} for type_, why in reasons.items()]}

    replicas = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
    counts = dict.fromkeys(replicas, spec.get("replicas", 1))
    started = {"startTime": stored.get("startTime", at)}
    match obj.key.kind.group, obj.key.kind.name:
        case "apps", "Deployment":
            rolled_out = holding(Available="MinimumReplicasAvailable", Progressing="NewReplicaSetAvailable")
            return seen | counts | rolled_out
        case "apps", "StatefulSet" | "ReplicaSet":
            return seen | counts
        case "apps", "DaemonSet":
            scheduled = (f"{each}NumberScheduled" for each in ("desired", "current", "updated"))
            return seen | dict.fromkeys((*scheduled, "numberReady", "numberAvailable"), 1)
        case "batch", "Job":
            done = {"succeeded": spec.get("completions", 1), "completionTime": at}
            return started | done | holding(Complete="CompletionsReached")
        case "", "Pod":
            running = {"ready": True, "started": True, "state": {"running": {"startedAt": at}}}
            containers = [{"name": each.get("name"), **running} for each in spec.get("containers", ())]
            ready = holding(PodScheduled="", Initialized="", ContainersReady="", Ready="")
            return started | {"phase": "Running", "containerStatuses": containers} | ready
        case "", "PersistentVolumeClaim":
            return {"phase": "Bound", "capacity": spec.get("resources", {}).get("requests", {})}
        case ("", "Service") | ("networking.k8s.io", "Ingress"):
            is_balanced = obj.key.kind.name == "Ingress" or spec.get("type") == "LoadBalancer"
            return {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]} if is_balanced else {}}
    return stored | seen | holding(Ready="Ready")
