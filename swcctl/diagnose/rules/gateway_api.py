"""Gateway API, whose conditions stand under each listener, parent or ancestor."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from swcctl.diagnose.rules import words
from swcctl.diagnose.rules.status import Condition, Status, conditions_in, mapping, mappings, text
from swcctl.model.objects import Json
from swcctl.model.verdicts import SEVERITY, Health, Verdict

_GOOD_WHEN_TRUE = ("Accepted", "ResolvedRefs", "Programmed", "Ready")
_BAD_WHEN_TRUE = ("Conflicted", "PartiallyInvalid", "Detached")
_ON_ITS_WAY = ("Pending", "NotReconciled", "AddressNotAssigned")
_WAITS_FOR_ANOTHER = (
    "NoMatchingParent",
    "NotAllowedByListeners",
    "TargetNotFound",
    "NoMatchingListenerHostname",
    "NotAllowed",
    "ParentNotAccepted",
    "NoResources",
)


def gateway(status: Status) -> Verdict | None:
    if not status.conditions:
        return None
    faults = list(_faults("", status.conditions))
    for listener in mappings(status.fields.get("listeners")):
        faults += _faults(f"listener {text(listener.get('name'))}: ", conditions_in(listener))
    if faults:
        # "ListenersNotValid" and its like say less than the listener itself does.
        return min(faults, key=lambda each: (each.reason.startswith("ListenersNot"), SEVERITY[each.health]))
    if programmed := status.holding("Programmed", "Ready"):
        return programmed.verdict(Health.READY)
    return Verdict(Health.PROGRESSING, "Pending", "its controller has not programmed it yet")


def verdict_of_attachments(status: Status) -> Verdict | None:
    """The verdict on a route from each of its parents, or on a policy from each of its ancestors."""
    generation = status.object.meta.generation
    verdicts = []
    for entry in mappings(status.fields.get("parents") or status.fields.get("ancestors")):
        parent, conditions = mapping(entry.get("parentRef") or entry.get("ancestorRef")), conditions_in(entry)
        if not parent:
            continue
        name = f"{text(parent.get('kind')) or 'Gateway'} {text(parent.get('name'))}".strip()
        described = max((each.generation for each in conditions), default=0)
        if 0 < described < generation:
            # Controllers leave behind the entry of a parent that the spec no longer names.
            if "ancestorRef" in entry or _is_named(parent, status.spec):
                message = f"{name} has seen generation {described}, and it is at generation {generation}"
                verdicts.append(Verdict(Health.PROGRESSING, "Stale", message))
        elif faults := list(_faults(f"{name}: ", conditions)):
            verdicts += faults
        elif any(each.type == "Accepted" for each in conditions):
            verdicts.append(Verdict(Health.READY, "Accepted", f"{name} accepts it"))
        else:
            verdicts.append(Verdict(Health.PROGRESSING, "Pending", f"{name} has not accepted it yet"))
    return min(verdicts, key=lambda verdict: SEVERITY[verdict.health], default=None)


def _is_named(parent: Json, spec: Json) -> bool:
    return any(
        all(ref.get(part) == parent.get(part) for part in ("name", "sectionName"))
        for ref in mappings(spec.get("parentRefs"))
    )


def _faults(prefix: str, conditions: Sequence[Condition]) -> Iterator[Verdict]:
    for each in conditions:
        if each.type in _BAD_WHEN_TRUE and each.holds:
            health = Health.FAILED
        elif each.type not in _GOOD_WHEN_TRUE or each.holds:
            continue
        elif each.status != "False" or each.reason in _ON_ITS_WAY or words.is_work(each.reason):
            health = Health.PROGRESSING
        elif each.type == "ResolvedRefs" or each.reason in _WAITS_FOR_ANOTHER:
            health = Health.BLOCKED
        else:
            health = Health.FAILED
        verdict = each.verdict(health)
        yield replace(verdict, message=prefix + verdict.message)
