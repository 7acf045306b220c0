"""Containers' logs in a dump: where each form keeps them, and their last lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from swcctl.model.keys import Key
from swcctl.worlds.files.bundles.members import UNREADABLE, Member
from swcctl.worlds.files.inputs import MAX_FILE_BYTES

START = b"==== START logs for container "
_START = re.compile(re.escape(START) + rb"((\S+) of pod ([^\s/]+)/(\S+) ====)\r?\n")
_REFUSAL = re.compile(rb"Request log error: .*\s*")
_LAST_LINE = re.compile(rb"(?m)^Cluster info dumped to .*")
_TIMESTAMP = re.compile(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d) ")
_TAIL, _SHORT_TAIL, _MOST_KEPT = 2**18, 2**13, 2**28
"""Bytes of a log's end that are read. Once so many are held in memory, the other tails are short."""

_POD = r"(?P<namespace>[^/]+)/(?P<pod>[^/]+)"
_IN_SECTIONS = re.compile(rf"(?:^|/){_POD}/(?:logs|(?P<previous>previous))\.txt$")
_AMONG_LOGS = re.compile(
    r"(?:^|/)(?:(?:pod)?logs/[^/]+/[^/]+/.+|pods/.+/logs/[^/]+|logs-[^/]+|(?:logs|previous)\.txt)$"
)
_WITH_TIMESTAMPS = (
    # Insights, must-gather, and cilium
    r"config/pod/(?P<namespace>[^/]+)/logs/(?P<pod>[^/]+)/"
    r"(?P<container>[^/]+)_(?:current|(?P<previous>previous))\.log",
    r"namespaces/(?P<namespace>[^/]+)/pods/(?P<pod>[^/]+)/(?P<container>[^/]+)/[^/]+/logs/"
    r"(?:current|(?P<previous>previous))(?:\.insecure)?\.log",
    r"logs-(?P<pod>[^/]+)-\d{8}-\d{6}(?P<previous>-prev)?\.log",
)
_AS_WRITTEN = (
    # sonobuoy, and then troubleshoot.sh with whatever is laid out like it
    rf"podlogs/{_POD}/logs/(?P<container>[^/]+)\.txt",
    r"(?:(?P<namespace>[^/]+)/)?(?P<pod>[^/]+)/(?P<container>[^/]+?)(?P<previous>[-_.]previous)?\.log",
)
_LAYOUTS = [
    (re.compile(rf"(?:^|/){each}$"), each in _WITH_TIMESTAMPS) for each in (*_WITH_TIMESTAMPS, *_AS_WRITTEN)
]


class _Run(NamedTuple):
    namespace: str
    name: str
    """`POD/CONTAINER`, or `POD-CONTAINER` where a file's name does not separate them."""
    previous: bool


class Section(NamedTuple):
    """One container's log, as `kubectl cluster-info dump` prints it."""

    run: _Run
    whole: slice
    text: slice

    @property
    def is_cut_short(self) -> bool:
        return bool(self.whole.stop == self.text.stop)


def is_among_logs(path: str) -> bool:
    """Whether the path is where dumps keep logs. Content cannot tell: a container may print a List."""
    return bool(_AMONG_LOGS.search(path))


def sections(data: bytes, *, previous: bool = False) -> Iterator[Section]:
    at = 0
    while start := _START.search(data, at):
        # A log that does not end in a line break runs into the mark of its end.
        mark = b"==== END logs for container " + start[1]
        end = data.find(mark, start.end())
        end, at = (end, end + len(mark)) if end >= 0 else (len(data), len(data))
        container, namespace, pod = (each.decode(errors="replace") for each in start.group(2, 3, 4))
        run = _Run(namespace, f"{pod}/{container}", previous)
        yield Section(run, slice(start.start(), at), slice(start.end(), end))


class SavedLogs:
    """A dump's logs, read on demand.

    A tar cannot be read at random, so its logs' tails are kept in memory.
    """

    def __init__(self, members: Iterable[Member] = ()) -> None:
        self._tails: dict[_Run, tuple[Callable[[], bytes], bool]] = {}
        """How to read each, and whether the kubelet has put the time before its lines."""
        self._in_sections: dict[_Run, Member] = {}
        self._kept = 0
        for member in members:
            self.add(member)

    def add(self, member: Member) -> bool:
        """Register a file as a log. False if it is no container's log."""
        if not member.name.endswith((".log", ".txt")):
            return False
        if found := _IN_SECTIONS.search(member.name):
            run = _Run(found["namespace"], found["pod"], bool(found["previous"]))
            if member.is_fleeting:
                self._add_file(member, run.previous)
            else:
                self._in_sections[run] = member
            return True
        for layout, has_timestamps in _LAYOUTS:
            if found := layout.search(member.name):
                said = found.groupdict("")
                name = "/".join(filter(None, (said["pod"], said.get("container"))))
                run = _Run(said.get("namespace", ""), name, bool(said.get("previous")))
                if member.size or run not in self._tails:
                    read = self._keep(_tail(member)) if member.is_fleeting else partial(_tail, member)
                    self._tails[run] = read, has_timestamps
                return True
        return False

    def take_from(self, data: bytes, *, previous: bool = False) -> tuple[bytes, str]:
        """Extract a stream's logs.

        Returns the rest, with line numbers kept, and the name of any log that is cut short.
        """
        rest, at, unfinished = list[bytes](), 0, ""
        for section in sections(data, previous=previous):
            run, whole, text = section
            if section.is_cut_short:
                unfinished = f"{run.namespace}/{run.name}"
            if not _REFUSAL.fullmatch(data, text.start, text.stop):
                self._tails[run] = self._keep(data[max(text.start, text.stop - _TAIL) : text.stop]), False
            rest += data[at : whole.start], b"\n" * data.count(b"\n", whole.start, whole.stop)
            at = whole.stop
        return b"".join([*rest, _LAST_LINE.sub(b"", data[at:])]), unfinished

    def read(self, pod: Key, container: str, *, previous: bool, lines: int, has_namesake: bool) -> str | None:
        """A container's log.

        One whose path has no namespace is used unless another namespace has a Pod of that name.
        """
        with suppress(*UNREADABLE):
            if member := self._in_sections.get(_Run(pod.namespace, pod.name, previous)):
                self._add_file(member, previous)
            own = _Run(pod.namespace, f"{pod.name}/{container}", previous)
            names = () if has_namesake else (own.name, f"{pod.name}-{container}")
            similar = (run for run in list(self._tails) if run.name in names and run.previous == previous)
            if run := own if own in self._tails else next(similar, None):
                read, has_timestamps = self._tails[run]
                text = "".join(re.findall(r".*\n|.+", read().decode("utf-8-sig", "replace"))[-lines:])
                return _TIMESTAMP.sub("", text) if has_timestamps else text
        return None

    def _add_file(self, member: Member, previous: bool) -> None:
        with member.open() as file:
            self.take_from(file.read(min(member.size, MAX_FILE_BYTES)), previous=previous)

    def _keep(self, tail: bytes) -> Callable[[], bytes]:
        kept = _from_a_line(tail, _TAIL if self._kept < _MOST_KEPT else _SHORT_TAIL)
        self._kept += len(kept)
        return lambda: kept


def _tail(member: Member) -> bytes:
    with member.open() as file:
        file.seek(max(member.size - _TAIL, 0))
        return _from_a_line(file.read(_TAIL), _TAIL)


def _from_a_line(text: bytes, most: int) -> bytes:
    """The last `most` bytes, from the start of a line. Masking would not recognise half a credential."""
    return text if len(text) < most else text[-most:].partition(b"\n")[2]
