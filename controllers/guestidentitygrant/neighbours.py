"""Whether two tables lead to one store of roles, where each workspace would revoke the other's.

Their addresses cannot say: a server has many names, and one without namespaces ignores the header.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from swcctl.controllers.guestidentitygrant.client import BaoError, Client, retry_delay
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.model.tasks import TaskFailed, Tasks


class Neighbours:
    def __init__(self, servers: Sequence[Server], on_change: Callable[[], None], *, one_shot: bool) -> None:
        """Starts asking each server who it is, unless there is only one."""
        self._servers = servers if len(servers) > 1 else ()
        self._on_change, self._one_shot = on_change, one_shot
        self._identities: dict[str, tuple[str, str]] = {}
        """By workspace. The last answer outlives an outage, which then holds up no other server."""
        self._errors: dict[str, BaoError] = {}
        self._crashes: dict[str, TaskFailed] = {}
        self._asked = {server.workspace: asyncio.Event() for server in self._servers}
        self._tasks = Tasks()
        for server in self._servers:
            name = f"OpenBao identity check of {server.workspace}"
            self._tasks.keep(name, partial(self._keep_asking, server), partial(self._crashed, server))

    async def asked(self) -> None:
        """Return once each server has answered or failed to."""
        for asked in self._asked.values():
            await asked.wait()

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
            why: object = self._crashes.get(other.workspace)
            if not why and other.workspace not in self._identities:
                why = self._errors.get(other.workspace, "it has not answered yet")
            if why:
                return f"the server of workspace {other.workspace} cannot be told from the others: {why}"
        return ""

    async def close(self) -> None:
        await self._tasks.cancel()

    def _crashed(self, server: Server, failure: TaskFailed) -> None:
        self._crashes[server.workspace] = failure
        self._asked[server.workspace].set()

    async def _keep_asking(self, server: Server) -> None:
        failures = 0
        while True:
            failures = 0 if await self._ask(server) else failures + 1
            self._crashes.pop(server.workspace, None)
            self._asked[server.workspace].set()
            if self._one_shot:
                return
            await asyncio.sleep(retry_delay(failures, server) if failures else server.resync)

    async def _ask(self, server: Server) -> bool:
        """Whether it answered."""
        client = Client(server)
        try:
            identity = await client.identity()
        except BaoError as error:
            self._errors[server.workspace] = error
            return False
        finally:
            client.close()
        if identity != self._identities.get(server.workspace):
            self._identities[server.workspace] = identity
            self._on_change()
        return True
