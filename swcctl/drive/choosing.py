"""Chooses a finding's remedy, and refuses the changes that swcctl never makes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.findings import Change, Path, spelled_path
from swcctl.diagnose.roots import RootCause
from swcctl.drive import remedies
from swcctl.drive.doubts import doubt_about
from swcctl.drive.remedies import Refusal, Remedy
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Health, Kubectl

_GUARDS = re.compile(
    r"resourcequotas|limitranges|namespaces|nodes|secrets|serviceaccounts|persistentvolume(?:claim)?s"
    r"|\w*networkpolicies\..*|poddisruptionbudgets\.policy|.*\.(?:authorization|admissionregistration)\.k8s\.io"
)
"""The kinds that protect a cluster, its data or its other tenants."""
_SECURITY_FIELDS = re.compile(
    r"securityContext|(?:automount)?serviceAccount|host(?:Network|PID|IPC|Path|Port|Users)|readOnly"
    r"|tolerations|finalizers|shareProcessNamespace|mountPropagation|container\.apparmor"
    r"|runtimeClassName|\b(?:auth|tls)\b",
    re.IGNORECASE,
)
_STOPPED = "someone stopped it on purpose; to undo that, use `swcctl resume`"
_NOT_CHANGED_IN_PLACE = ("pods", "replicasets.apps", "jobs.batch")


def remedy_for(root: RootCause, evidence: Evidence) -> Remedy:
    """The finding's remedy. Raises Refusal if there is no single good one."""
    remedy = _remedy(root, evidence)
    return replace(remedy, doubt=doubt_about(remedy, root, evidence))


def _remedy(root: RootCause, evidence: Evidence) -> Remedy:
    finding = root.finding
    if finding.code == "rollout/stuck-revision":
        if not isinstance(finding.steps[0].action, Kubectl):  # Its ReplicaSet would make the same Pod again.
            raise Refusal(_STOPPED)
        return remedies.replacing(_present(root.key, evidence))
    if finding.change and finding.change.can_be_applied:
        return _suggested(finding.change, root, evidence)
    for step in finding.steps:
        match step.action:
            case Kubectl(key, ("rollout", "undo", *_)):
                return _rolling_back(_present(key, evidence), evidence)
            case Kubectl(key, ("rollout", "restart", *_)):
                restart = remedies.restarting(
                    evidence.source(_present(key, evidence)), evidence.engine.clock()
                )
                doubt = "" if step is finding.steps[0] else "what the finding names must be corrected first"
                return replace(restart, doubt=doubt)
    raise Refusal("this finding has no one good remedy")


def _suggested(change: Change, root: RootCause, evidence: Evidence) -> Remedy:
    key, obj, code = change.key, _present(change.key, evidence), root.finding.code
    if _GUARDS.fullmatch(key.kind.resource):
        raise Refusal(f"swcctl changes no {key.kind.name}, since that could loosen a protection")
    # What Pod Security asks for is always stricter.
    fields = (spelled_path(path) for path, _ in change.assignments)
    if (field := next(filter(_SECURITY_FIELDS.search, fields), "")) and code != "admission/pod-security":
        raise Refusal(f"swcctl does not change {field}, since that could loosen a protection")
    if change.path[-1] in ("suspend", "paused"):
        raise Refusal(_STOPPED)
    is_up = (verdict := root.chain[-1].verdict) and verdict.health is Health.READY
    if key.kind.resource == "configmaps" and is_up and not code.startswith("container/"):
        raise Refusal(f"running Pods keep what they read from {key}, so it takes a change and then a restart")
    if at(obj.body(), change.path) != change.value:
        raise Refusal(f"{change.field} may hold a credential, which would have to be shown")
    if key.kind.resource in _NOT_CHANGED_IN_PLACE and not change.made_by:
        raise Refusal(f"{key} cannot be changed in place, and must be made again")
    return remedies.setting(obj, *change.assignments)


def _rolling_back(workload: Object, evidence: Evidence) -> Remedy:
    remedy = remedies.rolling_back(workload, evidence)
    before, after = (
        dict(_security_of(at(each, remedies.TEMPLATE))) for each in (workload.body(), remedy.wanted)
    )
    if before != after:
        raise Refusal("the revision before has other security settings, so a rollback could loosen them")
    return remedy


def _security_of(tree: object, path: Path = ()) -> Iterator[tuple[Path, object]]:
    """Each security setting with its path, since it protects only the container or volume that has it."""
    for number, item in enumerate(tree if isinstance(tree, list) else ()):
        yield from _security_of(item, (*path, at(item, ("mountPath",)) or at(item, ("name",)) or number))
    for name, item in tree.items() if isinstance(tree, dict) else ():
        if not _SECURITY_FIELDS.match(name):
            yield from _security_of(item, (*path, name))
        elif item or item is False:
            yield (*path, name), item


def _present(key: Key, evidence: Evidence) -> Object:
    if obj := evidence.engine.cache.peek(key):
        return obj
    raise Refusal(f"{key.in_full} cannot be read")
