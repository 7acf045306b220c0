"""Whether an object has recovered, and whether waiting for that can still help."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.explain import Explanation, explain
from swcctl.diagnose.links.link import CHILD_FIELD, mappings_at, text_at
from swcctl.diagnose.roots import RootCause
from swcctl.drive.remedies import Refusal
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object
from swcctl.model.pods import POD, Pod
from swcctl.model.verdicts import Health
from swcctl.session.session import Session

PAUSE = 1.0
"""Seconds between two checks."""
_LASTING = re.compile(
    r"image/(?:not-found|unauthorized|wrong-platform)|probe/wrong-.*|rollout/stuck-revision|job/held-by-sidecar"
    r"|container/(?:bad-command|security-context|permission-denied)|admission/(?:limit-range|pod-security)"
)
"""The faults that last until someone changes a spec. Any other may mend by itself."""
_LASTING_IF_REPEATED = re.compile(r"container/(?:crash|exits|out-of-memory|port-in-use)|probe/too-early")
_TO_WHAT_IT_MADE = ("", CHILD_FIELD, "applied", "status.inventory", "status.resources")
_RESTARTS = 3
_WAITS_FOR_ANOTHER = re.compile(
    r"connect|dial|refused|timed? ?out|unreachable|unavailable|no such host|resolv|ready|starting|lock|wait",
    re.IGNORECASE,
)


def faults_of(explanation: Explanation) -> list[RootCause]:
    return [root for root in (*explanation.root_causes, *explanation.warnings) if not root.finding.is_passing]


async def lasting_faults(explanation: Explanation) -> list[RootCause]:
    """The faults that show for certain that waiting will not help."""
    evidence = explanation.examiner.evidence

    def lasts(root: RootCause) -> bool:
        finding = root.finding
        if finding.certainty != "certain" or finding.is_passing:
            return False
        # Something else, such as a webhook's server, may be mended by whoever runs it.
        if any(hop.via not in _TO_WHAT_IT_MADE for hop in root.chain):
            return False
        pod = evidence.engine.cache.peek(root.key) if root.key.kind == POD else None
        is_on_its_way_out = pod and (pod.deleting or evidence.revisions(pod).later)
        if is_on_its_way_out and finding.code != "rollout/stuck-revision":
            return False
        if pod and finding.code == "image/unauthorized":
            return not _pull_secret_may_be_late(pod, evidence)
        if pod and _LASTING_IF_REPEATED.fullmatch(finding.code):
            return _restarts(pod, finding.container) >= _RESTARTS and not _may_be_waiting(root)
        return bool(_LASTING.fullmatch(finding.code))

    return await evidence.settled(lambda: list(filter(lasts, explanation.root_causes)))


async def explained(session: Session, key: Key) -> Explanation | None:
    """A fresh explanation of the object. None if it is gone."""
    async with session.afresh() as fresh:
        obj = await read_into(fresh, key)
        return await explain(fresh.engine, obj, trust_stored=True) if obj else None


async def read_into(fresh: Session, key: Key) -> Object | None:
    """Get the object and cache it, since findings are completed from the cache."""
    if obj := await fresh.world.get(key):
        fresh.engine.cache.stores[key.kind].put(obj)
    return obj


async def first_with_a_lasting_fault(session: Session, waiting: Sequence[Key]) -> Key:
    """Poll the waiting objects until one has a lasting fault, and return it.

    The caller removes those that get ready.
    """
    while True:
        await asyncio.sleep(PAUSE)
        for key in [key for key in waiting if key.kind not in session.engine.status_writers]:
            began = time.monotonic()
            with suppress(WorldError):
                if (
                    key in waiting
                    and (latest := await explained(session, key))
                    and await lasting_faults(latest)
                ):
                    return key
            await asyncio.sleep(time.monotonic() - began)  # So as not to burden the server.


async def recovery(
    session: Session,
    keys: Sequence[Key],
    seconds: float | None,
    ends_it: Callable[[RootCause], bool],
    looks: int,
) -> Explanation:
    """Poll until `looks` checks in a row are healthy, `ends_it` accepts a lasting fault, or time is up.

    Returns the last explanation.
    """
    latest, well = await _least_well(session, keys), 0
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while (well := well + 1 if has_recovered(latest) else 0) < looks:
                if any(map(ends_it, await lasting_faults(latest))):
                    break
                await asyncio.sleep(PAUSE)
                latest = await _least_well(session, keys)
    return latest


async def _least_well(session: Session, keys: Sequence[Key]) -> Explanation:
    """The explanation of the first object that has not recovered, or else of the first."""
    seen = []
    for key in keys:
        if (latest := await explained(session, key)) is None:
            raise Refusal(f"{key.in_full} is gone")
        seen.append(latest)
    return min(seen, key=has_recovered)


def has_recovered(explanation: Explanation) -> bool:
    return explanation.verdict.health is Health.READY and not explanation.warnings


def _pull_secret_may_be_late(pod: Object, evidence: Evidence) -> bool:
    """Whether a pull secret may yet be created, or was created during the kubelet's back-off."""
    names = (text_at(each, "name") for _, each in mappings_at(pod.body(), "spec.imagePullSecrets[]"))
    secrets = [evidence.get(Key(SECRET, name, pod.key.workspace, pod.key.namespace)) for name in names]
    return any(not each or each.meta.creation_timestamp > pod.meta.creation_timestamp for each in secrets)


def _restarts(pod: Object, container: str) -> int:
    status = pod.read(Pod).status
    statuses = (*status.init_container_statuses, *status.container_statuses)
    return max((each.restart_count for each in statuses if container in ("", each.name)), default=0)


def _may_be_waiting(root: RootCause) -> bool:
    """Whether a crash may only be a wait for a dependency, such as a database. Without a log line, it may."""
    finding = root.finding
    if finding.code != "container/crash":
        return False
    quotes = [each.text for each in finding.evidence if each.source == "log"]
    return any(map(_WAITS_FOR_ANOTHER.search, quotes)) if quotes else not finding.change
