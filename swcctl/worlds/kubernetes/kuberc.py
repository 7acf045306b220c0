"""Which credential plugins may run, by the `credentialPluginPolicy` of kubectl's preferences file."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from swcctl.model.errors import InputError
from swcctl.model.objects import field_problem, without_nulls
from swcctl.worlds.files.yaml_dialect import Loader

log = logging.getLogger(__name__)

_WITH_A_POLICY, _WITHOUT = "kubectl.config.k8s.io/v1beta1", "kubectl.config.k8s.io/v1alpha1"


class _Entry(msgspec.Struct):
    command: str = ""
    name: str = ""
    """What kubectl 1.35 calls `command`."""

    def __post_init__(self) -> None:
        if self.name and self.command and self.name != self.command:
            raise ValueError("its name and its command differ")


class _Preference(msgspec.Struct):
    policy: str = msgspec.field(default="", name="credentialPluginPolicy")
    allowlist: list[_Entry] | None = msgspec.field(default=None, name="credentialPluginAllowlist")


@dataclass(frozen=True)
class PluginPolicy:
    file: Path | None = None
    allowed: tuple[str, ...] | None = None
    """None allows every plugin."""

    def program(self, command: str) -> str:
        """The path to run. Raises FileNotFoundError, or ValueError if the policy forbids it.

        It is found on swcctl's own PATH, so that the plugin's `env` cannot put another in its place.
        """
        if self.allowed == ():
            raise ValueError(f"{command} may not run: the credentialPluginPolicy in {self.file} is DenyAll")
        path = shutil.which(os.path.normpath(command))
        if path is None and os.sep in command and Path(command).exists():
            raise ValueError(f"{command} is not executable")
        # As in Go, a relative folder on PATH does not count.
        if path is None or not Path(path).is_absolute():
            raise FileNotFoundError(command)
        if self.allowed is not None and os.path.normpath(path) not in map(_resolved, self.allowed):
            raise ValueError(f"{path} may not run: it is not in the credentialPluginAllowlist of {self.file}")
        return path


def _resolved(command: str) -> str | None:
    """The command's path.

    Links are not followed, since a program may act on the name by which it is called.
    """
    path = shutil.which(command)
    return path and os.path.normpath(path)


def load_policy() -> PluginPolicy:
    """Read the policy from $KUBERC, or else ~/.kube/kuberc. Raises InputError."""
    named = os.environ.get("KUBERC", "")
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return PluginPolicy()
    file = Path(named) if named else Path.home() / ".kube" / "kuberc"
    try:
        preference = _first_preference(file.read_bytes())
    except (OSError, ValueError) as error:
        problem = f"cannot read kuberc {file}: {error.strerror if isinstance(error, OSError) else error}"
        if named:
            raise InputError(problem) from None
        if not isinstance(error, FileNotFoundError):
            log.warning("%s. As with kubectl, any credential plugin may run", problem)
        return PluginPolicy()
    try:
        return PluginPolicy(file, _allowed(preference))
    except ValueError as error:
        raise InputError(f"kuberc {file}: {error}") from None


def _first_preference(data: bytes) -> _Preference:
    """The first valid Preference document. Any other is skipped. Raises ValueError."""
    problem = ""
    try:
        for _, document in Loader(data, last_key_wins=True).documents():
            if document is None:
                continue
            fields: dict[str, Any] = without_nulls(document) if isinstance(document, dict) else {}
            version = fields.get("apiVersion") if fields.get("kind") == "Preference" else None
            if version not in (_WITH_A_POLICY, _WITHOUT):
                problem = problem or f"it holds no Preference of {_WITH_A_POLICY}"
                continue
            try:
                return msgspec.convert(fields if version == _WITH_A_POLICY else {}, _Preference)
            except msgspec.ValidationError as error:
                problem = field_problem(error)
    except yaml.YAMLError:
        problem = "it is not valid YAML"
    if problem:
        raise ValueError(problem)
    return _Preference()


def _allowed(preference: _Preference) -> tuple[str, ...] | None:
    if preference.policy not in ("", "AllowAll", "DenyAll", "Allowlist"):
        raise ValueError(
            f"credentialPluginPolicy is {preference.policy!r}, not AllowAll, DenyAll or Allowlist"
        )
    if preference.policy != "Allowlist":
        if preference.allowlist is not None:
            raise ValueError("a credentialPluginAllowlist needs `credentialPluginPolicy: Allowlist`")
        return () if preference.policy == "DenyAll" else None
    if not preference.allowlist:
        raise ValueError("the policy Allowlist needs a credentialPluginAllowlist; DenyAll allows no plugin")
    commands = tuple(entry.command or entry.name for entry in preference.allowlist)
    for command in commands:
        if not command:
            raise ValueError("an entry of credentialPluginAllowlist has no command")
        if command != os.path.normpath(command):
            raise ValueError(f"in credentialPluginAllowlist, write {command} as {os.path.normpath(command)}")
    return commands
