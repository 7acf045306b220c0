"""What `-f`, `-k` and `--overlay` name."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from swcctl.diagnose.recording.replay import Recording, ReplayWorld, recording_among
from swcctl.model.errors import InputError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.runtime.observations import OBSERVATION
from swcctl.session.flags import Flags
from swcctl.session.lint import check_file
from swcctl.session.roster import Roster
from swcctl.worlds.files.manifests import Input, Manifests
from swcctl.worlds.files.world import FilesWorld
from swcctl.worlds.overlay import OverlayWorld
from swcctl.worlds.world import World


class GivenFiles(NamedTuple):
    world: FilesWorld | None
    recording: Recording | None
    overlaid: Manifests | None
    overlay: Mapping[Key, Object] | None
    overlay_names: str

    @property
    def replayed(self) -> World | None:
        return ReplayWorld(self.world, self.recording) if self.world and self.recording else None

    def over(self, world: World) -> World:
        return OverlayWorld(world, self.overlay, OBSERVATION, self.overlay_names) if self.overlay else world


async def read_given_files(flags: Flags, roster: Roster, *, settled: bool) -> GivenFiles:
    """Read the files. With `settled`, wait until the files have stopped changing."""
    known, check = roster.known_kinds, partial(check_file, loaded=roster.loaded)
    inputs = [*_inputs(flags.filename, flags), *_inputs(flags.kustomize, flags, kustomize=True)]
    if flags.exclude and not (flags.filename or flags.overlay):
        raise InputError("--exclude needs a folder to leave things out of, given with -f or --overlay")
    world = FilesWorld(inputs, known, check) if inputs else None
    if world and settled:
        await world.settle()
    overlaid = Manifests(_inputs(flags.overlay, flags), known, check) if flags.overlay else None
    overlay, names = overlaid.read() if overlaid else None, ", ".join(flags.overlay or ())
    if overlay == {}:
        raise InputError(f"--overlay: there is no object in {names}")
    recording = recording_among(world.loaded.values()) if world else None
    return GivenFiles(world, recording, overlaid, overlay, names)


def _inputs(arguments: list[str] | None, flags: Flags, *, kustomize: bool = False) -> list[Input]:
    exclude = tuple(flags.exclude or ())
    for pattern in exclude:
        if not PurePath(pattern).name:
            raise InputError(f"--exclude: {pattern!r} names no file or folder")
    return [replace(Input.parse(each), kustomize=kustomize, exclude=exclude) for each in arguments or ()]
