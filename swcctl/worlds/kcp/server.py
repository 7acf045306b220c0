"""kcp's own kinds, and the URLs through which one kcp serves workspaces and exports."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from urllib.parse import quote

from msgspec.structs import replace

from swcctl.model.errors import Forbidden, NotServed, Unavailable, WorldError
from swcctl.model.keys import PATH_ANNOTATION, ROOT
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, parse_object
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.errors import Action, NotFound
from swcctl.worlds.kubernetes.resources import Resources

APIS = "apis.kcp.io"
EXPORT = Kind(APIS, "APIExport", "apiexports")
SLICE = Kind(APIS, "APIExportEndpointSlice", "apiexportendpointslices")
BINDING = Kind(APIS, "APIBinding", "apibindings", "v1alpha2")
LOGICAL_CLUSTER = Kind("core.kcp.io", "LogicalCluster", "logicalclusters")
SHARD = Kind("core.kcp.io", "Shard", "shards")

TENANCY_EXPORT = "tenancy.kcp.io"
"""The export of the Workspace kind, which is in `root`."""

OWNER_ANNOTATION = "experimental.tenancy.kcp.io/owner"
"""kcp sets it on a new Workspace, except for system:masters, whose Workspace never opens without it."""


CLUSTER_ANNOTATION = "kcp.io/cluster"
SHARD_ANNOTATION = "core.kcp.io/shard"
"""On a Workspace, the name of the shard that holds it."""
ROOT_SHARD = "root"
EVERY_CLUSTER = "*"

_IN_WORKSPACE = re.compile(r"(.+)/clusters/([^/]+)")


class Server:
    def __init__(self, client: ApiClient) -> None:
        self.client = client
        named = _IN_WORKSPACE.fullmatch(client.server)
        self.base = named[1] if named else client.server
        self.named = named[2] if named else None
        """The kubeconfig's workspace, which may be given by path or by id."""

    def url(self, workspace: str) -> str:
        return f"{self.base}/clusters/{quote(workspace, safe=':')}"

    def workspace(self, path: str) -> Resources:
        return Resources(self.client, self.url(path), partial(parse_object, workspace=path))

    def consumer(self, endpoint: str, cluster: str, path: str) -> Resources:
        """A client for one workspace through the APIExport's virtual endpoint, which takes
        only cluster ids.
        """
        url = f"{endpoint}/clusters/{quote(cluster, safe=':')}"
        return Resources(self.client, url, partial(parse_object, workspace=path))

    def consumers(self, endpoint: str, cluster: str = EVERY_CLUSTER) -> Resources:
        """A client for all workspaces behind an endpoint.

        Keys hold an id for a workspace until they are `placed`.
        """
        return Resources(self.client, f"{endpoint}/clusters/{quote(cluster, safe=':*')}", _parse_by_cluster)

    async def is_front_proxy(self) -> bool:
        """Whether the server is a front proxy.

        Outside a workspace, a shard serves its version and a proxy does not.
        """

        async def get(path: str) -> None:
            url, silence = self.base + path, self.client.timeouts.probe
            await self.client.get_once(url, Action("get", path), silence=silence)

        version, alive = await asyncio.gather(get("/version"), get("/livez"), return_exceptions=True)
        if isinstance(version, Unavailable):
            raise version
        return isinstance(version, NotServed) and alive is None

    async def probe(self, workspace: str) -> None:
        """Return if this is a workspace of a kcp. Raises NotFound if kcp has none of that path."""
        url = f"{self.url(workspace)}/apis/{LOGICAL_CLUSTER.api_version}"
        await self.client.request("GET", url, Action("discover", "API groups"))

    async def path_of(self, cluster: str) -> str | None:
        """A logical cluster's path, or None if it cannot be read."""
        if cluster == ROOT:
            return ROOT
        try:
            itself = await self.workspace(cluster).get(LOGICAL_CLUSTER, "", "cluster")
        except WorldError:
            return None
        return itself.meta.annotations.get(PATH_ANNOTATION) if itself else None


def placed(obj: Object, path: str) -> Object:
    return replace(obj, key=replace(obj.key, workspace=path))


def in_workspace(path: str, error: WorldError) -> WorldError:
    """The error with the workspace's name added. An absent workspace counts as serving no kind."""
    if isinstance(error, Forbidden):
        return Forbidden(f"workspace {path}: {error}", error.verb)
    if isinstance(error, NotFound):
        return NotServed(f"workspace {path} does not exist")
    return NotServed(f"workspace {path}: {error}") if isinstance(error, NotServed) else error


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except (Forbidden, NotFound, NotServed) as error:
        raise in_workspace(path, error) from error


class NotOnThisShard(WorldError):
    """The server has no such workspace. If it is one shard of several, another may."""


@asynccontextmanager
async def noticing_absent_workspace(*_: object) -> AsyncIterator[None]:
    """A guard for reads, which would otherwise take this 404 for the absence of an object."""
    try:
        yield
    except NotFound as error:
        if f'workspaces.{TENANCY_EXPORT} "root:' in str(error):
            raise NotOnThisShard(error) from error
        raise


def _parse_by_cluster(kind: Kind, raw: bytes) -> Object:
    obj = parse_object(kind, raw, ROOT)
    return placed(obj, obj.meta.annotations.get(CLUSTER_ANNOTATION, ""))
