"""What stands between the controllers and their work. Nothing here changes anything."""

import asyncio
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from controllers.model.checks import Check
from controllers.model.kinds import Kind
from controllers.model.objects import Shape
from controllers.operating.rbac import Need
from controllers.runtime.controller import Controller
from controllers.runtime.outside import Result
from controllers.runtime.reads import Subject
from controllers.runtime.report import Report
from controllers.worlds.kubernetes.errors import Action
from controllers.worlds.kubernetes.resources import Resources

_REVIEW = Kind("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews", "v1")
_MOST_NAMED = 4


class _Answer(Shape, frozen=True):
    allowed: bool = False


class _Review(Shape, frozen=True):
    status: _Answer = _Answer()


def check_kinds(controller: Controller[Any], served: Sequence[Kind], kubectl: Sequence[str]) -> Check:
    name = f"{controller.name}: kinds"
    missing = [feed.kind for feed in controller.feeds if feed.kind not in served]
    if not missing:
        return Check(name, "ok", f"all {len(controller.feeds)} are served")
    remedy = f"swcctl manifests crds --controller {controller.name} | {shlex.join(kubectl)} create -f -"
    detail = f"not served: {_some(kind.resource for kind in missing)}"
    return Check(name, "failed" if controller.owns in missing else "warning", detail, remedy)


async def check_permissions(
    name: str, resources: Resources, needs: Sequence[Need], remedy: str, *, essential: bool = True
) -> Check:
    asked = [(need, verb) for need in needs for verb in need.verbs]
    answers = await asyncio.gather(*(_may(resources, need, verb) for need, verb in asked))
    refused: dict[str, list[str]] = {}
    for (need, verb), allowed in zip(asked, answers, strict=True):
        if not allowed:
            refused.setdefault(f"{need.resource}.{need.group}".rstrip("."), []).append(verb)
    if not refused:
        return Check(name, "ok", "all that is needed is allowed")
    detail = "forbidden: " + _some(f"{'/'.join(verbs)} {resource}" for resource, verbs in refused.items())
    return Check(name, "failed" if essential else "warning", detail, remedy)


def check_passes(controller: Controller[Any], reports: Sequence[Report]) -> Iterator[Check]:
    """What a dry run met with: other writers, and outside services."""
    for writer, count in Counter(report.managed_by for report in reports if report.managed_by).items():
        detail = f"{writer} writes the status of {count} of {len(reports)}, which swcctl leaves alone"
        yield Check(f"{controller.name}: writers", "warning", f"{detail} without --take-over")
    observed = {
        read.topic: (read, report)
        for report in reports
        for read in report.trace.reads
        if isinstance(read.topic, Subject) and read.observation
    }
    if not (controller.observes and observed):
        return
    name = f"{controller.name}: {controller.observes.source}"
    if failed := [each for each in observed.values() if each[0].result in (Result.ERROR, Result.FORBIDDEN)]:
        key = failed[0][1].key
        remedy = shlex.join(["swcctl", "explain", str(key), "--workspace", key.workspace])
        yield Check(name, "warning", _some(f"{read.topic}: {read.detail}" for read, _ in failed), remedy)
    else:
        yield Check(name, "ok", f"{len(observed)} observed")


async def _may(resources: Resources, need: Need, verb: str) -> bool:
    resource, _, subresource = need.resource.partition("/")
    attributes = {"group": need.group, "resource": resource, "subresource": subresource, "verb": verb}
    body = {"spec": {"resourceAttributes": attributes | {"namespace": need.namespace, "name": need.name}}}
    action = Action("create", _REVIEW.resource)
    answer = await resources.client.request("POST", resources.url(_REVIEW), action, body=body)
    return resources.decode(answer, _Review, action).status.allowed


def _some(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
