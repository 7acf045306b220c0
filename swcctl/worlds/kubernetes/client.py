"""The one place that speaks HTTP to an API server.

Only WorldErrors leave it. A request may be sent twice, so every write must carry a precondition.
"""

import asyncio
import os
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from swcctl.model.errors import Throttled, Unavailable, WorldError
from swcctl.model.objects import Json
from swcctl.worlds.kubernetes.credentials import Credentials, Proof
from swcctl.worlds.kubernetes.direct_transport import DirectTransport
from swcctl.worlds.kubernetes.errors import Action, one_line, refusal
from swcctl.worlds.kubernetes.transport import Answer, Ask, Route, Transport

JSON = "application/json"
MAX_RETRIES = 10
NO_ANSWER = 0
"""The status code under which a request that got no answer is counted."""

Params = Mapping[str, str | int]
_Reply = tuple[Answer, bytes]
"""With its body, unless that is being streamed."""
_SUCCESS = range(200, 300)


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
    suspicious: float = 2
    """A read that takes this long may be waiting for an extension server that is down."""
    probe: float = 3
    """A question that a sound server answers at once."""
    logs: float = 10
    """Silence from a kubelet, which the server would wait much longer for."""


class _Pools(NamedTuple):
    """Neither has a limit: callers bound their own concurrency, and a watch can never starve a write."""

    ssl_context: ssl.SSLContext
    kept: Transport
    single_use: Transport

    async def close(self) -> None:
        await self.kept.close()
        await self.single_use.close()


class ApiClient:
    def __init__(self, credentials: Credentials, *, timeouts: Timeouts | None = None) -> None:
        self.credentials = credentials
        self.server = credentials.server
        self.requests: Counter[tuple[str, int]] = Counter()
        self.timeouts = timeouts or Timeouts()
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
        hidden: Collection[str] = (),
    ) -> bytes:
        """The body of a successful answer. `url` is absolute, or a path under the server's URL.

        An error leaves out the texts in `hidden`.
        """
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        content = None
        if body is not None:
            headers["Content-Type"] = content_type
            content = msgspec.json.encode(body)
        request = self._build(method, url, params, headers, content)
        retries, waited = 0, 0.0
        while True:
            try:
                return (await self._send(request, action, hidden=hidden))[1]
            except Throttled as error:
                retries, waited = retries + 1, waited + error.seconds
                if retries > MAX_RETRIES or waited > self.timeouts.throttled:
                    raise
                await asyncio.sleep(error.seconds)

    async def get_once(
        self, url: str, action: Action, *, silence: float, params: Params | None = None
    ) -> bytes:
        """One try, on a new connection, so that silence is the server's and not that of a dead link."""
        async with self.stream(url, action, params=params or {}, silence=silence) as chunks:
            return b"".join([chunk async for chunk in chunks])

    @asynccontextmanager
    async def stream(
        self, url: str, action: Action, *, params: Params, silence: float, accept: str = JSON
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The chunks of a long answer, which fails after `silence` seconds without one.

        Throttled is raised at once, so that the caller can say that it is not following.
        """
        request = self._build("GET", url, params, {"Accept": accept}, None)
        answer, _ = await self._send(request, action, stream_silence=silence)

        async def chunks() -> AsyncIterator[bytes]:
            try:
                async for chunk in answer.chunks():
                    yield chunk
            except Exception as error:
                raise self._unavailable(request, action, error) from error

        try:
            yield chunks()
        finally:
            await answer.close()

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
    ) -> Ask:
        headers["User-Agent"] = "swcctl"
        query = _query(*params.items()) if params else ""
        return Ask(method, (self.server + url if url.startswith("/") else url) + query, headers, content)

    async def _send(
        self, request: Ask, action: Action, stream_silence: float | None = None, hidden: Collection[str] = ()
    ) -> _Reply:
        """A successful answer, with new credentials if the first are refused."""
        proof = await self.credentials.proof()
        answer, body = await self._deliver(request, action, proof, stream_silence)
        if answer.code == 401 and self.credentials.refused(proof):
            answer, body = await self._deliver(
                request, action, await self.credentials.proof(), stream_silence
            )
        if answer.code in _SUCCESS:
            return answer, body
        raise refusal(self.server_of(request.url), action, body, answer.code, answer.retry_after, hidden)

    async def _deliver(
        self, request: Ask, action: Action, proof: Proof, stream_silence: float | None
    ) -> _Reply:
        """Any answer, over a new connection if a kept one has died unnoticed."""
        # As with kubectl, a token never travels in the clear.
        if proof.authorization and request.url.startswith("https://"):
            request.headers["Authorization"] = proof.authorization
        pools, timeouts = await self._pools_for(proof.ssl_context), self.timeouts
        if stream_silence is None:
            if not self._has_answered:
                return await self._exchange(pools.kept, request, action, timeouts.first)
            with suppress(WorldError):
                return await self._exchange(pools.kept, request, action, timeouts.reused)
        request.headers["Connection"] = "close"
        silence = stream_silence or timeouts.slow
        return await self._exchange(pools.single_use, request, action, silence, bool(stream_silence))

    async def _exchange(
        self, transport: Transport, request: Ask, action: Action, silence: float, streaming: bool = False
    ) -> _Reply:
        body = b""
        try:
            async with asyncio.timeout(self.timeouts.whole):
                answer = await transport.send(request, silence)
                if not (streaming and answer.code in _SUCCESS):
                    try:
                        body = await answer.read()
                    finally:
                        await answer.close()
        except Exception as error:
            self.requests[request.method, NO_ANSWER] += 1
            raise self._unavailable(request, action, error) from error
        self.requests[request.method, answer.code] += 1
        self._has_answered = True
        return answer, body

    def _unavailable(self, request: Ask, action: Action, error: Exception) -> Unavailable:
        return Unavailable(f"cannot {action} on {self.server_of(request.url)}: {_network_problem(error)}")

    async def _pools_for(self, ssl_context: ssl.SSLContext) -> _Pools:
        """A new client certificate needs new connections. The last pools stay for requests under way."""
        if self._pools and self._pools[-1].ssl_context is ssl_context:
            return self._pools[-1]
        credentials = self.credentials
        route = Route(ssl_context, credentials.tls_server_name, credentials.proxy_url, self.timeouts.connect)
        pools = _Pools(ssl_context, _transport_for(route), _transport_for(route))
        self._pools.append(pools)
        if len(self._pools) > 2:
            await self._pools.pop(0).close()
        return pools


def _transport_for(route: Route) -> Transport:
    if not route.proxy:
        return DirectTransport(route)
    from swcctl.worlds.kubernetes.aiohttp_transport import AiohttpTransport

    return AiohttpTransport(route)


@lru_cache(maxsize=32)
def _query(*params: tuple[str, str | int]) -> str:
    """Each of a controller's writes has one of a few."""
    return f"?{urlencode(params)}"


def _network_problem(error: BaseException) -> str:
    """The same few words whichever transport failed, taken from the cause that says most."""
    cause: BaseException | None = error
    problem = "the connection was lost"
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return "no answer in time"
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"its TLS certificate is not trusted ({cause.verify_message})"
        if isinstance(cause, ssl.SSLError):
            if reason := getattr(cause, "reason", None):
                problem = f"TLS failed ({reason.lower().replace('_', ' ')})"
        elif isinstance(cause, OSError) and cause.errno:
            problem = (os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)).lower()
        elif "Proxy" in type(cause).__name__:
            problem = "the proxy did not connect"
        cause = cause.__cause__ or cause.__context__
    return one_line(problem)
