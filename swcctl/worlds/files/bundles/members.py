"""The files of a folder, a tar or a zip, one after another. Nothing is written to disk."""

import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from swcctl.model.errors import InputError
from swcctl.worlds.files.inputs import MAX_FILE_BYTES, Input, folders_of, is_excluded

MAX_MEMBERS = 200_000
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_RATIO, ANY_RATIO_BYTES = 250, 64 * 2**20
"""How many times its own size an archive may unpack to, once that is more than these bytes."""
_LONGEST_HEADER = 2**16
_SAMPLE = 2000
"""How many members of a tar are enough to estimate its total."""
_EXTENSIONS = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
SUFFIXES = (".tar", ".tgz", ".txz", ".tbz2", ".gz", ".xz", ".bz2", ".zst", ".zip")

UNREADABLE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
"""What a member may raise as it is opened or read."""


class Member(NamedTuple):
    name: str
    """Its path from the top of the folder or archive."""
    size: int
    open: Callable[[], IO[bytes]]
    is_fleeting: bool = False
    """Whether it can be opened only until the next member is asked for."""


def in_folder(source: Input) -> Iterator[Member]:
    top = Path(source.path).resolve()
    for folder, _ in folders_of(source, follow_links=False):
        below = os.path.relpath(folder, source.path)
        for file in sorted(Path(folder).iterdir()):
            if file.name.startswith(".") or is_excluded(file, source):
                continue
            inside = file.name if below == "." else f"{below}/{file.name}"
            with suppress(OSError):
                # A dump may be anyone's, and a link in it may lead to the reader's own files.
                if file.is_symlink() and not (file.exists() and file.resolve().is_relative_to(top)):
                    yield Member(inside, 0, _open_lost_link)
                elif file.is_file():
                    opener: Any = partial(file.open, "rb")
                    yield Member(inside, file.stat().st_size, opener)


def _open_lost_link() -> IO[bytes]:
    raise OSError("it is a link to something that the dump does not hold")


def in_archive(file: IO[bytes], source: Input, label: str) -> Iterator[Member] | None:
    """The archive's members, or None if it is no archive.

    Iterating raises InputError at a limit, or UNREADABLE.
    """
    budget = _Budget(label, file.seek(0, os.SEEK_END))
    file.seek(0)
    try:
        members = _in_tar(tarfile.open(fileobj=file, tarinfo=_Header), file, budget)  # noqa: SIM115
    except (*UNREADABLE, RecursionError):
        try:
            members = _in_zip(zipfile.ZipFile(file), budget)
        except (*UNREADABLE, ValueError, NotImplementedError):
            return None
    return (each for each in members if not _is_passed_over(each.name, source))


def _is_passed_over(name: str, source: Input) -> bool:
    """Whether to skip a file: one that is excluded, or hidden, like those that macOS adds to an archive."""
    path = Path(name)
    is_left_out = bool(source.exclude) and any(
        is_excluded(each, source) for each in (path, *path.parents[:-1])
    )
    return path.name.startswith(".") or is_left_out


class _Budget:
    def __init__(self, label: str, packed: int) -> None:
        self._label, self._members, self._bytes = label, 0, 0
        self._packed, self._most = packed, max(ANY_RATIO_BYTES, MAX_RATIO * packed)

    def may_run_out(self, position: int) -> bool:
        """Whether the archive would exceed the member limit, if the rest is like the part
        before `position`.
        """
        return self._members >= _SAMPLE and 2 * self._members * self._packed > MAX_MEMBERS * position

    def spend(self, size: int, members: int = 1) -> None:
        """Charge a member to the budget before it is unpacked."""
        self._members, self._bytes = self._members + members, self._bytes + max(size, 0)
        if self._members > MAX_MEMBERS:
            problem = f"has more than {MAX_MEMBERS:,} members"
        elif self._bytes > MAX_UNPACKED_BYTES:
            problem = f"unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB"
        elif self._bytes > self._most:
            problem = f"unpacks to more than {MAX_RATIO} times its size"
        else:
            return
        raise InputError(f"{self._label} {problem}; if you trust it, unpack it and give the folder")


class _Header(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            # tarfile would take it for the end of the archive.
            raise tarfile.ReadError(str(error)) from error

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It holds a long name in memory, whatever size is claimed for it."""
        if self.type not in tarfile.REGULAR_TYPES and self.size > _LONGEST_HEADER:
            raise tarfile.ReadError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc]


def _count_ahead(archive: tarfile.TarFile, budget: _Budget) -> None:
    """Count a tar's members quickly, to refuse one with too many.

    tarfile takes seconds to parse that many headers. This reads only their sizes and types, and stops at
    anything odd, which is left to tarfile.
    """
    file, offset = archive.fileobj, archive.offset
    with suppress(ValueError, *UNREADABLE):
        for _ in range(len(_EXTENSIONS) * MAX_MEMBERS):
            file.seek(offset)
            header = file.read(tarfile.BLOCKSIZE)
            if header[257:262] != b"ustar" or (size := int(header[124:136].rstrip(b"\0"), 8)) < 0:
                return
            is_a_member = header[156:157] not in _EXTENSIONS
            budget.spend(size, members=int(is_a_member))
            offset += tarfile.BLOCKSIZE + size + -size % tarfile.BLOCKSIZE


def _in_tar(archive: tarfile.TarFile, packed: IO[bytes], budget: _Budget) -> Iterator[Member]:
    headers, links = dict[str, tarfile.TarInfo](), defaultdict[str, list[str]](list)
    is_counted = False
    try:
        for header in archive:
            budget.spend(header.size)
            # Counting unpacks everything once more, so a usual archive is spared it.
            if not is_counted and (is_counted := budget.may_run_out(packed.tell())):
                _count_ahead(archive, copy(budget))
            name = posixpath.normpath(header.name)
            headers[name] = header
            if header.isfile():
                opener: Any = partial(archive.extractfile, header)
                yield Member(name, header.size, opener, is_fleeting=True)
            elif header.islnk() or header.issym():
                start = posixpath.dirname(name) if header.issym() else ""
                links[posixpath.normpath(posixpath.join(start, header.linkname))].append(name)
    except RecursionError:
        raise tarfile.ReadError("a member has too many headers") from None
    # The checksum is tested only at the very end.
    archive.fileobj.read(2**20)
    for target in (each for each in links if each not in headers):
        yield from (Member(name, 0, _open_lost_link) for name in links[target])
    # A tar that is asked to go back unpacks everything again, so the links wait for one more pass, in order.
    for header in sorted((headers[each] for each in links if each in headers), key=lambda each: each.offset):
        if header.isfile():
            yield from _as_linked(archive, header, links[posixpath.normpath(header.name)], budget)


def _as_linked(
    archive: tarfile.TarFile, header: tarfile.TarInfo, names: list[str], budget: _Budget
) -> Iterator[Member]:
    """A member for each link to this file.

    Of a file that is too large, only the end is kept, as for a log.
    """
    file: Any = archive.extractfile(header)
    file.seek(max(header.size - MAX_FILE_BYTES, 0))
    data = file.read()
    for name in names:
        budget.spend(len(data), members=0)
        yield Member(name, len(data), lambda: BufferedReader(BytesIO(data)), is_fleeting=True)


def _in_zip(archive: zipfile.ZipFile, budget: _Budget) -> Iterator[Member]:
    for entry in archive.infolist():
        budget.spend(entry.file_size)
    for entry in archive.infolist():
        # Some tools on Windows write its own separator.
        if not (name := entry.filename.replace("\\", "/")).endswith("/"):
            yield Member(name, entry.file_size, partial(_open_in_zip, archive, entry))


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    # With any other method, zipfile unpacks past the size that the entry claims.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise OSError("it is not packed by deflate; unpack the archive and give the folder")
    try:
        return archive.open(entry)
    except (RuntimeError, ValueError) as error:
        raise OSError("it is encrypted, or its header is damaged") from error
