"""How high a container's limit may go before its namespace refuses the Pod."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from swcctl.diagnose.containers import Role
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.links.link import mappings_at, value_at
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.quantities import rounded_down, thousandths

LIMIT_RANGE, QUOTA = built_in("LimitRange"), built_in("ResourceQuota")


class Ceiling(NamedTuple):
    amount: int
    """In thousandths."""
    set_by: Key


def ceiling_of(container: Container, evidence: Evidence, resource: str, *, has_room: bool) -> Ceiling | None:
    """The lowest ceiling. `has_room` skips quotas, for when Pods with the new limit already run."""
    found = [
        *_of_ranges(container, evidence, resource),
        *(() if has_room else _of_quotas(container, evidence, resource)),
    ]
    lowest = min(found, key=lambda each: each.amount, default=None)
    return lowest and lowest._replace(amount=rounded_down(lowest.amount, resource))


def _of_ranges(container: Container, evidence: Evidence, resource: str) -> Iterator[Ceiling]:
    request = _own_request(container, evidence, resource)
    for each in evidence.list(LIMIT_RANGE, container.pod.key):
        for _, item in mappings_at(each.body(), "spec.limits[]"):
            most, ratio = (
                thousandths(at(item, (name, resource))) for name in ("max", "maxLimitRequestRatio")
            )
            if most is not None and item.get("type") == "Pod":
                yield Ceiling(most - _of_the_others(container, "limits", resource), each.key)
            elif most is not None and item.get("type") == "Container":
                yield Ceiling(most, each.key)
            if ratio and request and item.get("type") == "Container":
                yield Ceiling(request * ratio // 1000, each.key)


def _of_quotas(container: Container, evidence: Evidence, resource: str) -> Iterator[Ceiling]:
    """The ceilings that quotas set, allowing for every replica and for a rolling update's extra Pod."""
    if not (quotas := evidence.list(QUOTA, container.pod.key)):
        return
    workload, entries = evidence.source(container.pod.obj), {f"limits.{resource}": "limits"}
    if not _own_request(container, evidence, resource):  # A limit stands for a request too.
        entries |= dict.fromkeys((resource, f"requests.{resource}"), "requests")
    body = workload.body()
    replicas = value_at(body, "spec.replicas") or value_at(body, "status.desiredNumberScheduled")
    replicas = replicas if isinstance(replicas, int) and replicas > 0 else 1
    surges = (
        workload.key.kind.name == "Deployment"
        and value_at(body, "spec.strategy.type") != "Recreate"
        and value_at(body, "spec.strategy.rollingUpdate.maxSurge") not in (0, "0%")
    )
    for quota in quotas:
        said = quota.body()
        if value_at(said, "spec.scopes") or value_at(said, "spec.scopeSelector"):
            continue  # It may not count this Pod.
        for entry, side in entries.items():
            hard, used = (
                thousandths(at(said, (*part, entry))) for part in (("spec", "hard"), ("status", "used"))
            )
            if hard is not None and used is not None:
                own = _amount(container.spec, side, resource)
                beside = own + _of_the_others(container, side, resource) if surges else 0
                yield Ceiling(own + (hard - used - beside) // replicas, quota.key)


def _own_request(container: Container, evidence: Evidence, resource: str) -> int | None:
    """The request as written in the template. Without one, the Pod's request defaults to its limit."""
    return thousandths(
        evidence.change(container.pod.obj, f"{container.path}.resources.requests", resource).value
    )


def _of_the_others(container: Container, side: str, resource: str) -> int:
    """The total request or limit of the containers that run alongside this one."""
    if container.standing.role is Role.INIT:
        return 0
    others = (each for each in container.pod.containers if each.name != container.name)
    return sum(_amount(each.spec, side, resource) for each in others if each.standing.role is not Role.INIT)


def _amount(spec: Any, side: str, resource: str) -> int:
    return thousandths(at(spec, ("resources", side, resource))) or 0
