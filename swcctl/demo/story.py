"""The demo: the sample world, with faults that appear and heal."""

import asyncio
import itertools
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from swcctl.demo.sample import SampleWorld
from swcctl.demo.shop import APPS
from swcctl.model.tasks import Tasks

SCENE = 6.0
"""Seconds between two changes."""

SIMULATED = "A simulated world with real controllers."
_UP = {"ready": True, "phase": "Running", "message": None}
_PULLED = {
    "phase": "Running",
    "containerStatuses": [{"name": "editor", "ready": True, "state": {"running": {}}}],
}


@asynccontextmanager
async def playing(world: SampleWorld) -> AsyncIterator[None]:
    tasks = Tasks()
    tasks.keep("story", partial(_tell, scenes(world)))
    tasks.keep("simulated traffic", partial(_vary_the_rate, world))
    try:
        yield
    finally:
        await tasks.cancel()


def scenes(world: SampleWorld) -> list[Callable[[], None]]:
    """The changes of one round of the demo, which leaves the world as it found it."""

    def heal_relay(healthy: bool) -> None:
        world.sick.healthy = healthy

    def mend(name: str) -> None:
        world.redeploy(APPS[name], replace(APPS[name], fault=""))

    def break_app(name: str) -> None:
        world.redeploy(replace(APPS[name], fault=""), APPS[name])

    crashed = {"ready": False, "phase": "Failed", "message": "out of memory while matching bids"}
    return [
        partial(world.amend, "bidder/bidder", crashed),
        partial(heal_relay, True),
        partial(world.amend, "plc/directory", _UP),
        partial(mend, "mailer"),
        partial(world.restore, "bidder/bidder"),
        partial(world.amend, "pod/nightly-editor-0", _PULLED),
        partial(break_app, "mailer"),
        partial(heal_relay, False),
        partial(mend, "web"),
        partial(world.restore, "plc/directory"),
        partial(break_app, "web"),
        partial(world.restore, "pod/nightly-editor-0"),
    ]


async def _tell(story: list[Callable[[], None]]) -> None:
    for scene in itertools.cycle(story):
        await asyncio.sleep(SCENE)
        scene()


async def _vary_the_rate(world: SampleWorld) -> None:
    for second in itertools.count():
        world.busy.rate = 120 + 80 * math.sin(second / 3)
        world.sick.rate = 15 if world.sick.healthy else 0
        await asyncio.sleep(1)
