"""Whether two tables lead to one store of roles, where each workspace would revoke the other's.

Their addresses cannot say: a server has many names, and one without namespaces ignores the header.
"""

import asyncio
from collections.abc import Callable, Sequence

from controllers.guestidentitygrant.client import BaoError, Client, retry_delay
from controllers.guestidentitygrant.settings import Server
from controllers.model.tasks import Tasks


class Neighbours:
    def __init__(self, servers: Sequence[Server], on_change: Callable[[], None], *, one_shot: bool) -> None:
        """Starts asking each server who it is, unless there is only one."""
        self._servers = servers if len(servers) > 1 else ()
        self._on_change, self._one_shot = on_change, one_shot
        self._identities: dict[str, tuple[str, str]] = {}
        """By workspace. The last answer outlives an outage, which then holds up no other server."""
        self._errors: dict[str, BaoError] = {}
        self._tasks = Tasks()
        self._first_asks = [self._tasks.start(self._ask(server)) for server in self._servers]

    async def asked(self) -> None:
        """Return once each server has answered or failed to."""
        if self._first_asks:
            await asyncio.wait(self._first_asks)

    def clash(self, server: Server) -> BaoError | None:
        """Set if another table is known to lead to this one's store."""
        own = self._identities.get(server.workspace)
        for other in self._servers if own else ():
            if other.workspace != server.workspace and self._identities.get(other.workspace) == own:
                return BaoError(
                    "shared",
                    f"workspaces {server.workspace} ({server.address}) and {other.workspace} "
                    f"({other.address}) have the same server and namespace, where their roles would collide",
                )
        return None

    def doubt(self, server: Server) -> str:
        """Why some of this server's roles may be another workspace's. Blank if none can be."""
        if clash := self.clash(server):
            return str(clash)
        for other in self._servers:
            if other.workspace not in self._identities:
                why = self._errors.get(other.workspace, "it has not answered yet")
                return f"the server of workspace {other.workspace} cannot be told from the others: {why}"
        return ""

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _ask(self, server: Server, delay: float = 0, failures: int = 0) -> None:
        await asyncio.sleep(delay)
        client = Client(server)
        try:
            identity = await client.identity()
        except BaoError as error:
            self._errors[server.workspace] = error
            failures += 1
        else:
            failures = 0
            if identity != self._identities.get(server.workspace):
                self._identities[server.workspace] = identity
                self._on_change()
        finally:
            client.close()
        if not self._one_shot:
            delay = retry_delay(failures, server) if failures else server.resync
            self._tasks.start(self._ask(server, delay, failures))
