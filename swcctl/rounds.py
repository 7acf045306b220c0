"""The checks that `doctor` makes, for the world and the controllers in use."""

import shlex
from typing import Any

from controllers.model.checks import Check
from controllers.model.errors import Unavailable
from controllers.model.scope import DESCENDANTS
from controllers.operating import rbac
from controllers.operating.checkup import check_kinds, check_passes, check_permissions, lacks_namespace
from controllers.operating.kcp_checkup import check_kcp, check_workspaces, lease_remedy
from controllers.operating.place import LeasePlace
from controllers.operating.settings import ServiceSettings
from controllers.runtime.controller import Controller
from controllers.runtime.once import reconcile_once
from controllers.worlds.kcp.world import KcpWorld
from controllers.worlds.kubernetes.cluster import ClusterWorld
from swcctl.lookup import Finder
from swcctl.service import lease_place
from swcctl.session import Session, chosen_names
from swcctl.spelling import Spelling

LONGEST_DRY_RUN = 20


async def make_rounds(session: Session, *, take_over: bool = False) -> list[Check]:
    settings = session.settings.read(ServiceSettings)
    reconcilers = [session.engine.reconcilers[kind] for kind in session.kinds]
    controllers = [each.controller for each in reconcilers]
    checks = [Check("connection" if session.cluster else "manifests", "ok", session.world.description)]
    if session.cluster:
        checks += await _check_cluster(session, session.cluster, controllers, settings)
    for each in reconcilers:
        if each.controller.checkup and not (session.flags.offline or session.recording):
            checks += await each.controller.checkup(each.around.settings)
    return checks + await _check_dry_run(session, controllers, take_over)


async def _check_cluster(
    session: Session, cluster: ClusterWorld, controllers: list[Controller[Any]], settings: ServiceSettings
) -> list[Check]:
    kubectl = ["kubectl", *Spelling(session).cluster_flags()]
    lease = lease_place(session)
    if isinstance(cluster, KcpWorld):
        read = [feed.kind for controller in controllers for feed in controller.reads]
        named = dict.fromkeys(pattern.removesuffix(DESCENDANTS) for pattern in session.scope.workspaces)
        checks = await check_workspaces(cluster, named, kubectl)
        checks += await check_kcp(cluster, session.kinds, read, kubectl)
        if settings.leader_elect:
            remedy = await lease_remedy(cluster, lease.name, kubectl)
            there = [*kubectl, "--server", cluster.server.url(cluster.lease_workspace)]
            checks += await _check_lease(cluster, lease, remedy, there)
        return checks
    chosen = ["--controller", ",".join(names)] if (names := chosen_names(session.flags.controller)) else []
    printing = ["swcctl", "manifests", "rbac", "-n", lease.namespace, *chosen, "--lease-name", lease.name]
    remedy = f"{shlex.join(printing)} | {shlex.join(kubectl)} apply -f -"
    remedy += f"  # as an admin; then run as ServiceAccount {lease.name}"
    home, served = await cluster.home(), await Finder(session).served()
    checks = [check_kinds(controller, served, kubectl) for controller in controllers]
    for controller in controllers:
        needs = rbac.controller_needs([controller])
        checks.append(await check_permissions(f"{controller.name}: permissions", home, needs, remedy))
    if settings.events:
        needs = rbac.event_needs(controllers)
        checks.append(await check_permissions("Events", home, needs, remedy, essential=False))
    return checks + (await _check_lease(cluster, lease, remedy, kubectl) if settings.leader_elect else [])


async def _check_lease(
    cluster: ClusterWorld, lease: LeasePlace, remedy: str, kubectl: list[str]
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
    policy = session.policy(dry_run=True, effects=False, take_over=take_over)
    outcome = await reconcile_once(session.engine, policy, session.kinds, LONGEST_DRY_RUN)
    reports, checks = outcome.in_order(), []
    for controller in controllers:
        for check in check_passes(controller, [each for each in reports if each.controller is controller]):
            words = shlex.split(check.remedy)[1:]
            checks.append(check._replace(remedy=Spelling(session).swcctl(*words)) if words else check)
    if outcome.timed_out:
        detail = f"only {len(reports)} of {outcome.total} objects were looked at in {LONGEST_DRY_RUN} s"
        checks.append(Check("objects", "warning", detail))
    return checks
