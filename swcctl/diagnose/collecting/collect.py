"""Collects a cluster: the objects asked for, plus whatever a triage of them reads."""

import asyncio
import gzip
import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

import msgspec

from swcctl import __version__
from swcctl.diagnose.checks.ingresses import class_of
from swcctl.diagnose.collecting.redaction import Redaction
from swcctl.diagnose.collecting.settings import WORD
from swcctl.diagnose.collecting.witness import Witness
from swcctl.diagnose.evidence.dump_time import newest_time
from swcctl.diagnose.evidence.logs import AT_ONCE, LONGEST_READ, MOST_LINES, LogKey
from swcctl.diagnose.listing import Progress
from swcctl.diagnose.triage import Triage, triage
from swcctl.model.built_in import built_in
from swcctl.model.errors import Forbidden, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.masking import masked
from swcctl.model.objects import NAMESPACE
from swcctl.model.selectors import Scope
from swcctl.model.times import format_time
from swcctl.runtime.engine import Engine
from swcctl.worlds.events import CORE_EVENT, EVENT
from swcctl.worlds.files.bundles import collection
from swcctl.worlds.files.bundles.collection import Collection, Failure, SavedKind
from swcctl.worlds.files.bundles.coverage import EVERYWHERE
from swcctl.worlds.world import Selection

_BATCH = 256
_NODE = built_in("Node")


class Collected(NamedTuple):
    archive: bytes
    triage: Triage
    objects: int
    logs: int


async def collect(
    engine: Engine, witness: Witness, scope: Scope, progress: Progress, home: str | None, notes: Sequence[str]
) -> Collected:
    """Run a triage and save what it read. `engine` must read through `witness`. `home` is as for `triage`."""
    found = await triage(engine, scope, None, progress, home)
    is_a_cluster = not engine.environment.from_files
    now = engine.clock() if is_a_cluster else witness.taken_at or await newest_time(witness)
    served = [kind for kind in await engine.served() if kind != EVENT]
    await _list_the_rest(witness, served, scope.namespace, home, progress)
    await _read_other_runs(witness, progress)
    # A controller's arguments name its class, which the Ingresses show anyway.
    classes = {class_of(obj) for key, obj in witness.objects.items() if key.kind.name == "Ingress"} - {""}
    redaction = Redaction(witness.objects.keys(), [*_words_of(found), *classes])
    files = await _files_of_objects(witness, redaction, progress)
    kinds = dict.fromkeys([*served, *(key.kind for key in witness.objects)])
    index = Collection(
        collection.FORMAT,
        f"swcctl {__version__}",
        format_time(now) if now else "",
        scope.namespace or "",
        tuple([await _saved_kind(kind, witness, files) for kind in kinds]),
        tuple(_failure(read, error) for read, error in witness.failures.items()),
        {version: masked(str(why)) for version, why in witness.undiscovered.items()},
        tuple(map(masked, (*notes, *witness.gaps, *_read_in_part(found)))),
    )
    logs = {
        collection.log_file(*run): redaction.of_log(text).encode(errors="replace")
        for run, text in witness.logs_read.items()
        if text is not None
    }
    progress.begin("packing", 0)
    first = {collection.INDEX: msgspec.json.format(msgspec.json.encode(index)) + b"\n"}
    archive = await asyncio.to_thread(_packed, first | files | logs, now.timestamp() if now else 0)
    return Collected(archive, found, len(witness.objects), len(logs))


async def _list_the_rest(
    witness: Witness, served: Sequence[Kind], namespace: str | None, home: str | None, progress: Progress
) -> None:
    """List the kinds that a triage skips, such as Events, and all of each kind that it only searched."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def read(selection: Selection) -> None:
        if not witness.listed & {selection, Selection(selection.kind)} and selection not in witness.failures:
            with suppress(WorldError):
                async with turns:
                    await witness.list(selection)
        may_narrow = home and selection.kind.namespaced and not (namespace or selection.namespace)
        if may_narrow and isinstance(witness.failures.get(selection), Forbidden):
            await read(selection._replace(namespace=home))
        progress.done = min(progress.done + 1, progress.total)

    wanted = {
        Selection(kind, namespace=namespace if kind.namespaced else None)
        for kind in served
        if kind.namespaced or not namespace or kind == _NODE
    }
    progress.begin("listing the rest", len(wanted | witness.searched))
    await asyncio.gather(*map(read, wanted | witness.searched))
    if namespace:
        with suppress(WorldError):
            await witness.get(Key(NAMESPACE, namespace))


async def _read_other_runs(witness: Witness, progress: Progress) -> None:
    """Fetch each container's other log. A check may need only one run, but a person wants both."""
    turns, came = (
        asyncio.Semaphore(AT_ONCE),
        [run for run, text in witness.logs_read.items() if text is not None],
    )
    wanted = {run._replace(previous=not run.previous) for run in came} - witness.logs_read.keys()

    async def read(run: LogKey) -> None:
        with suppress(WorldError, TimeoutError):
            async with turns, asyncio.timeout(LONGEST_READ):
                await witness.logs(run.pod, run.container, previous=run.previous, lines=MOST_LINES)
        progress.done += 1

    progress.begin("reading logs", len(wanted))
    await asyncio.gather(*map(read, wanted))
    if not witness.has_manifests:
        for run in (run for run, text in witness.logs_read.items() if text is None):
            witness.failures.setdefault(run, Unavailable(f"a log did not come within {LONGEST_READ:g} s"))


def _read_in_part(found: Triage) -> Iterator[str]:
    if partly := [each for each in found.unread if each.read_in]:
        kinds = ", ".join(each.kind for each in partly)
        yield f"outside namespace {partly[0].read_in}, whoever collected this could not list {kinds}"


def _words_of(found: Triage) -> Iterator[str]:
    """The words that the findings print.

    They must not be redacted, or the findings could not be reproduced.
    """
    for problem in (*found.causes, *found.warnings, *found.minor):
        for finding in (each.finding for each in (problem.root, *problem.root.group)):
            said = [finding.message, *(each.text for each in finding.evidence)]
            if change := finding.change:
                said += change.spelled_value, str(change.suggested)
            for word in WORD.findall(masked("\n".join(said))):
                yield from (word, word.rstrip("."))


async def _files_of_objects(witness: Witness, redaction: Redaction, progress: Progress) -> dict[str, bytes]:
    """A List for each kind, with an object on each line."""
    keys = sorted(
        witness.objects, key=lambda key: (key.kind == CORE_EVENT, key.kind.name == "Pod", key.order)
    )
    lines = defaultdict[str, list[bytes]](list)
    progress.begin("masking", len(keys))
    async for batch in progress.batches(keys, _BATCH):
        for obj in map(witness.objects.__getitem__, batch):
            lines[collection.objects_file(obj.key.kind)].append(msgspec.json.encode(redaction.of_object(obj)))
    frame = b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}\n'
    return {name: frame % b",\n".join(items) for name, items in lines.items()}


async def _saved_kind(kind: Kind, witness: Witness, files: Iterable[str]) -> SavedKind:
    listed = {each.namespace or EVERYWHERE for each in witness.listed if each.kind == kind}
    if (collected := await witness.collected(kind)) is not None and EVERYWHERE not in collected:
        # A collection made from a dump is only as complete as that dump.
        places = {"", *(key.namespace for key in witness.objects)} if EVERYWHERE in listed else listed
        listed = {each or EVERYWHERE for each in places if each in collected}
    file = collection.objects_file(kind)
    facts = kind.api_version, kind.name, kind.plural, kind.namespaced, kind.short_names
    return SavedKind(
        *facts, (EVERYWHERE,) if EVERYWHERE in listed else tuple(sorted(listed)), file * (file in files)
    )


def _failure(read: Selection | LogKey, error: WorldError) -> Failure:
    answer = collection.result_of(error), masked(str(error))
    if isinstance(read, LogKey):
        return Failure("v1", "Pod", *answer, read.pod.namespace, read.pod.name, read.container, read.previous)
    return Failure(read.kind.api_version, read.kind.name, *answer, read.namespace or "", read.name or "")


def _packed(files: dict[str, bytes], time: float) -> bytes:
    packed = BytesIO()
    with gzip.GzipFile("", "wb", 6, packed, 0) as zipped, tarfile.open(fileobj=zipped, mode="w") as archive:
        for name, data in files.items():
            header = tarfile.TarInfo(f"{collection.TOP}/{name}")
            header.size, header.mode, header.mtime = len(data), 0o600, int(time)
            archive.addfile(header, BytesIO(data))
    return packed.getvalue()
