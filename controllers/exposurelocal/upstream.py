"""What the HTTP and WebSocket proxies share: the headers that cross them, and how an upstream fails."""

import asyncio
import json
import os
from collections.abc import Coroutine, Iterable
from socket import gaierror
from ssl import SSLCertVerificationError, SSLError
from typing import Any
from urllib.parse import quote

import msgspec

from swcctl.controllers.exposurelocal.handlers import CALLER_HEADER, CALLER_KEY, Headers, Scope
from swcctl.controllers.exposurelocal.settings import Origin

CONNECT_TIMEOUT = 10.0

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_SET_HERE = frozenset({b"host", b"expect", b"forwarded", b"x-real-ip"})
# Unique to the process, so that a request that loops back here is recognised.
_VIA = f"1.1 swcctl-{os.urandom(4).hex()}"


class Unreachable(Exception):
    """The upstream gave no usable answer, and the client has been sent nothing yet."""


def in_brief(error: Exception) -> str:
    """The error in a few words. A library's message may quote a URL or a header, which can hold a token."""
    if isinstance(error, SSLCertVerificationError):
        return "its certificate is not trusted"
    if isinstance(error, gaierror):
        return "its host name does not resolve"
    number = error.errno if isinstance(error, OSError) and not isinstance(error, SSLError) else None
    return os.strerror(number) if number and number > 0 else type(error).__name__


def request_target(scope: Scope) -> str:
    """The path and query, with anything that may not be in a request line encoded."""
    query = quote(scope["query_string"], safe="%/?!$&'()*+,;=:@[]{}|^`\\\"<>")
    path: str = scope["raw_path"].decode()
    return f"{path}?{query}" if query else path


async def until_first_ends(*work: Coroutine[Any, Any, None]) -> None:
    """Run these together until one ends. Cancel the rest, and raise what that one raised."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Names in lower case, without the hop-by-hop headers, or those that Connection names."""
    lowered = [(name.lower(), value) for name, value in headers]
    named = b",".join(value for name, value in lowered if name == b"connection").lower().split(b",")
    dropped = _HOP_BY_HOP.union(name.strip() for name in named)
    return [(name, value) for name, value in lowered if name not in dropped]


def for_client(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """An upstream's response headers. uvicorn adds a Date of its own."""
    return [(name, value) for name, value in end_to_end(headers) if name != b"date"]


def for_upstream(scope: Scope, origin: Origin) -> Headers:
    """A request's headers without Host. Forwarding headers are set here, since a client could forge them."""
    headers = end_to_end(scope["headers"])
    # swcctl speaks no TLS, so an https origin has a proxy in front, which alone saw the client.
    chain = [value for name, value in headers if name == b"x-forwarded-for" and origin.scheme == "https"]
    peer = scope["client"][0] if scope["client"] else "unknown"
    return [
        *(header for header in headers if not _is_set_here(header[0].replace(b"_", b"-"))),
        (b"x-forwarded-for", b", ".join([*chain, peer.encode()])),
        (b"x-forwarded-host", origin.authority.encode()),
        (b"x-forwarded-proto", origin.scheme.encode()),
        (b"via", _VIA.encode()),
        (CALLER_HEADER, json.dumps(msgspec.to_builtins(scope[CALLER_KEY])).encode()),
    ]


def has_looped(scope: Scope) -> bool:
    return any(name == b"via" and _VIA.encode() in value for name, value in scope["headers"])


def _is_set_here(name: bytes) -> bool:
    return name in _SET_HERE or name.startswith(b"x-forwarded-")
