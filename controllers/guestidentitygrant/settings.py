"""The `[[openbao]]` tables. Only a table names a server: no variable or default does."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec

from swcctl.controllers.guestidentitygrant.types import OPENBAO_SERVER
from swcctl.model.keys import ROOT, is_workspace_path
from swcctl.sdk.core import Duration, Kind, SettingsGroup

_NAME = re.compile(r"\w([\w.-]*\w)?", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def variable(name: str) -> str:
    """BAO_<name>, or VAULT_<name> if that is unset, as the `bao` command reads them."""
    return os.environ.get(f"BAO_{name}", os.environ.get(f"VAULT_{name}", ""))


class Tls(NamedTuple):
    """The TLS settings in effect, named as the `bao` command's flags are. Any of them may be blank."""

    ca_cert: str = ""
    ca_path: str = ""
    client_cert: str = ""
    client_key: str = ""
    tls_server_name: str = ""


class Server(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: str
    workspace: str = ROOT
    token_file: Path | None = None
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    tls_server_name: str | None = None
    cert_role: str | None = None
    cert_mount: str | None = None
    namespace: str | None = None
    key: str = "guest"
    algorithm: Literal["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "EdDSA"] = "RS256"
    rotation_period: Duration = Duration(24 * 3600)
    verification_ttl: Duration = Duration(48 * 3600)
    role_ttl: Duration = Duration(300)
    resync: Duration = Duration(60)
    timeout: Duration = Duration(5)

    def __post_init__(self) -> None:
        endpoint(self.address)
        self._check_login()
        if not is_workspace_path(self.workspace):
            raise ValueError(f"workspace {self.workspace!r} is not a path such as root:team")
        if not _NAME.fullmatch(self.key) or ".." in self.key:
            raise ValueError(
                f"key {self.key!r} may have letters, digits and _, and inside it - or a single ."
            )
        if self.rotation_period < 60:
            raise ValueError("rotation_period must be 1m or more")
        if self.verification_ttl > 10 * self.rotation_period:
            raise ValueError("verification_ttl may be at most 10 times rotation_period")
        if not 1 <= self.role_ttl <= self.verification_ttl:
            raise ValueError("role_ttl must lie between 1s and verification_ttl")

    def _check_login(self) -> None:
        for name in ("client_cert", "client_key", "cert_role", "cert_mount"):
            if getattr(self, name) and not self.is_https:
                raise ValueError(f"{name} needs an https address")
        if self.token_file and (self.cert_role or self.cert_mount):
            raise ValueError("keep token_file, or else cert_role and cert_mount, which are for logging in")
        if self.cert_role and not _NAME.fullmatch(self.cert_role):
            raise ValueError(f"cert_role {self.cert_role!r} is not a role's name, such as swcctl")
        if not all(map(_NAME.fullmatch, self.login_mount.split("/"))):
            raise ValueError(f"cert_mount {self.cert_mount!r} is not a path under auth/, such as cert")

    @property
    def is_https(self) -> bool:
        return urlsplit(self.address).scheme == "https"

    @property
    def namespace_in_use(self) -> str:
        return (variable("NAMESPACE") if self.namespace is None else self.namespace).strip("/")

    @property
    def tls(self) -> Tls:
        if not self.is_https:
            return Tls()
        ca = str(self.ca_file or variable("CACERT") or variable("CAPATH"))
        is_folder = os.path.isdir(ca)  # noqa: PTH112, since Path("") is a folder.
        return Tls(
            ca_cert="" if is_folder else ca,
            ca_path=ca if is_folder else "",
            client_cert=str(self.client_cert or variable("CLIENT_CERT")),
            client_key=str(self.client_key or variable("CLIENT_KEY")),
            tls_server_name=(
                variable("TLS_SERVER_NAME") if self.tls_server_name is None else self.tls_server_name
            ),
        )

    @property
    def logs_in(self) -> bool:
        """Whether swcctl gets its tokens with its client certificate, and is not given one."""
        if self.cert_role or self.cert_mount:
            return True
        return bool(self.tls.client_cert or self.tls.client_key) and not (
            self.token_file or variable("TOKEN")
        )

    @property
    def login_mount(self) -> str:
        return (self.cert_mount or "cert").strip("/").removeprefix("auth/")


class GrantSettings(SettingsGroup, frozen=True):
    recorded = ("openbao",)

    openbao: tuple[Server, ...] = ()

    def __post_init__(self) -> None:
        users: dict[object, str] = {}
        for server in self.openbao:
            if server.workspace in users.values():
                raise ValueError(f"workspace {server.workspace} has two [[openbao]] tables; keep one")
            user = users.setdefault((endpoint(server.address), server.namespace_in_use), server.workspace)
            if user != server.workspace:
                raise ValueError(
                    f"workspaces {user} and {server.workspace} share {server.address}, where their policies "
                    "would collide; give each a server or a namespace of its own"
                )

    def unused_kinds(self) -> Collection[Kind]:
        return () if self.openbao else (OPENBAO_SERVER,)

    def server_of(self, workspace: str) -> Server | None:
        return next((server for server in self.openbao if server.workspace == workspace), None)


def endpoint(address: str) -> tuple[str, int, str]:
    """Host, port and path. The complaints leave the address out, since it may hold a password."""
    url = urlsplit(address)
    if url.scheme not in _DEFAULT_PORTS or not url.hostname or re.search(r"[\s?#]", address):
        raise ValueError("address must be a URL such as https://bao.example:8200")
    if "@" in url.netloc:
        raise ValueError("address may not hold credentials; use token_file")
    return url.hostname, url.port or _DEFAULT_PORTS[url.scheme], url.path.rstrip("/")
