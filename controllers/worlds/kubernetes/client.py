"""The one place that speaks HTTP to an API server.

Only WorldErrors leave it. A request may be sent twice, so every write must carry a precondition.
"""

import asyncio
import os
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
import msgspec

from controllers.model.errors import Throttled, Unavailable, WorldError
from controllers.model.objects import Json
from controllers.worlds.kubernetes.credentials import Credentials, Proof
from controllers.worlds.kubernetes.errors import Action, one_line, refusal

JSON = "application/json"
MAX_RETRIES = 10
NO_ANSWER = 0
"""The status code under which a request that got no answer is counted."""

Params = Mapping[str, str | int]


@dataclass(frozen=True)
class Timeouts:
    """Seconds. `reused` and `connect` add up to the longest that an unreachable server can take."""

    connect: float = 4
    first: float = 9
    """Silence from a server that has never answered."""
    reused: float = 5
    """Silence on a kept connection, before a new one is tried."""
    slow: float = 30
    """Silence on that new connection."""
    whole: float = 120
    """One exchange, however steadily its bytes trickle."""
    throttled: float = 30
    """All the waits that one request spends on Retry-After."""


class _Pools(NamedTuple):
    """Neither has a limit: callers bound their own concurrency, and a watch can never starve a write."""

    ssl_context: ssl.SSLContext
    kept: httpx.AsyncBaseTransport
    single_use: httpx.AsyncBaseTransport

    async def close(self) -> None:
        await self.kept.aclose()
        await self.single_use.aclose()


class ApiClient:
    def __init__(self, credentials: Credentials, *, busy: bool, timeouts: Timeouts | None = None) -> None:
        """`busy` picks aiohttp, which is slow to import and several times cheaper for each request."""
        self.credentials = credentials
        self.server = credentials.server
        self.requests: Counter[tuple[str, int]] = Counter()
        self._busy = busy
        self._timeouts = timeouts or Timeouts()
        self._pools: list[_Pools] = []
        self._has_answered = False

    async def request(
        self,
        method: str,
        url: str,
        action: Action,
        *,
        params: Params | None = None,
        body: Json | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> bytes:
        """The body of a successful answer. `url` is absolute, or a path under the server's URL."""
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        content = None
        if body is not None:
            headers["Content-Type"] = content_type
            content = msgspec.json.encode(body)
        request = self._build(method, url, params, headers, content)
        retries, waited = 0, 0.0
        while True:
            try:
                return (await self._send(request, action)).content
            except Throttled as error:
                retries, waited = retries + 1, waited + error.seconds
                if retries > MAX_RETRIES or waited > self._timeouts.throttled:
                    raise
                await asyncio.sleep(error.seconds)

    @asynccontextmanager
    async def stream(
        self, url: str, action: Action, *, params: Params, silence: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The chunks of a long answer, which fails after `silence` seconds without one.

        Throttled is raised at once, so that the caller can say that it is not following.
        """
        request = self._build("GET", url, params, {"Accept": JSON}, None)
        response = await self._send(request, action, stream_silence=silence)

        async def chunks() -> AsyncIterator[bytes]:
            with self._translated(request, action):
                async for chunk in response.aiter_raw():
                    yield chunk

        try:
            yield chunks()
        finally:
            await response.aclose()

    async def close(self) -> None:
        while self._pools:
            await self._pools.pop().close()

    def server_of(self, url: str) -> str:
        """How messages name whoever answers `url`."""
        if url.startswith(("/", self.server + "/")):
            return self.server
        return "/".join(url.split("/", 3)[:3])

    def _build(
        self, method: str, url: str, params: Params | None, headers: dict[str, str], content: bytes | None
    ) -> httpx.Request:
        headers["User-Agent"] = "swcctl"
        name = self.credentials.tls_server_name
        # Given `params`, httpx would parse the whole URL a second time.
        query = f"?{urlencode(params)}" if params else ""
        try:
            return httpx.Request(
                method,
                (self.server + url if url.startswith("/") else url) + query,
                headers=headers,
                content=content,
                extensions={"sni_hostname": name} if name else None,
            )
        except httpx.InvalidURL as error:
            raise Unavailable(f"cannot ask {self.server_of(url)}: {error}") from error

    async def _send(
        self, request: httpx.Request, action: Action, stream_silence: float | None = None
    ) -> httpx.Response:
        """A successful answer, with new credentials if the first are refused."""
        proof = await self.credentials.proof()
        response = await self._deliver(request, action, proof, stream_silence)
        if response.status_code == 401 and self.credentials.refused(proof):
            response = await self._deliver(request, action, await self.credentials.proof(), stream_silence)
        if response.is_success:
            return response
        server, retry_after = self.server_of(str(request.url)), response.headers.get("Retry-After", "")
        raise refusal(server, action, response.content, response.status_code, retry_after)

    async def _deliver(
        self, request: httpx.Request, action: Action, proof: Proof, stream_silence: float | None
    ) -> httpx.Response:
        """Any answer, over a new connection if a kept one has died unnoticed."""
        # As with kubectl, a token never travels in the clear.
        if proof.authorization and request.url.scheme == "https":
            request.headers["Authorization"] = proof.authorization
        pools, timeouts = await self._pools_for(proof.ssl_context), self._timeouts
        if stream_silence is None:
            if not self._has_answered:
                return await self._exchange(pools.kept, request, action, timeouts.first)
            with suppress(WorldError):
                return await self._exchange(pools.kept, request, action, timeouts.reused)
        request.headers["Connection"] = "close"
        silence = stream_silence or timeouts.slow
        return await self._exchange(pools.single_use, request, action, silence, bool(stream_silence))

    async def _exchange(
        self,
        transport: httpx.AsyncBaseTransport,
        request: httpx.Request,
        action: Action,
        silence: float,
        streaming: bool = False,
    ) -> httpx.Response:
        request.extensions["timeout"] = {"connect": self._timeouts.connect, "read": silence, "write": silence}
        try:
            with self._translated(request, action):
                async with asyncio.timeout(self._timeouts.whole):
                    # The transport is called directly: redirects and cookies are unwanted, and cost time.
                    response = await transport.handle_async_request(request)
                    if not (streaming and response.is_success):
                        try:
                            await response.aread()
                        finally:
                            await response.aclose()
        except WorldError:
            self.requests[request.method, NO_ANSWER] += 1
            raise
        self.requests[request.method, response.status_code] += 1
        self._has_answered = True
        return response

    @contextmanager
    def _translated(self, request: httpx.Request, action: Action) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Both transports let some errors of their own libraries through.
            server = self.server_of(str(request.url))
            raise Unavailable(f"cannot {action} on {server}: {_network_problem(error)}") from error

    async def _pools_for(self, ssl_context: ssl.SSLContext) -> _Pools:
        """A new client certificate needs new connections. The last pools stay for requests under way."""
        if self._pools and self._pools[-1].ssl_context is ssl_context:
            return self._pools[-1]
        pools = _Pools(ssl_context, self._transport(ssl_context), self._transport(ssl_context))
        self._pools.append(pools)
        if len(self._pools) > 2:
            await self._pools.pop(0).close()
        return pools

    def _transport(self, ssl_context: ssl.SSLContext) -> httpx.AsyncBaseTransport:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=20)
        proxy = httpx.Proxy(self.credentials.proxy_url) if self.credentials.proxy_url else None
        # Through a proxy, the transport of httpx ignores the TLS server name.
        if not self._busy and not (proxy and self.credentials.tls_server_name):
            return httpx.AsyncHTTPTransport(verify=ssl_context, limits=limits, proxy=proxy)
        from httpx_aiohttp import AiohttpTransport

        return AiohttpTransport(verify=ssl_context, limits=limits, proxy=proxy)


def _network_problem(error: BaseException) -> str:
    """The same few words whichever transport failed, taken from the cause that says most."""
    cause: BaseException | None = error
    problem = "the connection was lost"
    while cause is not None:
        if isinstance(cause, httpx.TimeoutException | TimeoutError):
            return "no answer in time"
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"its TLS certificate is not trusted ({cause.verify_message})"
        if isinstance(cause, ssl.SSLError):
            if reason := getattr(cause, "reason", None):
                problem = f"TLS failed ({reason.lower().replace('_', ' ')})"
        elif isinstance(cause, OSError) and cause.errno:
            problem = (os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)).lower()
        elif isinstance(cause, httpx.ProxyError):
            problem = "the proxy did not connect"
        cause = cause.__cause__ or cause.__context__
    return one_line(problem)
