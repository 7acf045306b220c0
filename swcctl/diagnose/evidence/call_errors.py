"""What clients print when a call fails: the runtimes' own errors, and those of common servers."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from swcctl.diagnose.evidence.addresses import HOST, Address, address_of, addresses_in
from swcctl.diagnose.evidence.log_lines import deciding_line, plain, quoted
from swcctl.model.times import parse_time


class Error(Enum):
    OVERLOADED = auto()
    LOGIN = auto()
    UNRESOLVED = auto()
    REFUSED = auto()
    SERVER = auto()
    """The server answers with an error."""
    UNANSWERED = auto()


_STATUS = r"(?:status(?: ?code)?|HTTP(?:/[\d.]+)?(?: error)?|returned|responded with)\W{1,3}"
_ERRORS = tuple(
    (error, protocol, re.compile(pattern, re.IGNORECASE))
    for error, protocol, pattern in (
        (Error.OVERLOADED, "postgres", r"too many clients already|remaining connection slots are reserved"),
        (Error.OVERLOADED, "postgres", r"too many connections for (?:role|database)|max_client_conn\)"),
        (Error.OVERLOADED, "redis", r"max number of clients reached"),
        (Error.OVERLOADED, "mongodb", r"too many open connections"),
        (Error.OVERLOADED, "amqp", r"connection limit \(\d+\) is reached|reached connection limit"),
        (Error.OVERLOADED, "mysql", r"too many connections|ER_CON_COUNT_ERROR|max_user_connections"),
        (Error.OVERLOADED, "", rf"{_STATUS}429\b|\b429 (?:Client Error: )?Too Many Requests"),
        (Error.LOGIN, "mysql", r"Access denied for user|ER_ACCESS_DENIED_ERROR"),
        (
            Error.LOGIN,
            "postgres",
            r"password authentication failed|no pg_hba\.conf entry|no password supplied",
        ),
        (Error.LOGIN, "postgres", r"FATAL: +role \S+ does not exist"),
        (Error.LOGIN, "redis", r"WRONGPASS|NOAUTH |ERR invalid password|invalid username-password pair"),
        (
            Error.LOGIN,
            "redis",
            r"called without any password configured|AuthenticationError: Authentication req",
        ),
        (Error.LOGIN, "mongodb", r"command \w+ requires authentication"),
        (
            Error.LOGIN,
            "",
            r"Login failed for user|SASL ?authentication ?(?:failed|exception)|Authorization Violation",
        ),
        (Error.LOGIN, "mongodb", r"Mongo\w+: (?:bad auth|Authentication failed)|MongoSecurityException"),
        (Error.LOGIN, "mongodb", r"\(AuthenticationFailed\)|codeName\W+AuthenticationFailed"),
        (
            Error.LOGIN,
            "amqp",
            r"ACCESS[_-]REFUSED\W+(?:- )?Login was refused|username or password not allowed",
        ),
        (Error.LOGIN, "", rf"{_STATUS}401\b|\b401 (?:Client Error: )?Unauthorized|code = Unauthenticated"),
        (Error.UNRESOLVED, "", r"\blookup \S+(?: on \S+)?: |no such host|UnknownHostException|getaddrinfo"),
        (Error.UNRESOLVED, "", r"Name or service not known|failure in name resolution|Name does not resolve"),
        (
            Error.UNRESOLVED,
            "",
            r"(?:could not|can't|failed to|unable to) (?:resolve|translate) (?:host|'|address)",
        ),
        (
            Error.UNRESOLVED,
            "",
            r"bad address '|NXDOMAIN|host not found in upstream|Unknown (?:MySQL )?server host",
        ),
        (
            Error.UNRESOLVED,
            "",
            r"No address associated with hostname|\[Errno -3\] Try again|UnresolvedAddressEx",
        ),
        (Error.UNRESOLVED, "", r"(?:DNS|name) resolution failed|produced zero addresses"),
        (Error.REFUSED, "", r"connection refused|ECONNREFUSED|actively refused|Can't connect to .* \(111\)"),
        (
            Error.SERVER,
            "",
            rf"{_STATUS}50[0234]\b|\b50[0234] (?:Server Error|Service Unav|Bad Gate|Internal)",
        ),
        (Error.UNANSWERED, "", r"i/o timeout|deadline[ _]exceeded|timed out|ETIMEDOUT|Connect\w*Timeout"),
        (Error.UNANSWERED, "", r"no route to host|EHOSTUNREACH|network is unreachable|connection reset"),
        (
            Error.UNANSWERED,
            "",
            r"code = Unavailable|\bUNAVAILABLE:|UnableToConnect|Communications link failure",
        ),
        (
            Error.UNANSWERED,
            "",
            r"(?:failed|unable|could not|couldn't|cannot|can't) (?:to )?(?:connect|reach)",
        ),
        (Error.UNANSWERED, "", r"\bwaiting for\b|no response|no healthy upstream"),
    )
)
_UNRESOLVED_HOSTS = tuple(
    re.compile(rf"{before}{HOST}")
    for before in (
        r"\blookup ",
        r"UnknownHostException: (?:[Ff]ailed to resolve ')?",
        r"(?:ENOTFOUND|EAI_AGAIN|can't find|resolve host:|resolution failed for(?: target)?(?: dns:/*+)?) ?",
        r"(?:host name|resolve|bad address|server host|in upstream) \\?[\"']",
    )
)
_CLIENTS = {
    "mysql": re.compile(r"(?i)mysql|mariadb|Communications link failure"),
    "postgres": re.compile(r"(?i)postgres|psycopg|npgsql|asyncpg|\bpq: |PG::"),
    "redis": re.compile(r"(?i)redis|jedis|lettuce"),
    "mongodb": re.compile(r"(?i)mongo"),
    "amqp": re.compile(r"(?i)amqp|rabbit|\bpika\b"),
}
TELEMETRY = re.compile(
    r"(?i)\botel|otlp|opentelemetry|jaeger|zipkin|statsd|tracing|export\w* (?:span|trace|metric)"
)
"""Matches telemetry errors, which programs log all the time and work without."""
_FRAME = re.compile(r"\s+(?:at |from |File \"|\.\.\. )")
_GIVES_UP = re.compile(r"(?i)connect|reach|unavailable|g[ia]v\w+ up|retr(?:y|ies)|attempts|timed? ?out")
_RECOVERED = re.compile(
    r"(?i)(?<!not )\b(?:re)?connected\b|connection (?:re-?)?established|successfully (?:connected|acquired)"
)
_TIME = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,]\d+)?(Z|[+-]\d\d:\d\d)?")
_KLOGS_TIME = re.compile(r"[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d)")
_VARYING = re.compile(r"[\da-f]{8,}+|\d++")
_LAST_LINES, _CONTEXT, _MOST, _THE_END = 30, 5, 5, 2
_LATELY = timedelta(minutes=10)


class Failure(NamedTuple):
    error: Error
    protocol: str
    """Empty if the error does not show it."""
    addresses: Sequence[Address]
    """Everything in the line that looks like an address, or only the name that did not resolve."""
    line: str


def failures_in(lines: Sequence[str]) -> list[Failure]:
    """The failed calls in a log, latest first and vague ones last.

    Failures before a successful call are ignored.
    """
    said = [line for line in map(plain, lines) if not _FRAME.match(line)][-_LAST_LINES:]
    found: dict[Hashable, Failure] = {}
    for at in reversed(range(len(said))):
        if failure := _failure(said[at], said[max(at - _CONTEXT, 0) : at]):
            found.setdefault(failure.addresses[0] if failure.addresses else failure.error, failure)
        elif _RECOVERED.search(said[at]):
            break
    return sorted(found.values(), key=lambda each: each.error is Error.UNANSWERED)[:_MOST]


def last_report(lines: Sequence[str]) -> Sequence[str]:
    """The lines that explain why a program ended.

    An earlier failure that it survived counts only if it gave up.
    """
    last = deciding_line(lines)
    if not last or is_of_a_call(last):
        return lines
    return lines[max((at for at, line in enumerate(lines) if quoted(plain(line)) == last), default=0) :]


def still_so(lines: Sequence[str], now: datetime | None) -> Sequence[str]:
    """A ready container's current complaints: lines of the last ten minutes that repeat, or
    that end the log.
    """
    old = (at for at in reversed(range(len(lines))) if now and _is_old(lines[at], now))
    lines = lines[next(old, -1) + 1 :]
    gists = [_VARYING.sub("", plain(line)) for line in lines]
    counts = Counter(gists)
    return [line for at, line in enumerate(lines) if counts[gists[at]] > 1 or len(lines) - at <= _THE_END]


def is_of_a_call(line: str) -> bool:
    return _GIVES_UP.search(line) is not None


def protocol_of(text: str) -> str:
    return next((name for name, pattern in _CLIENTS.items() if pattern.search(text)), "")


def _failure(line: str, before: Sequence[str]) -> Failure | None:
    error, protocol = next(((e, p) for e, p, pattern in _ERRORS if pattern.search(line)), (None, ""))
    if error is None:
        return None
    addresses = list(_unresolved(line))[:1] if error is Error.UNRESOLVED else []
    addresses = addresses or addresses_in(line)
    # The root of a chain of exceptions seldom says what was called. Those that wrap it do.
    for wrapper in reversed(before) if re.match(r"\s*(?:Caused by:|--->)", line) else ():
        addresses, protocol = addresses or addresses_in(wrapper), protocol or protocol_of(wrapper)
    return Failure(error, protocol or protocol_of(line), addresses, quoted(line))


def _unresolved(line: str) -> Iterator[Address]:
    for pattern in _UNRESOLVED_HOSTS:
        if (said := pattern.search(line)) and (address := address_of(said["host"])):
            yield address


def _is_old(line: str, now: datetime) -> bool:
    if said := _KLOGS_TIME.match(line):
        written = parse_time(f"{now.year}-{said[1]}-{said[2]}T{said[3]}Z")
    elif said := _TIME.search(line):
        written = parse_time(f"{said[1]}-{said[2]}-{said[3]}T{said[4]}{said[5] or 'Z'}")
    else:
        return False
    return written is not None and now - written > _LATELY
