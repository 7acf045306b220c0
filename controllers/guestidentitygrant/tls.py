"""The TLS context for a server, which follows its certificate files as they are rewritten."""

import asyncio
import logging
import ssl
import time
from contextlib import suppress
from pathlib import Path

import httpx

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.settings import Server, Tls

log = logging.getLogger(__name__)

REWRITE_SECONDS = 1.0
"""Unusable files that changed this recently are taken to be in the middle of a rewrite."""


class TlsFiles:
    def __init__(self, server: Server) -> None:
        self._server, self._tls = server, server.tls
        named = (self._tls.ca_cert, self._tls.ca_path, self._tls.client_cert, self._tls.client_key)
        self._paths = [Path(each) for each in named if each]
        self._context: ssl.SSLContext | None = None
        self._version: list[object] | None = None
        self._warned = False
        self.problem: BaoError | None = None
        """Why the files cannot be used as they are now."""

    async def context(self) -> ssl.SSLContext:
        """The context from the last usable version of the files. It is the same object until they change."""
        self._reload()
        patience = time.monotonic() + REWRITE_SECONDS
        while not self._context and self._changed_just_now() and time.monotonic() < patience:
            await asyncio.sleep(0.05)
            self._reload()
        if not self._context:
            assert self.problem
            raise self.problem.again()
        if self.problem and not self._warned and not self._changed_just_now():
            self._warned = True
            log.warning("%s; swcctl goes on with the files as they were before", self.problem)
        return self._context

    def _reload(self) -> None:
        version = [_version(path) for path in self._paths]
        if version != self._version:
            self._version, self._warned = version, False
            try:
                self._context, self.problem = self._load(), None
            except BaoError as error:
                self.problem = error

    def _load(self) -> ssl.SSLContext:
        if not self._server.is_https:  # Given no context, httpx would load every root certificate.
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority = self._tls.ca_cert or self._tls.ca_path
        context = _trusting(Path(authority)) if authority else httpx.create_ssl_context(trust_env=False)
        if self._tls.client_cert or self._tls.client_key or self._server.logs_in:
            _present(context, self._tls)
        return context

    def _changed_just_now(self) -> bool:
        for path in self._paths:
            with suppress(OSError):
                if abs(time.time() - path.stat().st_mtime) < REWRITE_SECONDS:
                    return True
        return False


def _version(path: Path) -> object:
    """A value that changes with the file.

    It includes the content, since two writes can share a modification time.
    """
    try:
        if path.is_dir():
            return [(each, each.stat().st_mtime_ns) for each in _files(path)]
        return path.stat().st_mtime_ns, path.read_bytes()
    except OSError as error:
        return error.errno


def _files(path: Path) -> list[Path]:
    return sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]


def _trusting(authority: Path) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it refuses authorities that `bao` accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        pem = "".join(each.read_text("ascii", "ignore") + "\n" for each in _files(authority))
        context.load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise BaoError("unverified", f"cannot read the CA file {authority}: it is not valid PEM") from None
    except OSError as error:
        raise BaoError("unverified", f"cannot read the CA file {authority}: {error.strerror}") from None
    return context


def _present(context: ssl.SSLContext, tls: Tls) -> None:
    def unusable(why: str) -> BaoError:
        return BaoError("certificate", f"cannot use the client certificate: {why}")

    def refuse_to_prompt() -> str:
        raise unusable(f"the key in {tls.client_key} needs a password")

    for setting, path in (("client_cert", tls.client_cert), ("client_key", tls.client_key)):
        if not path:
            raise unusable(f"neither {setting} nor BAO_{setting.upper()} is set")
    try:
        for path in (tls.client_cert, tls.client_key):  # The error of `ssl` would not name the file.
            Path(path).open("rb").close()
        context.load_cert_chain(tls.client_cert, tls.client_key, refuse_to_prompt)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise unusable(f"{tls.client_key} is not the key of {tls.client_cert}") from None
        raise unusable(f"{tls.client_cert} or {tls.client_key} is not valid PEM") from None
    except OSError as error:
        raise unusable(f"cannot read {path}: {error.strerror}") from None
