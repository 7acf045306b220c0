"""The workspacestatus decision. Phase, config and URLs are computed apart: one may fail alone."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from swcctl import sdk
from swcctl.controllers.socialweb import list_objects
from swcctl.controllers.workspacestatus.pods import leading_pod, pod_health, pod_state
from swcctl.controllers.workspacestatus.types import (
    INSTANCE,
    INSTANCE_LABEL,
    POD,
    SERVICE,
    TEMPLATE,
    TYPE_LABEL,
    WORKSPACE,
    Config,
    Desired,
    Spec,
    Status,
)
from swcctl.controllers.workspacestatus.urls import config_of, urls_of
from swcctl.sdk import Health
from swcctl.sdk.core import (
    Advice,
    Cause,
    Context,
    Index,
    Key,
    Kind,
    Object,
    Retry,
    Selection,
    Verdict,
    WorldError,
)

REASONS = {
    "TemplateMissing": (Health.BLOCKED,),
    "TemplateInvalid": (Health.BLOCKED,),
    "Running": (Health.READY,),
    "Starting": (Health.PROGRESSING,),
    "Stopping": (Health.PROGRESSING,),
    "Stopped": (Health.SUSPENDED,),
    "NotRunning": (Health.FAILED,),
}
"""The health of each phase. Any other reason is a Pod's, and `health_of_phase` judges it."""
RECHECK_SECONDS = 5
_TEMPLATE_FIELD = "spec.template.name"
_LABEL_FIELD = f"label {INSTANCE_LABEL}"


class _Template(NamedTuple):
    """What a Template gives, or what is wrong with it. Neither is set if it could not be read."""

    config: dict[str, str] | None = None
    fault: Verdict | None = None


def stored_verdict(ctx: Context[Any], obj: Object) -> Verdict | None:
    phase = str(obj.status().get("phase") or "")
    spec = obj.read(Desired).spec
    fault = _read_template(ctx, obj, spec).fault
    if fault and ctx.environment.of_dump and fault.reason == "TemplateMissing" != phase:
        fault = None  # A dump may only have left the Template out.
    if fault or not phase:
        return fault
    # The status holds only the phase. If the Pods still give that phase, they also give its cause.
    now = _phase(ctx, obj, spec)
    return now if now.reason == phase else Verdict(health_of_phase(phase), phase, f"its phase is {phase}")


def failed_status(ctx: Context[Any], obj: Object, verdict: Verdict) -> dict[str, Any]:
    """The status after a failure.

    There are no conditions, so the phase gives the reason. Config and URLs are kept.
    """
    stored = obj.status()
    return {name: stored[name] for name in ("config", "urls") if name in stored} | {"phase": verdict.reason}


@sdk.controller(
    WORKSPACE,
    name="workspacestatus",
    reads=[
        Selection(INSTANCE),
        Selection(TEMPLATE),
        Selection(POD, labels=INSTANCE_LABEL),
        Selection(SERVICE, labels=INSTANCE_LABEL),
    ],
    stored_verdict=stored_verdict,
    failed_status=failed_status,
    claimed_by="phase",
)
def reconcile(ctx: sdk.Context, workspace: sdk.Resource) -> Verdict:
    # It reads through the lower tier, since a read that fails is to cost only its own part of the status.
    reads, obj, spec = ctx.core, workspace.core, workspace.spec
    config, urls, notes = workspace.status.config, workspace.status.urls, []
    template = _read_template(reads, obj, spec)
    try:
        services = _children(reads, obj, SERVICE)
    except WorldError:
        services = None
        notes.append("Its Services could not be listed, so its URLs are kept as they were.")
    if template.config is not None:
        config = msgspec.convert(template.config, Config) if template.config else None
        if services is not None:
            urls = urls_of(obj.key, spec.network, template.config, services) if services else {}
    elif template.fault is None:
        notes.append("Its Template could not be read, so its config and URLs are kept as they were.")

    phase = _phase(reads, obj, spec)
    workspace.status = Status(phase=phase.reason, urls=urls, config=config)
    if template.config is None or services is None or phase.reason == "NotRunning":
        ctx.requeue_after(Retry())
    elif phase.reason in ("Starting", "Stopping"):
        ctx.requeue_after(RECHECK_SECONDS)
    verdict = reads.deleting_verdict(obj) if obj.deleting else template.fault or phase
    return replace(verdict, notes=tuple(notes))


def health_of_phase(phase: str) -> Health:
    return REASONS[phase][0] if phase in REASONS else pod_health(phase)


def _read_template(ctx: Context[Any], obj: Object, spec: Spec) -> _Template:
    key = Key(TEMPLATE, spec.template.name, obj.key.workspace)
    if not key.name:
        advice = Advice.run(
            f"Set {_TEMPLATE_FIELD} to a Template labelled {TYPE_LABEL}=workspace",
            *list_objects(TEMPLATE, key.workspace),
        )
        return _blocked(
            "TemplateMissing", Cause(obj.key, f"{_TEMPLATE_FIELD} is blank", (advice,), _TEMPLATE_FIELD)
        )
    try:
        template = ctx.get(key, via=_TEMPLATE_FIELD)
    except WorldError:
        return _Template()
    if template is None:
        advice = Advice.run(
            f"Create {key}, or name one of these in {_TEMPLATE_FIELD}", *list_objects(TEMPLATE, key.workspace)
        )
        return _blocked("TemplateMissing", Cause(key, f"{key} does not exist", (advice,)))
    if template.meta.labels.get(TYPE_LABEL) != "workspace":
        label = {"metadata": {"labels": {TYPE_LABEL: "workspace"}}}
        message = f"{key} is not labelled {TYPE_LABEL}=workspace"
        advice = Advice.edit("If it is a workspace's Template, label it so", key, label)
        return _blocked("TemplateInvalid", Cause(key, message, (advice,), "metadata.labels"))
    return _Template(config_of(template))


def _blocked(reason: str, cause: Cause) -> _Template:
    return _Template(fault=Verdict(Health.BLOCKED, reason, cause.message, (cause,)))


def _children(ctx: Context[Any], obj: Object, kind: Kind) -> tuple[Object, ...]:
    key, labelled = obj.key, (Index.of_label(INSTANCE_LABEL), obj.key.name)
    return ctx.list(kind, workspace=key.workspace, namespace=key.namespace, where=labelled, via=_LABEL_FIELD)


def _phase(ctx: Context[Any], obj: Object, spec: Spec) -> Verdict:
    """A verdict whose reason is the phase."""
    instance = Key(INSTANCE, obj.key.name, obj.key.workspace, obj.key.namespace)
    instance_absent = False
    with suppress(WorldError):
        instance_absent = ctx.get(instance, via="metadata.name") is None
    try:
        pods = _children(ctx, obj, POD)
    except WorldError as error:
        advice = Advice.run("See what is wrong with reading Pods", "swcctl", "doctor")
        verdict = _in_phase("NotRunning", Cause(obj.key, f"its Pods cannot be listed: {error}", (advice,)))
        return replace(verdict, lacks="the right to list Pods")
    if pods and spec.replicas == 0:
        pod = leading_pod(pods).key
        advice = Advice.inspect("If this lasts, see what keeps the Pod", pod)
        return _in_phase(
            "Stopping", Cause(pod, f"spec.replicas is 0, and {pod} is still there", (advice,), "status")
        )
    if pods:
        return _of_pod(leading_pod(pods))
    if spec.replicas <= 0:
        advice = Advice.edit("Start it", obj.key, {"spec": {"replicas": 1}})
        return _in_phase(
            "Stopped", Cause(obj.key, f"spec.replicas is {spec.replicas}", (advice,), "spec.replicas")
        )
    message = f"no Pod is labelled {INSTANCE_LABEL}={obj.key.name} yet"
    if instance_absent:
        advice = Advice("cosmo's controller manager creates the Instance: check that it is running")
        return _in_phase("Starting", Cause(instance, f"{message}, and {instance} does not exist", (advice,)))
    advice = Advice.inspect("If this lasts, see what the Instance has created", instance)
    return _in_phase("Starting", Cause(obj.key, message, (advice,)))


def _of_pod(pod: Object) -> Verdict:
    state = pod_state(pod)
    message = state.sentence(pod)
    if state.reason == "Running":
        return Verdict(Health.READY, state.reason, message)
    return _in_phase(state.reason, Cause(pod.key, message))


def _in_phase(phase: str, cause: Cause) -> Verdict:
    return Verdict(health_of_phase(phase), phase, cause.message, (cause,))
