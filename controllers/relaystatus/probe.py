"""A relay's health check, which also finds the route that its event stream takes."""

import asyncio
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import httpx

from swcctl.controllers.relaystatus.addresses import Resolver, Target
from swcctl.controllers.relaystatus.failures import RelayError, describe

CHECK_TIMEOUT = 4.5
# How long an address may take to accept a connection while others are still to be tried.
_TURN = 1.5


@dataclass(frozen=True)
class Route:
    """A vetted address at which a relay has answered."""

    target: Target
    address: str
    tls: ssl.SSLContext | None


class Probe:
    def __init__(self, allowed: Sequence[str]) -> None:
        self._resolver = Resolver(allowed)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def check(self, url: str) -> tuple[int, Route]:
        """The HTTP status of the health check, and who gave it. Raises RelayError if nobody did."""
        try:
            async with asyncio.timeout(CHECK_TIMEOUT):
                return await self._ask_in_turn(Target.parse(url))
        except Exception as error:
            raise RelayError(describe(error, otherwise="no valid HTTP reply")) from error

    async def _ask_in_turn(self, target: Target) -> tuple[int, Route]:
        addresses = await self._resolver.resolve(target.host)
        tls = self._tls if target.secure else None
        *earlier, last = (Route(target, address, tls) for address in addresses)
        failures: list[Exception] = []
        for route in (*earlier, last):
            try:
                return await _ask(route, connect_timeout=None if route is last else _TURN), route
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failures.append(error)
        # A bad certificate at one address says more than the lack of a listener at another.
        raise next((error for error in failures if describe(error, "").startswith("TLS")), failures[0])


async def _ask(route: Route, connect_timeout: float | None) -> int:
    target = route.target
    request = httpx.Request(
        "GET",
        httpx.URL(
            scheme="https" if target.secure else "http",
            host=route.address,
            port=target.port,
            path=f"{target.path}/xrpc/_health",
        ),
        headers={"Host": target.authority, "User-Agent": "swcctl"},
        extensions={"sni_hostname": target.host, "timeout": {"connect": connect_timeout}},
    )
    # A bare transport follows no redirect, uses no proxy and reads no body. Plain HTTP is given a context
    # that trusts nobody, or the transport would load every root certificate for it.
    async with httpx.AsyncHTTPTransport(verify=route.tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)) as http:
        response = await http.handle_async_request(request)
        await response.aclose()
        return response.status_code
