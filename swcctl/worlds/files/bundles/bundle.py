"""Reads a dump's files. A damaged file is reported, and the rest are still read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from io import BufferedReader
from typing import cast

from swcctl.model.errors import InputError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object, Origin
from swcctl.model.times import parse_time
from swcctl.worlds.files.block_yaml import BlockReader
from swcctl.worlds.files.bundles.collection import INDEX, Collection, read_index
from swcctl.worlds.files.bundles.coverage import Coverage
from swcctl.worlds.files.bundles.detection import opens_a_list, without_preamble
from swcctl.worlds.files.bundles.logs import START, SavedLogs, is_among_logs
from swcctl.worlds.files.bundles.members import SUFFIXES, UNREADABLE, Member
from swcctl.worlds.files.bundles.notes import Notes
from swcctl.worlds.files.bundles.paths import is_for_objects
from swcctl.worlds.files.bundles.shapes import Found, NoneOf, OfNoKind, may_hold_objects, objects_in
from swcctl.worlds.files.dumps import later_copy
from swcctl.worlds.files.inputs import MAX_FILE_BYTES, MAX_OBJECTS, is_manifest_name
from swcctl.worlds.files.yaml_dialect import as_utf8

Take = Callable[[Origin, Json], Object | None]
"""Makes an object of a body. Raises InputError."""
_OPENING = 256
_MOST_NAMED = 5
_MOST_MISTAKES = 100
"""After this many errors in one file, the rest of it is skipped."""


@dataclass
class Bundle:
    objects: dict[Key, Object] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=Coverage)
    logs: SavedLogs = field(default_factory=SavedLogs)
    taken_at: datetime | None = None
    collection: Collection | None = None
    """The index, if `swcctl collect` saved the dump."""
    damaged: list[str] = field(default_factory=list)
    """A sentence for each file that could not be read, in whole or in part."""
    omitted: list[str] = field(default_factory=list)
    """A sentence for each thing that the collector could not get, and each intact file that was not read."""


class BundleReader:
    def __init__(self, label: str, take: Take, *, has_exclusions: bool) -> None:
        self._label, self._take = label, take
        self._bundle, self._notes, self._yaml = Bundle(), Notes(), BlockReader()
        self._notes.are_files_left_out = has_exclusions
        self._names = set[str]()

    def of_stream(self, data: bytes) -> Bundle:
        self._read_objects(data, self._label, self._label)
        return self._finish()

    def of_members(self, members: Iterable[Member]) -> Bundle:
        """Read a dump's files. Raises InputError if it exceeds a limit, or if damage has left no object."""
        try:
            for member in members:
                self._names.add(member.name.rpartition("/")[2])
                self._read_member(member, f"{self._label.rstrip('/')}/{member.name}")
        except UNREADABLE as error:
            self._notes.are_files_left_out = True
            self._bundle.damaged.append(
                f"{self._label} is cut short or damaged, and the rest is lost: {error}"
            )
        return self._finish()

    def _finish(self) -> Bundle:
        bundle, notes = self._bundle, self._notes
        self._yaml.forget()
        notes.correct(bundle.coverage, {key.kind for key in bundle.objects})
        # Use the start of a long collection. Judged from a later time, what was saved first would look stale.
        bundle.taken_at = min(notes.times, default=None)
        bundle.omitted = list(dict.fromkeys([*bundle.omitted, *notes.errors]))
        if collection := bundle.collection:
            bundle.coverage.take_as_stated(collection)
            bundle.taken_at = parse_time(collection.taken_at)
            bundle.omitted += collection.notes
            bundle.omitted += (
                f"{self._label.rstrip('/')}/{each.file}: the index names it, and it is not there"
                for each in collection.kinds
                if each.file and each.file.rpartition("/")[2] not in self._names
            )
        bundle.damaged, bundle.omitted = list(_abridged(bundle.damaged)), list(_abridged(bundle.omitted))
        if not bundle.objects and (problems := bundle.damaged or bundle.omitted):
            raise InputError(problems[0])
        return bundle

    def _read_member(self, member: Member, label: str) -> None:
        try:
            if member.name.rpartition("/")[2] == INDEX:
                self._bundle.collection = read_index(_contents(member), label)
            elif read_note := self._notes.reader_of(member.name):
                read_note(_contents(member), label)
            elif is_manifest_name(member.name.rpartition("/")[2]):
                self._read_objects(_contents(member), member.name, label)
            elif member.name.lower().endswith(SUFFIXES):
                self._bundle.omitted.append(f"{label}: an archive within a dump is not opened")
            elif not (is_among_logs(member.name) and self._bundle.logs.add(member)):
                self._read_by_its_opening(member, label)
        except (*UNREADABLE, ValueError) as error:
            self._lose(member.name, f"{label}: {getattr(error, 'strerror', None) or error}")

    def _read_by_its_opening(self, member: Member, label: str) -> None:
        with member.open() as file:
            # A tar that is asked to go back unpacks everything again, so this is opened once.
            if opens_a_list(cast(BufferedReader, file).peek(_OPENING)[:_OPENING]):
                self._read_objects(_contents(member._replace(open=lambda: file)), member.name, label)
            else:
                self._bundle.logs.add(member._replace(open=lambda: file) if member.is_fleeting else member)

    def _read_objects(self, data: bytes, path: str, label: str) -> None:
        data = without_preamble(as_utf8(data))
        if b"\n" + START in data:
            data, unfinished = self._bundle.logs.take_from(data)
            if unfinished:
                self._bundle.damaged.append(
                    f"{label} is cut short in the log of {unfinished}, and the rest is lost"
                )
        if not may_hold_objects(data):
            if not is_for_objects(path):
                return
            if not data.strip():
                self._lose(path, f"{label}: it is empty")
                return
        listed, empty, mistakes = list[Key](), list[Kind](), dict[str, None]()
        lists = dict[int, Json]()
        for found in objects_in(data, label, self._yaml):
            if isinstance(found, NoneOf):
                empty.append(found.kind)
            elif isinstance(found, OfNoKind):
                self._bundle.omitted.append(str(found))
            elif isinstance(taken := self._add(found) if isinstance(found, Found) else found, InputError):
                mistakes[str(taken)] = None
                if len(mistakes) >= _MOST_MISTAKES:
                    break
            elif taken and isinstance(found, Found) and found.of_list is not None:
                listed.append(taken.key)
                lists[id(found.of_list)] = found.of_list
        if mistakes:
            rest = ", so the rest of it was not read" if len(mistakes) >= _MOST_MISTAKES else ""
            more = f" (and {len(mistakes) - 1} more in that file{rest})" if len(mistakes) > 1 else ""
            self._lose(path, next(iter(mistakes)) + more)
        else:
            self._bundle.coverage.note(path, listed, empty, is_one_list=len(lists) + len(empty) == 1)

    def _add(self, found: Found) -> Object | InputError | None:
        objects = self._bundle.objects
        try:
            obj = self._take(found.origin, found.body)
        except InputError as error:
            return error
        if obj and (twin := objects.setdefault(obj.key, obj)) is not obj:
            # Beside what a server printed, a bundle may have the manifest that it came from.
            objects[obj.key] = later_copy(twin, obj) or (twin if twin.meta.uid else obj)
        if len(objects) > MAX_OBJECTS:
            raise InputError(f"{self._label} has more than {MAX_OBJECTS:,} objects; split it")
        return obj

    def _lose(self, path: str, problem: str) -> None:
        self._bundle.damaged.append(problem)
        self._bundle.coverage.note_damage(path)


def _abridged(problems: Iterable[str]) -> Iterator[str]:
    """Of many files with one problem, the first few are named and the rest are counted."""
    places = defaultdict[str, list[str]](list)
    for problem in problems:
        place, colon, reason = problem.partition(": ")
        places[colon + reason].append(place)
    for reason, similar in places.items():
        named = similar[:_MOST_NAMED]
        if more := len(similar) - len(named):
            named[-1] += f" and {more:,} more"
        yield from (place + reason for place in named)


def _contents(member: Member) -> bytes:
    if member.size > MAX_FILE_BYTES:
        raise OSError(f"it is larger than {MAX_FILE_BYTES // 2**20:,} MiB")
    with member.open() as file:
        return file.read(member.size + 1)
