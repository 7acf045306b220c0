"""A real Vault in dev mode, on loopback. OpenBao forked its API. Nothing here needs pytest."""

import json
import re
import secrets
import ssl
from pathlib import Path

import httpx
import jwt

from tests.support.daemons import Daemon, free_ports
from tests.support.tools import find_tool

ROLES, KEYS, POLICIES = "identity/oidc/role", "identity/oidc/key", "sys/policies/acl"
_TESTED = "tested"


class Vault:
    """Use it in a `with`. Its methods act as root, without the code under test."""

    def __init__(self, folder, tool=find_tool, *, tls=False):
        self.folder = Path(folder)
        (self.port,) = free_ports(1)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.ca_file = self.folder / "vault-ca.pem" if tls else None
        self._program, self._root = tool("vault"), secrets.token_hex(16)
        self._audit, self._audit_read = self.folder / "audit.log", 0

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        mode = ["-dev-tls", f"-dev-tls-cert-dir={self.folder}"] if self.ca_file else ["-dev"]
        flags = [f"-dev-listen-address=127.0.0.1:{self.port}", f"-dev-root-token-id={self._root}"]
        argv = [self._program, "server", *mode, *flags, "-dev-no-store-token"]
        self._daemon = Daemon(argv, self.folder / "vault.log", env={"HOME": str(self.folder)})
        self._daemon.wait_until(self._unseal_key)
        self._http = httpx.Client(
            base_url=f"{self.url}/v1/",
            headers={"X-Vault-Token": self._root},
            verify=ssl.create_default_context(cafile=self.ca_file),
            timeout=60,
            trust_env=False,
        )
        self.write("sys/audit/file", type="file", options={"file_path": str(self._audit)})
        self.write("auth/token/roles/guests", allowed_entity_aliases=["*"])
        return self

    def __exit__(self, *_):
        self._daemon.stop()
        self._http.close()

    def read(self, path):
        """The data at `path`, or None."""
        response = self._http.get(path)
        return None if response.status_code == 404 else _checked(response)["data"]

    def write(self, path, /, **body):
        return _checked(self._http.post(path, json=body))

    def delete(self, path):
        _checked(self._http.delete(path))

    def names(self, path):
        return (self.read(f"{path}?list=true") or {}).get("keys", [])

    def roles(self):
        return set(self.names(ROLES))

    def policy(self, name):
        return (self.read(f"{POLICIES}/{name}") or {}).get("policy")

    def token(self, policy):
        """A token for the code under test, which may do what that text allows and nothing else."""
        self.write(f"{POLICIES}/swcctl", policy=policy)
        made = self.write(
            "auth/token/create", policies=["swcctl"], no_default_policy=True, display_name=_TESTED
        )
        return made["auth"]["client_token"]

    def requests(self):
        """(operation, path) of each request made with such a token since the last call, by the audit log."""
        with self._audit.open("rb") as log:
            log.seek(self._audit_read)
            lines = [line for line in log if line.endswith(b"\n")]
        self._audit_read += sum(map(len, lines))
        return [
            (entry["request"]["operation"], entry["request"]["path"])
            for entry in map(json.loads, lines)
            if entry["type"] == "request" and entry.get("auth", {}).get("display_name") == f"token-{_TESTED}"
        ]

    def writes(self):
        return [request for request in self.requests() if request[0] not in ("read", "list")]

    def log_in(self, entity):
        """A guest's token, with the policy that is named for its entity."""
        made = self.write("auth/token/create/guests", entity_alias=entity, policies=[entity])
        return made["auth"]["client_token"]

    def mint(self, guest_token, role):
        """The claims of a new JWT, its signature verified; or None if the server refuses to mint one."""
        response = self._http.get(f"identity/oidc/token/{role}", headers={"X-Vault-Token": guest_token})
        if response.status_code in (400, 403):
            return None
        token = _checked(response)["data"]["token"]
        keys = jwt.PyJWKSet.from_dict(_checked(self._http.get("identity/oidc/.well-known/keys")))
        key = keys[jwt.get_unverified_header(token)["kid"]]
        return jwt.decode(token, key, options={"verify_aud": False}, leeway=60)

    def seal(self):
        self.write("sys/seal")

    def unseal(self):
        self.write("sys/unseal", key=self._unseal_key())

    def wipe(self):
        self.unseal()
        for path, kept in ((ROLES, ()), (KEYS, ("default",))):
            for name in set(self.names(path)).difference(kept):
                self.delete(f"{path}/{name}")
        for name in self.names(POLICIES):
            if name.startswith("guest-"):
                self.delete(f"{POLICIES}/{name}")
        self.requests()

    def _unseal_key(self):
        found = re.search(r"Unseal Key: (\S+)\n", self._daemon.log.read_text(errors="replace"))
        return found and found[1]


def _checked(response):
    assert response.is_success, f"{response.request.method} {response.url}: {response.text}"
    return response.json() if response.content else None
