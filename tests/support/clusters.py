"""Small clusters, as a dump would give them."""

from copy import deepcopy

NOW = "2026-01-01T00:00:00Z"
EARLIER, A_MINUTE_AGO = "2025-01-01T00:00:00Z", "2025-12-31T23:59:00Z"
DELETING = {"deletionTimestamp": NOW}
RUNNING = {"ready": True, "state": {"running": {}}}
UNREADY = {"ready": False, "state": {"running": {}}}


def waiting(reason, message="", **more):
    return {"ready": False, "state": {"waiting": {"reason": reason, "message": message}}, **more}


def exited(code, reason="Error"):
    return {"ready": False, "state": {"terminated": {"exitCode": code, "reason": reason}}}


CRASHING = waiting("CrashLoopBackOff", restartCount=5, lastState=exited(1)["state"])
CREATING, PULLING = waiting("ContainerCreating"), waiting("ImagePullBackOff")


def obj(api_version, kind, name, spec=None, status=None, *, owner=None, namespace="shop", **metadata):
    metadata = {"name": name, "uid": f"{kind}-{name}", **metadata} | (
        {"namespace": namespace} if namespace else {}
    )
    if owner:
        named = {field: owner["metadata"][field] for field in ("name", "uid")}
        metadata["ownerReferences"] = [
            {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **named}
        ]
    body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}
    return deepcopy({field: value for field, value in body.items() if value is not None})


def ready(holds=True, reason="Ready", message="", type="Ready"):
    return {"conditions": [{"type": type, "status": str(holds), "reason": reason, "message": message}]}


def pod(name, container=RUNNING, spec=None, *, phase=None, labels=None, **more):
    spec = {"containers": [{"name": "app", "image": "app:1"}], "nodeName": "one", **(spec or {})}
    started = "running" in container["state"] or "lastState" in container
    status = {
        "phase": phase or ("Running" if started else "Pending"),
        "containerStatuses": [{"name": "app", **container}],
        **ready(container["ready"]),
    }
    return obj("v1", "Pod", name, spec, status, labels=labels or {}, **more)


def deployment(name, *containers, spec=None, **more):
    """With its ReplicaSet, and a Pod for each container status."""
    labels, count, up = {"app": name}, len(containers), sum(each["ready"] for each in containers)
    template = {"metadata": {"labels": labels}, "spec": pod(name, spec=spec)["spec"] | {"nodeName": None}}
    wanted = {"replicas": count, "selector": {"matchLabels": labels}, "template": template}
    counts = {"replicas": count, "updatedReplicas": count, "readyReplicas": up, "availableReplicas": up}
    top = obj("apps/v1", "Deployment", name, wanted, counts, **more)
    replicas = obj("apps/v1", "ReplicaSet", f"{name}-1", wanted, counts, owner=top)
    pods = [
        pod(f"{name}-1-{n}", each, spec, labels=labels, owner=replicas) for n, each in enumerate(containers)
    ]
    return [top, replicas, *pods]


def service(name, selector=None, **more):
    spec = {"selector": selector or {"app": name}, "ports": [{"name": "http", "port": 80}]}
    return obj("v1", "Service", name, spec, **more)


def ingress(name, backend, port=80):
    path = {"backend": {"service": {"name": backend, "port": {"number": port}}}}
    addressed = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}
    return obj("networking.k8s.io/v1", "Ingress", name, {"rules": [{"http": {"paths": [path]}}]}, addressed)


def node(name="one", status=None):
    return obj("v1", "Node", name, {}, status or ready(), namespace=None)


def event(about, reason, message):
    involved = {"kind": about["kind"], "name": about["metadata"]["name"]}
    fields = {"involvedObject": involved, "type": "Warning", "reason": reason, "message": message}
    return obj("v1", "Event", f"{involved['name']}.{reason}") | fields | {"lastTimestamp": NOW}


def mounting(**volume):
    return {"volumes": [{"name": "volume", **volume}]}


def env_from(**source):
    return app(envFrom=[source])


def app(**fields):
    """A Pod's spec whose one container has these fields."""
    return {"containers": [{"name": "app", "image": "app:1", **fields}]}


def widget(status=None, name="w", **spec):
    """An operator's object. By default it is not ready, and does not say why."""
    return obj("example.test/v1", "Widget", name, spec, status or ready(False, "Waiting"))


def job(name, passed, owner=None, made=EARLIER):
    status = ready(type="Complete") if passed else ready(reason="BackoffLimitExceeded", type="Failed")
    body = obj("batch/v1", "Job", name, {}, status, owner=owner, creationTimestamp=made)
    container, phase = (exited(0, "Completed"), "Succeeded") if passed else (exited(1), "Failed")
    return [body, pod(f"{name}-x", container, {"restartPolicy": "Never"}, phase=phase, owner=body)]


def unschedulable(message, spec=None):
    body = pod("p", spec={**(spec or {}), "nodeName": None})
    return body | {"status": {"phase": "Pending", **ready(False, "Unschedulable", message, "PodScheduled")}}


def kustomization(status, *ids, name="apps", **spec):
    inventory = {"inventory": {"entries": [{"id": each, "v": "v1"} for each in ids]}}
    return obj("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec, status | inventory)


def moved(bodies, namespace):
    return [each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in bodies]


def lease():
    """It dates a dump."""
    return obj("coordination.k8s.io/v1", "Lease", "one", {"renewTime": NOW})


def named(body):
    """As `explain` takes it."""
    group = body["apiVersion"].rpartition("/")[0]
    return f"{body['kind']}{'.' + group if group else '.v1'}/{body['metadata']['name']}"


def names(roots):
    """Of `rootCauses`, `warnings` or `causes`."""
    return sorted(f"{each['kind']}/{each['name']}" for each in (root.get("object", root) for root in roots))
