"""The few OpenBao calls that grants need."""

import asyncio
import os
import re
import ssl
from collections.abc import Callable
from contextlib import aclosing
from itertools import count
from pathlib import Path
from socket import gaierror
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
import msgspec

from swcctl.controllers.guestidentitygrant.errors import BaoError, Withdrawn
from swcctl.controllers.guestidentitygrant.roles import (
    Policy,
    Role,
    StoredKey,
    StoredRole,
    Trouble,
    wanted_key,
)
from swcctl.controllers.guestidentitygrant.settings import Server, variable
from swcctl.controllers.socialweb import without_nulls
from swcctl.sdk.core import Tasks

T = TypeVar("T")
Stored = TypeVar("Stored", StoredKey, StoredRole)

REQUESTS_AT_ONCE = 8
_LONGEST_COMPLAINT = 300
_FIRST_PAUSE = 0.1
_ROLES, _KEYS, _POLICIES = "identity/oidc/role", "identity/oidc/key", "sys/policies/acl"


def retry_delay(failures: int, server: Server) -> float:
    return Tasks.backoff(failures, 0.5, min(server.resync, 300))


class _Reply(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[str] | None = None
    warnings: list[str] | None = None
    sealed: bool = False
    cluster_id: str = ""
    issuer: str = ""


class Client:
    """Every call raises BaoError. Each request ends within the server's `timeout` once it has its turn.

    A request is sent again only after a 429, by which the server says that it did not carry it out.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self._slots = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._last_silence: BaoError | None = None
        self._transports: dict[int, httpx.AsyncHTTPTransport] = {}
        """By the time at which the CA file was changed, so that a replaced one takes effect."""

    async def key(self) -> StoredKey | None:
        return await self._read(f"{_KEYS}/{self.server.key}", StoredKey)

    async def role(self, name: str) -> StoredRole | None:
        return await self._read(f"{_ROLES}/{name}", StoredRole)

    async def role_names(self) -> list[str]:
        return await self._names(_ROLES)

    async def policy_names(self) -> list[str]:
        return await self._names(_POLICIES)

    async def identity(self) -> tuple[str, str]:
        """The cluster's id, and the path of its token issuer, which names the namespace that is in effect."""
        # Only the root namespace has sys/health.
        async with aclosing(Client(msgspec.structs.replace(self.server, namespace=""))) as root:
            health = await root._call("GET", "sys/health?standbyok=true&perfstandbyok=true") or {}
        discovery = await self._call("GET", "identity/oidc/.well-known/openid-configuration") or {}
        if not (health.get("cluster_id") and discovery.get("issuer")):
            raise BaoError("refused", f"{self.server.address} does not give its cluster id and its issuer")
        return str(health["cluster_id"]), urlsplit(str(discovery["issuer"])).path

    async def policy(self, name: str) -> Policy:
        data = await self._call("GET", f"{_POLICIES}/{name}") or {}
        return Policy(name, self._converted(data.get("policy", ""), str))

    async def capabilities(self, paths: list[str]) -> dict[str, list[str]]:
        data = await self._call("POST", "sys/capabilities-self", {"paths": paths}) or {}
        return {path: self._converted(data.get(path, []), list[str]) for path in paths}

    async def write_key(self, allowed: Callable[[], bool]) -> None:
        body = msgspec.structs.asdict(wanted_key(self.server))
        await self._call("POST", f"{_KEYS}/{self.server.key}", body, allowed)

    async def write_role(self, role: Role, allowed: Callable[[], bool]) -> None:
        stored = StoredRole(self.server.key, role.audience, int(self.server.role_ttl), role.template)
        await self._call("POST", f"{_ROLES}/{role.name}", msgspec.structs.asdict(stored), allowed)

    async def delete_role(self, name: str, allowed: Callable[[], bool]) -> None:
        await self._call("DELETE", f"{_ROLES}/{name}", None, allowed)

    async def write_policy(self, name: str, text: str, allowed: Callable[[], bool]) -> None:
        """A blank text deletes it."""
        method, body = ("PUT", {"policy": text}) if text else ("DELETE", None)
        await self._call(method, f"{_POLICIES}/{name}", body, allowed)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def _call(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        allowed: Callable[[], bool] = lambda: True,
    ) -> dict[str, Any] | None:
        """The reply's data, if any. Raises Withdrawn unless `allowed` still holds when its turn comes."""
        silence = self._last_silence
        async with self._slots:
            # Requests that queued behind one that got no reply do not each wait for a timeout of their own.
            if self._last_silence and self._last_silence is not silence:
                raise BaoError("unreachable", str(self._last_silence))
            paused = 0.0
            for attempt in count(1):
                if not allowed():
                    raise Withdrawn
                token = self._token()
                response = await self._send(method, path, body, token)
                paused += (pause := _pause_before_retry(response, attempt))
                if response.status_code != 429 or paused > self.server.timeout:
                    break
                await asyncio.sleep(pause)
        return self._data_of(response, method, path, token)

    async def _send(self, method: str, path: str, body: dict[str, Any] | None, token: str) -> httpx.Response:
        headers = {"X-Vault-Token": token, "X-Vault-Request": "true"}
        if namespace := self.server.namespace_in_use:
            headers["X-Vault-Namespace"] = namespace
        url = f"{self.server.address.rstrip('/')}/v1/{path}"
        try:
            async with asyncio.timeout(self.server.timeout):
                request = httpx.Request(method, url, headers=headers, json=body)
                async with aclosing(await self._transport().handle_async_request(request)) as response:
                    await response.aread()
                    return response
        except (OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
            self._last_silence = BaoError("unreachable", self._no_reply(error))
            raise self._last_silence from None

    def _transport(self) -> httpx.AsyncHTTPTransport:
        """A bare transport uses no proxy and follows no redirect. Either could send the token elsewhere."""
        secure = urlsplit(self.server.address).scheme == "https"
        ca = (self.server.ca_file or variable("CACERT")) if secure else None
        try:
            version = Path(ca).stat().st_mtime_ns if ca else 0
            if version not in self._transports:
                self._transports[version] = httpx.AsyncHTTPTransport(verify=_tls_context(ca, secure=secure))
        except OSError as error:
            raise BaoError("unreachable", f"cannot read the CA file {ca}: {error.strerror}") from None
        return self._transports[version]

    def _data_of(self, response: httpx.Response, method: str, path: str, token: str) -> dict[str, Any] | None:
        address = self.server.address
        code = response.status_code
        try:
            reply = msgspec.json.decode(response.content, type=_Reply)
        except msgspec.DecodeError:
            reply = _Reply()
        if code == 200 and (reply.data is not None or reply.warnings):
            return dict(without_nulls(reply.data or {}))
        if code == 200 and (reply.cluster_id or reply.issuer):
            return {"cluster_id": reply.cluster_id, "issuer": reply.issuer}
        if code == 204 or (code == 404 and method == "GET" and reply.errors == []):
            return None

        said = " ".join(" ".join(reply.errors or ()).replace(token, "<token>").split())
        said = re.sub(r"^\d+ errors? occurred: \* ", "", said).replace(" * ", "; ")[:_LONGEST_COMPLAINT]
        if code == 503 and (reply.sealed or "sealed" in said):
            raise BaoError("sealed", f"{address} is sealed")
        if code == 403 and "invalid token" in said:
            raise BaoError("token", f"{address} refuses the token in {self._token_source}")
        if 300 <= code < 400:
            raise BaoError("unreachable", f"{address} redirects elsewhere; give the active node's address")
        if not said:
            raise BaoError("unreachable", f"{address} answers with HTTP {code}, and not as OpenBao does")
        trouble: Trouble = "denied" if code == 403 else "refused"
        raise BaoError(trouble, f"{address} refuses {method} {path} with HTTP {code}: {said}")

    @property
    def _token_source(self) -> str:
        return str(self.server.token_file or "BAO_TOKEN or VAULT_TOKEN")

    def _token(self) -> str:
        """Read each time, so that a replaced file takes effect at once."""
        file = self.server.token_file
        try:
            token = (file.read_text("ascii", "replace") if file else variable("TOKEN")).strip()
        except OSError as error:
            raise BaoError("token", f"cannot read the token file {file}: {error.strerror}") from None
        # An HTTP library would quote a malformed header in its complaint.
        if not re.fullmatch(r"[!-~]+", token):
            raise BaoError("token", f"there is no token for {self.server.address} in {self._token_source}")
        return token

    def _no_reply(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError):
            return f"no reply from {self.server.address} within {self.server.timeout:g}s"
        return f"no reply from {self.server.address}: {_first_cause(error)[:_LONGEST_COMPLAINT]}"

    async def _names(self, path: str) -> list[str]:
        data = await self._call("GET", f"{path}?list=true") or {}
        return self._converted(data.get("keys", []), list[str])

    async def _read(self, path: str, shape: type[Stored]) -> Stored | None:
        data = await self._call("GET", path)
        if data is None:
            return None
        names = {field.name: field.encode_name for field in msgspec.structs.fields(shape)}
        return self._converted({names[name]: data[name] for name in names.keys() & data}, shape)

    def _converted(self, value: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise BaoError("refused", f"{self.server.address} gave an unusable reply: {error}") from None


def _tls_context(ca: Path | str | None, *, secure: bool) -> ssl.SSLContext:
    if not secure:  # Given no context, the transport would load every root certificate for plain HTTP.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not ca:
        return httpx.create_ssl_context(trust_env=False)
    return (
        ssl.create_default_context(capath=ca) if Path(ca).is_dir() else ssl.create_default_context(cafile=ca)
    )


def _pause_before_retry(response: httpx.Response, attempt: int) -> float:
    asked = response.headers.get("Retry-After", "")
    return max(float(asked) if asked.isdecimal() else 0, Tasks.backoff(attempt, _FIRST_PAUSE, 1))


def _first_cause(error: BaseException) -> str:
    """The words of the error that began it. Those wrapped around it vary, or say nothing."""
    match error:
        case ssl.SSLError() | gaierror():
            return error.strerror or str(error)
        case OSError(errno=int(number)):
            return os.strerror(number)
        case ExceptionGroup():  # One for each of the host's addresses.
            return _first_cause(error.exceptions[0])
    inner = error.__cause__ or error.__context__
    return _first_cause(inner) if inner else str(error) or "the connection was closed"
