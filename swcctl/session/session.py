"""From flags to a world, settings and an engine. Only the world that is chosen gets imported."""

import logging
import shlex
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from swcctl.model.errors import InputError
from swcctl.model.health_rules import HealthSettings
from swcctl.model.kinds import Kind
from swcctl.model.selectors import Scope
from swcctl.model.times import parse_time, utc_now
from swcctl.registry import all_controllers, may_describe
from swcctl.runtime.cache import Cache
from swcctl.runtime.controller import Controller
from swcctl.runtime.engine import Deferred, Engine
from swcctl.runtime.observations import OBSERVATION
from swcctl.runtime.options import Environment, LogPolicy, ManagerOptions
from swcctl.session.flags import Flags
from swcctl.session.roster import Roster, choose_controllers
from swcctl.session.settings import Settings
from swcctl.worlds.kcp.settings import KcpSettings
from swcctl.worlds.kubernetes.kubeconfig import is_configured
from swcctl.worlds.world import World

if TYPE_CHECKING:
    from swcctl.demo.sample import SampleWorld
    from swcctl.diagnose.recording.replay import Recording
    from swcctl.worlds.files.manifests import Manifests
    from swcctl.worlds.files.world import FilesWorld
    from swcctl.worlds.kubernetes.world import ClusterWorld

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    flags: Flags
    roster: Roster
    engine: Engine
    scope: Scope
    """The objects to work on. It covers every namespace, unless one was named."""
    _kinds: Callable[[], tuple[Kind, ...]]
    settings: Settings
    cluster: "ClusterWorld | None"
    files: "FilesWorld | None"
    sample: "SampleWorld | None"
    """Only one of `cluster`, `files` and `sample` is set: the one that the world is based on."""
    recording: "Recording | None"
    overlay: "Manifests | None"
    beneath: World
    """The world without the overlay."""

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds of the chosen controllers."""
        return self._kinds()

    @property
    def world(self) -> World:
        return self.engine.cache.world

    @property
    def home_namespace(self) -> str | None:
        """Where to look for a namespaced object, as kubectl would. None is everywhere."""
        if self.flags.all_namespaces or self.scope.namespace or not self.cluster:
            return self.scope.namespace
        return self.cluster.client.credentials.namespace

    @property
    def installing(self) -> str:
        """The command that has a fresh cluster serve the controllers' kinds."""
        exported = self.cluster and any(kind.export for kind in self.kinds)
        what = self.cluster.manifests if self.cluster and exported else "crds"
        choice = self.roster.flags if self.roster.loaded else ()
        return f"{shlex.join(['swcctl', 'manifests', what, *choice])} | kubectl create -f -"

    @property
    def controllers(self) -> list[Controller[Any]]:
        """The chosen controllers, except any that are off in this world."""
        return [self.engine.reconcilers[kind].controller for kind in self.kinds]

    def manager_options(self, **choices: Any) -> ManagerOptions:
        """The manager's options for the session's scope. Under an overlay it is always a dry run."""
        options = ManagerOptions(self.scope, **choices)
        return replace(options, dry_run=True) if self.flags.overlay else options

    @asynccontextmanager
    async def afresh(self, world: World | None = None) -> AsyncIterator["Session"]:
        """A session whose engine reads everything anew, on the same world unless another is given."""
        fresh = self.with_own_engine(world or self.world, one_shot=True)
        try:
            yield fresh
        finally:
            await fresh.engine.close()

    def with_own_engine(self, world: World, *, one_shot: bool, offline: bool = False) -> "Session":
        """A copy with a new engine and an empty cache.

        The caller closes the engine, which ends its watches.
        """
        environment = self.engine.environment
        environment = replace(environment, one_shot=one_shot, offline=offline or environment.offline)
        return replace(self, engine=self.engine.over(Cache(world), environment))


@asynccontextmanager
async def open_session(
    flags: Flags,
    *,
    watch: bool = False,
    acts: bool = False,
    as_service: bool = False,
    sample: bool = False,
    only_sample: bool = False,
    prune: bool = False,
    logs: LogPolicy = "suspects",
    shards: Iterable[str] | None = None,
    more_settings: Mapping[str, Any] | None = None,
) -> AsyncIterator[Session]:
    """`watch` is for a long-running command, and `sample` for one that may fall back on the sample world.

    With `only_sample`, no cluster is looked for. `as_service` trades a slower start for cheaper requests.
    Only a command that `acts`, by running controllers, may contact a host that a dump names.
    """
    given = {name: value for name, value in (more_settings or {}).items() if value is not None}
    settings = Settings(flags.config, flags.settings() | given | ({"load": ()} if only_sample else {}))
    # Before any manifest is read, so that a recording has no say in what is imported.
    roster = choose_controllers(settings, flags.controller)
    namespace = None if flags.all_namespaces else flags.namespace or None
    scope = Scope(tuple(flags.workspace or ()), namespace, flags.selector or "", tuple(shards or ()))
    files = overlaid = recording = given_files = None
    if flags.filename or flags.kustomize or flags.overlay or flags.exclude:
        from swcctl.session.given_files import read_given_files

        given_files = await read_given_files(flags, roster, settled=prune and not watch)
        files, overlaid, recording = given_files.world, given_files.overlaid, given_files.recording
    on_cluster = not (files or only_sample) and bool(flags.kubeconfig or flags.context or is_configured())
    on_sample = (sample or only_sample) and not (files or on_cluster or flags.config or roster.loaded)
    settings.defaults = _defaults(recording, on_sample=on_sample, listens=watch)
    # A mistake in their settings is reported at once. On a cluster, most commands meet none of their kinds.
    defers = on_cluster and not roster.has_built_in_settings
    bound = _bound(roster.loaded if defers else roster.every, settings)
    deferred = Deferred(may_describe, lambda: _bound(all_controllers(), settings)) if defers else None
    health_rules = settings.read(HealthSettings).health
    async with AsyncExitStack() as stack:
        world: World
        cluster = samples = None
        if given_files and files:
            world = given_files.replayed or files
        elif on_cluster:
            from swcctl.session.connect import connect

            kcp = settings.read(KcpSettings)
            connecting = connect(
                flags,
                kcp,
                scope,
                lambda: roster.known_kinds,
                as_service=as_service,
                discovers=not (watch or acts),
            )
            world = cluster = await stack.enter_async_context(connecting)
        elif on_sample:
            from swcctl.demo.sample import sample_world

            world = samples = await stack.enter_async_context(sample_world())
            log.info(samples.notice)
        else:
            raise InputError("no cluster is configured: pass --kubeconfig, or manifests with -f")
        if files and files.collection and not (namespace or flags.all_namespaces):
            scope = replace(scope, namespace=files.collection.namespace or None)
        scope = world.bind(scope)
        beneath = world
        if given_files:
            world = given_files.over(world)
        is_dump = bool(files and not (acts or recording) and files.is_dump({each.kind for each in bound}))
        environment = Environment(
            not watch,
            flags.offline or is_dump,
            not cluster,
            prune,
            what_if=bool(overlaid),
            health_rules=health_rules,
            logs=logs,
            of_dump=is_dump and not (overlaid or _has_observations(files)),
        )
        environment, clock = _as_recorded(environment, recording) if recording else (environment, utc_now)
        engine = Engine(Cache(world), bound, environment, clock, deferred)
        stack.push_async_callback(engine.close)
        yield Session(
            flags,
            roster,
            engine,
            scope,
            cache(partial(_possible, roster, world)),
            settings,
            cluster,
            files,
            samples,
            recording,
            overlaid,
            beneath,
        )


def _bound(controllers: Iterable[Controller[Any]], settings: Settings) -> dict[Controller[Any], Any]:
    return {controller: settings.read(controller.settings) for controller in controllers}


def _has_observations(files: "FilesWorld | None") -> bool:
    """Whether the files hold Observations, which ask the controllers to decide afresh."""
    return bool(files and any(key.kind == OBSERVATION for key in files.loaded))


def _defaults(recording: "Recording | None", *, on_sample: bool, listens: bool) -> Mapping[str, Any]:
    if on_sample:
        from swcctl.demo.sample import sample_settings

        return sample_settings(listens=listens)
    if not recording:
        return {}
    # A recording may come from anyone, so it sets nothing but what a status depends on.
    allowed = {name for controller in all_controllers() for name in controller.settings.recorded}
    allowed.update(HealthSettings.__struct_fields__)
    return {name: value for name, value in recording.settings.items() if name in allowed}


def _as_recorded(
    environment: Environment, recording: "Recording"
) -> tuple[Environment, Callable[[], datetime]]:
    moment = parse_time(recording.at)
    assert moment
    return replace(
        environment,
        offline=recording.offline,
        from_files=recording.world == "files",
        what_if=recording.what_if or environment.what_if,
        of_dump=bool(recording.left_out) and not (recording.what_if or environment.what_if),
        replay=True,
    ), lambda: moment


def _possible(roster: Roster, world: World) -> tuple[Kind, ...]:
    """The chosen kinds, less those of built-in controllers that read what this world can never have."""
    possible = []
    for controller in roster.chosen:
        lacked = next((watch.kind for watch in controller.watches if not world.can_hold(watch.kind)), None)
        if lacked and controller not in roster.loaded:
            log.info(
                "%s is off: it needs %s, and this cluster has no such kind", controller.name, lacked.plural
            )
        else:
            possible.append(controller.kind)
    return tuple(possible)
