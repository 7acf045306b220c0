"""What an API server's refusals mean, and the failures to reach it, each as one sentence."""

import os
import re
import ssl
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from swcctl.model.concealment import conceal
from swcctl.model.errors import (
    Conflict,
    Forbidden,
    NotServed,
    Rejected,
    Throttled,
    TooLarge,
    Unavailable,
    WorldError,
)
from swcctl.worlds.kubernetes.transport import TunnelRefused

_MAX_DETAIL = 400
# etcd's refusals come through as internal errors.
_TOO_LARGE = ("request is too large", "message larger than max")
# So does an applied object that does not fit its schema, and a webhook may refuse under any code.
_REFUSED = ("failed to create typed patch object", "failed to convert new object", "denied the request")


class Unauthenticated(WorldError):
    """There are no credentials that the server accepts."""


class NotFound(WorldError):
    """The kind is served, and has no object of that name."""


class Expired(Unavailable):
    """The server cannot go on from that resourceVersion or page. A new list is needed."""


class Action(NamedTuple):
    """What a request does, in RBAC's words."""

    verb: str
    resource: str

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"


class _Cause(msgspec.Struct, frozen=True):
    reason: str = ""


class _Details(msgspec.Struct, frozen=True, rename="camel"):
    name: str = ""
    causes: tuple[_Cause, ...] = ()
    retry_after_seconds: int | None = None


class _Status(msgspec.Struct, frozen=True):
    code: int = 500
    message: str = ""
    details: _Details = _Details()


def refusal(
    server: str,
    action: Action,
    body: bytes,
    code: int | None = None,
    retry_after: str = "",
    hidden: Iterable[str] = (),
) -> WorldError:
    """The error for a failed answer, or without `code` for the Status in a watch's ERROR event.

    It never repeats a text in `hidden`, as an admission webhook might.
    """
    try:
        status = msgspec.json.decode(body, type=_Status)
    except ValueError:
        status = _Status(message=body.decode(errors="replace"))
    code = code or status.code
    said = status.message
    detail = _both_ends(without(hidden, said)) or "no reason given"
    message = f"cannot {action} on {server}: {detail} (HTTP {code})"

    if code == 401:
        return Unauthenticated(f"cannot {action} on {server}: it does not accept the credentials (HTTP 401)")
    if code == 407:
        return Unauthenticated(f"cannot {action} on {server}: {_tunnel_problem(code)}")
    if code == 403:
        return Forbidden(message, action.verb)
    if code >= 404 and code != 429 and any(words in said for words in _REFUSED):
        return Rejected(message)
    if code == 404 and status.details.name:
        return NotFound(message)
    if code == 404:
        return NotServed(f"cannot {action}: {server} does not serve it")
    if code == 409:
        return Conflict(message)
    if code == 410 or any(cause.reason == "ResourceVersionTooLarge" for cause in status.details.causes):
        return Expired(message)
    if code == 413 or (code == 500 and any(words in detail for words in _TOO_LARGE)):
        return TooLarge(message)
    if code == 429 or code >= 500:
        seconds = int(retry_after) if retry_after.isdecimal() else status.details.retry_after_seconds
        return Unavailable(message) if seconds is None else Throttled(message, seconds)
    return Rejected(message) if code >= 400 and code != 408 else Unavailable(message)


def web_page(page: bytes, hidden: Iterable[str]) -> str:
    """Describe an HTML answer. Only its title is shown, since a form may hold tokens."""
    from html import unescape

    found = re.search(rb"<title[^<>]*>([^<]*)</title", page, re.IGNORECASE)
    title = one_line(without(hidden, unescape(found[1].decode(errors="replace")))) if found else ""
    return f'the answer is the web page "{title}"' if title else "the answer is a web page"


def sign_in_page(server: str, action: Action, words: str, code: int) -> WorldError:
    return Unauthenticated(
        f"cannot {action} on {server}: {words} (HTTP {code}), probably a proxy's sign-in page. "
        "Log in to the proxy, or check the kubeconfig's server"
    )


def network_problem(error: BaseException) -> str:
    """Describe a network error in a few words that are the same for every transport."""
    cause: BaseException | None = error
    problem = "the connection was lost"
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return "no answer in time"
        if isinstance(cause, TunnelRefused):
            return _tunnel_problem(cause.code)
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"its TLS certificate is not trusted ({cause.verify_message})"
        if isinstance(cause, ssl.SSLError):
            if reason := getattr(cause, "reason", None):
                problem = f"TLS failed ({reason.lower().replace('_', ' ')})"
        elif isinstance(cause, OSError) and cause.errno:
            problem = (os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)).lower()
        # A name with several addresses has a failure for each.
        cause = (
            cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause.__cause__ or cause.__context__
        )
    return one_line(problem)


def _tunnel_problem(code: int) -> str:
    return f"the proxy {'asks for a login' if code == 407 else 'did not connect'} (HTTP {code})"


def without(hidden: Iterable[str], said: str) -> str:
    """Redact `hidden` from the text.

    Call it before the text is cut, since a partial value is hard to recognise.
    """
    return conceal(conceal(said, list(hidden)))


def _both_ends(text: str) -> str:
    """Shorten a message in the middle, since a server quotes an invalid value first and explains it last."""
    text, half = " ".join(text.split()), _MAX_DETAIL // 2
    return text if len(text) <= _MAX_DETAIL else f"{text[:half]}…{text[-half:]}"


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_DETAIL else text[:_MAX_DETAIL] + "…"
