"""A command whose exit code is a verdict must not pass because it was given nothing to judge."""

from collections.abc import Sequence
from contextlib import suppress

from swcctl.diagnose.listing import LOG, Unread
from swcctl.diagnose.triage import Triage
from swcctl.model.errors import Forbidden, InputError, Unavailable, WorldError, did_you_mean
from swcctl.model.kinds import Kind
from swcctl.model.objects import NAMESPACE, Object
from swcctl.session.session import Session
from swcctl.worlds.world import Selection

_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def refuse_empty_inputs(session: Session) -> None:
    """Refuse any empty input, so that a generator that failed is not hidden by the other inputs."""
    for manifests in (session.files.manifests if session.files else None, session.overlay):
        if manifests and manifests.empty_inputs:
            raise InputError(str(manifests.empty_inputs[0]))


def selected(session: Session, kinds: Sequence[Kind] = ()) -> str:
    """The world, and what narrows it, to follow "nothing in"."""
    scope = session.scope
    narrowing = [
        *([",".join(kind.plural for kind in kinds)] if kinds else []),
        *(f"--workspace {path}" for path in session.flags.workspace or ()),
        *([f"-n {scope.namespace}"] if scope.namespace else []),
        *([f"-l {scope.labels}"] if scope.labels else []),
    ]
    return session.world.description + (f" for {' '.join(narrowing)}" if narrowing else "")


async def refuse_empty_triage(
    session: Session, result: Triage, kinds: Sequence[Kind], *, is_gate: bool
) -> None:
    """Refuse a triage of nothing. An existing empty namespace is a valid answer, except for a gate."""
    if is_gate and session.sample:
        raise InputError("no cluster is configured, and --fail-on does not judge the sample world")
    objects = [row.object for row in result.objects]
    unread = [each for each in result.unread if each.result != "omitted" and each.kind != LOG]
    namespace, exists = session.scope.namespace, False
    is_namespaced = not kinds or any(kind.namespaced for kind in kinds)
    if namespace and is_namespaced and not any(obj.key.namespace for obj in objects):
        exists = await _is_known_to_exist(session, namespace)
    if is_gate and kinds and (lacked := [each for each in unread if each.kind != "*" and not each.read_in]):
        raise _error(f"{lacked[0].kind} could not be judged", lacked[0])
    if objects and not (is_gate and not kinds and all(map(_is_in_every_namespace, objects))):
        return
    if unread:
        raise _error("nothing to triage in what could be read", unread[0])
    if is_gate or kinds or session.scope.labels or not exists:
        raise InputError(f"nothing to triage in {selected(session, kinds)}")


async def refuse_absent_namespace(session: Session) -> None:
    """Refuse a namespace that does not exist. Cluster-scoped objects would otherwise hide a mistyped `-n`."""
    if session.scope.namespace and session.cluster and not session.overlay:
        await _is_known_to_exist(session, session.scope.namespace)


async def _is_known_to_exist(session: Session, namespace: str) -> bool:
    """Whether the namespace is seen to exist. Raises InputError if a cluster lacks it, though files may."""
    with suppress(WorldError):
        names = {obj.key.name for obj in (await session.world.list(Selection(NAMESPACE))).objects}
        if session.cluster and namespace not in names:
            hint = did_you_mean(namespace, names)
            raise InputError(f"{session.world.description} has no namespace {namespace}{hint}")
        return namespace in names
    return False


def _is_in_every_namespace(obj: Object) -> bool:
    return not obj.key.kind.group and (obj.key.kind.name, obj.key.name) in _IN_EVERY_NAMESPACE


def _error(words: str, unread: Unread) -> WorldError:
    return (Forbidden if unread.result == "forbidden" else Unavailable)(f"{words}: {unread.message}")
