"""A real OpenBao on loopback, or a real Vault, whose API it forked. Nothing here needs pytest."""

import copy
import json
import ssl
from pathlib import Path

import httpx
import jwt

from tests.support.certificates import Authority
from tests.support.daemons import Daemon, free_ports
from tests.support.tools import find_tool

ROLES, KEYS, POLICIES = "identity/oidc/role", "identity/oidc/key", "sys/policies/acl"
TESTED = "tested"
"""The display name of the tokens that the code under test uses."""


class Vault:
    """Use it in a `with`. Its methods act as root, without the code under test.

    `tool("vault")` gives the program, which may be `bao`.
    """

    def __init__(self, folder, tool=find_tool, *, tls=False):
        self.folder = Path(folder)
        (self.port,) = free_ports(1)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.authority = Authority()
        self.ca_file = self.folder / "ca.pem" if tls else None
        self.program = Path(tool("vault"))
        self.is_openbao = self.program.name == "bao"
        self._audit, self._audit_read = self.folder / "audit.log", 0
        self._namespace = ""

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.json"
        config.write_text(json.dumps(self._config()))
        argv = [self.program, "server", f"-config={config}"]
        self._daemon = Daemon(argv, self.folder / "vault.log", env={"HOME": str(self.folder)})
        self._http = httpx.Client(base_url=f"{self.url}/v1/", verify=self._tls(), timeout=60, trust_env=False)
        try:
            self._daemon.wait_until(self._listens)
            self._set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._daemon.stop()
        self._http.close()

    def namespace(self, path):
        """Create a namespace, and return this server as seen from inside it. Only OpenBao has them."""
        self.write(f"sys/namespaces/{path}")
        inside = copy.copy(self)
        inside._namespace = f"{self._namespace}{path}/"
        inside._allow_guests()
        return inside

    def read(self, path):
        """The data at `path`, or None."""
        response = self._send("GET", path)
        return None if response.status_code == 404 else _checked(response)["data"]

    def write(self, path, /, **body):
        return _checked(self._send("POST", path, json=body))

    def delete(self, path):
        _checked(self._send("DELETE", path))

    def names(self, path):
        return (self.read(f"{path}?list=true") or {}).get("keys", [])

    def roles(self):
        return set(self.names(ROLES))

    def policy(self, name):
        return (self.read(f"{POLICIES}/{name}") or {}).get("policy")

    def token(self, policy, **more):
        """A token for the code under test, which may do what that text allows and nothing else."""
        self.write(f"{POLICIES}/swcctl", policy=policy)
        made = self.write(
            "auth/token/create", policies=["swcctl"], no_default_policy=True, display_name=TESTED, **more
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
            if entry["type"] == "request"
            and entry.get("auth", {}).get("display_name", "").endswith(f"-{TESTED}")
        ]

    def writes(self):
        return [request for request in self.requests() if request[0] not in ("read", "list")]

    def log_in(self, entity):
        """A guest's token, with the policy that is named for its entity."""
        made = self.write("auth/token/create/guests", entity_alias=entity, policies=[entity])
        return made["auth"]["client_token"]

    def mint(self, guest_token, role):
        """The claims of a new JWT, its signature verified; or None if the server refuses to mint one."""
        response = self._send("GET", f"identity/oidc/token/{role}", headers={"X-Vault-Token": guest_token})
        if response.status_code in (400, 403):
            return None
        token = _checked(response)["data"]["token"]
        keys = jwt.PyJWKSet.from_dict(_checked(self._send("GET", "identity/oidc/.well-known/keys")))
        key = keys[jwt.get_unverified_header(token)["kid"]]
        return jwt.decode(token, key, options={"verify_aud": False}, leeway=60)

    def seal(self):
        self.write("sys/seal")

    def unseal(self):
        self.write("sys/unseal", key=self._unseal_key)

    def wipe(self):
        self.unseal()
        for path, kept in ((ROLES, ()), (KEYS, ("default",))):
            for name in set(self.names(path)).difference(kept):
                self.delete(f"{path}/{name}")
        for name in self.names(POLICIES):
            if name.startswith("guest-"):
                self.delete(f"{POLICIES}/{name}")
        self.requests()

    def _config(self):
        config = {"storage": {"inmem": {}}, "listener": [{"tcp": self._listener()}], "api_addr": self.url}
        if self.is_openbao:  # It takes audit devices only from its configuration.
            device = {"type": "file", "path": "file", "options": {"file_path": str(self._audit)}}
            return config | {"audit": [{"file": device}]}
        return config | {"disable_mlock": True}

    def _listener(self):
        address = {"address": f"127.0.0.1:{self.port}"}
        if not self.ca_file:
            return address | {"tls_disable": True}
        self.ca_file.write_text(self.authority.certificate)
        certificate, key = self.authority.server().save(self.folder, "server")
        return address | {"tls_cert_file": str(certificate), "tls_key_file": str(key)}

    def _tls(self):
        return ssl.create_default_context(cafile=self.ca_file)

    def _listens(self):
        try:
            return self._http.get("sys/seal-status").is_success
        except httpx.TransportError:
            return False

    def _set_up(self):
        made = self.write("sys/init", secret_shares=1, secret_threshold=1)
        (self._unseal_key,), self.root_token = made["keys"], made["root_token"]
        self._http.headers["X-Vault-Token"] = self.root_token
        self.unseal()
        if not self.is_openbao:
            self.write("sys/audit/file", type="file", options={"file_path": str(self._audit)})
        self._allow_guests()

    def _allow_guests(self):
        self.write("auth/token/roles/guests", allowed_entity_aliases=["*"])

    def _send(self, method, path, **more):
        return self._http.request(method, f"{self._namespace}{path}", **more)


def _checked(response):
    assert response.is_success, f"{response.request.method} {response.url}: {response.text}"
    return response.json() if response.content else None
