"""What stands between the controllers and their work. Nothing here changes anything."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from controllers.model.checks import Check
from controllers.model.errors import Conflict, Forbidden
from controllers.model.kinds import Kind
from controllers.operating.access import refusals, some
from controllers.operating.lease import LEASE
from controllers.operating.place import LeasePlace
from controllers.operating.rbac import Need
from controllers.runtime.controller import Controller
from controllers.runtime.outside import Result
from controllers.runtime.reads import Subject
from controllers.runtime.report import Report
from controllers.worlds.kubernetes.errors import Action, NotFound
from controllers.worlds.kubernetes.resources import Resources

_NAMESPACE = Kind("", "Namespace", "namespaces", "v1")


def check_kinds(controller: Controller[Any], served: Sequence[Kind], kubectl: Sequence[str]) -> Check:
    name = f"{controller.name}: kinds"
    missing = [feed.kind for feed in controller.feeds if feed.kind not in served]
    if not missing:
        return Check(name, "ok", f"all {len(controller.feeds)} are served")
    remedy = f"swcctl manifests crds --controller {controller.name} | {shlex.join(kubectl)} create -f -"
    detail = f"not served: {some(kind.resource for kind in missing)}"
    return Check(name, "failed" if controller.owns in missing else "warning", detail, remedy)


async def check_permissions(
    name: str, resources: Resources, needs: Sequence[Need], remedy: str, *, essential: bool = True
) -> Check:
    if not (refused := await refusals(resources, needs)):
        return Check(name, "ok", "all that is needed is allowed")
    return Check(name, "failed" if essential else "warning", f"forbidden: {some(refused)}", remedy)


async def lacks_namespace(resources: Resources, lease: LeasePlace) -> bool:
    with suppress(Forbidden):
        return await resources.get(_NAMESPACE, "", lease.namespace) is None
    # The printed role cannot read namespaces, but a dry run of making the Lease shows the same.
    body = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": lease.name}}
    url, action = resources.url(LEASE, lease.namespace), Action("create", LEASE.resource)
    try:
        with suppress(Conflict, Forbidden):
            await resources.client.request("POST", url, action, params={"dryRun": "All"}, body=body)
    except NotFound:
        return True
    return False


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
        yield Check(name, "warning", some(f"{read.topic}: {read.detail}" for read, _ in failed), remedy)
    else:
        yield Check(name, "ok", f"{len(observed)} observed")
