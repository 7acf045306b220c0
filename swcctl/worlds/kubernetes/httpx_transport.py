"""The transport of commands."""

import httpx

from swcctl.worlds.kubernetes.transport import KEEP_ALIVE, Answer, Ask, Route, Transport, TunnelRefused


class HttpxTransport(Transport):
    def __init__(self, route: Route) -> None:
        self._route = route
        self._shared = self._new_pool()

    async def send(self, ask: Ask, silence: float) -> Answer:
        if ask.headers.get("Connection") != "close":
            return await self._send(self._shared, ask, silence)
        # A second cancellation stops httpx from cleaning up after the first, and a watch would stay open.
        # Closing a whole pool cannot be stopped, so such a connection has one to itself.
        own = self._new_pool()
        try:
            return (await self._send(own, ask, silence))._replace(close=own.aclose)
        except BaseException:
            await own.aclose()
            raise

    async def close(self) -> None:
        await self._shared.aclose()

    def _new_pool(self) -> httpx.AsyncHTTPTransport:
        """A bare transport. A client would add cookies, headers and the environment's settings."""
        tls, url, _ = self._route
        proxy = httpx.Proxy(url, ssl_context=tls if url.startswith("https://") else None) if url else None
        limits = httpx.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE)
        return httpx.AsyncHTTPTransport(verify=tls, proxy=proxy, limits=limits)

    async def _send(self, pool: httpx.AsyncHTTPTransport, ask: Ask, silence: float) -> Answer:
        timeouts = {"timeout": {"connect": self._route.connect_timeout, "read": silence}}
        request = httpx.Request(
            ask.method, ask.url, headers=ask.headers, content=ask.content, extensions=timeouts
        )
        try:
            response = await pool.handle_async_request(request)
        except httpx.ProxyError as error:
            raise TunnelRefused(int(str(error).split()[0])) from error
        return Answer(
            response.status_code,
            response.headers.get_list,
            response.aread,
            response.aiter_bytes,
            response.aclose,
        )
