"""The files world: manifests loaded into memory, and loaded again as they are edited."""

import asyncio
import logging
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from swcctl.model.errors import InputError, NotCollected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.tasks import TaskFailed, Tasks
from swcctl.worlds.files.bundles.collection import Collection
from swcctl.worlds.files.bundles.coverage import Collected
from swcctl.worlds.files.bundles.logs import SavedLogs
from swcctl.worlds.files.inputs import Input, is_pipe
from swcctl.worlds.files.manifests import Check, Manifests
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.files.picked import ALWAYS_THERE, picked_from
from swcctl.worlds.files.settling import Settling, Stamps, stamps_of
from swcctl.worlds.world import Broken, Emit, Listing, Selection

log = logging.getLogger(__name__)

_RESCAN_MS = 1000
_SETTLE_POLL = 0.25


class FilesWorld(MemoryWorld):
    def __init__(
        self,
        inputs: Sequence[Input],
        known: Sequence[Kind],
        check: Check | None = None,
    ) -> None:
        """Raises InputError if any file is bad."""
        super().__init__(known, ", ".join(source.path for source in inputs))
        self.manifests = Manifests(inputs, known, check)
        self.problem = ""
        """Why the files on disk are not the ones in use."""
        self.loaded: dict[Key, Object] = {}
        """The objects as the files give them, but for removals that have yet to settle."""
        self.collection: Collection | None = None
        """The index, if `swcctl collect` saved the files.

        The reads that it was refused are refused here too.
        """
        self._adopt(self.manifests.read())
        self._paths = [source.path for source in inputs if not is_pipe(source.path)]
        self._settling = Settling(inputs, self.loaded, understood=not self.misunderstood)
        self._logged = ""

    @property
    def misunderstood(self) -> str:
        """The first place where an object, or a field of one, may have been meant and was not read."""
        doubts = chain(self.manifests.warnings, self.manifests.empty)
        return next((str(each) for each in doubts if each.hides_object), "")

    def is_dump(self, acted_on: Container[Kind]) -> bool:
        """Whether a server printed what controllers would act on. It may be anyone's, and name any host."""
        objects = [obj for obj in self.loaded.values() if obj.key.kind in acted_on] or self.loaded.values()
        return bool(self.manifests.bundles) or any(
            obj.meta.uid and obj.meta.resource_version for obj in objects
        )

    def why_incomplete(self, kind: Kind) -> str:
        if problem := self.problem or self.misunderstood:
            return f"the manifests are not wholly understood ({problem})"
        return "the manifests are still changing" if self._settling.unsettled(kind) else ""

    async def kinds(self) -> Sequence[Kind]:
        listed = (kind for bundle in self.manifests.bundles for kind in bundle.coverage.built_in_kinds)
        served = (each.as_kind() for each in self.collection.kinds) if self.collection else ()
        return list(dict.fromkeys([*await super().kinds(), *listed, *served]))

    async def get(self, key: Key) -> Object | None:
        if (obj := await super().get(key)) is None:
            self._fail_as_the_cluster_did(key.kind, key.namespace, key.name)
        return obj

    async def list(self, selection: Selection) -> Listing:
        listing, collection = await super().list(selection), self.collection
        if not (collection and any(each.is_of(selection.kind) for each in collection.failed_reads)):
            return listing
        kind, namespace = selection.kind, selection.namespace or ""
        # Whoever could not list a kind everywhere has saved their own namespace's, which a triage then takes.
        if (
            namespace
            or collection.namespace
            or not any(each.coverage.whole.get(kind) for each in self.manifests.bundles)
        ):
            self._fail_as_the_cluster_did(kind, namespace, selection.name or "")
        # So that it does not answer for a narrower read that was refused.
        return Listing(listing.objects, frozenset())

    async def watch(self, selection: Selection, emit: Emit) -> None:
        try:
            await super().watch(selection, emit)
        except WorldError as error:
            emit(Broken(error))
            await asyncio.Event().wait()

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        if any(each.collection and key in each.objects for each in self.manifests.bundles):
            raise NotCollected("a collection holds no Secret's values")
        return await super().secret_values(key)

    def _fail_as_the_cluster_did(self, kind: Kind, namespace: str, name: str) -> None:
        error = self.collection.failure(kind, namespace, name) if self.collection else None
        if error and not any(each.coverage.has(kind, namespace) for each in self.manifests.bundles):
            raise error

    async def collected(self, kind: Kind) -> Container[str]:
        """The namespaces that are complete.

        Output of `kubectl get` counts as complete in each namespace that it shows.
        """
        bundles = self.manifests.bundles
        keys = list(self._objects[kind])
        shown = {key.namespace for key in keys if not any(key in each.objects for each in bundles)}
        if shown and kind.resource in ALWAYS_THERE:
            shown -= picked_from(kind.resource, keys, list(self._objects[POD].values()))
        return Collected(kind, shown, [each.coverage for each in bundles])

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        found = await asyncio.to_thread(self._saved_log, key, container, previous, lines)
        if found is None:
            failure = self.collection.failure_of_log(key, container, previous) if self.collection else None
            raise failure or NotCollected("the files do not hold them all")
        return found

    def _saved_log(self, key: Key, container: str, previous: bool, lines: int) -> str | None:
        has_namesake = self._pod_names[key.name] > 1
        for logs in self._saved_logs if key in self.loaded else ():
            text = logs.read(key, container, previous=previous, lines=lines, has_namesake=has_namesake)
            if text is not None:
                return text
        return None

    @cached_property
    def _saved_logs(self) -> Sequence[SavedLogs]:
        return [*(each.logs for each in self.manifests.bundles), *self.manifests.logs_beside_manifests()]

    @cached_property
    def _pod_names(self) -> Counter[str]:
        return Counter(key.name for key in self.loaded if key.kind.name == "Pod")

    async def settle(self) -> None:
        """Return once the files have been still for a few seconds. Raises InputError if any is bad."""
        while self._settling.unsettled():
            await asyncio.sleep(_SETTLE_POLL)
            self._believe(*await asyncio.to_thread(self._read))

    async def reload(self) -> None:
        """Take in the files as they are now or, if any is broken, none of them."""
        try:
            read, stamps = await asyncio.to_thread(self._read)
        except InputError as error:
            self._settling.note_failure()
            if str(error) != self.problem:
                log.error("%s (keeping the last good state)", error)
            self.problem = str(error)
            return
        if self.problem:
            log.info("the manifests are good again")
        self.problem = ""
        self._believe(read, stamps)

    def follow_edits(self, tasks: Tasks) -> None:
        def lose(error: TaskFailed) -> None:
            self.problem = str(error)

        if self.manifests.empty:
            log.warning("nothing is removed, because of %s", self.manifests.empty[0])
        tasks.keep("watch of the manifests", self._follow_edits, lose)

    async def _follow_edits(self) -> None:
        import watchfiles

        paths = [Path(path).absolute() for path in self._paths]
        if not paths:
            return
        # Editors replace a file, so its folder is watched. Subfolders, and folders that are themselves
        # replaced (as a mounted ConfigMap's is), are caught by the rescan.
        folders = {path if path.is_dir() else path.parent for path in paths}
        async for _ in watchfiles.awatch(
            *folders, watch_filter=None, recursive=False, rust_timeout=_RESCAN_MS, yield_on_timeout=True
        ):
            await self.reload()

    def _read(self) -> tuple[dict[Key, Object], Stamps]:
        return self.manifests.read(), stamps_of(self.manifests.inputs)

    def _believe(self, read: dict[Key, Object], stamps: Stamps) -> None:
        self._settling.note(read, stamps, understood=not self.misunderstood)
        # An object that fails for its mistake is not kept as before, which could leave open a path that the
        # edit closes.
        warnings = self.manifests.warnings
        misread = {each.key for each in warnings} - {each.key for each in warnings if each.refusal}
        held = self._settling.held(self.loaded, misread)
        self._adopt(read | held)
        # Once the files are still, only a person can end the wait.
        stuck = ""
        if held and not self._settling.unsettled():
            more = f" and {len(held) - 1} more" if len(held) > 1 else ""
            stuck = f"keeping {next(iter(held)).in_full}{more} as before, because of {self.misunderstood}"
        if stuck not in ("", self._logged):
            log.warning("%s", stuck)
        self._logged = stuck

    def _adopt(self, manifests: dict[Key, Object]) -> None:
        last, self.loaded = self.loaded, manifests
        bundles = self.manifests.bundles
        self.taken_at = max(filter(None, (each.taken_at for each in bundles)), default=None)
        self.collection = next((each.collection for each in bundles if each.collection), None)
        if self.collection:
            self.undiscovered = {api: Unavailable(why) for api, why in self.collection.undiscovered.items()}
        self.unread_files = [
            *(Unavailable(problem) for each in bundles for problem in each.damaged),
            *(NotCollected(problem) for each in bundles for problem in each.omitted),
        ]
        for name in ("_saved_logs", "_pod_names"):
            vars(self).pop(name, None)
        for key in last.keys() - manifests.keys():
            self.delete(key)
        for key, manifest in manifests.items():
            if manifest != last.get(key):
                self.apply(manifest, last.get(key))
