"""The checks of `swcctl doctor`: what stands between the controllers and their work. They change nothing."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from swcctl.model.errors import Conflict, Forbidden, Unavailable
from swcctl.model.kinds import Kind
from swcctl.model.objects import NAMESPACE
from swcctl.model.selectors import DESCENDANTS
from swcctl.model.verdicts import Check
from swcctl.runtime import rbac
from swcctl.runtime.controller import Controller
from swcctl.runtime.effects import View
from swcctl.runtime.field_managers import is_served_elsewhere
from swcctl.runtime.leader_election import LEASE, LeaseKey
from swcctl.runtime.options import ServiceSettings
from swcctl.runtime.rbac import Need, refusals, some
from swcctl.runtime.reads import Result, Subject
from swcctl.runtime.reconcile_once import reconcile_once
from swcctl.runtime.report import Report
from swcctl.runtime.tenancy import namespace_of
from swcctl.service.doctor_kcp import check_kcp, check_workspaces, lease_remedy, workspace_refusals
from swcctl.service.doctor_roles import check_roles
from swcctl.service.doctor_schemas import check_schema
from swcctl.service.service import kinds_read, needs_of, unexported, usable_lease
from swcctl.session.command_lines import CommandLines
from swcctl.session.lookup import Finder
from swcctl.session.session import Session
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.kubernetes.errors import Action, NotFound
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.world import ClusterWorld


def check_kinds(session: Session, kind: Kind, served: Sequence[Kind], kubectl: Sequence[str]) -> Check:
    reconciler = session.engine.reconcilers[kind]
    controller = reconciler.controller
    name = f"{controller.name}: kinds"
    missing = [watch.kind for watch in reconciler.watches if watch.kind not in served]
    if not missing:
        return Check(name, "ok", f"all {len(reconciler.watches)} are served")
    is_loaded = controller in session.roster.loaded
    choice = session.roster.flags if is_loaded else ("--controller", controller.name)
    remedy = f"swcctl manifests crds {shlex.join(choice)} | {shlex.join(kubectl)} create -f -"
    if (is_loaded and controller.kind not in missing) or not any("." in kind.group for kind in missing):
        remedy = ""  # The CRD of a kind that it only reads or creates is someone else's to install.
    detail = f"not served: {some(kind.resource for kind in missing)}"
    return Check(name, "failed" if controller.kind in missing else "warning", detail, remedy)


async def check_permissions(
    name: str, resources: Resources, needs: Sequence[Need], remedy: str, *, essential: bool = True
) -> Check:
    if not (refused := await refusals(resources, needs)):
        return Check(name, "ok", "all that is needed is allowed")
    return Check(name, "failed" if essential else "warning", f"forbidden: {some(refused)}", remedy)


async def lacks_namespace(resources: Resources, lease: LeaseKey) -> bool:
    with suppress(Forbidden):
        return await resources.get(NAMESPACE, "", lease.namespace) is None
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
    """Checks on what a dry run found: other writers, and outside services."""
    writers = Counter(
        (report.managed_by, is_served_elsewhere(controller.kind, report.before, report.managed_by))
        for report in reports
        if report.managed_by
    )
    for (writer, serves), count in writers.items():
        detail = f"{writer} writes the status of {count} of {len(reports)}, which swcctl leaves alone"
        if serves:
            yield Check(f"{controller.name}: served elsewhere", "ok", f"{detail} even with --take-over")
        else:
            yield Check(f"{controller.name}: writers", "warning", f"{detail} without --take-over")
    observed = {
        read.topic: (read, report)
        for report in reports
        for read in report.trace.reads
        if isinstance(read.topic, Subject) and read.observation
    }
    if not (controller.external.observation and observed):
        return
    name = f"{controller.name}: {controller.external.observation.source}"
    if failed := [each for each in observed.values() if each[0].result in (Result.ERROR, Result.FORBIDDEN)]:
        key = failed[0][1].key
        remedy = shlex.join(["swcctl", "explain", str(key), "--workspace", key.workspace])
        yield Check(name, "warning", some(f"{read.topic}: {read.detail}" for read, _ in failed), remedy)
    else:
        yield Check(name, "ok", f"{len(observed)} observed")


def check_reads(controller: Controller[Any], reports: Sequence[Report], tenant: str) -> list[Check]:
    """Report reads outside the namespace of `-n`, which no declaration would reveal."""
    refused = {
        f"{topic.kind.resource} in {f'namespace {topic.namespace}' if topic.namespace else 'all namespaces'}"
        for report in (reports if tenant else ())
        for read in report.trace.reads
        if read.result is Result.FORBIDDEN and not isinstance(topic := read.topic, Subject)
        if topic.kind.namespaced and topic.namespace != tenant
    }
    detail = f"forbidden: {some(sorted(refused))}"
    remedy = "grant get, list and watch there, or apply `swcctl manifests rbac` without --namespaced"
    return [Check(f"{controller.name}: reads beyond {tenant}", "failed", detail, remedy)] if refused else []


LONGEST_DRY_RUN = 20


async def run_checks(session: Session, *, take_over: bool = False) -> list[Check]:
    settings = session.settings.read(ServiceSettings)
    reconcilers = [session.engine.reconcilers[kind] for kind in session.kinds]
    controllers = [each.controller for each in reconcilers]
    checks = [Check("connection" if session.cluster else "manifests", "ok", session.world.description)]
    if session.cluster:
        checks += await _check_cluster(session, session.cluster, controllers, settings)
        for controller in controllers:
            checks += await check_schema(session, controller)
    for each in reconcilers:
        if (check := each.controller.external.check) and not (session.flags.offline or session.recording):
            checks += await check(each.settings, View(session.engine.cache))
    return checks + await _check_dry_run(session, controllers, take_over)


async def _check_cluster(
    session: Session, cluster: ClusterWorld, controllers: list[Controller[Any]], settings: ServiceSettings
) -> list[Check]:
    kubectl = ["kubectl", *CommandLines(session).cluster_flags()]
    lease, tenant = await usable_lease(session), namespace_of(controllers, session.scope)
    if isinstance(cluster, KcpWorld):
        read = kinds_read(session, session.kinds)
        named = dict.fromkeys(pattern.removesuffix(DESCENDANTS) for pattern in session.scope.workspaces)
        checks = await check_workspaces(cluster, named, kubectl)
        checks += await check_kcp(cluster, session.kinds, read, kubectl)
        for kind in unexported(session):
            checks += await _check_unexported(session, cluster, kind, kubectl)
        if settings.leader_elect:
            remedy = await lease_remedy(cluster, lease.name, kubectl)
            there = [*kubectl, "--server", cluster.server.url(cluster.lease_workspace)]
            checks += await _check_lease(cluster, lease, remedy, there)
        return checks
    printing = ["swcctl", "manifests", "rbac", "-n", lease.namespace, *session.roster.flags]
    printing += ["--lease-name", lease.name]
    printing += ["--namespaced", "--run-namespace", tenant] if tenant else []
    remedy = f"{shlex.join(printing)} | {shlex.join(kubectl)} apply -f -"
    remedy += f"  # as an admin; then run as ServiceAccount {lease.name}"
    home, served = await cluster.home(), await Finder(session).served()
    checks = [check_kinds(session, kind, served, kubectl) for kind in session.kinds]
    for controller in controllers:
        needs = needs_of(session, [controller.kind])
        checks.append(await check_permissions(f"{controller.name}: permissions", home, needs, remedy))
        if needs := rbac.secret_needs([controller], tenant):
            name = f"{controller.name}: Secrets for clean-up"
            checks.append(await check_permissions(name, home, needs, remedy, essential=False))
    if settings.events:
        needs = rbac.event_needs(controllers, tenant)
        checks.append(await check_permissions("Events", home, needs, remedy, essential=False))
    return checks + (await _check_lease(cluster, lease, remedy, kubectl) if settings.leader_elect else [])


async def _check_unexported(session: Session, kcp: KcpWorld, kind: Kind, kubectl: list[str]) -> list[Check]:
    served = check_kinds(session, kind, await Finder(session).served(), kubectl)
    name = f"{session.engine.reconcilers[kind].controller.name}: permissions"
    if refused := await workspace_refusals(kcp, needs_of(session, [kind]), session.scope):
        return [served, Check(name, "failed", f"forbidden: {some(refused)}")]
    return [served, Check(name, "ok", "all that is needed is allowed in at least one workspace")]


async def _check_lease(
    cluster: ClusterWorld, lease: LeaseKey, remedy: str, kubectl: list[str]
) -> list[Check]:
    name, checks = f"Lease {lease}", []
    try:
        home = await cluster.home()
    except Unavailable as error:
        return [Check(name, "failed", str(error))]
    if await lacks_namespace(home, lease):
        creating = shlex.join([*kubectl, "create", "namespace", lease.namespace])
        checks.append(
            Check(
                f"namespace {lease.namespace}",
                "failed",
                "it does not exist, and the Lease belongs in it",
                creating,
            )
        )
    return [*checks, await check_permissions(name, home, rbac.lease_needs(*lease), remedy)]


async def _check_dry_run(
    session: Session, controllers: list[Controller[Any]], take_over: bool
) -> list[Check]:
    options = session.manager_options(dry_run=True, effects=False, take_over=take_over)
    outcome = await reconcile_once(session.engine, options, session.kinds, LONGEST_DRY_RUN)
    reports, checks = outcome.in_order(), []
    for controller in controllers:
        its_own = [each for each in reports if each.controller is controller]
        checks += await check_roles(session, controller, its_own)
        checks += check_reads(controller, its_own, namespace_of([controller], session.scope))
        for check in check_passes(controller, its_own):
            words = shlex.split(check.remedy)[1:]
            checks.append(check._replace(remedy=CommandLines(session).swcctl(*words)) if words else check)
    if outcome.timed_out:
        detail = f"only {len(reports)} of {outcome.total} objects were looked at in {LONGEST_DRY_RUN} s"
        checks.append(Check("objects", "warning", detail))
    return checks
