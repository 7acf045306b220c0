"""What the tools write beside the objects: when they ran, what they asked for, and what they were refused."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import msgspec

from swcctl.model.built_in import built_in
from swcctl.model.kinds import Kind
from swcctl.model.masking import masked
from swcctl.model.times import parse_time
from swcctl.worlds.files.bundles.coverage import EVERYWHERE, Coverage
from swcctl.worlds.files.bundles.paths import kind_called

_LONGEST_ERROR = 300
_GATHERED_WHOLE = ("CSIDriver", "CSINode", "Node", "PersistentVolume", "StorageClass", "VolumeAttachment")
"""must-gather asks for all of these, and saves each in a file of its own."""


class _Query(msgspec.Struct):
    queryobj: str
    namespace: str = ""
    error: Any = None


@dataclass
class Notes:
    times: list[datetime] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    are_files_left_out: bool = False
    """Whether files were excluded, so that what a tool says it saved may not be here."""
    _listed: list[tuple[Kind, str]] = field(default_factory=list)
    _is_filtered: bool = False
    _is_must_gather: bool = False

    def reader_of(self, path: str) -> Callable[[bytes, str], None] | None:
        """The parser for this file, if it is a tool's note.

        The parser raises ValueError for a damaged one.
        """
        parts = PurePosixPath(path).parts
        if "cluster-resources" in parts and path.endswith("-errors.json"):
            return self._errors_of_troubleshoot
        return {
            "meta/query-time.json": self._queries_of_sonobuoy,
            "meta/config.json": self._settings_of_sonobuoy,
            "meta/run.log": self._log_of_sonobuoy,
        }.get("/".join(parts[-2:])) or {
            "timestamp": self._times_of_must_gather,
            "version": self._version_of_must_gather,
        }.get(parts[-1])

    def correct(self, coverage: Coverage, held: set[Kind]) -> None:
        gathered = held.intersection(map(built_in, _GATHERED_WHOLE)) if self._is_must_gather else ()
        if not self.are_files_left_out:
            for kind, namespace in (*self._listed, *((each, EVERYWHERE) for each in gathered)):
                coverage.whole[kind].add(namespace)
        if self._is_filtered:
            coverage.whole.clear()

    def _errors_of_troubleshoot(self, data: bytes, label: str) -> None:
        said = msgspec.json.decode(data.strip() or b"null", type=list[str] | dict[str, str] | None)
        if errors := list(said.values() if isinstance(said, dict) else said or ()):
            more = f" (and {len(errors) - 1} more)" if errors[1:] else ""
            self.errors.append(f"{label}: {masked(errors[0])[:_LONGEST_ERROR]}{more}")

    def _queries_of_sonobuoy(self, data: bytes, label: str) -> None:
        """Read which lists sonobuoy made, since it writes no file for an empty one."""
        queries = msgspec.json.decode(data, type=list[_Query])
        # `Nodes` is also its name for asking each kubelet, so a failure under either spelling counts.
        failed = {(each.queryobj.lower(), each.namespace) for each in queries if each.error is not None}
        for each in queries:
            if (kind := kind_called(each.queryobj)) and (each.queryobj.lower(), each.namespace) not in failed:
                self._listed.append((kind, each.namespace))
        if failed:
            self.errors.append(f"{label}: sonobuoy could not list {', '.join(sorted(dict(failed)))}")

    def _settings_of_sonobuoy(self, data: bytes, label: str) -> None:
        match msgspec.json.decode(data):
            case {"Filters": {"LabelSelector": selector}}:
                self._is_filtered = bool(selector)

    def _log_of_sonobuoy(self, data: bytes, label: str) -> None:
        """Take the time from the end of sonobuoy's log. It lists the objects last, after hours of tests."""
        last = re.findall(rb'"time":"([^"]+)"', data)[-1:]
        self.times += filter(None, (parse_time(each.decode()) for each in last))

    def _times_of_must_gather(self, data: bytes, label: str) -> None:
        with suppress(ValueError):
            if found := re.match(rb"([\d-]{10} [\d:]{8})[.\d]*( [-+]\d{4})", data):
                self.times.append(datetime.strptime((found[1] + found[2]).decode(), "%Y-%m-%d %H:%M:%S %z"))

    def _version_of_must_gather(self, data: bytes, label: str) -> None:
        self._is_must_gather |= data.startswith(b"openshift/must-gather")
