"""An auth provider's tokens, in the kubeconfig file that holds its user."""

import fcntl
import json
import os
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
import yaml

from swcctl.model.objects import Json, without_nulls
from swcctl.worlds.files.yaml_dialect import as_utf8, entry
from swcctl.worlds.kubernetes.kubeconfig import parse

LOCK_SECONDS = 5.0
"""kubectl holds its lock only while it writes, so one that lasts longer was left behind."""


@dataclass(frozen=True)
class SavedTokens:
    path: Path
    user: str

    def read(self) -> Json | None:
        """The provider's `config` as it is now, or None if the file has gone or is being rewritten."""
        with suppress(OSError, ValueError):
            return msgspec.convert(without_nulls(self._find(self.path.read_bytes())[2]), dict[str, str])
        return None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Let one swcctl renew at a time. kubectl's own lock will not do: kubectl fails when it finds that
        held.
        """
        with ExitStack() as stack:
            with suppress(OSError):  # Some network file systems cannot lock a folder.
                folder = os.open(self.path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def require_writable(self) -> None:
        target = self.path.resolve()
        if not (target.is_file() and os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)):
            raise ValueError(f"the id-token has expired, and new tokens could not be saved to {self.path}")

    def write(self, tokens: dict[str, str]) -> None:
        """Save the tokens in the kubeconfig. Raises OSError or ValueError."""
        with self._kubectls_lock():
            _replace(self.path.resolve(), self._edited(self.path.read_bytes(), tokens))

    @contextmanager
    def _kubectls_lock(self) -> Iterator[None]:
        lock, deadline = Path(f"{self.path}.lock"), time.monotonic() + LOCK_SECONDS
        with ExitStack() as stack:
            while time.monotonic() < deadline:
                try:
                    lock.touch(exist_ok=False)
                    stack.callback(lock.unlink, missing_ok=True)
                except FileExistsError:
                    time.sleep(0.05)
                    continue
                except OSError:
                    pass  # Beside a link, in a folder that kubectl cannot write to either.
                break
            yield

    def _find(self, data: bytes) -> tuple[Any, yaml.Node, Json]:
        """The whole document, and the node and the value of the provider's `config`."""
        with suppress(yaml.YAMLError, LookupError, TypeError, AttributeError):
            root, document = parse(data)
            users = zip(_field(root, "users").value, document["users"], strict=True)
            node, user = [pair for pair in users if (pair[1] or {}).get("name") == self.user][-1]
            config = user["user"]["auth-provider"]["config"]
            return document, _field(node, "user", "auth-provider", "config"), config
        raise ValueError(f"{self.path} no longer holds the auth provider of user {self.user!r}")

    def _edited(self, data: bytes, tokens: dict[str, str]) -> bytes:
        """The file with only the tokens' text changed.

        If its layout prevents that, all other values are still kept.
        """
        document, node, config = self._find(data)
        config.update(tokens)
        with suppress(ValueError, LookupError):
            edited = _with_tokens(as_utf8(data).decode(), node, tokens).encode()
            new_document, _, new_config = self._find(edited)
            # Users that share the tokens through an anchor all get the new ones.
            if new_config == config and _without(new_document, tokens) == _without(document, tokens):
                return BOM_UTF8 + edited if data.startswith(BOM_UTF8) else edited
        return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"


def _field(node: yaml.Node | None, *path: str) -> yaml.Node:
    for name in path:
        node = found[1] if node and (found := entry(node, name)) else None
    if node is None:
        raise LookupError(path)
    return node


def _with_tokens(text: str, config: yaml.Node, tokens: dict[str, str]) -> str:
    edits = []
    for name, token in tokens.items():
        if found := entry(config, name):
            start, end = found[1].start_mark.index, found[1].end_mark.index
            anchor = re.match(r"(&\S+\s+)?", text[start:end])
            old = text[start + (anchor.end() if anchor else 0) : end]
            edits.append((end - len(old), len(old.rstrip()), ("" if old else " ") + json.dumps(token)))
        elif neighbour := entry(config, "refresh-token"):
            mark = neighbour[0].start_mark
            line_break = ("\r\n" if "\r\n" in text else "\n") + " " * mark.column
            gap = ", " if getattr(config, "flow_style", False) else line_break
            edits.append((mark.index, 0, f'"{name}": {json.dumps(token)}{gap}'))
    for start, length, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[start + length :]
    return text


def _without(value: Any, tokens: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, tokens) for name, item in value.items() if name not in tokens}
    return [_without(item, tokens) for item in value] if isinstance(value, list) else value


def _replace(target: Path, data: bytes) -> None:
    """Replace the file atomically, keeping its owner and mode."""
    old = target.stat()
    with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as file:
        try:
            file.write(data)
            file.flush()
            with suppress(PermissionError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), old.st_mode & 0o777)
            os.fsync(file.fileno())
            try:
                Path(file.name).replace(target)
            except OSError:
                _overwrite(target, data)
        finally:
            Path(file.name).unlink(missing_ok=True)


def _overwrite(target: Path, data: bytes) -> None:
    """Write in place, as kubectl does. A file that is mounted into a container cannot be replaced."""
    with target.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
