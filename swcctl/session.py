"""From flags to a world, settings and an engine."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from controllers.model.errors import InputError, did_you_mean
from controllers.model.kinds import Kind
from controllers.model.scope import Scope
from controllers.operating.settings import ServiceSettings
from controllers.registry import NAMES, all_controllers, known_kinds
from controllers.runtime.engine import Engine
from controllers.runtime.fetched import FetchedView
from controllers.runtime.outside import Environment
from controllers.runtime.watched import WatchedView
from controllers.worlds.files.manifests import Input
from controllers.worlds.files.world import FilesWorld
from controllers.worlds.kcp.settings import KcpSettings
from controllers.worlds.kubernetes.kubeconfig import is_configured
from controllers.worlds.world import World
from swcctl.flags import Flags
from swcctl.settings import Settings

if TYPE_CHECKING:
    from controllers.worlds.kubernetes.cluster import ClusterWorld

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    flags: Flags
    engine: Engine
    scope: Scope
    """Every namespace, unless one was named."""
    kinds: tuple[Kind, ...]
    """Those of the chosen controllers."""
    settings: Settings
    cluster: "ClusterWorld | None"
    """The world again, if it is a cluster."""

    @property
    def world(self) -> World:
        return self.engine.view.world

    @property
    def home_namespace(self) -> str | None:
        """Where to look for a namespaced object, as kubectl would. None is everywhere."""
        if self.flags.all_namespaces or self.scope.namespace or not self.cluster:
            return self.scope.namespace
        return self.cluster.client.credentials.namespace


@asynccontextmanager
async def open_session(
    flags: Flags,
    *,
    watch: bool = False,
    busy: bool = False,
    sample: bool = False,
    prune: bool = False,
    more_settings: Mapping[str, Any] | None = None,
) -> AsyncIterator[Session]:
    """`watch` is for a long-running command, `busy` for one that makes many requests, and `sample` for one
    that may fall back on the sample world.
    """
    controllers = all_controllers()
    kinds = chosen_kinds(flags.controller)
    namespace = None if flags.all_namespaces else flags.namespace
    scope = Scope(tuple(flags.workspace or ()), namespace, flags.selector or "")
    given = flags.settings() | {
        name: value for name, value in (more_settings or {}).items() if value is not None
    }
    on_cluster = not flags.filename and bool(flags.kubeconfig or flags.context or is_configured())
    built_in = ""
    if on_sample := sample and not (flags.filename or on_cluster or flags.config):
        from swcctl.demo.sample import NOTICE, sample_settings, sample_world

        built_in = sample_settings(listens=watch)
    settings = Settings(
        flags.config,
        given,
        [KcpSettings, ServiceSettings, *(each.settings for each in controllers)],
        built_in,
    )
    bound = {controller: settings.read(controller.settings) for controller in controllers}
    async with AsyncExitStack() as stack:
        world: World
        cluster = None
        if flags.filename:
            world = FilesWorld([Input.parse(argument) for argument in flags.filename], known_kinds())
        elif on_cluster:
            from swcctl.connect import connect

            connecting = connect(flags, settings.read(KcpSettings), scope, busy=busy or watch)
            world = cluster = await stack.enter_async_context(connecting)
        elif on_sample:
            log.info(NOTICE)
            world = await stack.enter_async_context(sample_world())
        else:
            raise InputError("no cluster is configured: pass --kubeconfig, or manifests with -f")
        environment = Environment(
            one_shot=not watch, offline=flags.offline, from_files=not cluster, prune=prune
        )
        engine = Engine(WatchedView(world) if watch else FetchedView(world), bound, environment)
        stack.push_async_callback(engine.close)
        yield Session(flags, engine, scope, _possible(kinds, engine), settings, cluster)


def _possible(kinds: tuple[Kind, ...], engine: Engine) -> tuple[Kind, ...]:
    """Without those of controllers that read a kind which this world can never have."""
    world, possible = engine.view.world, []
    for kind in kinds:
        controller = engine.reconcilers[kind].controller
        if lacked := next((feed.kind for feed in controller.reads if not world.can_hold(feed.kind)), None):
            log.info(
                "%s is off: it needs %s, and this cluster has no such kind", controller.name, lacked.plural
            )
        else:
            possible.append(kind)
    return tuple(possible)


def chosen_names(names: list[str] | None) -> list[str] | None:
    """What `--controller` asks for, in the registry's order; None for all."""
    chosen = {name.strip().lower() for given in names or NAMES for name in given.split(",")}
    for name in sorted(chosen - set(NAMES)):
        hint = did_you_mean(name, NAMES) or f"; choose from {', '.join(NAMES)}"
        raise InputError(f"no controller is called {name}{hint}")
    return None if chosen == set(NAMES) else [name for name in NAMES if name in chosen]


def chosen_kinds(names: list[str] | None) -> tuple[Kind, ...]:
    chosen = chosen_names(names) or NAMES
    return tuple(controller.owns for controller in all_controllers() if controller.name in chosen)
