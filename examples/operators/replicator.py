"""Copies a Secret into other namespaces, and keeps the copies as it is.

swcctl run --load replicator.py
kubectl annotate secret registry example.com/replicate-to=shop,billing

Whoever may annotate a Secret can put a copy into any namespace that has no Secret of that name.
"""

from swcctl import sdk

REPLICATE_TO = "example.com/replicate-to"


@sdk.controller(
    sdk.Secret,
    name="replicator",
    when=lambda secret: REPLICATE_TO in secret.annotations,
    reads=[sdk.Namespace],
    owns=[sdk.Secret],
    across_namespaces=True,
)
def reconcile(ctx: sdk.Context, secret: sdk.Secret) -> sdk.Result:
    wanted = {name.strip() for name in secret.annotations[REPLICATE_TO].split(",")} - {"", secret.namespace}
    # Another's Secret in one namespace must not keep a copy in another, from which it has been withdrawn.
    for copy in ctx.children(sdk.Secret):
        if copy.namespace not in wanted:
            ctx.drop(copy)

    annotations = {name: text for name, text in secret.annotations.items() if name != REPLICATE_TO}
    awaited = []
    for name in sorted(wanted):
        with ctx.independently():
            namespace = ctx.get(sdk.Namespace, name)
            if namespace is None or namespace.deleting:
                awaited.append(name)
                continue
            ctx.own(
                sdk.Secret,
                secret.name,
                metadata={"namespace": name, "labels": secret.labels, "annotations": annotations},
                type=secret.type,
                immutable=secret.body.get("immutable"),
                data={key: secret.bytes(key) for key in secret},
            )
    later = f", and will be to {', '.join(awaited)} once there is such a namespace" if awaited else ""
    return sdk.ready(f"it is copied to {len(wanted) - len(awaited)} of {len(wanted)} namespaces{later}")
