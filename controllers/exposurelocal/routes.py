"""The routes that are being served."""

import msgspec

from swcctl.model.keys import Key
from swcctl.model.socialweb import Ref


class Route(msgspec.Struct, frozen=True, gc=False):
    """The effect of a Ready Exposure."""

    path: str
    handler: str
    caller: Ref


class Routes:
    def __init__(self) -> None:
        self._served: dict[str, Route] = {}
        self._claims: dict[str, dict[Key, Route]] = {}
        """While a path changes hands, two Exposures claim it. The later decision is the better informed."""
        self._longest = 0

    def add(self, key: Key, route: Route) -> None:
        self._claims.setdefault(route.path, {})[key] = self._served[route.path] = route
        self._longest = max(self._longest, len(route.path))

    def withdraw(self, key: Key, route: Route) -> None:
        claims = self._claims[route.path]
        del claims[key]
        if claims:
            self._served[route.path] = next(reversed(claims.values()))
        else:
            del self._claims[route.path], self._served[route.path]

    def find(self, path: str) -> Route | None:
        """The longest route that holds a resolved path: one dictionary lookup for each of its segments."""
        # Segments beyond every route's end cannot match, and a client may send thousands.
        path = path[: self._longest + 1]
        while path:
            if route := self._served.get(path):
                return route
            path = path.rpartition("/")[0]
        return self._served.get("/")
