"""From `-f` and `-k` arguments to files, and their bytes."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from swcctl.model.errors import InputError
from swcctl.model.keys import ROOT, is_workspace_path
from swcctl.worlds.files import kustomize

STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")
MAX_FILE_BYTES = 2**30
MAX_OBJECTS = 500_000
"""The most objects in one file or one dump."""
_SLOW_TO_READ = 8 * 2**20
_CLOCK_STEP = 2
"""Seconds within which two edits may get the same time, on the coarsest file systems."""


@dataclass(frozen=True)
class Input:
    """One `-f` or `-k` argument."""

    path: str
    workspace: str = ROOT
    """The workspace of the objects that name none."""
    kustomize: bool = False
    """Whether the path is a folder for kustomize to render."""
    exclude: tuple[str, ...] = ()
    """Patterns for the files and folders below the path that are passed over."""

    @classmethod
    def parse(cls, argument: str) -> "Input":
        workspace, equals, path = argument.partition("=")
        if equals and is_workspace_path(workspace) and not Path(argument).exists():
            return cls(os.path.expanduser(path), workspace)  # noqa: PTH111
        return cls(argument)


def files_of(source: Input) -> Iterable[tuple[str, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    if not _is_searched(source):
        yield source.path, True
    for folder, names in folders_of(source):
        for name in sorted(names):
            file = Path(folder, name)
            if (is_manifest_name(name) or name in kustomize.FILE_NAMES) and not is_excluded(file, source):
                yield str(file), False


def folders_of(source: Input, *, follow_links: bool = True) -> Iterable[tuple[str, list[str]]]:
    """Each folder that is searched, with the names of its files."""
    if not _is_searched(source):
        return
    walked = set()
    for folder, folders, names in os.walk(source.path, onerror=_refuse_folder, followlinks=follow_links):
        if os.path.realpath(folder) in walked:
            folders.clear()
            continue
        walked.add(os.path.realpath(folder))
        folders[:] = sorted(
            name for name in folders if not (name.startswith(".") or is_excluded(Path(folder, name), source))
        )
        yield folder, names


def _is_searched(source: Input) -> bool:
    return not source.kustomize and source.path != STDIN and Path(source.path).is_dir()


def is_excluded(path: Path, source: Input) -> bool:
    """Whether a pattern matches the end of the path, so that a bare name matches at any depth."""
    return any(path.match(pattern) or path.absolute().match(pattern) for pattern in source.exclude)


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def is_pipe(path: str) -> bool:
    """Whether the path is a pipe, which can be read only once."""
    return path == STDIN or Path(path).is_fifo()


def is_manifest_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def stamp_of(path: str) -> tuple[int, ...] | None:
    """A stamp that shows a large file to be unchanged without reading it."""
    with suppress(OSError):
        stat = Path(path).stat()
        if stat.st_size >= _SLOW_TO_READ and time.time() - stat.st_ctime > _CLOCK_STEP:
            return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None


def read_bytes(path: str) -> bytes:
    too_large = InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20:,} MiB; split it, or unpack it")
    try:
        if path == STDIN:
            data = _read_stream(sys.stdin.buffer)
        else:
            with Path(path).open("rb") as file:
                if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
                    raise too_large
                data = file.read() if size else _read_stream(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    return data


def _read_stream(stream: BinaryIO) -> bytes:
    """Read up to a little past the size limit, without allocating that much first."""
    data = BytesIO()
    while data.tell() <= MAX_FILE_BYTES and (chunk := stream.read(2**20)):
        data.write(chunk)
    return data.getvalue()
