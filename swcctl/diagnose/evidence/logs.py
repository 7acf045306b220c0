"""The ends of containers' logs: bounded, read side by side, for one Pod of each group, and masked."""

import asyncio
import json
import re
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from swcctl.diagnose.containers import Stage, Standing, standings
from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.log_lines import deciding_line, entries
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import Container, has_finished, read_pod
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.listing import LOG, Unread
from swcctl.model.built_in import built_in
from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import Forbidden, NotCollected, Pending, Rejected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.masking import masked, masked_tree, names_a_credential
from swcctl.model.objects import REDACTED, Object
from swcctl.runtime.options import LogPolicy
from swcctl.worlds.world import World

MOST_LINES, LONGEST_LINE = 200, 2000
LONGEST_READ, _PAUSE = 3.0, 0.5
AT_ONCE = 16
_LONGEST_IN_ALL = 4.0 * AT_ONCE
"""The total seconds that log reads may take. After that, no more are tried."""
_MOST_TRIED = 5
"""How many Pods of a group are looked for in files, which may hold the logs of any."""
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_MAILBOX = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+(?=@[A-Za-z0-9-]{1,63}+(?:\.[a-z]{2,24}+){1,3}+(?![\w:-]))")
_KUBELETS_ERROR = re.compile(
    r"(?:unable to retrieve container logs for|failed to try resolving symlinks|Request log error:) .*\n*"
)


class LogKey(NamedTuple):
    pod: Key
    container: str
    previous: bool


class Log(NamedTuple):
    pod: Key
    """It may be a sibling of the Pod that was asked about, whose container is in the same state."""
    lines: Sequence[str]


class _GroupKey(NamedTuple):
    container: str
    exit: tuple[str, int] | None
    is_ready: bool = False


class _Gone(Rejected):
    """The runtime has removed that run."""


class Logs:
    def __init__(self, policy: LogPolicy) -> None:
        self.policy = policy
        self.read: dict[LogKey, Sequence[str] | WorldError] = {}
        self._groups: dict[Hashable, dict[_GroupKey, list[Object]]] = {}
        self._turns, self._spent = asyncio.Semaphore(AT_ONCE), 0.0
        self._refusals: dict[str, Forbidden] = {}

    def of(self, reader: Reader, container: Container, runs: Sequence[bool]) -> Log | None:
        """The log of the first of these runs that has any lines.

        True is the previous run, and False the latest.

        A container may have started again since its status was read. So the latest run, if it shows no
        failure, gives way to the previous one if that does.
        """
        if self.policy == "none" or _is_out_of_reach(reader, container):
            return None
        tried, error = _MOST_TRIED if reader.engine.environment.from_files else 1, None
        pods = self._group(reader, container)[:tried]
        for pod in pods:
            if error and pod is pods[1]:
                self._begin(reader, [LogKey(each.key, container.name, run) for each in pods for run in runs])
            calm = None
            for previous in runs:
                key = LogKey(pod.key, container.name, previous)
                try:
                    lines = reader.fetched(key, partial(self._fetch, reader.engine.cache.world, key))
                except WorldError as failure:
                    error = self.read[key] = failure
                    if isinstance(error, Rejected | NotCollected):
                        continue
                    break
                self.read[key] = lines
                has_another = not previous and runs[-1] and container.status.restart_count > 0
                if lines and has_another and not deciding_line(lines):
                    calm = Log(pod.key, lines)
                elif lines and (not calm or deciding_line(lines)):
                    return Log(pod.key, lines)
            if isinstance(error, _Gone) and _may_have_moved_on(reader, container):
                key = LogKey(pod.key, container.name, previous=False)
                lines = reader.fetched(("anew", key), partial(self._anew, reader.engine.cache.world, key))
                if lines and (not calm or deciding_line(lines)):
                    self.read[key] = lines
                    return Log(pod.key, lines)
            if calm:
                return calm
        if error:
            reader.unread[_unread(error)] = None
        return None

    def _begin(self, reader: Reader, keys: Sequence[LogKey]) -> None:
        """Start all the reads at once, since each wait reruns every check of every Pod."""
        for key in keys:
            with suppress(Pending, WorldError):
                reader.fetched(key, partial(self._fetch, reader.engine.cache.world, key))

    def _group(self, reader: Reader, container: Container) -> Sequence[Object]:
        """The Pods of its owner in which that container is in the same state, sorted by name."""
        pod = container.pod.obj
        if container.pod.is_asked_about:
            return [pod]
        owner = (pod.key.workspace, pod.key.namespace, owner_of(pod) or pod.key)
        if owner not in self._groups:
            groups: dict[_GroupKey, list[Object]] = {}
            for sibling in family.siblings(reader, pod):
                for standing in standings(read_pod(sibling)) if not sibling.deleting else ():
                    groups.setdefault(_group_key(standing), []).append(sibling)
            self._groups[owner] = groups
        groups = self._groups[owner]
        group = groups.get(_group_key(container.standing), [pod])
        if (
            container.status.restart_count and not container.last_exit
        ):  # The kubelet has lost it for a moment.
            ended = (pods for like, pods in groups.items() if like.container == container.name and like.exit)
            group = next(ended, group)
        return group if not reader.engine.environment.from_files else [*group[: _MOST_TRIED - 1], pod]

    async def _anew(self, world: World, key: LogKey) -> Sequence[str]:
        """Fetch the log, retrying while the status still names a run that the kubelet has removed."""
        with suppress(TimeoutError, WorldError):
            async with asyncio.timeout(LONGEST_READ):
                while True:
                    with suppress(_Gone):
                        return await self._fetch(world, key)
                    await asyncio.sleep(_PAUSE)
        return ()

    async def _fetch(self, world: World, key: LogKey) -> Sequence[str]:
        async with self._turns:
            if refusal := self._refusals.get(key.pod.namespace):
                raise refusal
            if self._spent > _LONGEST_IN_ALL:
                raise Unavailable("the logs come too slowly to read them all")
            began = time.monotonic()
            try:
                async with asyncio.timeout(LONGEST_READ):
                    text = await world.logs(key.pod, key.container, previous=key.previous, lines=MOST_LINES)
            except TimeoutError:
                raise Unavailable(f"a log did not come within {LONGEST_READ:g} s") from None
            except Forbidden as error:
                self._refusals[key.pod.namespace] = error
                raise
            finally:
                self._spent += time.monotonic() - began
        if _KUBELETS_ERROR.fullmatch(text):
            raise _Gone("the kubelet no longer has the log")
        return as_lines(text)


def as_lines(text: str) -> list[str]:
    """The log's last lines.

    They are masked before they are cut, since half a credential is hard to recognise.
    """
    tail = (_COLOUR_CODE.sub("", line[: 4 * LONGEST_LINE]) for line in text.split("\n")[-MOST_LINES - 1 :])
    parts = list[str]()
    for is_json, group in groupby(tail, lambda line: line.startswith('{"')):
        lines = list(group)
        parts += map(_masked_json, lines) if is_json else [masked("\n".join(lines))]
    safe = _MAILBOX.sub(REDACTED, "\n".join(parts))
    return [line[:LONGEST_LINE].rstrip() for line in entries(safe).split("\n") if line.strip()][-MOST_LINES:]


def _masked_json(line: str) -> str:
    """Mask a JSON line value by value, so that it is still JSON afterwards."""

    def without_pins(record: dict[str, Any]) -> dict[str, Any]:
        return record | {
            name: REDACTED for name in record if type(record[name]) is int and names_a_credential(name)
        }

    try:
        record = masked_tree(json.loads(line, object_hook=without_pins))
    except (ValueError, RecursionError):
        return masked(line)
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


def _group_key(standing: Standing) -> _GroupKey:
    """A key that groups containers with the same fault.

    Their states vary with the restart cycle, but their last exits agree.
    """
    if last := standing.last_exit:
        return _GroupKey(standing.status.name, (last.reason, last.exit_code))
    return _GroupKey(standing.status.name, None, standing.stage is Stage.READY)


def _may_have_moved_on(reader: Reader, container: Container) -> bool:
    return not (reader.engine.environment.from_files or has_finished(container.pod.obj))


def _is_out_of_reach(reader: Reader, container: Container) -> bool:
    """Whether the Pod's Node has stopped reporting, so that a request for a log would hang."""
    key, name = container.pod.key, container.pod.pod.spec.node_name
    if reader.engine.environment.from_files or not name:
        return False
    node = reader.get(Key(built_in("Node"), name, key.workspace))
    ready = stored_conditions(node).get("Ready") if node else None
    return ready is not None and ready.status == "Unknown"


def _unread(error: WorldError) -> Unread:
    if isinstance(error, Forbidden):
        return Unread(LOG, "v1", "forbidden", "you may not get pods/log")
    return Unread(LOG, "v1", "omitted" if isinstance(error, NotCollected) else "error", masked(str(error)))
