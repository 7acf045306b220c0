"""How a container last ended, also while its status does not say.

The kubelet takes `lastState` from the dead container before the newest, and its garbage collector may remove
that one while the next is being started. The status then tells of no exit until the new run has ended too.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial

from swcctl.diagnose.containers import standings
from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Container, once_per_container, read_pod, remembered
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import ContainerDetail
from swcctl.model.times import parse_time
from swcctl.worlds.world import World

LATELY = timedelta(minutes=10)
LONGEST_WAIT, _PAUSE = 8.0, 0.5
_JUST_NOW = timedelta(minutes=1)


@once_per_container
def last_exit_of(container: Container, evidence: Evidence) -> ContainerDetail | None:
    """The container's last exit.

    If the status has lost it, it comes from a sibling Pod or from the end of the present run.
    """
    if not has_lost_its_last_exit(container, evidence):
        return container.last_exit
    pod, environment = container.pod.obj, evidence.engine.environment
    if ended := _exits_beside(evidence, family.siblings(evidence, pod)[0]).get(container.name):
        return ended
    if environment.from_files or not environment.one_shot:
        return None
    look = partial(_once_it_has_ended, evidence.engine.cache.world, pod.key, container.name)
    if later := evidence.fetched(("next exit", pod.key, container.name), look):
        evidence.keep([later])
    return _exits(later).get(container.name) if later else None


def has_lost_its_last_exit(container: Container, evidence: Evidence) -> bool:
    """Whether the container has just restarted, and its status has no `lastState`."""
    if container.last_exit or not container.status.restart_count:
        return False
    running = container.status.state.running
    began = parse_time(running.started_at) if running else None
    return is_about_to_run(container) or bool(began and (now := evidence.now()) and now - began < _JUST_NOW)


def is_about_to_run(container: Container) -> bool:
    """Whether the container is created but not yet started, which shows as waiting with no reason."""
    waiting = container.status.state.waiting
    return waiting is not None and not waiting.reason


@remembered
def _exits_beside(evidence: Evidence, pod: Object) -> dict[str, ContainerDetail]:
    """Each container's latest exit among the Pods with the same owner."""
    others = (each for each in family.siblings(evidence, pod) if not each.deleting)
    exits = (pair for each in others for pair in _exits(each).items())
    latest = dict(sorted(exits, key=lambda pair: pair[1].finished_at))
    now = evidence.now()
    return {
        name: ended
        for name, ended in latest.items()
        if now and (at := parse_time(ended.finished_at)) and now - at < LATELY
    }


def _exits(pod: Object) -> dict[str, ContainerDetail]:
    return {each.status.name: each.last_exit for each in standings(read_pod(pod)) if each.last_exit}


async def _once_it_has_ended(world: World, key: Key, container: str) -> Object | None:
    with suppress(TimeoutError, WorldError):
        async with asyncio.timeout(LONGEST_WAIT):
            while (pod := await world.get(key)) and container not in _exits(pod):
                await asyncio.sleep(_PAUSE)
            return pod
    return None
