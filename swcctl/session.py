"""From flags to a world, settings and an engine."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from controllers.model.errors import InputError, did_you_mean
from controllers.model.kinds import Kind
from controllers.model.scope import Scope
from controllers.registry import NAMES, all_controllers, known_kinds
from controllers.runtime.engine import Engine
from controllers.runtime.fetched import FetchedView
from controllers.runtime.outside import Environment
from controllers.runtime.watched import WatchedView
from controllers.worlds.files.manifests import Input
from controllers.worlds.files.world import FilesWorld
from controllers.worlds.kubernetes.kubeconfig import is_configured
from controllers.worlds.world import World
from swcctl.flags import Flags
from swcctl.settings import Settings

if TYPE_CHECKING:
    from controllers.worlds.kubernetes.client import ApiClient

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
    client: "ApiClient | None"
    """None unless the world is a cluster."""

    @property
    def world(self) -> World:
        return self.engine.view.world

    @property
    def home_namespace(self) -> str | None:
        """Where to look for a namespaced object, as kubectl would. None is everywhere."""
        if self.flags.all_namespaces or self.scope.namespace or not self.client:
            return self.scope.namespace
        return self.client.credentials.namespace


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
    settings = Settings(flags.config, given, [controller.settings for controller in controllers])
    bound = {controller: settings.read(controller.settings) for controller in controllers}
    async with AsyncExitStack() as stack:
        world: World
        client = None
        if flags.filename:
            world = FilesWorld([Input.parse(argument) for argument in flags.filename], known_kinds())
        elif flags.kubeconfig or flags.context or is_configured():
            client = _client(flags, busy=busy or watch)
            stack.push_async_callback(client.close)
            world = await _cluster(client)
        elif sample and not flags.config:
            from swcctl.demo.sample import NOTICE, sample_world

            log.info(NOTICE)
            world = await stack.enter_async_context(sample_world())
        else:
            raise InputError("no cluster is configured: pass --kubeconfig, or manifests with -f")
        environment = Environment(
            one_shot=not watch, offline=flags.offline, from_files=not client, prune=prune
        )
        engine = Engine(WatchedView(world) if watch else FetchedView(world), bound, environment)
        stack.push_async_callback(engine.close)
        yield Session(flags, engine, scope, kinds, settings, client)


def chosen_kinds(names: list[str] | None) -> tuple[Kind, ...]:
    chosen = [name.strip().lower() for given in names or NAMES for name in given.split(",")]
    for name in chosen:
        if name not in NAMES:
            hint = did_you_mean(name, NAMES) or f"; choose from {', '.join(NAMES)}"
            raise InputError(f"no controller is called {name}{hint}")
    return tuple(controller.owns for controller in all_controllers() if controller.name in chosen)


def _client(flags: Flags, *, busy: bool) -> "ApiClient":
    from controllers.worlds.kubernetes.client import ApiClient
    from controllers.worlds.kubernetes.credentials import load_credentials

    return ApiClient(load_credentials(flags.kubeconfig, flags.context), busy=busy)


async def _cluster(client: "ApiClient") -> World:
    from controllers.worlds.kubernetes.errors import Action
    from controllers.worlds.kubernetes.world import KubernetesWorld

    await client.request("GET", "/api", Action("discover", "API groups"))
    return KubernetesWorld(client)
