"""From flags to a cluster's world. It is imported only when a cluster is used, since that takes a while."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from controllers.model.scope import Scope
from controllers.worlds.kcp.settings import KcpSettings
from controllers.worlds.kubernetes.client import ApiClient
from controllers.worlds.kubernetes.cluster import ClusterWorld
from controllers.worlds.kubernetes.credentials import load_credentials
from controllers.worlds.kubernetes.errors import Action
from controllers.worlds.kubernetes.world import KubernetesWorld
from swcctl.flags import Flags


@asynccontextmanager
async def connect(
    flags: Flags, settings: KcpSettings, scope: Scope, *, busy: bool
) -> AsyncIterator[ClusterWorld]:
    client = ApiClient(load_credentials(flags.kubeconfig, flags.context), busy=busy)
    try:
        await client.request("GET", "/api", Action("discover", "API groups"))
        yield KubernetesWorld(client)
    finally:
        await client.close()
