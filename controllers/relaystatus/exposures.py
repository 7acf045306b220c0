"""The Exposures of a relay that opens no socket, and so publishes a URL that only its own process can use."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from swcctl.controllers.socialweb import EXPOSURE, SERVICE, Part, Ref
from swcctl.sdk.core import Context, Forbidden, Index, Key, Object, Undecodable


class Exposure(NamedTuple):
    key: Key
    url: str = ""
    """The Exposure's address. Empty unless it is ready, at an address that can be reached from outside."""
    field: str = ""
    local: bool = False
    """Its address is good only on the machine that serves it."""


def is_internal(url: str) -> bool:
    with suppress(ValueError):
        return (urlsplit(url).hostname or "").removesuffix(".").endswith(".svc.kcp.local")
    return False


def exposures_of(ctx: Context[Any], target: Key) -> list[Exposure]:
    """The target's Exposures, best first.

    Other workspaces are searched only if the target's own has none that serves.
    """
    found = _exposures_in(ctx, target, target.workspace)
    if not any(each.url for each in found):
        with suppress(Forbidden):
            found = _exposures_in(ctx, target, None)
    return sorted(found, key=lambda each: (not each.url, each.local))


def _exposures_in(ctx: Context[Any], target: Key, workspace: str | None) -> list[Exposure]:
    where = _BY_TARGET, _path(target.workspace, target.kind.name, target.name)
    return [
        _read(exposure)
        for service in ctx.list(SERVICE, workspace=workspace, where=where, via="its spec.targetRef")
        if _may_be_web(service, target)
        for exposure in ctx.list(
            EXPOSURE,
            workspace=service.key.workspace,
            where=(_BY_SERVICE, service.key.name),
            via="its spec.serviceRef",
        )
    ]


def _may_be_web(service: Object, target: Key) -> bool:
    spec = Part.of(service).at("spec")
    in_group = spec.at("targetRef.group").value in (None, "", target.kind.group)
    return in_group and str(spec.at("protocol").value).strip().lower() not in ("tcp", "ssh")


def _read(exposure: Object) -> Exposure:
    """Read an Exposure. One with a mistyped field counts as not serving, and does not affect the others."""
    body = Part.of(exposure)
    with suppress(Undecodable):
        if body.at("status.ready").read(bool, False) and not exposure.deleting:
            # Revision 3 of the schema has only the second.
            for field in ("status.address", "status.url"):
                address = body.at(field).read(str, "")
                url = address if "://" in address else f"http://{address}"
                if address and not is_internal(url):
                    return Exposure(exposure.key, url, field, body.at("spec.mode").value == "local")
    return Exposure(exposure.key)


def _path(workspace: str, kind: str, name: str) -> str:
    return f"{workspace}/{kind}/{name}"


def _target(service: Object) -> str:
    ref = Part.of(service).at("spec.targetRef").read(Ref, Ref()).resolved(service.key.workspace)
    return _path(ref.workspace, ref.kind, ref.name)


def _service_name(exposure: Object) -> str:
    return Part.of(exposure).at("spec.serviceRef").read(str, "").rpartition("/")[2]


_BY_TARGET = Index("target", _target)
_BY_SERVICE = Index("service", _service_name)
