"""The Lists of an old `kubectl cluster-info dump`, which printed Go's internal types and not the API's.

Fields have their Go names, empty ones are there too, and the metadata lies among them.
"""

import re
from typing import Any

from swcctl.model.objects import Json

OPENING = rb'\{\s*"selfLink": ?"/api'
_CAPITALS = re.compile(r"^(?:[A-Z]+(?![a-z])|[A-Z])")
_RENAMED = {
    "CephFS": "cephfs",
    "LastTerminationState": "lastState",
    "ReportingController": "reportingComponent",
    "StorageOS": "storageos",
}
_MAPS = (
    "Allocatable",
    "Capacity",
    "Limits",
    "NodeSelector",
    "Options",
    "Requests",
    "Selector",
    "matchLabels",
)
"""The fields that are maps with the user's own keys, which must not be renamed."""
_UNSET_AT_ZERO = ("HealthCheckNodePort", "HostPort", "NodePort")
_OF_THE_POD = ("hostIPC", "hostNetwork", "hostPID", "shareProcessNamespace")
"""The API has these in a Pod's spec, and the internal type in its security context."""


def is_internal_list(value: Json) -> bool:
    return isinstance(value.get("Items", 0), list | None) and isinstance(value.get("selfLink"), str)


def in_api_form(item: Any) -> Any:
    """Convert an item or a template to the API's form.

    Only its metadata has the API's own names, which start in lower case.
    """
    if not isinstance(item, dict):
        return item
    metadata = {name: value for name, value in item.items() if name[:1].islower()}
    return {"metadata": metadata} | _renamed({name: item[name] for name in item if name not in metadata})


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_renamed, value))
    if not isinstance(value, dict):
        return value
    fields = {
        _api_name(name): inner if name in _MAPS else (in_api_form if name == "Template" else _renamed)(inner)
        for name, inner in value.items()
        if inner not in (None, "") and not (name in _UNSET_AT_ZERO and inner == 0)
    }
    if isinstance(context := fields.get("securityContext"), dict):
        fields |= {name: context.pop(name) for name in _OF_THE_POD if name in context}
    return fields


def _api_name(name: str) -> str:
    return _RENAMED.get(name) or _CAPITALS.sub(lambda found: found[0].lower(), name)
