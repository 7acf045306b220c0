"""The few OpenBao calls that grants need, through hvac and off the event loop."""

import asyncio
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from hvac.adapters import RawAdapter

from swcctl.controllers.guestidentitygrant.observation import StoredKey, StoredRole, Trouble, wanted_key
from swcctl.controllers.guestidentitygrant.policies import Policy
from swcctl.controllers.guestidentitygrant.roles import Role
from swcctl.controllers.guestidentitygrant.settings import Server, variable
from swcctl.model.objects import Json, without_nulls
from swcctl.model.tasks import doubling

T = TypeVar("T")
Stored = TypeVar("Stored", StoredKey, StoredRole)

REQUESTS_AT_ONCE = 8
_LONGEST_COMPLAINT = 300
_ROLES, _KEYS, _POLICIES = "identity/oidc/role", "identity/oidc/key", "sys/policies/acl"


def retry_delay(failures: int, server: Server) -> float:
    return doubling(failures, 0.5, min(server.resync, 300))


class BaoError(Exception):
    """Its text holds no token, and is the same each time that the same thing goes wrong."""

    def __init__(self, trouble: Trouble, message: str) -> None:
        super().__init__(message)
        self.trouble = trouble


class Withdrawn(Exception):
    """A write was no longer allowed when its turn came, and was not sent."""


class _Reply(msgspec.Struct):
    data: Json | None = None
    errors: list[str] | None = None
    warnings: list[str] | None = None
    sealed: bool = False
    cluster_id: str = ""
    issuer: str = ""


class Client:
    """Every call raises BaoError, and ends within the server's `timeout` once it has its turn."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._slots = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._last_silence: BaoError | None = None
        # hvac.Client, proxy variables and redirects could each send the token to another address.
        self._http = RawAdapter(
            base_uri=server.address,
            verify=str(server.ca_file or variable("CACERT")) or True,
            timeout=server.timeout,
            namespace=server.namespace_in_use,
            allow_redirects=False,
            ignore_exceptions=True,
        )
        self._http.session.trust_env = False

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
        with closing(Client(msgspec.structs.replace(self.server, namespace=""))) as root:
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

    def close(self) -> None:
        self._http.close()

    async def _call(
        self, method: str, path: str, body: Json | None = None, allowed: Callable[[], bool] = lambda: True
    ) -> Json | None:
        """The reply's data, if any. Raises Withdrawn unless `allowed` still holds when its turn comes."""
        silence = self._last_silence
        async with self._slots:
            # Those who queued behind a request that got no reply do not each wait for their own.
            if self._last_silence and self._last_silence is not silence:
                raise BaoError("unreachable", str(self._last_silence))
            if not allowed():
                raise Withdrawn
            try:
                async with asyncio.timeout(self.server.timeout):
                    return await _in_thread(lambda: self._exchange(method, path, body))
            except OSError as error:
                self._last_silence = BaoError("unreachable", self._no_reply(error))
                raise self._last_silence from None

    def _exchange(self, method: str, path: str, body: Json | None) -> Json | None:
        token, address = self._token(), self.server.address
        try:
            response = self._http.request(method, f"/v1/{path}", {"X-Vault-Token": token}, json=body)
        except ValueError as error:
            raise OSError(str(error)) from error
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
        """The innermost error's words: the outer ones hold memory addresses."""
        while not isinstance(error, TimeoutError) and (inner := error.__cause__ or error.__context__):
            error = inner
        if isinstance(error, TimeoutError):
            return f"no reply from {self.server.address} within {self.server.timeout:g}s"
        why = getattr(error, "strerror", None) or str(error)
        return f"no reply from {self.server.address}: {why[:_LONGEST_COMPLAINT]}"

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


async def _in_thread(work: Callable[[], T]) -> T:
    """`asyncio.to_thread`, on a daemon thread: the exit waits for an executor's threads, hung or not."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="openbao", daemon=True).start()
    return await asyncio.wrap_future(future)
