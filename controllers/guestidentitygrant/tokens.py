"""Where swcctl's own token comes from: it is given one, or it logs in with its client certificate."""

import asyncio
import logging
import math
import re
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from swcctl.controllers.guestidentitygrant.connection import Connection, Request
from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.replies import Reply
from swcctl.controllers.guestidentitygrant.settings import variable

log = logging.getLogger(__name__)

LOGOUT_SECONDS = 3.0
"""How long a silent server may hold up swcctl's exit."""
_USED_FOR = 2 / 3
"""The part of a token's life after which swcctl logs in again."""
# An HTTP library would quote a malformed header in its complaint.
_TOKEN = re.compile(r"[!-~]+")
_OPEN_TO_LIVE_TOKENS = (
    # This needs no policy at all, but OpenBao does not promise to keep it.
    Request("GET", "sys/internal/ui/mounts"),
    # Both the default policy and swcctl's allow this.
    Request("POST", "sys/capabilities-self", {"paths": ["sys/capabilities-self"]}),
)


class GivenToken:
    """A token from a file or a variable.

    It is read for each request, so a replaced file takes effect at once.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection, self._server = connection, connection.server
        self._source = str(self._server.token_file or "BAO_TOKEN or VAULT_TOKEN")

    async def send(self, request: Request) -> Reply:
        token = self._read()
        reply = await self._connection.send(request, token)
        if reply.code == 403 and (newer := self._read()) != token:
            token, reply = newer, await self._connection.send(request, newer)
        if reply.code == 403 and reply.complaint and not await self._is_live(token, reply):
            raise BaoError("token", f"{self._server.address} refuses the token in {self._source}")
        return reply

    async def aclose(self) -> None:
        """The token is not swcctl's to revoke."""

    async def _is_live(self, token: str, refusal: Reply) -> bool:
        """Whether a refused token is still valid.

        Vault says so, but OpenBao refuses expired and weak tokens the same way.
        """
        if "invalid token" in refusal.complaint:
            return False
        for question in _OPEN_TO_LIVE_TOKENS:
            if (await self._connection.send(question, token)).code != 403:
                return True
        return False

    def _read(self) -> str:
        file = self._server.token_file
        try:
            token = (file.read_text("ascii", "replace") if file else variable("TOKEN")).strip()
        except OSError as error:
            raise BaoError("token", f"cannot read the token file {file}: {error.strerror}") from None
        if not _TOKEN.fullmatch(token):
            raise BaoError("token", f"there is no token for {self._server.address} in {self._source}")
        return token


class _Lease(NamedTuple):
    token: str
    replace_at: float
    expires_at: float


class CertificateLogin:
    """All requests share one token. The first request that finds it old logs in again, and the rest wait.

    Tokens are not renewed, because the server refuses that once the certificate has been replaced.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection, self._server = connection, connection.server
        self._lease: _Lease | None = None
        self._previous: _Lease | None = None
        """The previous token. It is left to expire, since requests that carry it may still be in flight."""
        self._turn = asyncio.Lock()
        self._failure: BaoError | None = None
        self._no_retry_until = -math.inf
        """If a new token is refused like the old, the policy is at fault, and logins would only pile up."""

    async def send(self, request: Request) -> Reply:
        token = await self._token()
        reply = await self._connection.send(request, token)
        if reply.code != 403:
            return reply
        replaced = await self._replace(token)
        if (newer := await self._token()) != token:
            reply = await self._connection.send(request, newer)
        if replaced and reply.code != 403:
            self._no_retry_until = -math.inf
        return reply

    async def aclose(self) -> None:
        """Revoke the tokens, so that each command does not leave one behind."""
        live = [each for each in (self._lease, self._previous) if each and monotonic() < each.expires_at]
        self._lease = self._previous = None
        await asyncio.gather(*(self._revoke(lease.token) for lease in live))

    async def _token(self) -> str:
        failure = self._failure
        async with self._turn:
            if self._lease and monotonic() < self._lease.replace_at:
                return self._lease.token
            self._share_failure_since(failure)
            try:
                lease = await self._log_in()
                self._previous, self._failure = self._lease or self._previous, None
            except BaoError as error:
                if not self._lease or (left := self._lease.expires_at - monotonic()) <= 0:
                    self._failure = error
                    raise
                log.warning("%s; swcctl goes on with its token, which expires in %.0fs", error, left)
                retry_in = min(left, max(left / 2, 1), self._server.resync)
                lease = self._lease._replace(replace_at=monotonic() + retry_in)
            self._lease = lease
            return lease.token

    async def _replace(self, refused: str) -> bool:
        """Log in again after a refusal, and return whether this call did.

        The token may be revoked, or lack a new policy.

        If the login fails the token is kept, since it may well serve for other requests.
        """
        failure = self._failure
        async with self._turn:
            if not self._lease or self._lease.token != refused or monotonic() < self._no_retry_until:
                return False
            self._share_failure_since(failure)
            try:
                self._lease = await self._log_in()
            except BaoError as error:
                self._failure = error
                raise
            self._failure, self._no_retry_until = None, monotonic() + self._server.resync
            await self._revoke(refused)
            return True

    def _share_failure_since(self, known: BaoError | None) -> None:
        """Raise the failure of a login that this request waited for."""
        if self._failure and self._failure is not known:
            raise self._failure.again()

    async def _log_in(self) -> _Lease:
        role, asked_at = self._server.cert_role, monotonic()
        login = Request("POST", f"auth/{self._server.login_mount}/login", {"name": role} if role else {})
        reply = await self._connection.send(login)
        if reply.code != 200 or not reply.auth or not _TOKEN.fullmatch(reply.auth.client_token):
            raise self._refusal(reply)
        life = reply.auth.lease_duration or math.inf
        log.debug("logged in to %s for %gs", self._server.address, life)
        return _Lease(reply.auth.client_token, asked_at + life * _USED_FOR, asked_at + life)

    def _refusal(self, reply: Reply) -> BaoError:
        server, error = self._server, reply.error()
        at, said = f"auth/{server.login_mount}", reply.complaint
        if error.trouble == "denied":  # A path with no login method behind it wants a token, like any other.
            return BaoError("no-login", f"{server.address} allows no login at {at}: {said}")
        if error.trouble == "refused":
            as_role = f" as {server.cert_role}" if server.cert_role else ""
            return BaoError("login", f"{server.address} refuses the login at {at}{as_role}: {said}")
        return error

    async def _revoke(self, token: str) -> None:
        """Revoke the token. If that fails, it still expires."""
        with suppress(BaoError, TimeoutError):
            async with asyncio.timeout(LOGOUT_SECONDS):
                await self._connection.send(Request("POST", "auth/token/revoke-self"), token)
