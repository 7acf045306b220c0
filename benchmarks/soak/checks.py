"""What must hold once the churn has stopped. Each check returns its complaints."""

import json
import subprocess
from pathlib import Path

import httpx

from benchmarks.soak.replicas import Replica, environment
from swcctl.controllers.childapplication.types import CHILD_APPLICATION
from swcctl.controllers.workspacestatus.types import WORKSPACE
from swcctl.model import workspaces
from swcctl.model.objects import Json
from swcctl.registry import all_controllers
from tests.support.bodies import condition, timeless
from tests.support.command import argv
from tests.support.kube import ApiServer
from tests.support.vault import Vault

ORIGIN = "http://localhost:8080"
"""Only a name in statuses and Host headers: each replica listens on a port of its own."""
_MOVING = ("cursor", "events", "lastEventAt")

Objects = dict[str, Json]


def by_name(bodies: list[Json]) -> Objects:
    return {f"{body['kind']}/{body['metadata']['name']}": body for body in bodies}


def stored_and_fresh(cluster: ApiServer, config: Path, file: Path) -> tuple[Objects, Objects]:
    """The controllers' objects on the cluster, and as a new process makes them from their specs alone."""
    owned = {controller.kind for controller in all_controllers()}
    read = {watch.kind for controller in all_controllers() for watch in controller.watches} - owned
    stored, referents = (
        [
            {"apiVersion": kind.api_version, "kind": kind.name, **body}
            for kind in kinds
            for body in cluster.list(kind)
        ]
        for kinds in (owned, read)
    )
    items = [*referents, *map(_unreconciled, stored)]
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    # A dry run only reads OpenBao, so it calls a grant applied only if the replicas applied it.
    command = argv("reconcile-once", "-f", file, "--config", config, "--dry-run", "--fail-on=never", "-ojson")
    printed = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, check=True).stdout
    return by_name(stored), by_name(json.loads(printed)["items"])


def _unreconciled(body: Json) -> Json:
    dropped = {"managedFields"} if _is_deleting(body) else {"managedFields", "finalizers"}
    metadata = {name: value for name, value in body["metadata"].items() if name not in dropped}
    return {name: value for name, value in body.items() if name != "status"} | {"metadata": metadata}


def _is_deleting(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def wrong_statuses(stored: Objects, fresh: Objects) -> list[str]:
    complaints = []
    for name, body in stored.items():
        if name not in fresh and _is_deleting(body):
            continue  # That is a matter of finalizers.
        have, want = _comparable(body), _comparable(fresh.get(name, {}))
        if body["kind"] == WORKSPACE.name and "config" not in want:
            # Without its Template, a Workspace keeps the config and URLs that it last had.
            have = {field: value for field, value in have.items() if field not in ("config", "urls")}
        if have != want or not have:
            complaints.append(f"{name} has {json.dumps(have)}, and should have {json.dumps(want)}")
    return complaints


def _comparable(body: Json) -> Json:
    status = timeless(body.get("status", {}))
    return {field: bool(value) if field in _MOVING else value for field, value in status.items()}


def wrong_finalizers(stored: Objects, fresh: Objects) -> list[str]:
    complaints = []
    for name, body in stored.items():
        have = body["metadata"].get("finalizers", [])
        want = fresh[name]["metadata"].get("finalizers", []) if name in fresh else []
        if have != want:
            complaints.append(f"{name} has finalizers {have}, and should have {want}")
    return complaints


def wrong_roles(stored: Objects, vault: Vault) -> list[str]:
    statuses = [body.get("status", {}) for body in stored.values()]
    wanted, held = {status["role"] for status in statuses if status.get("applied")}, vault.roles()
    return [f"role {role} is {'left over' if role in held else 'absent'}" for role in sorted(wanted ^ held)]


def wrong_routes(stored: Objects, paths: list[str], replicas: list[Replica]) -> list[str]:
    ready = {
        body["spec"]["path"]
        for body in stored.values()
        if body["kind"] == "Exposure" and condition(body.get("status")).get("status") == "True"
    }
    complaints = []
    with httpx.Client(headers={"Host": ORIGIN.removeprefix("http://")}, trust_env=False) as client:
        for replica in replicas:
            for path in paths:
                try:
                    answer: object = client.get(f"http://127.0.0.1:{replica.port}{path}").status_code
                except httpx.TransportError as error:
                    answer = error
                if answer != (200 if path in ready else 404):
                    complaints.append(f"{replica.log.stem} answers {path} with {answer}")
    return complaints


def delete_children(cluster: ApiServer) -> None:
    """With their workspaces, after which nothing may hold a finalizer."""
    for kind in (CHILD_APPLICATION, workspaces.WORKSPACE):
        for body in cluster.list(kind):
            cluster.delete(kind, body["metadata"]["name"])


def undeleted_children(cluster: ApiServer) -> list[str]:
    return [f"{name} is still held" for name in by_name(cluster.list(CHILD_APPLICATION))]


def crashes(replicas: list[Replica]) -> list[str]:
    """A replica may exit when told to, when killed, or for want of the cluster or the Lease."""
    complaints = []
    for replica in replicas:
        complaints += [f"{replica.log.stem} exited with {code}" for code in replica.exits.keys() - {0, -9, 3}]
        if count := replica.log.read_text().count("Traceback (most recent call last)"):
            complaints.append(f"{replica.log.name} holds {count} tracebacks")
    return complaints
