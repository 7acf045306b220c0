"""Roles and bindings among an operator's children. A server lets nobody grant a right that they lack.

It waives that for whoever may `escalate` the role, or in the case of a binding, `bind` it.
"""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.model.annotations import APPLIED
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Shape
from swcctl.model.verdicts import Check
from swcctl.runtime import rbac
from swcctl.runtime.controller import Controller
from swcctl.runtime.engine import Trace
from swcctl.runtime.rbac import RBAC, Need
from swcctl.runtime.report import Report
from swcctl.runtime.tenancy import namespace_of
from swcctl.session.session import Session

_ROLES = {
    "Role": Kind(RBAC, "Role", "roles", "v1", namespaced=True),
    "ClusterRole": Kind(RBAC, "ClusterRole", "clusterroles", "v1"),
}


class _RoleRef(Shape, frozen=True):
    kind: str
    name: str


class _RoleOrBinding(Shape, frozen=True):
    rules: list[dict[str, list[str] | None]] | None = None
    aggregation_rule: Json | None = None
    role_ref: _RoleRef | None = None


class _Grant(NamedTuple):
    key: Key
    report: Report
    waiver: Need
    rights: Sequence[Need] | None
    """The rights that it grants. None if they cannot be read, or cannot be expressed as Needs."""
    is_of_anothers_role: bool = False

    @property
    def is_unread(self) -> bool:
        """Whether the role's rules are unknown, so that only the server's answer to the dry run can tell."""
        return self.is_of_anothers_role and self.rights is None


async def check_roles(
    session: Session, controller: Controller[Any], reports: Sequence[Report]
) -> list[Check]:
    """Check roles among the children against the operator's printed role, not the rights of whoever runs
    this.
    """
    if not any(kind.group == RBAC for kind in (*controller.owns, *controller.patches)):
        return []
    name, chosen = f"{controller.name}: roles", session.controllers
    tenant = namespace_of(chosen, session.scope)
    declared = [*rbac.controller_needs(chosen, tenant), *rbac.event_needs(chosen, tenant)]
    declared += rbac.secret_needs(chosen, tenant)
    checks, count = dict[str, Check](), 0
    async for grant in _grants(session, reports):
        count += 1
        lacking = [grant.waiver] if grant.rights is None else rbac.beyond(declared, grant.rights)
        if not (lacking and rbac.beyond(declared, [grant.waiver])):
            continue
        # Another's role may be long, and may grow.
        rules = json.dumps(rbac.role_rules([grant.waiver] if grant.is_of_anothers_role else lacking))
        remedy = f"add rights={rules} to @sdk.controller, and apply `swcctl manifests rbac` again"
        if remedy in checks:
            continue
        verb = "grants" if grant.rights else "needs"
        detail = f"{grant.key.in_full} {verb} {rbac.some(rbac.in_words(lacking))}, which"
        if await _is_refused(session, grant, lacking):
            checks[remedy] = Check(name, "failed", f"{detail} the operator lacks, so it is refused", remedy)
        elif not (grant.is_unread and session.cluster):
            detail += " `manifests rbac` does not give the operator, so the server would refuse it"
            detail += " unless the operator has all the rights of that role" if grant.is_unread else ""
            checks[remedy] = Check(name, "warning", detail, remedy)
    if not count:
        return [Check(name, "warning", "no object states a role or a binding yet, so none was checked")]
    return list(checks.values()) or [Check(name, "ok", f"none of {count} grants more than the operator has")]


async def _is_refused(session: Session, grant: _Grant, lacking: Sequence[Need]) -> bool:
    if not session.cluster:
        return False
    if grant.is_unread:
        message = grant.report.verdict.message
        return f"{grant.key.in_full}: " in message and "(HTTP 403)" in message
    server = session.cluster.directly(grant.key.workspace)
    return bool(await rbac.unmet(server, [grant.waiver]) and await rbac.unmet(server, lacking))


async def _grants(session: Session, reports: Sequence[Report]) -> AsyncIterator[_Grant]:
    for report in reports:
        # The report's own decision has lost whatever the server refused.
        trace = session.engine.reconcilers[report.key.kind].decide(report.before)
        stated = dict(_stated(trace)) if isinstance(trace, Trace) else {}
        for key, child in stated.items():
            if key.kind.name in _ROLES:
                waiver = Need(RBAC, key.kind.plural, ("escalate",), key.namespace, key.name)
                yield _Grant(key, report, waiver, _rights_of(child, key.namespace))
            elif (ref := child.role_ref) and (kind := _ROLES.get(ref.kind)):
                role = Key(kind, ref.name, key.workspace, key.namespace if kind.namespaced else "")
                found = await _role(session, role, stated)
                waiver = Need(RBAC, kind.plural, ("bind",), key.namespace, ref.name)
                rights = _rights_of(found, key.namespace) if found else None
                yield _Grant(key, report, waiver, rights, is_of_anothers_role=role not in stated)


def _stated(trace: Trace) -> Iterator[tuple[Key, _RoleOrBinding]]:
    """The roles and bindings that a pass states.

    Existing ones count, since their next change would be refused.
    """
    reads = (read for read in trace.reads if isinstance(read.topic, Key) and read.via == CHILD_FIELD)
    live = (obj for read in reads for obj in read.objects if APPLIED in obj.meta.annotations)
    bodies: dict[Key, Json | None] = {obj.key: obj.body() for obj in live if obj.key.kind.group == RBAC}
    bodies |= {each.key: each.body for each in trace.decision.children if each.key.kind.group == RBAC}
    for key, body in bodies.items():
        with suppress(msgspec.ValidationError):  # The server has its own words for a malformed one.
            yield key, msgspec.convert(body, _RoleOrBinding)


async def _role(session: Session, key: Key, stated: Mapping[Key, _RoleOrBinding]) -> _RoleOrBinding | None:
    if key in stated:
        return stated[key]
    with suppress(WorldError, msgspec.ValidationError):
        if found := await session.world.get(key):
            # Its rules are what it has aggregated.
            return msgspec.convert({"rules": found.body().get("rules")}, _RoleOrBinding)
    return None


def _rights_of(role: _RoleOrBinding, namespace: str) -> list[Need] | None:
    rules = role.rules or ()
    if role.aggregation_rule or any(rule.get("nonResourceURLs") for rule in rules):
        return None
    return [need for rule in rules for need in rbac.needs_in(rule, namespace)]
