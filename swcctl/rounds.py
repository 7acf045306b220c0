"""The checks that `doctor` makes, for the world and the controllers in use."""

import shlex
from typing import Any

from controllers.model.checks import Check
from controllers.operating import rbac
from controllers.operating.checkup import check_kinds, check_passes, check_permissions
from controllers.operating.settings import ServiceSettings
from controllers.runtime.controller import Controller
from controllers.runtime.once import reconcile_once
from controllers.worlds.kcp.checkup import check_kcp
from controllers.worlds.kcp.world import KcpWorld
from controllers.worlds.kubernetes.cluster import ClusterWorld
from swcctl.lookup import Finder
from swcctl.service import lease_place
from swcctl.session import Session, chosen_names
from swcctl.spelling import Spelling

LONGEST_DRY_RUN = 20


async def make_rounds(session: Session) -> list[Check]:
    reconcilers = [session.engine.reconcilers[kind] for kind in session.kinds]
    controllers = [each.controller for each in reconcilers]
    checks = [Check("connection" if session.cluster else "manifests", "ok", session.world.description)]
    if session.cluster:
        checks += await _check_cluster(session, session.cluster, controllers)
    for each in reconcilers:
        if each.controller.checkup and not (session.flags.offline or session.recording):
            checks += await each.controller.checkup(each.around.settings)
    return checks + await _check_dry_run(session, controllers)


async def _check_cluster(
    session: Session, cluster: ClusterWorld, controllers: list[Controller[Any]]
) -> list[Check]:
    settings, home = session.settings.read(ServiceSettings), await cluster.home()
    kubectl = ["kubectl", *Spelling(session).cluster_flags()]
    namespace, name = lease_place(session)
    if isinstance(cluster, KcpWorld):
        read = [feed.kind for controller in controllers for feed in controller.reads]
        checks = await check_kcp(cluster, session.kinds, read, kubectl)
        applying = [
            *kubectl,
            "--server",
            home.base,
            "apply",
            "-l",
            "app.kubernetes.io/component=rbac",
            "-f",
            "-",
        ]
        remedy = f"swcctl manifests kcp | {shlex.join(applying)}  # as an admin; then bind that role"
    else:
        chosen = (
            ["--controller", ",".join(names)] if (names := chosen_names(session.flags.controller)) else []
        )
        printing = ["swcctl", "manifests", "rbac", "-n", namespace, *chosen, "--lease-name", name]
        remedy = (
            f"{shlex.join(printing)} | kubectl apply -f -  # as an admin; then run as ServiceAccount {name}"
        )
        served = await Finder(session).served()
        checks = [check_kinds(controller, served, kubectl) for controller in controllers]
        for controller in controllers:
            needs = rbac.controller_needs([controller])
            checks.append(await check_permissions(f"{controller.name}: permissions", home, needs, remedy))
        if settings.events:
            needs = rbac.event_needs(controllers)
            checks.append(await check_permissions("Events", home, needs, remedy, essential=False))
    if settings.leader_elect:
        needs = rbac.lease_needs(namespace, name)
        checks.append(await check_permissions(f"Lease {namespace}/{name}", home, needs, remedy))
    return checks


async def _check_dry_run(session: Session, controllers: list[Controller[Any]]) -> list[Check]:
    policy = session.policy(dry_run=True, effects=False)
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
