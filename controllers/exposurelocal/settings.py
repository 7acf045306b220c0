"""The origin at which Exposures are served, and the `[[handlers]]` tables.

Each `parse` raises ValueError, with a message that repeats no password.
"""

import re
from typing import Self
from urllib.parse import urlsplit

import msgspec

from swcctl.controllers.exposurelocal.handlers import DEFAULT_HANDLER, checked_id
from swcctl.model.keys import ROOT
from swcctl.sdk.core import Address, Listen, SettingsGroup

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
        host, port = Address.parse(authority)
        return cls(f"{scheme}://{Address(host, None if port == _DEFAULT_PORTS[scheme] else port)}")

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
        local = f".{origin.host}".endswith(".localhost") or Address(origin.host).is_loopback
        if origin.scheme == "http" and not local:
            raise ValueError(
                f"http is for localhost and loopback addresses only; use https for {origin.host}"
            )
        return origin

    def is_named_by(self, host_header: str) -> bool:
        try:
            host, port = Address.parse(host_header)
        except ValueError:
            return False
        usual = (None, *_DEFAULT_PORTS.values())
        return host == self.host and (port == self.port or (port in usual and self.port in usual))


def listen_beside(origin: Origin) -> Listen:
    """The origin's port, on loopback."""
    return Listen(Address(origin.host if Address(origin.host).is_loopback else "127.0.0.1", origin.port))


class HandlerEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    name: str
    workspace: str = ROOT
    handler: str = DEFAULT_HANDLER
    app: str = ""
    """An ASGI app, as `package.module:attribute`."""
    url: BaseUrl | None = None
    """A server to be a reverse proxy for."""

    def __post_init__(self) -> None:
        checked_id(self.workspace, self.kind, self.name, self.handler)
        if bool(self.app) == bool(self.url):
            raise ValueError("give either app or url")
        if self.app and not re.fullmatch(r"\w[\w.]*:\w[\w.]*", self.app):
            raise ValueError(f"app is {self.app!r}; write it as package.module:attribute")

    @property
    def id(self) -> str:
        return checked_id(self.workspace, self.kind, self.name, self.handler)


class ExposureSettings(SettingsGroup, frozen=True):
    recorded = ("origin",)

    origin: Origin = Origin("http://localhost:8080")
    listen: Listen | None = None
    """By default the origin's port, on loopback."""
    handlers: tuple[HandlerEntry, ...] = ()

    def __post_init__(self) -> None:
        first: dict[str, int] = {}
        for index, entry in enumerate(self.handlers):
            if first.setdefault(entry.id, index) != index:
                raise self.clash(f"handlers: {entry.id} is given twice", "handlers", first[entry.id], index)
