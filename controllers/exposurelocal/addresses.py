"""Origins and upstreams. Each `parse` raises ValueError, and repeats no password."""

from typing import Self
from urllib.parse import urlsplit

from swcctl.model.hosts import LOOPBACK, Listen, is_loopback, join, split_authority

_DEFAULT_PORTS = {"http": 80, "https": 443}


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
        host, port = split_authority(authority, lowest_port=1)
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
        local = f".{origin.host}".endswith(".localhost") or is_loopback(origin.host)
        if origin.scheme == "http" and not local:
            raise ValueError(
                f"http is for localhost and loopback addresses only; use https for {origin.host}"
            )
        return origin

    def is_named_by(self, host_header: str) -> bool:
        try:
            host, port = split_authority(host_header, lowest_port=1)
        except ValueError:
            return False
        usual = (None, *_DEFAULT_PORTS.values())
        return host == self.host and (port == self.port or (port in usual and self.port in usual))


def listen_beside(origin: Origin) -> Listen:
    """The origin's port, on loopback."""
    return Listen(join(origin.host if is_loopback(origin.host) else LOOPBACK, origin.port))
