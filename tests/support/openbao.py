"""OpenBao for the grants' tests: the real one if `bao` is on PATH, and otherwise Vault."""

import json
import shutil
import subprocess

from tests.support.command import with_commands
from tests.support.servers import refuse_if_quick, tool
from tests.support.vault import POLICIES, TESTED, Vault

CLIENT_NAME = "swcctl"


def bao_or_vault(name):
    """Pass it to `Vault` as its tool."""
    refuse_if_quick()
    return shutil.which("bao") or tool(name)


class MutualTlsBao(Vault):
    """A server as the platform runs it. Every handshake needs a client certificate, and tokens are short.

    with MutualTlsBao(tmp_path / "bao") as bao:
        bao.allow_login(LEAST_POLICY, ttl="15m")
        settings.write_text(bao.toml(workspace="root:a"))
        ...
        claims = bao.mint(bao.log_in("guest-web"), role)

    For a second workspace, do the same with `bao.namespace("b")`.
    """

    def __init__(self, folder, tool=bao_or_vault):
        super().__init__(folder, tool, tls=True)
        self.client_cert, self.client_key = self.folder / "client.pem", self.folder / "client-key.pem"

    def allow_login(self, policy, ttl="15m", **role):
        """Let swcctl's certificate log in, for tokens that may do what that text allows."""
        if "cert/" not in self.read("sys/auth"):
            self.write("sys/auth/cert", type="cert")
        self.write(f"{POLICIES}/swcctl", policy=policy)
        usual = {"certificate": self.authority.certificate, "allowed_common_names": [CLIENT_NAME]}
        usual |= {
            "display_name": TESTED,
            "token_policies": ["swcctl"],
            "token_ttl": ttl,
            "token_max_ttl": ttl,
        }
        self.write(f"auth/cert/certs/{CLIENT_NAME}", **usual | role)

    def rotate(self, **how):
        """Rewrite swcctl's certificate and key in place."""
        self.authority.client(CLIENT_NAME, **how).save(self.folder, "client")

    def table(self, **more):
        """The keys of an `[[openbao]]` table for this server. None leaves a key out."""
        files = {"ca_file": self.ca_file, "client_cert": self.client_cert, "client_key": self.client_key}
        table = {"address": self.url, **files, "cert_role": CLIENT_NAME, "timeout": 40}
        table["namespace"] = self._namespace.rstrip("/") or None
        return {name: value for name, value in (table | more).items() if value is not None}

    def toml(self, **more):
        table = self.table(**{"timeout": "40s", **more})
        lines = [f"{name} = {json.dumps(str(value))}\n" for name, value in table.items()]
        return "".join(["[[openbao]]\n", *lines])

    def environment(self):
        """The variables with which a shell finds `bao`, which then acts as root."""
        link = self.folder / "bin" / "bao"
        if not link.exists():
            link.parent.mkdir()
            link.symlink_to(self.program)
        certificate, key = self._admin
        values = {"ADDR": self.url, "TOKEN": self.root_token, "CACERT": self.ca_file}
        values |= {"CLIENT_CERT": certificate, "CLIENT_KEY": key}
        prefix = "BAO" if self.is_openbao else "VAULT"
        return {
            "PATH": with_commands(link),
            **{f"{prefix}_{name}": str(value) for name, value in values.items()},
        }

    def paste(self, command):
        """Run a remedy in a shell that has only the root token, and return what it prints."""
        env = {name: value for name, value in self.environment().items() if name.endswith(("PATH", "_TOKEN"))}
        env["HOME"] = str(self.folder)
        done = subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    def live_logins(self):
        """What the server holds of each token from a certificate login, unless it is expired or revoked."""
        looked_up = (
            self._send("POST", "auth/token/lookup-accessor", json={"accessor": accessor})
            for accessor in self.names("auth/token/accessors")
        )
        tokens = [each.json()["data"] for each in looked_up if each.is_success]
        return [token for token in tokens if token["path"].endswith("auth/cert/login")]

    def _listener(self):
        self.rotate()
        self._admin = self.authority.client("admin").save(self.folder, "admin")
        verifying = {"tls_require_and_verify_client_cert": True, "tls_client_ca_file": str(self.ca_file)}
        return super()._listener() | verifying

    def _tls(self):
        context = super()._tls()
        context.load_cert_chain(*self._admin)
        return context
