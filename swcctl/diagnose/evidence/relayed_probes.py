"""Istio points a Pod's probes at its agent, and keeps what they asked for in a variable of that container."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from swcctl.diagnose.evidence.probes import Probe, probes_of
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.objects import Json

RELAYED = "/app-health/"
KEPT_IN = "ISTIO_KUBE_APP_PROBERS"


class Relay(NamedTuple):
    agent: str
    """The name of the agent's container."""
    path: str
    """What the kubelet asks the agent for."""
    probe: Probe
    """The probe as it was before the rewrite."""


def relays_of(container: Json, pod: Json) -> dict[str, Relay]:
    """The container's rewritten probes, by the probe's field."""
    found = {}
    for probe in (each for each in probes_of(container) if each.path.startswith(RELAYED)):
        agent, kept = _kept(pod)
        timing = {name: each for name, each in probe.spec.items() if name != probe.handler}
        found[probe.field] = Relay(agent, probe.path, probe._replace(spec=timing | kept.get(probe.path, {})))
    return {field: each for field, each in found.items() if each.probe.handler}


def _kept(pod: Json) -> tuple[str, dict[str, Json]]:
    for among in ("containers", "initContainers"):
        for _, container in mappings_at(pod, f"spec.{among}[]"):
            for _, variable in mappings_at(container, "env[]"):
                if variable.get("name") == KEPT_IN:
                    with suppress(msgspec.DecodeError, RecursionError):
                        kept = msgspec.json.decode(text_at(variable, "value"), type=dict[str, Json])
                        return text_at(container, "name"), kept
    return "", {}
