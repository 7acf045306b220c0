"""Paths that ask for authentication, which no other route may serve.

Protection follows from the objects and not from their verdicts. So it holds for an Exposure that has any
other fault, is not yet reconciled, is paused, is not selected, or is left to another controller. While the
manifests are in doubt, a path that was protected stays so, whatever they now say.
"""

import asyncio
import logging
import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from swcctl.controllers.exposurelocal.routes import route_path
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE, ExposureAuth, ServiceAuth
from swcctl.controllers.exposurelocal.typos import intended_path, refuse_stray_auth
from swcctl.sdk.core import Index, Key, Kind, Object, Pending, Shape, Undecodable, View, WorldError

log = logging.getLogger(__name__)

_DOUBT_POLL = 0.25
_PARAMETERS = re.compile(r"[;\x00][^/]*")


class _ExposureSpec(Shape, frozen=True):
    """Only what decides protection, so that no other mistyped field has a say in it."""

    service_ref: str = ""
    auth: ExposureAuth = ExposureAuth()


class _Exposure(Shape, frozen=True):
    spec: _ExposureSpec = _ExposureSpec()


class _ServiceSpec(Shape, frozen=True):
    protocol: Any = ""
    auth: ServiceAuth = ServiceAuth()


class _Service(Shape, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()


def _path_of(exposure: Object) -> str:
    return route_path(intended_path(exposure))


def _service_name(exposure: Object) -> str:
    return exposure.read(_Exposure).spec.service_ref.rpartition("/")[2]


BY_PATH = Index("path", _path_of)
_BY_SERVICE = Index("service", _service_name)


def is_protected(exposure: Object, get: Callable[[Key], Object | None]) -> bool:
    """Whether the Exposure or its Service asks for authentication.

    One that cannot be read counts as asking.
    """
    try:
        own, name = exposure.read(_Exposure).spec, _service_name(exposure)
        referent = get(Key(SERVICE, name, exposure.key.workspace)) if name else None
        service = referent.read(_Service).spec if referent else _ServiceSpec()
        for each in filter(None, (exposure, referent)):
            refuse_stray_auth(each)
    except (Undecodable, WorldError):
        return True
    has_paths = str(service.protocol).strip().lower() not in ("tcp", "ssh")
    return has_paths and any(auth.required or auth.allowed for auth in (own.auth, service.auth))


class ProtectedPaths:
    def __init__(self) -> None:
        self.by_holder: dict[Hashable, str] = {}
        self._by_loose_path: dict[str, dict[Hashable, str]] = {}
        self._longest = 0

    def set(self, holder: Hashable, path: str | None) -> None:
        if before := self.by_holder.pop(holder, None):
            similar = self._by_loose_path[_loosely(before)]
            del similar[holder]
            if not similar:
                del self._by_loose_path[_loosely(before)]
        if path:
            self.by_holder[holder] = self._by_loose_path.setdefault(_loosely(path), {})[holder] = path
            self._longest = max(self._longest, len(_loosely(path)))

    def closes(self, path: str, route: str) -> bool:
        """Whether a request's path is within a protected one that is `route` itself, or lies below it."""
        path, top = _loosely(path)[: self._longest + 1], _loosely(route)
        while len(path) > len(top):
            if path in self._by_loose_path:
                return True
            path = path.rpartition("/")[0]
        return top in self._by_loose_path and route in self._by_loose_path[top].values()


def _loosely(path: str) -> str:
    """The path as the laxest server reads it: in any case, without `;parameters`, and with a backslash for
    `/`.
    """
    if ";" in path or "\\" in path or "\0" in path:
        path = route_path(_PARAMETERS.sub("", path.replace("\\", "/")))
    return path.lower()


class ProtectionWatch:
    """Keeps `paths` in step with the objects. It hears of a change before any request can be served."""

    def __init__(self, view: View, paths: ProtectedPaths) -> None:
        self._view, self._paths = view, paths
        self._asked_for: dict[Key, str] = {}
        """The protected paths, but for those that only wait for the Services to be listed."""
        self._kept: dict[str, str] = {}
        """The paths that stay closed only because the manifests are in doubt, each with the last logged
        reason.
        """
        self._recheck: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        self._unsubscribe = self._view.subscribe(self._on_change)
        self._on_change(EXPOSURE)
        self._on_change(SERVICE)

    def __exit__(self, *_: object) -> None:
        self._unsubscribe()
        if self._recheck:
            self._recheck.cancel()

    def _on_change(self, changed: Key | Kind) -> None:
        if isinstance(changed, Kind):
            if changed == EXPOSURE:
                self._follow_every_workspace()
            exposures = self._view.peek_all(EXPOSURE) if changed == SERVICE else ()
        elif changed.kind == SERVICE:
            where = _BY_SERVICE, changed.name
            exposures = self._view.peek_all(EXPOSURE, workspace=changed.workspace, where=where)
        elif changed.kind == EXPOSURE and (exposure := self._view.peek(changed)):
            exposures = (exposure,)
        else:
            self._protect(changed, None)
            return
        for exposure in exposures:
            self._examine(exposure)

    def _follow_every_workspace(self) -> None:
        """Widen the watch to all workspaces now.

        Left until there is a route, a shard might be gone by then.
        """
        with suppress(Pending, WorldError):
            self._view.list(EXPOSURE, where=(BY_PATH, "/"))

    def _examine(self, exposure: Object) -> None:
        try:
            protected, is_known = is_protected(exposure, self._last_known), True
        except Pending:
            protected, is_known = True, False
        try:
            self._protect(exposure.key, _path_of(exposure) if protected else None, is_known=is_known)
        except Undecodable:
            return  # The path that it last gave stays closed.

    def _protect(self, exposure: Key, path: str | None, *, is_known: bool = True) -> None:
        before = self._asked_for.pop(exposure, None)
        self._paths.set(exposure, path)
        if path and is_known:
            self._asked_for[exposure] = path
        if before and before != path and self._doubt():
            self._kept.setdefault(before, "")
            self._paths.set(before, before)
            self._review_kept()

    def _review_kept(self) -> None:
        if self._recheck:
            self._recheck.cancel()
        doubt = self._doubt()
        for path, logged in list(self._kept.items()):
            if not doubt:
                del self._kept[path]
                self._paths.set(path, None)
                log.info("%s is no longer kept closed", path)
            elif doubt != logged:
                self._kept[path] = doubt
                log.warning("%s stays closed while %s", path, doubt)
        if self._kept:
            self._recheck = asyncio.get_running_loop().call_later(_DOUBT_POLL, self._review_kept)

    def _doubt(self) -> str:
        return self._view.why_incomplete(EXPOSURE) or self._view.why_incomplete(SERVICE)

    def _last_known(self, key: Key) -> Object | None:
        return self._view.peek(key) or self._view.get(key)
