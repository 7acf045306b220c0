"""examples/operators/website.py, on kopf.

It uses event handlers, which are kopf's cheapest kind, and one pooled aiohttp session for server-side apply.
A Deployment's change wakes its Website, whose status is written only if it differs.
"""

import json
import os
import ssl
from datetime import UTC, datetime
from typing import Any

import aiohttp
import kopf

SERVER, TOKEN, CA_FILE = (os.environ[f"PEER_{name}"] for name in ("SERVER", "TOKEN", "CA_FILE"))
SITES: dict[tuple[str, str], dict[str, Any]] = {}
DEPLOYMENTS: dict[tuple[str, str], dict[str, Any]] = {}
APPLIED: dict[tuple[str, str], int] = {}


@kopf.on.startup()
async def tune(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.queueing.worker_limit = 64
    settings.queueing.idle_timeout = 0.1
    settings.persistence.consistency_timeout = 0
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=CA_FILE), limit=16)
    memo.http = aiohttp.ClientSession(
        SERVER, connector=connector, headers={"Authorization": f"Bearer {TOKEN}"}
    )


@kopf.on.event("example.com", "v1", "websites")
async def on_website(
    type: str | None, namespace: str, name: str, body: kopf.Body, memo: kopf.Memo, **_: Any
) -> None:
    if type == "DELETED":
        SITES.pop((namespace, name), None)
        return
    site = SITES[namespace, name] = dict(body)
    if APPLIED.get((namespace, name)) != site["metadata"]["generation"]:
        APPLIED[namespace, name] = site["metadata"]["generation"]
        await apply_children(memo.http, site)
        await write_status(memo.http, site)


@kopf.on.event("apps", "v1", "deployments")
async def on_deployment(
    type: str | None, namespace: str, name: str, body: kopf.Body, memo: kopf.Memo, **_: Any
) -> None:
    DEPLOYMENTS[namespace, name] = dict(body)
    if site := SITES.get((namespace, name)):
        if type == "DELETED" or body["spec"]["replicas"] != site["spec"]["replicas"]:
            await apply_children(memo.http, site)
        if type != "ADDED":
            await write_status(memo.http, site)


@kopf.on.event("", "v1", "services")
async def on_service(type: str | None, namespace: str, name: str, memo: kopf.Memo, **_: Any) -> None:
    if type == "DELETED" and (site := SITES.get((namespace, name))):
        await apply_children(memo.http, site)


async def apply_children(http: aiohttp.ClientSession, site: dict[str, Any]) -> None:
    spec, name, namespace = site["spec"], site["metadata"]["name"], site["metadata"]["namespace"]
    labels = {"example.com/website": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": spec["image"]}]}}
    wanted = {
        ("apps/v1", "Deployment"): {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": labels},
            "template": pod,
        }
    }
    if spec["expose"]:
        wanted["v1", "Service"] = {"selector": labels, "ports": [{"name": "http", "port": 80}]}
    for (version, kind), its_spec in wanted.items():
        child = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": its_spec}
        kopf.append_owner_reference(child, owner=kopf.Body(site))
        path = (
            f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{namespace}/{kind.lower()}s/{name}"
        )
        await patch(http, f"{path}?fieldManager=kopf&force=true", "apply-patch+yaml", child)


async def write_status(http: aiohttp.ClientSession, site: dict[str, Any]) -> None:
    meta = site["metadata"]
    counts = DEPLOYMENTS.get((meta["namespace"], meta["name"]), {}).get("status", {})
    is_ready = counts.get("updatedReplicas") == counts.get("availableReplicas") == site["spec"]["replicas"]
    wanted = {
        "type": "Ready",
        "status": str(is_ready),
        "reason": "Ready" if is_ready else "Waiting",
        "observedGeneration": meta["generation"],
    }
    (stored,) = site.get("status", {}).get("conditions") or [{}]
    if not wanted.items() <= stored.items():
        condition = wanted | {"lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        site["status"] = {"observedGeneration": meta["generation"], "conditions": [condition]}
        path = f"/apis/example.com/v1/namespaces/{meta['namespace']}/websites/{meta['name']}/status"
        await patch(http, path, "merge-patch+json", {"status": site["status"]})


async def patch(http: aiohttp.ClientSession, path: str, form: str, body: dict[str, Any]) -> None:
    async with http.patch(
        path, data=json.dumps(body), headers={"Content-Type": f"application/{form}"}
    ) as answer:
        answer.raise_for_status()
        await answer.read()
