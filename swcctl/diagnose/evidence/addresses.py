"""Hosts and ports, as settings and log lines write them. They are only text: nothing is ever dialled."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PORTS = {
    "mysql": 3306,
    "postgres": 5432,
    "redis": 6379,
    "mongodb": 27017,
    "amqp": 5672,
    "http": 80,
    "https": 443,
}
"""Each protocol's default port."""
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "ws": "http", "wss": "https"}
_LOWEST_PORT = 50
"""Below this, `redis:7` is an image."""

HOST = r"(?P<host>[A-Za-z0-9][\w.-]{0,252}+)"
_PORT = r"(?P<port>\d{1,5}+)"
_URL = re.compile(
    r"(?<![\w+.-])(?P<scheme>[a-z][a-z0-9]{0,15}+)(?:\+\w{1,16}+)?+://(?:[^\s/\"']{0,512}@)?+"
    r"(?P<hosts>[\w.:,${}()%-]{1,2048}+)"
)
_IN_A_URL = re.compile(rf"{HOST}(?::{_PORT})?+[:)]?")


def _form(pattern: str, *marks: str) -> tuple[re.Pattern[str], tuple[str, ...]]:
    """A pattern, with substrings of which every match has one. Searching for those first is far faster."""
    return re.compile(pattern), marks


_FORMS = (
    _form(rf"(?:(?<![\w.:/$-])|(?<=:///)|(?<=\w/)(?=\d++\.)|(?<=ipv4:)){HOST}:{_PORT}(?![\w-]|\.\d)", ":"),
    # Keyword DSNs, and the errors of Python's clients.
    _form(
        rf"(?i)\b(?:host|server|data source)=(?:tcp:)?'?{HOST}'?(?:(?:,|.{{0,120}}?\bport=){_PORT})?",
        *("host=", "server=", "data source="),
    ),
    _form(
        rf"(?:server at|server on|connect to|host) \\?[\"']?{HOST}\\?[\"']?(?: \([\d.]++\))?,? port {_PORT}",
        " port ",
    ),
    _form(rf"(?:server at|server on) \\?[\"']{HOST}\\?[\"']", "server "),
    # Init containers often wait for a server with `nc`.
    _form(rf"\bnc(?: -[a-z]++ ?\d*+){{1,4}} {HOST} {_PORT}", "nc -"),
    _form(
        rf"\b(?:nslookup|getent hosts|(?:pg_isready|mysqladmin ping|redis-cli) -h) {HOST}(?: -[pP] {_PORT})?",
        *("nslookup ", "getent ", " -h "),
    ),
)
_IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")


class Address(NamedTuple):
    host: str
    written_port: int | None = None
    protocol: str = ""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def port(self) -> int | None:
        return self.written_port or PORTS.get(self.protocol)

    @property
    def is_ip(self) -> bool:
        return _IP.fullmatch(self.host) is not None

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "0.0.0.0") or (self.is_ip and self.host.startswith("127."))


def addresses_in(text: str) -> list[Address]:
    """The distinct addresses in the text. A host that also appears with a port is not listed without one."""
    found = dict.fromkeys(_candidates(text))
    with_a_port = {each.host for each in found if each.port}
    return [each for each in found if each.port or each.host not in with_a_port]


def address_of(host: str, port: str | None = None, protocol: str = "") -> Address | None:
    """An Address, or None for text that only looks like one, such as a time of day."""
    address = Address(host.lower().rstrip("."), int(port) if port else None, protocol)
    is_a_host = address.is_ip or (re.fullmatch(HOST, host) and any(map(str.isalpha, host)))
    is_a_port = not port or (1 if protocol else _LOWEST_PORT) <= int(port) < 2**16
    return address if is_a_host and is_a_port else None


def _candidates(text: str) -> Iterator[Address]:
    urls = list(_URL.finditer(text)) if "://" in text else []
    for url in urls:
        protocol = _ALIASES.get(url["scheme"], url["scheme"])
        for found in filter(None, map(_IN_A_URL.fullmatch, url["hosts"].split(","))):
            # A bucket is no host, and an SRV record gives its own port.
            is_a_server = found["port"] or (protocol in PORTS and "+srv:" not in url[0])
            if is_a_server and (address := address_of(found["host"], found["port"], protocol)):
                yield address
    rest = _URL.sub(" ", text) if urls else text
    lowered = rest.lower()
    for form, marks in _FORMS:
        for found in form.finditer(rest) if any(mark in lowered for mark in marks) else ():
            if address := address_of(found["host"], found.groupdict().get("port")):
                yield address
