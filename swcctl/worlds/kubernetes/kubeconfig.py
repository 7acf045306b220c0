"""Finding kubeconfig files and choosing a context from them, by kubectl's rules.

The `kubernetes` package merges files differently: the last current-context wins there, and an empty
file is an error. This module is also cheap to import, so that asking for a cluster costs nothing.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from swcctl.model.errors import InputError, did_you_mean
from swcctl.model.objects import Json, field_problem, without_nulls

if TYPE_CHECKING:
    import yaml

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
POD_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


class _Context(msgspec.Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(msgspec.Struct):
    name: str
    context: _Context = _Context()
    cluster: dict[str, Any] = {}
    user: dict[str, Any] = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    contexts: list[_Entry] = []
    clusters: list[_Entry] = []
    users: list[_Entry] = []


@dataclass(frozen=True, repr=False)
class Context:
    """A context with its cluster and user looked up, and their paths made absolute."""

    name: str
    namespace: str
    """Empty if the context names none."""
    cluster: Json
    user: Json
    user_name: str = ""
    user_file: Path | None = None
    """Where the user is defined, and so where new tokens are saved."""


def is_configured() -> bool:
    """Whether anything names a cluster, usable or not."""
    return bool(os.environ.get("KUBECONFIG")) or _default_path().exists() or in_pod()


def in_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT"))


def pod_namespace(token: Path | None = None) -> str:
    """The Pod's namespace.

    Empty unless this is a Pod with a service account's token, as kubectl requires too.
    """
    token = token or POD_TOKEN
    with suppress(OSError):
        if in_pod() and token.is_file():
            return os.environ.get("POD_NAMESPACE") or token.with_name("namespace").read_text().strip()
    return ""


def choose_context(kubeconfig: str | None, name: str | None) -> Context | None:
    """The context to use, or None for the Pod's service account. Raises InputError."""
    paths = _paths(kubeconfig)
    where = os.pathsep.join(map(str, paths))

    found = {path.absolute(): file for path in paths if (file := _read(path))}
    files = list(found.values())
    may_use_pod = in_pod() and not (kubeconfig or os.environ.get("KUBECONFIG") or name)
    name = name or next((file.current_context for file in files if file.current_context), "")
    if not name and may_use_pod:
        return None
    if not files:
        raise InputError(f"kubeconfig {where} does not exist")

    # Of two entries with one name, the earlier file's wins whole.
    contexts = {entry.name: entry.context for file in reversed(files) for entry in file.contexts}
    clusters = {entry.name: entry.cluster for file in reversed(files) for entry in file.clusters}
    users = {entry.name: (entry.user, path) for path in reversed(found) for entry in found[path].users}
    if not name:
        raise InputError(f"kubeconfig {where} has no current context; name one with --context")
    if name not in contexts:
        raise InputError(f"kubeconfig {where} has no context {name!r}{did_you_mean(name, contexts)}")
    context = contexts[name]
    if context.cluster not in clusters:
        raise InputError(f"context {name!r} needs cluster {context.cluster!r}, which {where} lacks")
    if context.user and context.user not in users:
        raise InputError(f"context {name!r} needs user {context.user!r}, which {where} lacks")
    user, home = users.get(context.user, ({}, None))
    return Context(name, context.namespace, clusters[context.cluster], user, context.user, home)


def context_names(kubeconfig: str | None) -> list[str]:
    return [entry.name for path in _paths(kubeconfig) if (file := _read(path)) for entry in file.contexts]


def parse(data: bytes) -> "tuple[yaml.Node | None, Any]":
    """As in kubectl, only the first document counts, and a repeated key is no error. Raises YAMLError."""
    from swcctl.worlds.files.yaml_dialect import Loader

    return next(Loader(data, last_key_wins=True).documents(), (None, None))


def _paths(kubeconfig: str | None) -> list[Path]:
    named = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    return [Path(path).expanduser() for path in named if path] or [_default_path()]


def _default_path() -> Path:
    return Path.home() / ".kube" / "config"


def _read(path: Path) -> _File | None:
    import yaml

    try:
        _, document = parse(data := path.read_bytes())
        file = msgspec.convert(without_nulls(document or {}), _File)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read kubeconfig {path}: {error.strerror}") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a kubeconfig: {field_problem(error)}") from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        line = f":{mark.line + 1}" if mark else ""
        language = "JSON" if data.lstrip().startswith(b"{") else "YAML"
        raise InputError(f"kubeconfig {path}{line} is not valid {language}") from None
    folder = path.absolute().parent
    for entry in (*file.clusters, *file.users):
        entry.cluster, entry.user = _anchored(entry.cluster, folder), _anchored(entry.user, folder)
    return file


def _anchored(section: Json, folder: Path) -> Json:
    """The section without blank fields, and with paths resolved against its file's folder."""
    section = {name: value for name, value in section.items() if value != ""}
    for name in section.keys() & _PATH_FIELDS:
        section[name] = str(folder / str(section[name]))
    plugin = section.get("exec")
    if isinstance(plugin, dict) and os.sep in (command := str(plugin.get("command"))):
        section["exec"] = {**plugin, "command": str(folder / command)}
    return section
