"""What the worlds that stand on an API server offer beyond the seam: a place for Leases and Events."""

from abc import abstractmethod

from controllers.model.keys import Key
from controllers.worlds.kubernetes.client import ApiClient
from controllers.worlds.kubernetes.resources import Resources
from controllers.worlds.world import World


class ClusterWorld(World):
    client: ApiClient

    @abstractmethod
    async def home(self) -> Resources:
        """Where swcctl keeps objects of its own, such as its Lease."""

    @abstractmethod
    async def beside(self, key: Key) -> Resources:
        """Where the Events of an object are written."""

    def server_for(self, workspace: str) -> str | None:
        """What kubectl needs as `--server` to reach a workspace, if the kubeconfig's will not do."""
        return None

    async def close(self) -> None:
        await self.client.close()
