"""Saves all that an explanation read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import plain, quoted
from swcctl.diagnose.explain import Explanation, explain
from swcctl.diagnose.recording.replay import (
    ERRORS,
    FORMAT,
    RECORDING,
    FailedRead,
    Named,
    Recording,
    ReplayWorld,
    SavedLog,
    named,
)
from swcctl.diagnose.recording.withholding import recordable
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.masking import masked
from swcctl.model.objects import REDACTED, Json, Object, parse_object
from swcctl.model.secrets import SECTIONS
from swcctl.model.times import format_time
from swcctl.runtime.cache import Cache
from swcctl.runtime.engine import Engine
from swcctl.runtime.observations import OBSERVATION
from swcctl.runtime.reads import Read, Result, Subject
from swcctl.runtime.store import Query
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.world import Listing, Selection


async def record(
    explanation: Explanation,
    engine: Engine,
    settings: Mapping[str, Any],
    shown: Callable[[Explanation], Json],
) -> list[Json]:
    """The documents of a recording. `shown` gives the part of an explanation that a replay must reproduce."""
    own, environment, evidence = explanation.obj, engine.environment, explanation.examiner.evidence
    reads = [*(read for each in explanation.reconciles for read in each.reads), *evidence.reads.values()]
    absent = [r.topic for r in reads if isinstance(r.topic, Key) and r.result is Result.MISSING and r.served]
    objects = [own, *(obj for read in reads for obj in read.objects), *evidence.kept.values()]
    taken_at = await evidence.settled(evidence.now) if environment.from_files else None
    head = Recording(
        FORMAT,
        named(own.key),
        format_time(explanation.at),
        "files" if environment.from_files else "cluster",
        environment.offline,
        environment.what_if,
        dict(settings),
        tuple(dict.fromkeys(_failures(reads))),
        tuple(dict.fromkeys(map(named, absent))),
        tuple(dict.fromkeys(named(obj.key) for obj in objects if obj.origin and obj.origin.refusal)),
        tuple(
            Named(kind.api_version, kind.name, namespace=namespace) for kind, namespace in evidence.left_out
        ),
        format_time(taken_at) if taken_at else "",
        tuple(_logs(evidence)),
    )
    seen = {
        read.topic: read.observation for read in reads if isinstance(read.topic, Subject) and read.observation
    }
    observations = [
        _manifest(
            OBSERVATION, f"seen-{number}", {"source": s.observes.source, "subject": s.name, "seen": what}
        )
        for number, (s, what) in enumerate(seen.items(), 1)
    ]
    observed = [parse_object(OBSERVATION, msgspec.json.encode(each)) for each in observations]
    controllers = {each.controller: each.settings for each in engine.reconcilers.values()}
    known = [watch.kind for controller in controllers for watch in controller.all_watches]

    async def replay(head: Recording, held: Sequence[Object]) -> Json:
        world = ReplayWorld(_Held([*held, *observed], known), head)
        again = Engine(Cache(world), controllers, replace(environment, replay=True), lambda: explanation.at)
        try:
            # A command has read it before it asks, and a finding is completed from what has been read.
            reader = Evidence(again)
            await reader.settled(partial(reader.get, own.key))
            return shown(await explain(again, next(obj for obj in held if obj.key == own.key)))
        finally:
            await again.close()

    objects, shorter = (
        list({obj.key: obj for obj in objects}.values()),
        _only_what_is_quoted(head, explanation),
    )
    if shorter != head and await replay(shorter, objects) == await replay(head, objects):
        head = shorter
    bodies = await recordable(objects, explanation, engine, partial(replay, head))
    return [_manifest(RECORDING, "recording", head), *bodies, *observations]


def _logs(evidence: Evidence) -> Iterator[SavedLog]:
    for (pod, container, previous), lines in evidence.logs.read.items():
        if isinstance(lines, WorldError):
            result: Any = next((name for name, kind in ERRORS.items() if isinstance(lines, kind)), "error")
            yield SavedLog(named(pod), container, previous, result=result, message=masked(str(lines)))
        else:
            yield SavedLog(named(pod), container, previous, tuple(lines))


def _only_what_is_quoted(head: Recording, explanation: Explanation) -> Recording:
    """Keep only the log lines that findings quote, since masking cannot find all private data in a log."""
    roots = (*explanation.root_causes, *explanation.warnings)
    quotes = {clue.text for root in roots for clue in root.finding.evidence if clue.source == "log"}

    def shortened(log: SavedLog) -> SavedLog:
        lines = [line for line in log.lines if quoted(plain(line)) in quotes][-1:]
        return msgspec.structs.replace(log, lines=tuple(lines or [REDACTED] * bool(log.lines)))

    return msgspec.structs.replace(head, logs=tuple(map(shortened, head.logs)))


def _place(topic: Key | Query) -> tuple[str, str, str, str, str]:
    name = topic.name if isinstance(topic, Key) else ""
    return topic.kind.api_version, topic.kind.name, topic.workspace or "", topic.namespace or "", name


def _failures(reads: Iterable[Read]) -> Iterator[FailedRead]:
    for read in reads:
        if isinstance(read.topic, Subject):
            continue
        if not read.served:
            yield FailedRead(*_place(read.topic), result="unserved")
        elif read.result in (Result.FORBIDDEN, Result.ERROR):
            forbidden = read.result is Result.FORBIDDEN
            yield FailedRead(
                *_place(read.topic), result="forbidden" if forbidden else "error", message=masked(read.detail)
            )


def _manifest(kind: Kind, name: str, spec: object) -> Json:
    head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
    return head | {"spec": msgspec.to_builtins(spec)}


class _Held(MemoryWorld):
    """The objects of a recording that has yet to be written."""

    def __init__(self, objects: Iterable[Object], known: Sequence[Kind]) -> None:
        super().__init__(known)
        self._by_kind = defaultdict[Kind, dict[Key, Object]](dict)
        for obj in objects:
            self._by_kind[obj.key.kind][obj.key] = obj

    async def kinds(self) -> Sequence[Kind]:
        return list(dict.fromkeys([*await super().kinds(), *self._by_kind]))

    async def get(self, key: Key) -> Object | None:
        return self._by_kind.get(key.kind, {}).get(key)

    async def list(self, selection: Selection) -> Listing:
        return Listing(list(filter(selection.has, self._by_kind.get(selection.kind, {}).values())))

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        if (secret := await self.get(key)) is None:
            return None
        return {name: b"" for part in SECTIONS for name in secret.body().get(part) or ()}
