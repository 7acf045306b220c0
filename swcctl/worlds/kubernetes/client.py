"""The one place that speaks HTTP to an API server.

Only WorldErrors leave it. A request may be sent twice, so every write must carry a precondition.
"""

import asyncio
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec

from swcctl.model.errors import Throttled, Unavailable
from swcctl.model.objects import Json
from swcctl.worlds.kubernetes.credentials import Credentials, Proof
from swcctl.worlds.kubernetes.errors import (
    Action,
    Unauthenticated,
    network_problem,
    refusal,
    sign_in_page,
    web_page,
)
from swcctl.worlds.kubernetes.redirects import MOST_REQUESTS, REDIRECTS, NotFollowed, redirected
from swcctl.worlds.kubernetes.server_warnings import ServerWarnings
from swcctl.worlds.kubernetes.transport import Answer, Ask, Route, Transport

JSON = "application/json"
MAX_RETRIES = 10
NO_ANSWER = 0
"""The status code under which a request that got no answer is counted."""

Params = Mapping[str, str | int]
_SUCCESS = range(200, 300)
_WHO_ARE_YOU = (401, 403, 407, 511)


class _Reply(NamedTuple):
    request: Ask
    """The last one, if there were redirects."""
    answer: Answer
    body: bytes
    """Empty if it is being streamed."""


class Timeouts(msgspec.Struct, frozen=True):
    """Seconds. `reused` and `connect` add up to the longest that an unreachable server can take."""

    connect: float = 4
    reused: float = 5
    """The silence allowed on a kept connection, before a new one is tried."""
    slow: float = 32
    """The silence allowed on that new connection, or from a server that has never answered. kubectl waits as
    long.
    """
    whole: float = 120
    """The limit on one exchange, however steadily its bytes trickle."""
    throttled: float = 30
    """All the waits that one request spends on Retry-After."""
    suspicious: float = 2
    """A read that takes this long may be waiting for an extension server that is down."""
    probe: float = 3
    """The limit on a request that a healthy server answers at once."""
    logs: float = 10
    """The silence allowed from a kubelet, which the server would wait much longer for."""


class _Pools(NamedTuple):
    """The connection pools.

    Neither has a limit: callers bound their own concurrency, and a watch cannot starve a write.
    """

    ssl_context: ssl.SSLContext
    kept: Transport
    single_use: Transport

    async def close(self) -> None:
        await self.kept.close()
        await self.single_use.close()


def for_commands(route: Route) -> Transport:
    from swcctl.worlds.kubernetes.httpx_transport import HttpxTransport

    return HttpxTransport(route)


def for_a_service(route: Route) -> Transport:
    from swcctl.worlds.kubernetes.aiohttp_transport import AiohttpTransport

    return AiohttpTransport(route)


class ApiClient:
    def __init__(
        self,
        credentials: Credentials,
        *,
        timeouts: Timeouts | None = None,
        transport: Callable[[Route], Transport] = for_commands,
    ) -> None:
        self.credentials = credentials
        self.server = credentials.server
        self.requests: Counter[tuple[str, int]] = Counter()
        self.timeouts = timeouts or Timeouts()
        self._transport, self._warnings = transport, ServerWarnings()
        self._pools: list[_Pools] = []
        self._has_answered = False

    async def request(
        self,
        method: str,
        url: str,
        action: Action,
        *,
        params: Params | None = None,
        body: Json | list[Json] | None = None,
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
                return (await self._send(request, action, hidden=hidden)).body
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
        answer = (await self._send(request, action, stream_silence=silence)).answer

        async def chunks() -> AsyncIterator[bytes]:
            try:
                async for chunk in answer.chunks():
                    yield chunk
            except Exception as error:
                raise _unavailable(action, self.server_of(url), error) from error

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
        return _origin(url)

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
        reply = await self._follow(request, action, proof, stream_silence)
        if reply.answer.code == 401 and not _lost_token(request, reply) and self.credentials.refused(proof):
            reply = await self._follow(request, action, await self.credentials.proof(), stream_silence)
        last, answer, body = reply
        self._warnings.show(answer.headers("Warning"), hidden)
        if _is_wanted(answer):
            return reply
        server = self._answerer(request, last)
        if _is_web_page(answer):
            words, code = web_page(body, hidden), answer.code
            # Under other codes, a web page tells of a proxy's own trouble.
            if code in _SUCCESS or code in _WHO_ARE_YOU or (last is not request and code < 500):
                raise sign_in_page(server, action, words, code)
            body = words.encode()
        if answer.code in (401, 403) and _lost_token(request, reply):
            problem = f"credentials are not sent on to another host (HTTP {answer.code})"
            raise Unauthenticated(f"cannot {action} on {server}: {problem}")
        raise refusal(server, action, body, answer.code, answer.header("Retry-After"), hidden)

    async def _follow(self, first: Ask, action: Action, proof: Proof, stream_silence: float | None) -> _Reply:
        """Send a request and follow its redirects."""
        # As with kubectl, a token never travels in the clear.
        if proof.authorization and first.url.startswith("https://"):
            first.headers["Authorization"] = proof.authorization
        pools, request = await self._pools_for(proof.ssl_context), first
        for _ in range(MOST_REQUESTS):
            try:
                reply = await self._deliver(request, pools, stream_silence)
            except Exception as error:
                # A cluster's authority has seldom signed the certificate of whoever signs its users in.
                hint = "" if _host(request) == _host(first) else ". That may be a proxy's sign-in page"
                raise _unavailable(action, self._answerer(first, request), error, hint) from error
            code = reply.answer.code
            if code not in REDIRECTS or not (location := reply.answer.header("Location")):
                return reply
            try:
                request = redirected(request, code, location)
            except NotFollowed as why:
                problem = f"it redirects {why} (HTTP {code})"
                raise Unavailable(f"cannot {action} on {self.server_of(first.url)}: {problem}") from None
        problem = f"stopped after {MOST_REQUESTS} redirects"
        raise Unavailable(f"cannot {action} on {self._answerer(first, request)}: {problem}")

    async def _deliver(self, request: Ask, pools: _Pools, stream_silence: float | None) -> _Reply:
        """Send a request, again on a new connection if a kept one has died unnoticed."""
        timeouts = self.timeouts
        if stream_silence is None:
            if not self._has_answered:
                return await self._exchange(pools.kept, request, timeouts.slow)
            with suppress(Exception):
                return await self._exchange(pools.kept, request, timeouts.reused)
        request.headers["Connection"] = "close"
        silence = stream_silence or timeouts.slow
        return await self._exchange(pools.single_use, request, silence, bool(stream_silence))

    async def _exchange(
        self, transport: Transport, request: Ask, silence: float, streaming: bool = False
    ) -> _Reply:
        body = b""
        try:
            async with asyncio.timeout(self.timeouts.whole):
                answer = await transport.send(request, silence)
                if not (streaming and _is_wanted(answer)):
                    try:
                        body = await answer.read()
                    finally:
                        await answer.close()
        except Exception:
            self.requests[request.method, NO_ANSWER] += 1
            raise
        self.requests[request.method, answer.code] += 1
        self._has_answered = True
        return _Reply(request, answer, body)

    def _answerer(self, first: Ask, last: Ask) -> str:
        """For messages: the server that was asked, and any other to which it sent the request."""
        server, reached = self.server_of(first.url), _origin(last.url)
        return server if reached == _origin(first.url) else f"{server}, which redirects to {reached}"

    async def _pools_for(self, ssl_context: ssl.SSLContext) -> _Pools:
        """The pools for a TLS context.

        A new client certificate gets new ones, and the old stay for requests in flight.
        """
        if self._pools and self._pools[-1].ssl_context is ssl_context:
            return self._pools[-1]
        route = Route(ssl_context, self.credentials.proxy_url, self.timeouts.connect)
        pools = _Pools(ssl_context, self._transport(route), self._transport(route))
        self._pools.append(pools)
        if len(self._pools) > 2:
            await self._pools.pop(0).close()
        return pools


def _origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def _host(request: Ask) -> str | None:
    return urlsplit(request.url).hostname


def _is_wanted(answer: Answer) -> bool:
    return answer.code in _SUCCESS and not _is_web_page(answer)


def _is_web_page(answer: Answer) -> bool:
    """Whether the answer is HTML, which an API server never sends."""
    return answer.header("Content-Type").lower().startswith("text/html")


def _lost_token(first: Ask, reply: _Reply) -> bool:
    return "Authorization" in first.headers and "Authorization" not in reply.request.headers


def _unavailable(action: Action, server: str, error: Exception, hint: str = "") -> Unavailable:
    return Unavailable(f"cannot {action} on {server}: {network_problem(error)}{hint}")


@lru_cache(maxsize=32)
def _query(*params: tuple[str, str | int]) -> str:
    """Encode a query string. Cached, since a controller's writes use only a few."""
    return f"?{urlencode(params)}"
