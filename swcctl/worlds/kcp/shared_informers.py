"""Shares one request or watch among all the kinds that need the same slice, bindings or workspace tree."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from swcctl.model.errors import Forbidden, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings, Watch
from swcctl.worlds.world import Alive, Broken, Changed, Deleted, Listed, Selection, WatchEvent

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Callers that overlap share one answer. A later caller gets a new one."""

    def __init__(self, ask: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._ask = ask
        self._asking: asyncio.Task[T] | None = None

    async def __call__(self) -> T:
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask())
            # Every caller may have been cancelled by the time that it fails.
            self._asking.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._asking)


class Reflector(Generic[T]):
    """Keeps the result of `read` for each object of one watch, until `stop`."""

    def __init__(
        self,
        resources: Resources,
        selection: Selection,
        read: Callable[[Object], T],
        notify: Callable[[], None],
        timings: Timings,
        sift: Callable[[WatchEvent], WatchEvent] = lambda event: event,
    ) -> None:
        self.items: dict[Key, T] = {}
        self.listed = False
        self.streamed = False
        """The watch has been open at least once."""
        self.error: WorldError | None = None
        self.events = 0
        self._read, self._notify, self._sift = read, notify, sift
        self.stop = Watch(resources, selection, self._take, timings=timings).start().cancel

    def _take(self, event: WatchEvent) -> None:
        match self._sift(event):
            case Listed(objects):
                self.items, self.listed = {obj.key: self._read(obj) for obj in objects}, True
                if not (isinstance(self.error, Forbidden) and self.error.verb == "watch"):
                    self.error = None
            case Changed(obj):
                self.items[obj.key] = self._read(obj)
            case Deleted(obj):
                self.items.pop(obj.key, None)
            case Alive():
                self.error, self.streamed = None, True
            case Broken(error):
                self.error = error
        self.events += 1
        self._notify()


class SharedInformer(ABC):
    """State that is kept current for as long as somebody listens."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[], None]] = []

    @contextmanager
    def listening(self, listener: Callable[[], None]) -> Iterator[None]:
        """`listener` is called at once, and after every change."""
        if not self._listeners:
            self._start()
        self._listeners.append(listener)
        try:
            listener()
            yield
        finally:
            self._listeners.remove(listener)
            if not self._listeners:
                self._stop()

    def _notify(self) -> None:
        for listener in tuple(self._listeners):
            listener()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...
