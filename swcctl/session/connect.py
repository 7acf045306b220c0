"""From flags to a cluster's world. It is imported only when a cluster is used, since that takes a while."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial

from swcctl.model.errors import Forbidden, NotServed, Unavailable, WorldError
from swcctl.model.keys import ROOT
from swcctl.model.kinds import Kind
from swcctl.model.selectors import Scope
from swcctl.model.tasks import timeout_if
from swcctl.registry import known_kinds
from swcctl.session.flags import Flags
from swcctl.worlds.kcp.server import Server
from swcctl.worlds.kcp.settings import KcpSettings
from swcctl.worlds.kubernetes.client import ApiClient, for_a_service, for_commands
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.errors import Action, NotFound
from swcctl.worlds.kubernetes.world import ClusterWorld, KubernetesWorld


@asynccontextmanager
async def connect(
    flags: Flags,
    settings: KcpSettings,
    scope: Scope,
    known: Callable[[], Sequence[Kind]],
    *,
    as_service: bool = False,
    discovers: bool = False,
) -> AsyncIterator[ClusterWorld]:
    """Connect to the cluster. With `discovers`, discovery shares a round trip with the test for kcp."""
    credentials = load_credentials(flags.kubeconfig, flags.context)
    client = ApiClient(credentials, transport=for_a_service if as_service else for_commands)
    try:
        server, plain = Server(client), KubernetesWorld(client)
        with plain.discovering() if discovers and not server.named else nullcontext():
            yield await _kcp_world(server, settings, scope, known()) if await _is_kcp(server) else plain
    finally:
        await client.close()


async def _is_kcp(server: Server) -> bool:
    """Whether the server is kcp. This usually takes one round trip, which also tests the credentials."""
    if server.named:
        try:
            async with timeout_if(partial(_is_front_proxy, server), after=server.client.timeouts.suspicious):
                await server.probe(server.named)
            return True
        except TimeoutError:
            return True
        except Unavailable:
            # The workspace's shard is down, and others may not be.
            if any(code for _, code in server.client.requests) and await _is_front_proxy(server):
                return True
            raise
        except NotFound as error:
            raise Unavailable(f"the kubeconfig's workspace {server.named} does not exist") from error
        except (Forbidden, NotServed):
            pass  # A closed workspace, or one of the proxies that put /clusters/ in a URL of Kubernetes.
    is_kcp, failure = await asyncio.gather(_has_root(server), _api_failure(server.client))
    if failure and not is_kcp:
        raise failure
    return is_kcp


async def _is_front_proxy(server: Server) -> bool:
    with suppress(WorldError):
        return await server.is_front_proxy()
    return False


async def _has_root(server: Server) -> bool:
    with suppress(WorldError):
        await server.probe(ROOT)
        return True
    return False


async def _api_failure(client: ApiClient) -> WorldError | None:
    try:
        await client.request("GET", "/api", Action("discover", "API groups"))
    except WorldError as error:
        return error
    return None


async def _kcp_world(
    server: Server, settings: KcpSettings, scope: Scope, known: Sequence[Kind]
) -> ClusterWorld:
    from swcctl.worlds.kcp.world import KcpWorld

    current = server.named or ROOT
    if current.partition(":")[0] != ROOT:
        current = await server.path_of(current) or current
    built_in = set(known_kinds())
    world = KcpWorld(
        server,
        settings.export_workspace,
        known,
        lease_workspace=settings.home,
        current=current,
        scope=scope,
        custom=[kind for kind in known if kind not in built_in or (settings.pods_on_kcp and not kind.export)],
        has_pods=settings.pods_on_kcp,
    )
    if scope.shards:
        await world.shards.require_chosen()
    return world
