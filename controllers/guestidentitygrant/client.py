"""The few OpenBao calls that grants need."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from swcctl.controllers.guestidentitygrant.connection import Connection, Request
from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.roles import Policy, Role, StoredKey, StoredRole, wanted_key
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.tokens import CertificateLogin, GivenToken
from swcctl.sdk.core import Tasks

T = TypeVar("T")
Stored = TypeVar("Stored", StoredKey, StoredRole)

REQUESTS_AT_ONCE = 8
_ROLES, _KEYS, _POLICIES = "identity/oidc/role", "identity/oidc/key", "sys/policies/acl"


def retry_delay(failures: int, server: Server) -> float:
    return Tasks.backoff(failures, 0.5, min(server.resync, 300))


class Client:
    """An OpenBao client.

    Every call raises BaoError. Each request ends within the server's `timeout` once it has its turn.

    A request is sent again only after a 429, or with a newer token after a 403. Neither was carried out.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self._slots = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._connection = Connection(server)
        self._authenticated = (CertificateLogin if server.logs_in else GivenToken)(self._connection)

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
        # Neither needs a token. Only the root namespace has sys/health.
        ask_health = Request("GET", "sys/health?standbyok=true&perfstandbyok=true", namespaced=False)
        ask_issuer = Request("GET", "identity/oidc/.well-known/openid-configuration")
        health = (await self._connection.send(ask_health)).data() or {}
        discovery = (await self._connection.send(ask_issuer)).data() or {}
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
        """Write the policy, or delete it if the text is empty."""
        method, body = ("PUT", {"policy": text}) if text else ("DELETE", None)
        await self._call(method, f"{_POLICIES}/{name}", body, allowed)

    async def aclose(self) -> None:
        try:
            await self._authenticated.aclose()
        finally:
            await self._connection.aclose()

    async def _call(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        allowed: Callable[[], bool] = lambda: True,
    ) -> dict[str, Any] | None:
        """The reply's data, if any. Raises Withdrawn unless `allowed` still holds when its turn comes."""
        before = self._connection.last_silence
        async with self._slots:
            # Requests that queued behind one that got no reply do not each wait for a timeout of their own.
            if (silence := self._connection.last_silence) and silence is not before:
                raise silence.again()
            return (await self._authenticated.send(Request(method, path, body, allowed))).data()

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
