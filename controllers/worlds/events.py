"""Asking any world for the Events that may be about one object."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from controllers.model.events import CORE_EVENT, EVENT_NAMESPACE
from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.worlds.world import Selection, World


class FindsEvents(ABC):
    """A world that can do better than list a whole namespace's."""

    @abstractmethod
    async def events(self, about: Key) -> Sequence[Object]: ...


def events_beside(key: Key) -> Selection:
    return Selection(CORE_EVENT, key.workspace, key.namespace or EVENT_NAMESPACE)


async def events_about(world: World, key: Key) -> Sequence[Object]:
    if isinstance(world, FindsEvents):
        return await world.events(key)
    return (await world.list(events_beside(key)._replace(workspace=None))).objects
