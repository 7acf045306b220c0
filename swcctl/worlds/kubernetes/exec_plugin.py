"""Running a kubeconfig's credential plugin, by the ExecCredential protocol."""

import base64
import os
import subprocess
import termios
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from swcctl.model.objects import Json
from swcctl.worlds.kubernetes.errors import one_line
from swcctl.worlds.kubernetes.kuberc import PluginPolicy
from swcctl.worlds.kubernetes.tls import pem

_STDIN, _STDERR = 0, 2
_EXTENSION = "client.authentication.k8s.io/exec"
_SHARED_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")


class _Variable(msgspec.Struct, frozen=True):
    name: str
    value: str = ""


class Status(msgspec.Struct, frozen=True, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Credential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    status: Status | None = None


class Plugin(msgspec.Struct, frozen=True, rename="camel"):
    """A user's `exec` section."""

    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""

    def run(self, cluster: Json, policy: PluginPolicy, seconds: float) -> Status:
        """Run the plugin. Raises TimeoutError, or a ValueError or OSError that does not quote the plugin's
        output.
        """
        taken = _terminal_is_taken()
        interactive = self.interactive_mode != "Never" and os.isatty(_STDIN) and not taken
        if self.interactive_mode == "Always" and not interactive:
            why = "the terminal is in use; log in, and start again" if taken else "standard input is not one"
            raise ValueError(f"it needs a terminal (interactiveMode: Always), and {why}")
        spec: Json = {"interactive": interactive}
        if self.provide_cluster_info:
            spec["cluster"] = _cluster_info(cluster)
        info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": self.api_version, "spec": spec})
        variables = {each.name: each.value for each in self.env} | {"KUBERNETES_EXEC_INFO": info.decode()}
        try:
            done = subprocess.run(
                [policy.program(self.command), *self.args],
                env=os.environ | variables,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if taken else None,
                start_new_session=taken,  # So that it cannot open /dev/tty either.
                timeout=seconds,
            )
        except FileNotFoundError:
            raise ValueError(f"{self.command} is not installed. {self.install_hint}".strip()) from None
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        if done.returncode:
            complaint = one_line((done.stderr or b"").decode(errors="replace"))
            raise ValueError(f"process returned {done.returncode}. {complaint}".removesuffix(". "))
        return self._status(done.stdout)

    def _status(self, output: bytes) -> Status:
        try:
            credential = msgspec.json.decode(output, type=_Credential)
        except ValueError:
            raise ValueError("failed to decode its output as an ExecCredential") from None
        if credential.api_version != self.api_version:
            raise ValueError(f"it does not answer in {self.api_version}, the kubeconfig's apiVersion")
        status = credential.status or Status()
        if not (status.token or (status.client_certificate_data and status.client_key_data)):
            raise ValueError("it gave neither a token nor a certificate and key")
        return status


def _cluster_info(cluster: Json) -> Json:
    info = {name: cluster[name] for name in _SHARED_FIELDS if cluster.get(name)}
    if authority := pem(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = msgspec.convert(cluster.get("extensions", []), list[Json])
    info["config"] = next(
        (each.get("extension") for each in extensions if each.get("name") == _EXTENSION), None
    )
    return info


def _terminal_is_taken() -> bool:
    """Whether a dashboard or a shell's completion is using the terminal, which shows as line editing being
    off.
    """
    for descriptor in (_STDIN, _STDERR):
        with suppress(termios.error):
            return not termios.tcgetattr(descriptor)[3] & termios.ICANON
    return False
