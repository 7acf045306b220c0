"""One spelling for a path, whether an Exposure or a request gives it."""

import re
from urllib.parse import quote, unquote_to_bytes

_SAFE = "/!$&'()*+,;=:@"
# Some servers end a segment at a backslash, a semicolon or a control character, and so would see `..` here.
_DISGUISED_PARENT = re.compile(r"[/\\]\.\.[\\;/\x00-\x20]|\\\.\.$")

is_plain = re.compile(rb"(?:/[\w~:@-][\w~:@.-]*+)*+/?").fullmatch
"""Whether a raw path has nothing to decode or resolve, as most have not."""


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


def spelled_within(route: str, path: str, raw: bytes) -> bytes:
    """`path` encoded so that it is inside `route` whether its reader decodes it or not.

    The client's spelling is kept where it can be, since `%2F` and `/` may differ to the handler.
    """
    prefix = _encoded(route.rstrip("/")) + b"/"
    if (raw + b"/").startswith(prefix) and unquote_to_bytes(raw).decode(errors="surrogateescape") == path:
        return quote(raw, safe=_SAFE + "%").encode()
    return _encoded(path)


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
