"""The transport to a server that is reached through a proxy."""

from functools import cache, partial

import aiohttp
from yarl import URL

from swcctl.worlds.kubernetes.transport import KEEP_ALIVE, Answer, Ask, Route, Transport


class AiohttpTransport(Transport):
    def __init__(self, route: Route) -> None:
        self._route = route
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding",),
        )

    async def send(self, ask: Ask, silence: float) -> Answer:
        route = self._route
        response = await self._session.request(
            ask.method,
            URL(ask.url, encoded=True),
            headers=ask.headers,
            data=ask.content,
            allow_redirects=False,
            timeout=_timeout(route.connect_timeout, silence),
            ssl=route.ssl_context,
            server_hostname=route.server_name,
            proxy=route.proxy,
        )
        close = partial(response.__aexit__, None, None, None)
        retry_after = response.headers.get("Retry-After", "")
        return Answer(response.status, retry_after, response.read, response.content.iter_any, close)

    async def close(self) -> None:
        await self._session.close()


@cache
def _timeout(connect: float, silence: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=connect, sock_connect=connect, sock_read=silence)
