"""A namespace's LimitRanges and Pod Security level, and the fields of a Pod template that they refuse."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.checks.patches import change_at, change_of_all, patch
from swcctl.diagnose.evidence.ceilings import LIMIT_RANGE
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.refusals import TEMPLATE, Refusal, containers_of, refusal
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Assignment, Finding, Path
from swcctl.diagnose.links.link import mappings_at, value_at
from swcctl.model.objects import Json, Object
from swcctl.model.quantities import format_quantity, rounded_down, thousandths
from swcctl.model.verdicts import Advice

_AMOUNT = r"[\d.]*\d[a-zA-Z]*"
_OUT_OF_RANGE = re.compile(
    rf"(?P<bound>minimum|maximum) (?P<resource>\S+) usage per (?P<per>\w+) is (?P<allowed>{_AMOUNT})"
    rf"(?:, but (?P<side>limit|request) is (?P<asked>{_AMOUNT})"
    r"|\. +No (?P<lacking>limit|request) is specified)"
)
_OUT_OF_RATIO = re.compile(
    rf"(\S+?) max limit to request ratio per (\w+) is ({_AMOUNT}), but [\w ]*(?:\.\d+)?"
)
_OVER_A_DEFAULT = re.compile(
    rf'spec\.(\w+)\[(\d+)\]\.resources\.requests: Invalid value: "({_AMOUNT})":'
    rf" must be less than or equal to (\S+) limit(?: of ({_AMOUNT}))?"
)
_INSECURE = re.compile(r'violates PodSecurity "([\w:.]+)": (.*)', re.DOTALL)
_VIOLATION = re.compile(r"(?:^|, )([^(),]+) \(([^()]*)\)")
_CONTEXT = "securityContext"
_SAFE = {
    "privileged": (("privileged",), False),
    "allowPrivilegeEscalation != false": (("allowPrivilegeEscalation",), False),
    "runAsNonRoot != true": (("runAsNonRoot",), True),
    "seccompProfile": (("seccompProfile",), {"type": "RuntimeDefault"}),
    "runAsUser=0": (("runAsUser",), None),
    "procMount": (("procMount",), None),
    "seLinuxOptions": (("seLinuxOptions",), None),
    "hostProcess": (("windowsOptions", "hostProcess"), None),
    "forbidden AppArmor profile": (("appArmorProfile",), None),
    "forbidden AppArmor profiles": (("appArmorProfile",), None),
}
"""For each violation: the security context's field, and the value that the standards allow."""


class _Fault(NamedTuple):
    words: str
    settings: list[Assignment]
    field: Path = ()
    """The field at fault, for a violation that no single value fixes."""


@check("admission/limit-range", weight=Weight.SYMPTOM)
def a_limit_range_refuses(suspect: Suspect, evidence: Evidence) -> Leads:
    """A LimitRange refuses a Pod or a claim: it asks for too much or too little, or requests more than the
    limit that it is given by default. `change` names the request or limit, with the nearest value that is
    allowed."""
    for pattern, fault_of in (
        (_OUT_OF_RANGE, _out_of_range),
        (_OUT_OF_RATIO, _out_of_ratio),
        (_OVER_A_DEFAULT, _over_a_default),
    ):
        if not (found := refusal(evidence, suspect, pattern)):
            continue
        faults = list(
            filter(None, (fault_of(each, suspect.obj) for each in pattern.finditer(found.clue.text)))
        )
        ranges = evidence.list(LIMIT_RANGE, suspect.key)
        who = ranges[0].key if len(ranges) == 1 else "a LimitRange"
        look = steps.kubectl("See what the namespace allows", suspect.key, "describe", "limitranges")
        if faults:
            message = f"{who} refuses its Pods: {'; '.join(dict.fromkeys(each.words for each in faults))}"
            yield _finding(suspect, found, message, "Ask for what is allowed", faults, look, evidence)
            return


def _out_of_range(said: re.Match[str], workload: Object) -> _Fault:
    resource, allowed, side = said["resource"], said["allowed"], f"{said['side'] or said['lacking']}s"
    asked = f"the {said['side']} is {said['asked']}" if said["side"] else f"it has no {said['lacking']}"
    words = f"the {said['bound']} {resource} for a {said['per']} is {allowed}, and {asked}"
    if said["per"] == "PersistentVolumeClaim":
        return _Fault(words, [], ("spec", "volumeClaimTemplates"))
    bound, sign = thousandths(allowed) or 0, 1 if said["bound"] == "maximum" else -1
    containers, settings = containers_of(workload), list[Assignment]()
    if said["per"] == "Pod" and containers[1:]:
        largest = max(containers, key=lambda each: _amount(each[1], side, resource) or 0)
        return _Fault(words, [], (*largest[0], "resources", side, resource))
    for path, container in containers:
        for its_side in dict.fromkeys((side, "limits", "requests")):
            amount = _amount(container, its_side, resource)
            if (its_side == side and said["lacking"]) if amount is None else sign * amount > sign * bound:
                settings.append(((*path, "resources", its_side, resource), allowed))
    return _Fault(words, settings)


def _out_of_ratio(said: re.Match[str], workload: Object) -> _Fault:
    resource, ratio, settings = said[1].lstrip("["), (thousandths(said[3]) or 1000) / 1000, list[Assignment]()
    for path, container in containers_of(workload):
        limit, request = (_amount(container, side, resource) for side in ("limits", "requests"))
        if request and (not limit or limit > request * ratio):
            most = max(rounded_down(math.floor(request * ratio), resource), request)
            settings.append(((*path, "resources", "limits", resource), format_quantity(most, resource)))
    return _Fault(f"the {resource} limit of a {said[2]} may be at most {said[3]} times its request", settings)


def _over_a_default(said: re.Match[str], workload: Object) -> _Fault | None:
    """The fault of a request that exceeds the limit which a LimitRange sets by default."""
    field, number, request, resource, default = said.groups()
    resources, body = (*TEMPLATE, field, int(number), "resources"), workload.body()
    if (
        at(body, (*resources, "requests", resource)) is None
        or at(body, (*resources, "limits", resource)) is not None
    ):
        return None
    words = f"it requests {request} of {resource}, more than its default limit {default or ''}".rstrip()
    return _Fault(words, [((*resources, "limits", resource), request)])


def _amount(container: Json, side: str, resource: str) -> int | None:
    return thousandths(at(container, ("resources", side, resource)))


@check("admission/pod-security", weight=Weight.SYMPTOM)
def the_namespace_refuses_the_pod(suspect: Suspect, evidence: Evidence) -> Leads:
    """The namespace's Pod Security level refuses the Pod. `change` names the first field at fault, and the
    step mends all that it can."""
    if not (found := refusal(evidence, suspect, _INSECURE)):
        return
    key, (level, said) = suspect.key, found.said.groups()
    faults = [_violation(name, detail, suspect.obj) for name, detail in _VIOLATION.findall(said)]
    message = f"namespace {key.namespace} enforces the Pod Security level {level}, which refuses its Pods: "
    message += "; ".join(each.words for each in faults) or said
    lower = "baseline" if level.startswith("restricted") else "privileged"
    label = (
        "label",
        "namespace",
        key.namespace,
        f"pod-security.kubernetes.io/enforce={lower}",
        "--overwrite",
    )
    other_way = steps.on_the_cluster(
        "Or, if it needs those rights, lower the level for the whole namespace", key, *label
    )
    yield _finding(
        suspect, found, message, "Give its Pods what the level asks for", faults, other_way, evidence
    )


def _violation(name: str, detail: str, workload: Object) -> _Fault:
    quoted, spec = re.findall(r'"([^"]+)"', detail), value_at(workload.body(), "spec.template.spec")
    if "volume" in name:
        volumes = enumerate(each for _, each in mappings_at(spec, "volumes[]"))
        fields = ((*TEMPLATE, "volumes", number) for number, each in volumes if each.get("name") in quoted)
        return _Fault(f"{name} ({detail})", [], next(fields, ()))
    named = [(path, each) for path, each in containers_of(workload) if each.get("name") in quoted]
    words = detail if " must " in detail else f"{name} ({detail})"
    return _Fault(words, list(_safe_settings(name, detail, named)))


def _safe_settings(name: str, detail: str, containers: list[tuple[Path, Json]]) -> Iterator[Assignment]:
    if name == "host namespaces":
        yield from (((*TEMPLATE, field), False) for field in re.findall(r"(host\w+)=true", detail))
    elif name == "forbidden sysctls":
        yield (*TEMPLATE, _CONTEXT, "sysctls"), None
    elif name in _SAFE:
        field, value = _SAFE[name]
        of_the_pod = [TEMPLATE] if re.match(r"pod (?!or )", detail) else []
        yield from (
            ((*path, _CONTEXT, *field), value) for path in [*of_the_pod, *(each[0] for each in containers)]
        )
    for path, container in containers:
        if name == "hostPort":
            ports = enumerate(each for _, each in mappings_at(container, "ports[]"))
            yield from (
                ((*path, "ports", number, "hostPort"), None) for number, each in ports if each.get("hostPort")
            )
        elif name.endswith("capabilities"):
            yield from _capabilities(
                name,
                detail,
                (*path, _CONTEXT, "capabilities"),
                value_at(container, f"{_CONTEXT}.capabilities"),
            )


def _capabilities(name: str, detail: str, path: Path, capabilities: Any) -> Iterator[Assignment]:
    added = value_at(capabilities, "add")
    if isinstance(added, list) and (kept := [each for each in added if f'"{each}"' not in detail]) != added:
        yield (*path, "add"), kept or None
    if name.startswith("unrestricted") and value_at(capabilities, "drop") != ["ALL"]:
        yield (*path, "drop"), ["ALL"]


def _finding(
    suspect: Suspect,
    found: Refusal,
    message: str,
    text: str,
    faults: list[_Fault],
    other_way: Advice,
    evidence: Evidence,
) -> Finding:
    obj, settings = suspect.obj, list(dict(each for fault in faults for each in fault.settings).items())
    by_hand = next((each.field for each in faults if each.field), ())
    advice = [patch(text, obj, settings, evidence)] if settings else []
    if not settings or by_hand:
        advice.append(steps.alter("Change the rest by hand" if settings else text, evidence.source(obj)))
    change = change_of_all(obj, settings, evidence) if settings else None
    change = change_at(obj, by_hand, evidence) if by_hand else change
    return Finding(suspect.key, message, [*advice, other_way], change=change, evidence=[found.clue])
