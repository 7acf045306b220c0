"""The fallback check: an object whose own status reports a fault that no other check explains."""

from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.starting import is_within
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Finding
from swcctl.diagnose.links.link import Role, value_at
from swcctl.diagnose.links.references import is_built_in
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.diagnose.rules.words import complains
from swcctl.model.keys import Key
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Advice, Edit, Health

_TO_CLEAN_UP = timedelta(seconds=30)
_TO_GET_GOING = timedelta(minutes=2)
_CONTROLLERS = {
    "cert-manager.io": ("cert-manager", "deployment/cert-manager"),
    "external-secrets.io": ("external-secrets", "deployment/external-secrets"),
    "helm.toolkit.fluxcd.io": ("flux-system", "deployment/helm-controller"),
    "kustomize.toolkit.fluxcd.io": ("flux-system", "deployment/kustomize-controller"),
    "source.toolkit.fluxcd.io": ("flux-system", "deployment/source-controller"),
    "cluster.x-k8s.io": ("capi-system", "deployment/capi-controller-manager"),
    "keda.sh": ("keda", "deployment/keda-operator"),
}
"""Where each project installs its controller by default."""


@check("status/reported", when=When.ALWAYS & ~When.READY, weight=Weight.FALLBACK)
def its_status_reports_a_fault(suspect: Suspect, evidence: Evidence) -> Leads:
    """Any other object that says what is wrong with it, in its own words."""
    key, verdict = suspect.key, suspect.verdict
    for cause in verdict.causes:
        yield Finding(key, cause.message, cause.advice, field=cause.field)
    if verdict.causes or verdict.reason == NO_STATUS:
        return
    if _is_shutting_down(suspect, evidence) or _has_just_been_made(suspect, evidence):
        yield Finding(key, verdict.message, is_passing=True)
        return
    stops = (
        name
        for name in ("suspend", "paused", "unschedulable")
        if value_at(suspect.body, f"spec.{name}") is True
    )
    if verdict.health is Health.SUSPENDED and (stop := next(stops, "")):
        step = Advice("If it should run, resume it", Edit(key, {"spec": {stop: False}}))
        yield Finding(
            key, verdict.message, [step], change=evidence.change(suspect.obj, f"spec.{stop}", suggested=False)
        )
    else:
        advice = _reference_grants(suspect, evidence) or _controllers_log(suspect, evidence)
        yield Finding(key, verdict.message, advice, variant=verdict.reason)


def _is_shutting_down(suspect: Suspect, evidence: Evidence) -> bool:
    """Whether a deletion is still within its normal time.

    A Pod's `deletionTimestamp` ends its grace period.
    """
    is_at_work = suspect.verdict.health is Health.PROGRESSING
    due = parse_time(suspect.obj.meta.deletion_timestamp) if is_at_work else None
    return bool(due and (now := evidence.now()) and now < due + _TO_CLEAN_UP)


def _has_just_been_made(suspect: Suspect, evidence: Evidence) -> bool:
    """Whether a custom resource is so new that its operator may still be working on it."""
    obj, verdict = suspect.obj, suspect.verdict
    if verdict.health is not Health.PROGRESSING or is_built_in(obj.key.kind) or complains(verdict.message):
        return False
    is_new = is_within(evidence, obj, obj.meta.creation_timestamp, _TO_GET_GOING)
    return is_new and all(each.type != "Warning" for each in evidence.events(obj))


def _reference_grants(route: Suspect, evidence: Evidence) -> list[Advice]:
    own = route.key
    needs = evidence.links(route).having(Role.NEEDED) if route.verdict.reason == "RefNotPermitted" else ()
    elsewhere = [
        link.key
        for link in needs
        if "parentRefs" not in link.field and link.key.namespace not in ("", own.namespace)
    ]
    return [
        steps.kubectl(
            f"Namespace {key.namespace} needs a ReferenceGrant from {own.kind.name} in {own.namespace}"
            f" to {key}. See which it has",
            key,
            *("get", "referencegrants.gateway.networking.k8s.io", "-o", "yaml"),
        )
        for key in [key for key in elsewhere if key.name in evidence.words(route)] or elsewhere
    ]


def _controllers_log(suspect: Suspect, evidence: Evidence) -> list[Advice]:
    key = suspect.key
    if not (place := _CONTROLLERS.get(key.kind.group.removeprefix("acme."))):
        return []
    text = "Read its controller's log, if that is installed where it usually is"
    log = steps.kubectl(text, Key(POD, "", key.workspace, place[0]), "logs", place[1], "--tail=100")
    return [log, steps.as_a_last_resort(key, suspect.verdict.health, evidence)]
