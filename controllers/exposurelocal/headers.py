"""Which headers cross the reverse proxy, and which it adds."""

import json
import secrets
from collections.abc import Iterable

import msgspec

from swcctl.controllers.exposurelocal.addresses import Origin
from swcctl.controllers.exposurelocal.asgi import CALLER_HEADER, CALLER_KEY, Headers, Scope

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_SET_HERE = frozenset({b"host", b"expect", b"forwarded", b"x-real-ip"})
# Unique to the process, so that a request that comes round again is known.
_VIA = f"1.1 swcctl-{secrets.token_hex(4)}"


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
    """A request's headers, without Host, and with the truth in place of what it says of its own route."""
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
