"""Manifests around a ChildApplication, and around a cosmo Workspace."""

from swcctl.controllers.childapplication.types import CHILD_APPLICATION, HOST_PROCESS, MARKET_NETWORK
from swcctl.controllers.socialweb import COMPONENTS
from swcctl.controllers.workspacestatus.types import SERVICE, TEMPLATE, WORKSPACE
from swcctl.model import workspaces
from swcctl.model.pods import POD
from tests.support.bodies import manifest

KINDS = {kind.name: kind for kind in COMPONENTS}


def child(name="shop", spec=None, **more):
    return manifest(
        CHILD_APPLICATION, name, {"networkRef": {"name": "net"}, "app": name, **(spec or {})}, **more
    )


def network(app="shop", *, stopped=False, workspace="root", **reported):
    """`reported` is the app's entry in the status, with `at` for its workspace."""
    reported = {"workspace" if name == "at" else name: value for name, value in reported.items()}
    status = {"apps": [{"name": app, **reported}]} if reported else None
    return manifest(MARKET_NETWORK, "net", {"apps": [{"name": app, "stopped": stopped}]}, status, workspace)


def child_workspace(name="shop", phase="Ready", **more):
    return manifest(workspaces.WORKSPACE, name, status={"phase": phase}, **more)


def core(name="core-shop-dev", phase="Running", spec=None, **more):
    return manifest(HOST_PROCESS, name, spec, {"phase": phase}, "root:dev:one", **more)


def component(kind="Pds", name="a", phase="Running", workspace="root:shop:app"):
    return manifest(
        KINDS[kind], name, status={"phase": phase, "ready": phase == "Running"}, workspace=workspace
    )


def cosmo_workspace(name="dev", rules=(), status=None, namespace="default", **spec):
    rules = [{"portNumber": 80, "httpPath": "/", "public": False, **rule} for rule in rules]
    spec = {"template": {"name": "editor"}, **({"network": rules} if rules else {}), **spec}
    return manifest(WORKSPACE, name, spec, status, namespace=namespace)


def template(urlbase="https://{{PORT_NAME}}.test", type_="workspace", **annotations):
    annotations = {"cosmo/ws-service": "web", "cosmo/ws-urlbase": urlbase, **annotations}
    return manifest(TEMPLATE, "editor", labels={"cosmo/type": type_}, annotations=annotations)


def service(name="dev-web", of="dev", ingress=None, ports=({"name": "http", "port": 80},), **more):
    spec = {"ports": list(ports), **({"type": "LoadBalancer"} if ingress else {})}
    status = {"loadBalancer": {"ingress": ingress}} if ingress is not None else None
    return manifest(SERVICE, name, spec, status, labels={"cosmo/instance": of}, **more)


def container(name="c0", ready=False, started=None, **state):
    image = {"image": "image", "imageID": "", "restartCount": 0}
    return {"name": name, "ready": ready, "state": state, **image, **({"started": True} if started else {})}


UP = container(ready=True, running={})


def pod(name="dev-0", of="dev", containers=(UP,), init=(), sidecar=False, status=None, **more):
    spec = {"containers": [{"name": f"c{n}", "image": "image"} for n in range(max(len(containers), 1))]}
    if init:
        policy = {"restartPolicy": "Always"} if sidecar else {}
        spec["initContainers"] = [{"name": each["name"], "image": "image", **policy} for each in init]
    statuses = {"containerStatuses": list(containers), "initContainerStatuses": list(init)}
    status = {"phase": "Running", **{name: each for name, each in statuses.items() if each}, **(status or {})}
    return manifest(POD, name, spec, status, labels={"cosmo/instance": of}, **more)
