"""Origins, upstreams and addresses to bind. Each `parse` raises ValueError, and repeats no password."""

import re
from ipaddress import IPv6Address, ip_address
from typing import Self
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_LOOPBACK = "127.0.0.1"


class BaseUrl(str):
    """`scheme://host[:port]`, in its one spelling."""

    @classmethod
    def parse(cls, text: str) -> Self:
        scheme, _, rest = text.strip().partition("://")
        scheme, authority = scheme.lower(), rest.removesuffix("/")
        if scheme not in _DEFAULT_PORTS:
            raise ValueError("it must start with http:// or https://")
        if "@" in authority:
            raise ValueError("it must have no credentials")
        if set(authority) & set("/?#"):
            raise ValueError("it must have no path, query or fragment")
        host, port = _split(authority, lowest_port=1)
        return cls(f"{scheme}://{join(host, None if port == _DEFAULT_PORTS[scheme] else port)}")

    @property
    def scheme(self) -> str:
        return self.partition("://")[0]

    @property
    def authority(self) -> str:
        return self.partition("://")[2]

    @property
    def host(self) -> str:
        return urlsplit(self).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self).port or _DEFAULT_PORTS[self.scheme]


class Origin(BaseUrl):
    """Where clients find the Exposures."""

    @classmethod
    def parse(cls, text: str) -> Self:
        origin = super().parse(text if "://" in text else f"https://{text.strip()}")
        local = f".{origin.host}".endswith(".localhost") or _is_loopback(origin.host)
        if origin.scheme == "http" and not local:
            raise ValueError(
                f"http is for localhost and loopback addresses only; use https for {origin.host}"
            )
        return origin

    def is_named_by(self, host_header: str) -> bool:
        try:
            host, port = _split(host_header, lowest_port=1)
        except ValueError:
            return False
        usual = (None, *_DEFAULT_PORTS.values())
        return host == self.host and (port == self.port or (port in usual and self.port in usual))


class Listen(str):
    """`host:port` to bind. Port 0 is any free one."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """A bare port is on loopback, and `:port` on every IPv4 interface."""
        text = text.strip()
        if text.isdecimal():
            text = f"{_LOOPBACK}:{text}"
        host, port = _split(f"0.0.0.0{text}" if text.startswith(":") else text, lowest_port=0)
        if port is None:
            raise ValueError("it must be HOST:PORT, such as 127.0.0.1:8080")
        return cls(join(host, port))

    @classmethod
    def beside(cls, origin: Origin) -> Self:
        """The origin's port, on loopback."""
        return cls(join(origin.host if _is_loopback(origin.host) else _LOOPBACK, origin.port))

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.rpartition(":")
        return host.strip("[]"), int(port)


def join(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def _split(authority: str, lowest_port: int) -> tuple[str, int | None]:
    """The host in lower case, with no trailing dot or brackets, and the port if there is one."""
    parts = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([^:]*))(?::([^:]*))?", authority.lower())
    if parts is None:
        raise ValueError("its host is malformed; write an IPv6 address in brackets")
    literal, name, port = parts.groups()
    host = str(IPv6Address(literal)) if literal else name.removesuffix(".")
    if not literal and not _HOST_NAME.fullmatch(host):
        raise ValueError("its host must be an IP address, or a DNS name in ASCII")
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and lowest_port <= int(port) <= 65535):
        raise ValueError(f"its port must be a number from {lowest_port} to 65535")
    return host, None if port is None else int(port)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False
