"""ResourceQuotas that refuse new objects, or that are full while something that is needed is absent."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.checks.patches import patch
from swcctl.diagnose.evidence import binder
from swcctl.diagnose.evidence.backends import SERVICE, by_selector
from swcctl.diagnose.evidence.call_faults import CALLERS, CallFault, Obstacle, call_faults
from swcctl.diagnose.evidence.calls import place_of
from swcctl.diagnose.evidence.ceilings import QUOTA
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.refusals import Refusal, containers_of, refusal
from swcctl.diagnose.evidence.suspects import Suspect, mentions, remembered
from swcctl.diagnose.findings import Assignment, Clue, Finding, State, state_of
from swcctl.diagnose.links.link import Role, mappings_at, text_at, value_at
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.diagnose.spelling import closest
from swcctl.diagnose.wording import listed
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.quantities import format_quantity, thousandths
from swcctl.model.verdicts import Advice, Edit

_WORKLOADS = tuple(map(built_in, ("Deployment", "StatefulSet")))
_AMOUNTS = r"([\w./-]+=[\w.]*\w(?:,[\w./-]+=[\w.]*\w)*)"
_EXCEEDED = re.compile(
    rf"exceeded quota: ([\w.-]+)(?:, requested: {_AMOUNTS})?(?:, used: {_AMOUNTS}, limited: {_AMOUNTS})?"
)
_UNSTATED = re.compile(r"failed quota: ([\w.-]+): must specify (.*)")
_A_START = {"cpu": "100m", "memory": "128Mi"}
_COUNTS = {
    SERVICE: ("services", "count/services"),
    binder.CLAIM: ("persistentvolumeclaims", "count/persistentvolumeclaims"),
}
_STORAGE = "requests.storage"


class _Entry(NamedTuple):
    quota: Object
    name: str
    hard: int
    used: int
    needs: int
    """What one more object takes, or probably does."""

    def __str__(self) -> str:
        used, hard = (format_quantity(each, self.name) for each in (self.used, self.hard))
        return f"{self.name} is at {used} of {hard}"


@check("admission/quota", weight=Weight.SYMPTOM)
def a_quota_refuses(suspect: Suspect, evidence: Evidence) -> Leads:
    """A ResourceQuota refuses a new object. `change` names the entry of `spec.hard`, with a value that has
    room for all the replicas that are lacking."""
    if not (found := refusal(evidence, suspect, _EXCEEDED)) or not (
        finding := _of_the_quota(found, suspect, evidence)
    ):
        return
    key, source, (asked, used, hard) = (
        finding.key,
        evidence.source(suspect.obj),
        map(_amounts, found.said.groups()[1:]),
    )
    quota, wanted, words = evidence.get(key), dict[str, str](), []
    for name, amount in asked.items():
        now_hard, now_used = (
            thousandths(at(quota.body(), (*where, name))) if quota else None
            for where in (("spec", "hard"), ("status", "used"))
        )
        limit, taken = (
            hard.get(name) if now_hard is None else now_hard,
            used.get(name) if now_used is None else now_used,
        )
        if limit is None or taken is None:
            words.append(f"{format_quantity(amount, name)} more of {name} is too much")
        elif taken + amount > limit:
            wanted[name] = format_quantity(taken + amount * _lacking(suspect), name)
            numbers = (format_quantity(each, name) for each in (taken, limit, amount))
            words.append("{} is at {} of {}, and it needs {} more".format(name, *numbers))
    advice = list(finding.steps)
    if wanted:
        text, raised = "If the namespace should have that much, raise the quota", {"spec": {"hard": wanted}}
        by_hand = (
            "patch",
            steps.target(key),
            "--type",
            "merge",
            "-p",
            json.dumps(raised, separators=(",", ":")),
        )
        advice.insert(0, Advice(text, Edit(key, raised)) if quota else steps.kubectl(text, key, *by_hand))
    first = next(iter(wanted or asked), "")
    why = "; ".join(words) or (
        "it has room by now, and the controller will try again" if asked else "it is used up"
    )
    yield replace(
        finding,
        message=f"it refuses what {source.key} would make: {why}",
        steps=advice,
        change=evidence.change(quota, "spec.hard", first, suggested=wanted.get(first))
        if quota and first
        else None,
    )


@check("admission/quota", weight=Weight.SYMPTOM)
def a_quota_needs_numbers(suspect: Suspect, evidence: Evidence) -> Leads:
    """A quota also refuses a Pod that does not state a request or limit which it counts."""
    if not (found := refusal(evidence, suspect, _UNSTATED)) or not (
        finding := _of_the_quota(found, suspect, evidence)
    ):
        return
    names, source = (
        re.findall(r"(?:^|[,;] ?)((?:limits\.|requests\.)?(?:cpu|memory))\b", found.said[2]),
        evidence.source(suspect.obj),
    )
    settings, quota = list(_unstated(names, suspect.obj)), evidence.get(finding.key)
    text = "State them. These values are only a start"
    step = patch(text, suspect.obj, settings, evidence) if settings else steps.alter("State them", source)
    yield replace(
        finding,
        message=f"it counts {' and '.join(names)}, which the Pods of {source.key} do not state",
        steps=[step, *finding.steps],
        change=evidence.change(quota, "spec.hard", names[0]) if quota and names else None,
        variant=source.key,
    )


def _unstated(names: list[str], workload: Object) -> Iterator[Assignment]:
    for path, container in containers_of(workload):
        for side, _, resource in (name.rpartition(".") for name in names):
            limit, request = (at(container, ("resources", each, resource)) for each in ("limits", "requests"))
            if limit is None and (side == "limits" or request is None):  # A limit stands for a request too.
                yield (*path, "resources", side or "requests", resource), request or _A_START[resource]


def _of_the_quota(found: Refusal, suspect: Suspect, evidence: Evidence) -> Finding | None:
    """The finding for a quota's refusal, or None if the quota has since been deleted.

    A quota that a dump lacks, or that may not be read, is assumed to exist.
    """
    key = Key(QUOTA, found.said[1], suspect.key.workspace, suspect.key.namespace)
    if state_of(evidence.read(key)) is State.ABSENT and not evidence.engine.environment.from_files:
        return None
    return Finding(
        key,
        "",
        [_look_at(key)],
        evidence=[found.clue],
        via="quota",
        field="spec.hard",
        reason="ExceededQuota",
    )


def _look_at(quota: Key) -> Advice:
    return steps.kubectl("See how much of the quota is used", quota, "describe", steps.target(quota))


def _amounts(said: str | None) -> dict[str, int]:
    pairs = (each.partition("=") for each in (said or "").split(",") if each)
    return {name: thousandths(amount) or 0 for name, _, amount in pairs}


def _lacking(workload: Suspect) -> int:
    wanted, made = (value_at(workload.body, f"{part}.replicas") or 0 for part in ("spec", "status"))
    return max(wanted - made, 1) if isinstance(wanted, int) and isinstance(made, int) else 1


@check("admission/quota", on=POD, weight=Weight.OUTSIDE)
def a_quota_has_kept_out_its_claim(pod: Suspect, evidence: Evidence) -> Leads:
    """A refusal of a Service or a claim leaves no trace in the cluster. So a quota that has no room for one
    is the likely cause when one that is needed is absent, unless its name looks like a typo."""
    for link in evidence.links(pod).having(Role.NEEDED) if scheduler_objections(pod.obj) else ():
        if link.is_absent and link.key.kind == binder.CLAIM:
            entry = _no_room(evidence, place_of(link.key))
            if entry and not _is_a_typo(link.key, evidence):
                yield _kept_out(
                    entry,
                    f"{link.key}, which {evidence.source(pod.obj).key} mounts, does not exist",
                    evidence,
                )


@check("admission/quota", on=CALLERS, when=When.RUNNING, weight=Weight.OUTSIDE)
def a_quota_has_kept_out_what_it_calls(caller: Suspect, evidence: Evidence) -> Leads:
    for each in call_faults(evidence, caller, Obstacle.NO_HOST):
        if (entry := kept_out_by(each, evidence)) and each.call:
            absence = f"{each.call.key}, which {evidence.source(caller.obj).key} calls, does not exist"
            finding = _kept_out(entry, absence, evidence)
            yield replace(
                finding,
                evidence=[*finding.evidence, *each.clues],
                container=each.container,
                accounts=each.accounts,
            )


def kept_out_by(call_fault: CallFault, evidence: Evidence) -> _Entry | None:
    """The full quota entry that probably blocked the creation of the Service that a failed call needs."""
    key = call_fault.call and call_fault.call.key
    entry = _no_room(evidence, place_of(key)) if key else None
    return (
        entry
        if key and entry and key.name in [each.name for each in _unserved(evidence, place_of(key))]
        else None
    )


@check("admission/quota", on=QUOTA, when=When.ALWAYS)
def a_quota_has_kept_out_a_service(quota: Suspect, evidence: Evidence) -> Leads:
    key = quota.key
    if (
        not (entry := _no_room(evidence, Key(SERVICE, "", key.workspace, key.namespace)))
        or entry.quota.key != key
    ):
        return
    if not evidence.knows(SERVICE, key) or not (unserved := _unserved(evidence, place_of(key))):
        return
    finding = _kept_out(
        entry, f"no Service selects {listed(unserved, len(unserved))}, which should be served", evidence
    )
    yield replace(finding, via="", accounts=False)


@remembered
def _unserved(evidence: Evidence, beside: Key) -> list[Key]:
    """Workloads with a port and no Service, if others name them or most workloads in the
    namespace have one.
    """
    workloads = {each.key: each for kind in _WORKLOADS for each in evidence.list(kind, beside)}
    containers = {key: [each for _, each in containers_of(workload)] for key, workload in workloads.items()}
    listening = [key for key, its in containers.items() if any(each.get("ports") for each in its)]
    unserved = [key for key in listening if not _is_selected(workloads[key], evidence)]
    values = " ".join(
        text_at(each, "value")
        for its in containers.values()
        for one in its
        for _, each in mappings_at(one, "env[]")
    )
    is_usual = len(unserved) * 4 <= len(listening)
    return [
        key
        for key in unserved
        if not evidence.get(Key(SERVICE, key.name, key.workspace, key.namespace))
        and (mentions(values, key.name) or (is_usual and any(map(_takes_requests, containers[key]))))
    ]


def _takes_requests(container: Json) -> bool:
    names = [text_at(each, "name") for _, each in mappings_at(container, "ports[]")]
    return not all(re.search("metric|health|probe|prom|debug|pprof", each) for each in names)


def _is_selected(workload: Object, evidence: Evidence) -> bool:
    labels = _pairs(value_at(workload.body(), "spec.template.metadata.labels"))
    services = (each for pair in labels for each in evidence.lookup(SERVICE, workload.key, by_selector, pair))
    return any(by_selector(each) <= labels for each in services)


def _pairs(labels: object) -> set[tuple[str, str]]:
    return {(name, str(value)) for name, value in labels.items()} if isinstance(labels, dict) else set()


def _is_a_typo(absent: Key, evidence: Evidence) -> bool:
    """Whether the name looks like a typo of an existing one. Names that differ only by an ordinal do not."""
    stem = absent.name.rstrip("0123456789")
    names = [each.key.name for each in evidence.list(absent.kind, absent)]
    return bool(closest(absent.name, [name for name in names if name.rstrip("0123456789") != stem]))


@remembered
def _no_room(evidence: Evidence, place: Key) -> _Entry | None:
    """A quota entry in the namespace that would refuse one more object of this kind."""
    for quota in evidence.list(QUOTA, place):
        body = quota.body()
        for name in (*_COUNTS[place.kind], *([_STORAGE] if place.kind == binder.CLAIM else ())):
            hard, used = (
                thousandths(at(body, (*where, name))) for where in (("spec", "hard"), ("status", "used"))
            )
            if hard is not None and used is not None:
                needs = _usual_size(place, evidence) if name == _STORAGE else 1000
                if used + needs > hard:
                    return _Entry(quota, name, hard, used, needs)
    return None


def _usual_size(place: Key, evidence: Evidence) -> int:
    """Guess the size that a missing claim asked for, from a free volume or from another claim."""
    volumes = (binder.volume_of(evidence, each) for each in evidence.list(binder.VOLUME, place))
    sizes = [each.offers.size for each in volumes if each.is_free]
    sizes = sizes or [
        binder.claim_of(evidence, each).asks.size for each in evidence.list(binder.CLAIM, place)
    ]
    return min(sizes, default=0) or 1000 * 2**30


def _kept_out(entry: _Entry, absence: str, evidence: Evidence) -> Finding:
    key = entry.quota.key
    change = evidence.change(
        entry.quota, "spec.hard", entry.name, suggested=format_quantity(entry.used + entry.needs, entry.name)
    )
    return Finding(
        key,
        f"{entry}, which leaves no room for another, and {absence}",
        [steps.mend("Raise the quota, and then apply what is absent again", change, evidence), _look_at(key)],
        change=change,
        evidence=[Clue("status", key, str(entry)), Clue("spec", key, absence)],
        certainty="likely",
        via="quota",
        field="spec.hard",
        reason="ExceededQuota",
        variant=entry.name,
    )
