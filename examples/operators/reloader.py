"""Restarts a Deployment's Pods when a ConfigMap or a Secret that they use changes.

swcctl run --load reloader.py
kubectl annotate deployment web example.com/reload=true
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from swcctl import sdk

RELOAD, DIGEST = "example.com/reload", "example.com/config-digest"

# The fields of a Pod's volumes, `env` and `envFrom` that name one.
NAMING = {
    "configMap": sdk.ConfigMap,
    "configMapRef": sdk.ConfigMap,
    "configMapKeyRef": sdk.ConfigMap,
    "secret": sdk.Secret,
    "secretRef": sdk.Secret,
    "secretKeyRef": sdk.Secret,
}


@sdk.controller(
    sdk.Deployment,
    name="reloader",
    when=lambda deployment: deployment.annotations.get(RELOAD) == "true",
    reads=[sdk.ConfigMap, sdk.Secret],
    patches=[sdk.Deployment],
)
def reconcile(ctx: sdk.Context, deployment: sdk.Deployment) -> sdk.Result:
    used = sorted(set(used_by(deployment.spec["template"]["spec"])), key=str)
    contents = [content_of(ctx.get(kind, name)) for kind, name in used]
    digest = sha256(repr(contents).encode()).hexdigest()[:16]
    ctx.patch(deployment, spec={"template": {"metadata": {"annotations": {DIGEST: digest}}}})
    return sdk.ready("its Pods follow the ConfigMaps and Secrets that they use")


def used_by(part: Any) -> Iterator[tuple[type[sdk.Resource], str]]:
    if isinstance(part, list):
        for item in part:
            yield from used_by(item)
    elif isinstance(part, dict):
        for field, value in part.items():
            name = isinstance(value, dict) and (value.get("name") or value.get("secretName"))
            yield from [(NAMING[field], name)] if field in NAMING and name else used_by(value)


def content_of(source: sdk.Resource | None) -> object:
    if isinstance(source, sdk.Secret):
        # The uid is a salt. Without it, whoever may read the Deployment could test guesses at a password.
        return source.uid, [(key, source.bytes(key)) for key in source]
    return source and [sorted((source.body.get(part) or {}).items()) for part in ("data", "binaryData")]
