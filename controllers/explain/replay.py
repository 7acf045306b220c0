"""The world of a recording: its objects, and the same refusals as were met with."""

from collections.abc import Sequence

from controllers.explain.recording import Recording
from controllers.model.errors import Forbidden, NotServed, Unavailable
from controllers.model.keys import Key
from controllers.model.kinds import Kind, guess_kind
from controllers.model.objects import Json, Object
from controllers.worlds.world import Emit, Listing, Selection, World

_ERRORS = {"forbidden": Forbidden, "error": Unavailable, "unserved": NotServed}


class ReplayWorld(World):
    has_manifests = True

    def __init__(self, files: World, recording: Recording) -> None:
        self.description = f"the recording {files.description}"
        self._files, self._failures = files, recording.failed_reads
        # No document shows these kinds, and a `*Ref` field must still find them.
        self._kinds = [
            guess_kind(each.api_version, each.kind, namespaced=bool(each.namespace))
            for each in (*recording.absent, *recording.failed_reads)
        ]

    async def kinds(self) -> Sequence[Kind]:
        return list(dict.fromkeys([*await self._files.kinds(), *self._kinds]))

    async def get(self, key: Key) -> Object | None:
        self._refuse(key.kind, key.workspace, key.name)
        return await self._files.get(key)

    async def list(self, selection: Selection) -> Listing:
        self._refuse(selection.kind, selection.workspace, selection.name)
        listing = await self._files.list(selection)
        # So that a list of the whole kind does not answer for a narrower read that was refused.
        refused = any(each.kind == selection.kind.name for each in self._failures)
        return Listing(listing.objects, frozenset() if refused else None)

    async def watch(self, selection: Selection, emit: Emit) -> None:
        await self._files.watch(selection, emit)

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._files.write_status(obj, status, manager)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        return await self._files.patch(obj, patch, manager)

    def _refuse(self, kind: Kind, workspace: str | None, name: str | None) -> None:
        for failure in self._failures:
            if failure.is_about(kind, workspace, name):
                raise _ERRORS[failure.result](failure.message)
