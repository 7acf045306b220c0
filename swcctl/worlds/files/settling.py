"""Telling a removal from a file that is halfway through being saved.

An editor renames a file away and writes it anew, and `generator > file` empties it first. For a moment,
objects are missing or the last one is cut short. Those changes wait until the file has been still a while.
"""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, desired_state
from swcctl.worlds.files.inputs import is_manifest_name

SETTLE = 3.0
LONGEST_WAIT = 30.0
"""A removal takes effect after this long even if its file never stops changing."""

Objects = Mapping[Key, Object]


class Settling:
    def __init__(self, first: Objects, modified: float) -> None:
        """`modified` is when the inputs last changed, since the first read too may have met half a file."""
        self._read = first
        self._changed_at: dict[str, float] = {}
        """By path."""
        self._held_since: dict[Key, float] = {}
        self._edited_at: dict[Kind, float] = {}
        self._young_until = time.monotonic() + min(SETTLE - (time.time() - modified), SETTLE)
        self._young = self._young_until > time.monotonic()

    def unsettled(self, kind: Kind | None = None) -> bool:
        """Whether objects of the kind, or of any, may be missing or half written as of the last read."""
        kinds = {*self._edited_at, *(key.kind for key in self._held_since)}
        return self._young or (kind in kinds if kind else bool(kinds))

    def believe(self, believed: Objects, read: Objects) -> dict[Key, Object]:
        """What was just `read`, with the doubtful removals and edits left as they were `believed`."""
        now = time.monotonic()
        self._note_changes(read, now)
        last_in_file = {_path(obj): key for key, obj in read.items()}
        held = {}
        for key, before in believed.items():
            after = read.get(key)
            if after is None or (last_in_file[_path(after)] == key and _is_cut_short(after, before)):
                since = self._held_since.get(key, now)
                saving = _path(after or before) in self._changed_at
                if now - since < (LONGEST_WAIT if saving else SETTLE):
                    held[key] = since
        self._held_since = held
        return {**read, **{key: believed[key] for key in held}}

    def _note_changes(self, read: Objects, now: float) -> None:
        for key in self._read.keys() | read.keys():
            before, after = self._read.get(key), read.get(key)
            if before != after:
                self._changed_at |= {_path(obj): now for obj in (before, after) if obj}
                if before and after and before.raw != after.raw:
                    self._edited_at[key.kind] = now
        self._read, self._young = read, self._young and now < self._young_until
        self._changed_at = {path: at for path, at in self._changed_at.items() if now - at < SETTLE}
        self._edited_at = {kind: at for kind, at in self._edited_at.items() if now - at < SETTLE}


def last_modified(paths: Iterable[str]) -> float:
    """Of these manifests, and of the folders too, whose time moves when a file is renamed away."""
    candidates = []
    for path in paths:
        candidates.append(Path(path))
        for folder, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            candidates += [Path(folder, name) for name in (*folders, *filter(is_manifest_name, names))]
    latest = 0.0
    for candidate in candidates:
        with suppress(OSError):
            latest = max(latest, candidate.stat().st_mtime)
    return latest


def _path(obj: Object) -> str:
    return obj.origin.path if obj.origin else ""


def _is_cut_short(after: Object, before: Object) -> bool:
    """Whether it is the same text as before, only ending sooner: an Exposure without its `auth`, say."""
    if after.raw == before.raw:
        return False
    # Without punctuation, since a key that is cut short reads as a value.
    texts = (msgspec.json.encode(desired_state(obj.body())) for obj in (after, before))
    new, old = (text.translate(None, b'{}[]":,') for text in texts)
    return new != old and old.startswith(new)
