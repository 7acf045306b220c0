"""What a server's answer means."""

import re
from typing import Any

import httpx
import msgspec

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.roles import ErrorKind
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.model.objects import without_nulls

LONGEST_COMPLAINT = 300
_ERROR_KINDS: dict[int, ErrorKind] = {403: "denied", 429: "limited"}


class Auth(msgspec.Struct):
    client_token: str
    lease_duration: int = 0
    """In seconds. 0 is for ever."""


class _Body(msgspec.Struct):
    data: dict[str, Any] | None = None
    auth: Auth | None = None
    errors: list[str] | None = None
    warnings: list[str] | None = None
    sealed: bool = False
    cluster_id: str = ""
    issuer: str = ""


class Reply:
    def __init__(self, server: Server, method: str, path: str, token: str, response: httpx.Response) -> None:
        self._server, self._method, self._path = server, method, path
        try:
            self._body = msgspec.json.decode(response.content, type=_Body)
        except msgspec.DecodeError:
            self._body = _Body()
        self.code, self.auth = response.status_code, self._body.auth
        said = " ".join(self._body.errors or ())
        said = " ".join((said.replace(token, "<token>") if token else said).split())
        self.complaint = re.sub(r"^\d+ errors? occurred: \* ", "", said).replace(" * ", "; ")[
            :LONGEST_COMPLAINT
        ]

    @property
    def is_rate_limited(self) -> bool:
        """A standby also answers `sys/health` with 429, and that is its report."""
        return self.code == 429 and not self._body.cluster_id

    def data(self) -> dict[str, Any] | None:
        """None for an absent object, or a write that is done. Raises BaoError for a failure."""
        body = self._body
        if self.code == 200 and (body.data is not None or body.warnings):
            return dict(without_nulls(body.data or {}))
        if self.code in (200, 429) and (body.cluster_id or body.issuer):
            return {"cluster_id": body.cluster_id, "issuer": body.issuer}
        if self.code == 204 or (self.code == 404 and self._method == "GET" and body.errors == []):
            return None
        raise self.error()

    def error(self) -> BaoError:
        address, code, said = self._server.address, self.code, self.complaint
        namespace = self._server.namespace_in_use
        if code == 404 and "namespace not found" in said:
            return BaoError("no-namespace", f"{address} has no namespace {namespace}")
        if "namespace is sealed" in said:
            return BaoError("sealed-namespace", f"namespace {namespace} of {address} is sealed")
        if code == 503 and (self._body.sealed or "sealed" in said):
            return BaoError("sealed", f"{address} is sealed")
        if 300 <= code < 400:
            return BaoError("unreachable", f"{address} redirects elsewhere; give the active node's address")
        if not said:
            return BaoError("unreachable", f"{address} answers with HTTP {code}, and not as OpenBao does")
        message = f"{address} refuses {self._method} {self._path} with HTTP {code}: {said}"
        return BaoError(_ERROR_KINDS.get(code, "refused"), message)
