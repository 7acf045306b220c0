"""Files that a command writes on request."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from swcctl.model.errors import InputError
from swcctl.session.flags import Flags
from swcctl.worlds.files.inputs import Input, is_manifest_name


def require_replaceable(path: Path, flags: Flags, is_ours: Callable[[BinaryIO], bool]) -> None:
    """Refuse to overwrite a file unless it is empty or swcctl wrote it, so that a typo loses nothing."""
    target = path.resolve()
    for argument in (*(flags.filename or ()), *(flags.kustomize or ()), *(flags.overlay or ())):
        source = Path(Input.parse(argument).path).resolve()
        if target == source or (is_manifest_name(target.name) and target.is_relative_to(source)):
            raise InputError(f"{path} would be among the inputs in {argument}; put it elsewhere")
    with suppress(OSError):
        if target.is_file() and target.stat().st_size:
            with target.open("rb") as file:
                if not is_ours(file):
                    raise InputError(f"{path} exists, and holds something else; name another file")


def beginning_with(opening: str) -> Callable[[BinaryIO], bool]:
    return lambda file: file.read(len(opening)) == opening.encode()


def save(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Write a file atomically. A pipe or a device, such as /dev/stdout, can only be written in place.

    Only its owner may ever read a `private` file, whatever the mode of one that it replaces.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if str(path.parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            _replace(path.resolve(), data, private=private)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, data: bytes, *, private: bool) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".swcctl-{secrets.token_hex(8)}")
    try:
        opener = partial(os.open, mode=0o600 if private else 0o666)
        with open(draft, "xb", opener=opener) as file:
            if not private:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
