"""The ASGI app that hands each request to its route's handler. Every request runs this: keep it thin."""

import asyncio
from collections.abc import Mapping
from urllib.parse import unquote

from swcctl.controllers.exposurelocal.addresses import Origin
from swcctl.controllers.exposurelocal.asgi import CALLER_HEADER, CALLER_KEY, App, Receive, Scope, Send, refuse
from swcctl.controllers.exposurelocal.handlers import REGISTERED
from swcctl.controllers.exposurelocal.paths import is_plain, request_path, spelled_within
from swcctl.controllers.exposurelocal.protection import ProtectedPaths
from swcctl.controllers.exposurelocal.routes import Routes

# CGI and WSGI read an underscore in a header's name as a hyphen.
_LOOKED_AT = frozenset({b"host", CALLER_HEADER, CALLER_HEADER.replace(b"-", b"_")})
_SECURE = {"http": "https", "websocket": "wss"}


class Router:
    def __init__(
        self, origin: Origin, routes: Routes, protected: ProtectedPaths, configured: Mapping[str, App]
    ) -> None:
        self._origin, self._routes, self._protected, self._configured = origin, routes, protected, configured
        self._usual_host = origin.authority.encode()
        self._behind_tls = origin.scheme == "https"
        self.stopping = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A copy, because uvicorn appends a request's trailers to its own list later.
        headers, host = [], None
        for header in scope["headers"]:
            if header[0] in _LOOKED_AT:
                if header[0] != b"host":
                    continue
                if host is not None:
                    return await refuse(scope, send, 400, "The request has more than one Host.")
                host = header[1]
            headers.append(header)
        if host != self._usual_host and not (host and self._origin.is_named_by(host.decode("latin-1"))):
            return await refuse(scope, send, 404, f"Only {self._origin} is served here.")

        raw = scope["raw_path"]
        plain = is_plain(raw)
        path = scope["path"] if plain else request_path(raw)
        if not path:
            return await refuse(scope, send, 400, "The path is ambiguous.")
        route = self._routes.find(path)
        if route is None or (self._protected.by_exposure and self._protected.closes(path, route.path)):
            return await refuse(scope, send, 404, "No Exposure serves this path.")
        app = REGISTERED.apps.get(route.handler)
        if app is None and (app := self._configured.get(route.handler)) is None:
            return await refuse(scope, send, 503, "The handler of this path has gone.")

        if not plain:
            scope["raw_path"] = spelled_within(route.path, raw)
            scope["path"] = unquote(scope["raw_path"])
        if self._behind_tls:
            scope["scheme"] = _SECURE[scope["type"]]
        scope["headers"], scope[CALLER_KEY] = headers, route.caller
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            if not self.stopping:  # Else uvicorn would log each request that was cut as a handler's fault.
                raise
        except Exception as error:
            # uvicorn logs it, and answers 500 or else drops the connection.
            error.add_note(f"raised by the handler {route.handler}, at {route.path}")
            raise
        return None
