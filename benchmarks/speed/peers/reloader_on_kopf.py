"""examples/operators/reloader.py, on kopf.

It uses event handlers, which are kopf's cheapest kind, and one pooled aiohttp session. Its indexes hold
digests and names, and no bodies. kopf fills them before it calls a handler, so a start restarts no Pod. For
the same reason there is no `worker_limit`: each listed object's worker waits for all the others.
"""

import os
import ssl
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import aiohttp
import kopf

SERVER, TOKEN, CA_FILE = (os.environ[f"PEER_{name}"] for name in ("SERVER", "TOKEN", "CA_FILE"))
RELOAD, DIGEST = "example.com/reload", "example.com/config-digest"
NAMING = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "configmaps"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "secrets"),
}

Source = tuple[str, str, str]
"""The namespace, plural and name of a ConfigMap or a Secret."""


@kopf.on.startup()
async def tune(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.queueing.idle_timeout = 0.1
    settings.persistence.consistency_timeout = 0
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=CA_FILE), limit=16)
    memo.http = aiohttp.ClientSession(
        SERVER, connector=connector, headers={"Authorization": f"Bearer {TOKEN}"}
    )


@kopf.index("", "v1", "configmaps")
@kopf.index("", "v1", "secrets")
async def contents(
    resource: kopf.Resource, namespace: str, name: str, uid: str, body: kopf.Body, **_: Any
) -> dict[Source, str]:
    parts = [sorted(body.get(part, {}).items()) for part in ("data", "binaryData")]
    return {(namespace, resource.plural, name): digest_of([uid, parts])}


@kopf.index("apps", "v1", "deployments", annotations={RELOAD: "true"})
async def users(namespace: str, name: str, spec: kopf.Spec, **_: Any) -> dict[Source, Any]:
    used = sources_of(namespace, spec)
    return dict.fromkeys(used, (name, used, stamp_of(spec)))


@kopf.on.event("apps", "v1", "deployments", annotations={RELOAD: "true"})
async def on_deployment(
    type: str | None, namespace: str, name: str, spec: kopf.Spec, memo: kopf.Memo, **indexes: Any
) -> None:
    if type != "DELETED":
        used = sources_of(namespace, spec)
        await reload(memo.http, indexes["contents"], namespace, name, used, stamp_of(spec))


@kopf.on.event("", "v1", "configmaps")
@kopf.on.event("", "v1", "secrets")
async def on_source(
    type: str | None, resource: kopf.Resource, namespace: str, name: str, memo: kopf.Memo, **indexes: Any
) -> None:
    if type is not None:  # In the first list, each Deployment has an event of its own.
        for user in list(indexes["users"].get((namespace, resource.plural, name), ())):
            await reload(memo.http, indexes["contents"], namespace, *user)


async def reload(
    http: aiohttp.ClientSession, contents: Any, namespace: str, name: str, used: list[Source], stamp: str
) -> None:
    if (digest := digest_of([list(contents.get(each, ())) for each in used])) != stamp:
        async with http.patch(
            f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}",
            json={"spec": {"template": {"metadata": {"annotations": {DIGEST: digest}}}}},
            headers={"Content-Type": "application/merge-patch+json"},
        ) as answer:
            answer.raise_for_status()
            await answer.read()


def sources_of(namespace: str, spec: kopf.Spec) -> list[Source]:
    return sorted({(namespace, *each) for each in used_by(spec["template"]["spec"])})


def used_by(part: Any) -> Iterator[tuple[str, str]]:
    if isinstance(part, list):
        for item in part:
            yield from used_by(item)
    elif isinstance(part, dict):
        for field, value in part.items():
            name = isinstance(value, dict) and (value.get("name") or value.get("secretName"))
            yield from [(NAMING[field], name)] if field in NAMING and name else used_by(value)


def stamp_of(spec: kopf.Spec) -> str:
    return str(spec["template"]["metadata"].get("annotations", {}).get(DIGEST, ""))


def digest_of(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]
