"""Carries requests to one server."""

import asyncio
import os
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from itertools import count
from socket import gaierror
from typing import Any, NamedTuple

import httpx

from swcctl.controllers.guestidentitygrant.errors import BaoError, Withdrawn
from swcctl.controllers.guestidentitygrant.handshake import diagnose
from swcctl.controllers.guestidentitygrant.replies import LONGEST_COMPLAINT, Reply
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.tls import TlsFiles
from swcctl.sdk.core import Tasks

_FIRST_PAUSE = 0.1


class Request(NamedTuple):
    method: str
    path: str
    body: dict[str, Any] | None = None
    allowed: Callable[[], bool] = lambda: True
    """Asked just before each time that the request is sent."""
    namespaced: bool = True


class Connection:
    """A connection with no proxy and no redirects, since either could send a token elsewhere."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.last_silence: BaoError | None = None
        """The error of the latest request that got no reply."""
        self._files = TlsFiles(server)
        self._pools: dict[ssl.SSLContext, httpx.AsyncHTTPTransport] = {}
        """The connection pools, with the current one last.

        The others are closed when their requests have ended.
        """
        self._in_flight: Counter[ssl.SSLContext] = Counter()

    async def send(self, request: Request, token: str = "") -> Reply:
        """Raises BaoError if there is no reply within the server's `timeout`, and Withdrawn if not allowed.

        It is sent again only after a 429, by which the server says that it did not carry it out.
        """
        paused = 0.0
        for attempt in count(1):
            response = await self._send_once(request, token)
            reply = Reply(self.server, request.method, request.path, token, response)
            paused += (pause := _pause_before_retry(response, attempt))
            if not reply.is_rate_limited or paused > self.server.timeout:
                break
            await asyncio.sleep(pause)
        return reply

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def _send_once(self, request: Request, token: str) -> httpx.Response:
        async with self._pool() as pool:
            if not request.allowed():
                raise Withdrawn
            try:
                async with (
                    asyncio.timeout(self.server.timeout),
                    aclosing(await pool.handle_async_request(self._on_the_wire(request, token))) as response,
                ):
                    await response.aread()
                    return response
            except (OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
                self.last_silence = await self._no_reply(error)
                raise self.last_silence from None

    def _on_the_wire(self, request: Request, token: str) -> httpx.Request:
        headers = {
            "X-Vault-Request": "true",
            "X-Vault-Token": token,
            "X-Vault-Namespace": self.server.namespace_in_use if request.namespaced else "",
        }
        return httpx.Request(
            request.method,
            f"{self.server.address.rstrip('/')}/v1/{request.path}",
            headers={name: value for name, value in headers.items() if value},
            json=request.body,
            extensions={"sni_hostname": self.server.tls.tls_server_name or None},
        )

    @asynccontextmanager
    async def _pool(self) -> AsyncIterator[httpx.AsyncHTTPTransport]:
        """The current pool.

        New certificates get a new one, since an open connection keeps presenting the old.
        """
        context = await self._files.context()
        if context not in self._pools:
            self._pools[context] = httpx.AsyncHTTPTransport(verify=context)
        self._in_flight[context] += 1
        try:
            yield self._pools[context]
        finally:
            self._in_flight -= Counter([context])
            retired = [each for each in list(self._pools)[:-1] if each not in self._in_flight]
            for pool in [self._pools.pop(each) for each in retired]:
                await pool.aclose()

    async def _no_reply(self, error: BaseException) -> BaoError:
        address = self.server.address
        if isinstance(error, TimeoutError):
            return BaoError("unreachable", f"no reply from {address} within {self.server.timeout:g}s")
        cause = _first_cause(error)
        if self.server.is_https and (refusal := await diagnose(self.server, self._files, cause)):
            return refusal
        return BaoError("unreachable", f"no reply from {address}: {_in_words(cause)[:LONGEST_COMPLAINT]}")


def _pause_before_retry(response: httpx.Response, attempt: int) -> float:
    asked = response.headers.get("Retry-After", "")
    return max(float(asked) if asked.isdecimal() else 0, Tasks.backoff(attempt, _FIRST_PAUSE, 1))


def _first_cause(error: BaseException) -> BaseException:
    """The root cause of an error. The errors wrapped around it vary, or say nothing."""
    match error:
        case ssl.SSLError() | OSError(errno=int()):
            return error
        case ExceptionGroup():  # One for each of the host's addresses.
            return _first_cause(error.exceptions[0])
    inner = error.__cause__ or error.__context__
    return _first_cause(inner) if inner else error


def _in_words(error: BaseException) -> str:
    match error:
        case ssl.SSLError() | gaierror():
            return error.strerror or str(error)
        case OSError(errno=int(number)):
            return os.strerror(number)
    return str(error) or "the connection was closed"
