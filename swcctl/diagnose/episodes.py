"""When findings begin and end, from one triage to the next."""

from collections.abc import Callable, Collection, Hashable, Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from swcctl.diagnose.evidence.suspects import read_pod
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.listing import LOG, Unread
from swcctl.diagnose.rank import Problem
from swcctl.diagnose.triage import Triage
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time, utc_now

_OF_A_CRASH_CYCLE = ("container/", "probe/")
_OWN_GROUPS = [f"{name}.k8s.io" for name in ("networking", "discovery", "storage", "admissionregistration")]
_SHORT_RUN = timedelta(minutes=1)


class Turn(NamedTuple):
    event: Literal["began", "ended"]
    problem: Problem


class Episodes:
    """Tracks findings across triages.

    Kinds are listed one after another, so a triage may see half of a change, such as a Deployment that still
    waits for a Pod that is ready. After the first triage, a finding begins once two in a row have it.
    """

    def __init__(self) -> None:
        self._open: dict[Hashable, Problem] = {}
        self._seen_once: Collection[Hashable] | None = None

    @property
    def awaits_confirmation(self) -> bool:
        return bool(self._seen_once)

    def turns(self, found: Triage, peek: Callable[[Key], Object | None]) -> Iterator[Turn]:
        """The findings that began or ended.

        `peek` gives the objects that the triage read, even unjudged Pods.
        """
        keys = (each.root.key for each in (*self._open.values(), *found.causes, *found.warnings))
        pods = {key: pod for key in keys if key.kind == POD and (pod := peek(key))}
        present = {_identity(each, pods): each for each in (*found.causes, *found.warnings)}
        failed = [each for each in found.unread if each.result == "error" and each.kind not in (LOG, "*")]
        for identity, problem in list(self._open.items()):
            is_hidden = any(_may_hide(each, problem) for each in failed)
            if not (identity in present or is_hidden or _has_just_restarted(problem, pods)):
                yield Turn("ended", self._open.pop(identity))
        known = present if self._seen_once is None else {*self._open, *self._seen_once}
        confirmed = {identity: each for identity, each in present.items() if identity in known}
        yield from (Turn("began", each) for identity, each in confirmed.items() if identity not in self._open)
        self._open |= confirmed
        self._seen_once = present.keys() - confirmed.keys()


def _may_hide(unread: Unread, problem: Problem) -> bool:
    """Whether an unread kind may hide this problem.

    Checks read built-in kinds, while an extension, which may fail for weeks, hides only its own problems.
    """
    group = unread.api_version.rpartition("/")[0]
    keys = (*problem.affected, *(hop.key for hop in problem.root.chain))
    is_own = "." not in group or group in _OWN_GROUPS
    return is_own or any((key.kind.name, key.kind.group) == (unread.kind, group) for key in keys)


def _identity(problem: Problem, pods: dict[Key, Object]) -> Hashable:
    """A problem's identity across triages. It is the same throughout a container's crash cycle."""
    root = problem.root
    if not (root.finding.code.startswith(_OF_A_CRASH_CYCLE) and (pod := pods.get(root.key))):
        return root.fault
    return root.key.place, owner_of(pod) or root.key, root.finding.container


def _has_just_restarted(problem: Problem, pods: dict[Key, Object]) -> bool:
    root = problem.root
    if not (root.finding.code.startswith(_OF_A_CRASH_CYCLE) and (pod := pods.get(root.key))):
        return False
    status = read_pod(pod).status
    statuses = (*status.init_container_statuses, *status.container_statuses)
    runs = (each.state.running for each in statuses if each.restart_count)
    return any(
        run and (began := parse_time(run.started_at)) and utc_now() - began < _SHORT_RUN for run in runs
    )
