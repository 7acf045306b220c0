"""Kubernetes Events, and asking any world for those about one object."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.worlds.world import Selection, World

EVENT = Kind("events.k8s.io", "Event", "events", "v1", namespaced=True)
EVENT_NAMESPACE = "default"
"""Where the Events of cluster-scoped objects are kept."""
CORE_EVENT = Kind("", "Event", "events", "v1", namespaced=True)
"""Events in the core group, which is the one in which a `view` role may list them."""


class FindsEvents(ABC):
    """A world that can find one object's Events without listing the whole namespace's."""

    @abstractmethod
    async def events(self, about: Key) -> Sequence[Object]: ...


def events_beside(key: Key) -> Selection:
    return Selection(CORE_EVENT, key.workspace, key.namespace or EVENT_NAMESPACE)


async def events_about(world: World, key: Key) -> Sequence[Object]:
    if isinstance(world, FindsEvents):
        return await world.events(key)
    return (await world.list(events_beside(key)._replace(workspace=None))).objects
