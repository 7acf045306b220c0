"""The table of routes, and the one spelling that a path has, whether an Exposure or a request gives it."""

import re
from urllib.parse import quote, unquote_to_bytes

import msgspec

from swcctl.controllers.socialweb import Ref
from swcctl.sdk.core import Key

_SAFE = "/!$&'()*+,;=:@"
_AS_SENT = _SAFE + '%[]{}|^`"<>'
_SEGMENTS = re.compile(rb"(/|%2[fF])((?:(?!%2[fF])[^/])*+)").findall
# Some servers end a segment at a backslash, a semicolon or a control character, and so would see `..` here.
_DISGUISED_PARENT = re.compile(r"[/\\]\.\.[\\;/\x00-\x20]|\\\.\.$")

is_plain = re.compile(rb"(?:/[\w~:@-][\w~:@.-]*+)*+/?").fullmatch
"""Whether a raw path has nothing to decode or resolve, as is usual."""


class Route(msgspec.Struct, frozen=True, gc=False):
    """The effect of a Ready Exposure."""

    path: str
    handler: str
    caller: Ref


class Routes:
    def __init__(self) -> None:
        self._served: dict[str, Route] = {}
        self._claims: dict[str, dict[Key, Route]] = {}
        """While a path passes from one Exposure to another, both claim it. The later claim is served."""
        self._longest = 0

    def add(self, key: Key, route: Route) -> None:
        self._claims.setdefault(route.path, {})[key] = self._served[route.path] = route
        self._longest = max(self._longest, len(route.path))

    def withdraw(self, key: Key, route: Route) -> None:
        claims = self._claims[route.path]
        del claims[key]
        if claims:
            self._served[route.path] = next(reversed(claims.values()))
        else:
            del self._claims[route.path], self._served[route.path]

    def find(self, path: str) -> Route | None:
        """The longest route that holds a resolved path: one dictionary lookup for each of its segments."""
        # Segments beyond every route's end cannot match, and a client may send thousands.
        path = path[: self._longest + 1]
        while path:
            if route := self._served.get(path):
                return route
            path = path.rpartition("/")[0]
        return self._served.get("/")


def route_path(text: str) -> str:
    return _resolved(text.strip())


def url_path(route: str) -> str | None:
    """What a URL must say to reach the route, blank for `/`. None if every such request is refused."""
    encoded = _encoded(route)
    return encoded.decode().rstrip("/") if request_path(encoded) else None


def request_path(raw: bytes) -> str | None:
    """Decoded and resolved, with its trailing slash if any. None if servers would disagree on its meaning."""
    decoded = unquote_to_bytes(raw).decode(errors="surrogateescape")
    path = _resolved(decoded)
    if not raw.startswith(b"/") or _DISGUISED_PARENT.search(path):
        return None
    return f"{path}/" if path != "/" and decoded.endswith(("/", "/.", "/..")) else path


def spelled_within(route: str, raw: bytes) -> bytes:
    """A request's path as it was sent, but inside `route` whether or not its reader decodes or resolves it.

    So dot segments are resolved, and the route's own part has its one spelling. The rest is the client's,
    since `%2F`, `//` and `/` may all differ to the handler.
    """
    kept: list[tuple[bytes, bytes]] = []
    name = b""
    for slash, segment in _SEGMENTS(raw):
        name = unquote_to_bytes(segment)
        if name == b"..":
            while kept and not kept.pop()[1]:
                pass
        elif name != b".":
            kept.append((slash, segment))
    if name in (b".", b".."):
        kept.append((b"/", b""))
    prefix = _encoded(route.rstrip("/"))
    ends = [0, *(index + 1 for index, (_, segment) in enumerate(kept) if segment)]
    below = kept[ends[prefix.count(b"/")] :]
    if below:
        below[0] = b"/", below[0][1]
    rest = quote(b"".join(slash + segment for slash, segment in below), safe=_AS_SENT).encode()
    # A URL parser takes what follows a leading `//` for a host.
    return b"/" + (prefix + rest).lstrip(b"/")


def _encoded(path: str) -> bytes:
    return quote(path, safe=_SAFE, errors="surrogateescape").encode()


def _resolved(path: str) -> str:
    segments: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    return "/" + "/".join(segments)
