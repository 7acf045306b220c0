"""Telling a removal from a file that is halfway through being saved, or was saved with a mistake.

An editor renames a file away and writes it anew, and `generator > file` empties it first. So whatever is
taken away, an object or a field, stays until the input is understood and has been still for a while.
"""

import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.worlds.files import kustomize
from swcctl.worlds.files.inputs import Input, files_of, folders_of, is_pipe

SETTLE = 3.0
LONGEST_WAIT = 30.0
"""If an input never stops changing, an object is accepted once it has read the same for this many seconds."""

Objects = Mapping[Key, Object]
Stamps = Mapping[str, tuple[int, int, float]]
"""The inode, size and time of each file."""


class Settling:
    def __init__(self, inputs: Collection[Input], first: Objects, *, understood: bool) -> None:
        """The first read too may have met half a file, so the clock starts at the files' own time."""
        self._read, self._understood = first, understood
        self._stamps: Stamps | None = stamps_of(inputs)
        age = max(time.time() - _last_modified(inputs, self._stamps), 0)
        self._changed_at = time.monotonic() - age
        self._all_doubted_at = self._changed_at if age < SETTLE else None
        self._doubted_at: dict[Key, float] = {}
        """When each object last read differently. Like the time above, it is forgotten once all is still."""

    def unsettled(self, kind: Kind | None = None) -> bool:
        """Whether objects of the kind, or of any, may be missing or half written as of the last read."""
        return self._all_doubted_at is not None or any(kind in (None, key.kind) for key in self._doubted_at)

    def note_failure(self) -> None:
        """The files could not be read, so the next read counts as a change."""
        self._stamps, self._understood = None, False

    def note(self, read: Objects, stamps: Stamps, *, understood: bool) -> None:
        now = time.monotonic()
        keys = self._read.keys() | read.keys()
        changed = [key for key in keys if _raw(self._read.get(key)) != _raw(read.get(key))]
        if changed or stamps != self._stamps:
            self._changed_at = now
            if not (understood and self._understood):
                self._all_doubted_at = now
        self._read, self._stamps, self._understood = read, stamps, understood
        patience = LONGEST_WAIT if now - self._changed_at < SETTLE else 0
        times = self._doubted_at | dict.fromkeys(changed, now)
        self._doubted_at = {key: at for key, at in times.items() if now - at < patience}
        if self._all_doubted_at is not None and now - self._all_doubted_at >= patience:
            self._all_doubted_at = None

    def held(self, believed: Objects, misread: Collection[Key | None]) -> dict[Key, Object]:
        """Those of the `believed` objects that the last read may have lost by accident, whole or in part."""
        held = {}
        for key, before in believed.items():
            unsettled = self._all_doubted_at is not None or key in self._doubted_at
            if (after := self._read.get(key)) is None:
                if unsettled or not self._understood:
                    held[key] = before
            elif (unsettled or key in misread) and _has_lost_something(after, before):
                held[key] = before
        return held


def stamps_of(inputs: Iterable[Input]) -> Stamps:
    """The files' stamps.

    Take them after a read, so that they show any change during it. Raises InputError.
    """
    stats: dict[str, os.stat_result] = {}
    for source in inputs:
        if source.kustomize:
            stats |= kustomize.local_files(source.path)
        elif not is_pipe(source.path):
            for path, _ in files_of(source):
                with suppress(OSError):
                    stats[path] = Path(path).stat()
    return {path: (stat.st_ino, stat.st_size, stat.st_mtime) for path, stat in stats.items()}


def _last_modified(inputs: Iterable[Input], stamps: Stamps) -> float:
    """The latest modification time, including the folders', which changes when a file is renamed away."""
    times = [modified for *_, modified in stamps.values()]
    for source in inputs:
        for folder, _ in folders_of(source):
            with suppress(OSError):
                times.append(Path(folder).stat().st_mtime)
    return max(times, default=0)


def _raw(obj: Object | None) -> bytes | None:
    return obj.raw if obj else None


def _has_lost_something(after: Object, before: Object) -> bool:
    return after.raw != before.raw and _lacks(after.body(), before.body() | {"status": None})


def _lacks(after: Any, before: Any) -> bool:
    """Whether a field, the last items of a list or the end of a value has gone."""
    if isinstance(before, dict):
        fields = after if isinstance(after, dict) else {}
        return any(_lacks(fields.get(name), value) for name, value in before.items())
    if isinstance(before, list):
        items = after if isinstance(after, list) else []
        return len(items) < len(before) or any(map(_lacks, items, before))
    if before is None or after is None:
        return before is not None
    new, old = (msgspec.json.encode(value).strip(b'"') for value in (after, before))
    return new != old and old.startswith(new)
