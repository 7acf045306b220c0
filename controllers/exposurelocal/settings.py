"""Settings of the exposurelocal controller."""

import re

import msgspec

from swcctl.controllers.exposurelocal.addresses import BaseUrl, Origin
from swcctl.controllers.exposurelocal.handlers import DEFAULT_HANDLER, checked_id
from swcctl.model.errors import Clash
from swcctl.model.hosts import Listen
from swcctl.model.keys import ROOT
from swcctl.runtime.options import SettingsGroup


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
                raise Clash(f"handlers: {entry.id} is given twice", "handlers", first[entry.id], index)
