"""A controller whose spec says how it should behave, or misbehave."""

import secrets
import time
from typing import Any

from swcctl import sdk


class KitSpec(sdk.Fields):
    maps: dict[str, dict[str, Any]] = {}
    """ConfigMaps to own, by name, with their top-level fields."""
    deployment: dict[str, Any] | None = None
    needs: str = ""
    copies: str = ""
    then: str = "ready"


class KitStatus(sdk.Fields):
    seen: str = ""


class Kit(sdk.Resource, api="sdk.swcctl.test/v1"):
    spec: KitSpec
    status: KitStatus


@sdk.controller(Kit, owns=[sdk.ConfigMap, sdk.Secret, sdk.Deployment])
def reconcile(ctx, kit):
    spec = kit.spec
    maps = [ctx.own(sdk.ConfigMap, name, **fields) for name, fields in spec.maps.items()]
    if spec.deployment:
        ctx.own(sdk.Deployment, kit.name, spec=spec.deployment)
    if spec.needs:
        try:
            kit.status.seen = ctx.require(sdk.ConfigMap, spec.needs).data["a"]
        except Exception:
            return sdk.failed("Swallowed", "the runtime's own signal was caught")
    if spec.copies:
        token = ctx.require(sdk.Secret, spec.copies)["token"]
        source = ctx.get(sdk.Secret, spec.copies)
        assert "token" in source and "absent" not in source
        ctx.own(sdk.Secret, kit.name, stringData=dict(source))
        ctx.own(sdk.ConfigMap, "leak", metadata={"annotations": {"a": f"is {token}"}})
        ctx.event("Copied", f"copied {token}")
        if spec.then == "raise":
            raise ValueError(f"bad {token}")
        return sdk.ready(f"copied {token}")
    match spec.then:
        case "raise":
            raise ZeroDivisionError("on request")
        case "wait":
            return sdk.waiting_for(kit)
        case "fail" | "block":
            ctx.condition("Sound", False, "Asked")
            return (sdk.failed if spec.then == "fail" else sdk.blocked)("Asked", "on request")
        case "random":
            ctx.own(sdk.ConfigMap, "random", data={"a": secrets.token_hex()})
        case "random name":
            return sdk.waiting_for(ctx.own(sdk.ConfigMap, secrets.token_hex(8)))
        case "keep":
            ctx.keep(ctx.require(sdk.ConfigMap, "theirs"))
        case "nothing":
            return None
        case "undeclared":
            ctx.get(sdk.Pod, "a")
        case "mistyped":
            kit.status.seen = 5
        case "sleep":
            time.sleep(2)
    return sdk.ready_when(*maps)
