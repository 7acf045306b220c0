"""What is wrong with each configured server, for `swcctl doctor`. It changes nothing."""

import asyncio
import shlex
from dataclasses import dataclass

from swcctl.controllers.guestidentitygrant.client import BaoError, Client
from swcctl.controllers.guestidentitygrant.neighbours import Neighbours
from swcctl.controllers.guestidentitygrant.observation import Trouble
from swcctl.controllers.guestidentitygrant.remedies import needed_capabilities, remedy
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.model.verdicts import Advice, Check, Run


@dataclass(frozen=True)
class Checkup:
    server: Server
    trouble: Trouble | None = None
    """None if all is well."""
    problem: str = ""
    remedy: Advice | None = None

    @property
    def check(self) -> Check:
        name = f"OpenBao of {self.server.workspace}"
        if self.remedy is None:
            return Check(name, "ok", f"{self.server.address} is unsealed, and its token has what it needs")
        command = shlex.join(self.remedy.action.argv) if isinstance(self.remedy.action, Run) else ""
        return Check(name, "failed", f"{self.problem}. {self.remedy.text}", command)


async def check_servers(settings: GrantSettings) -> list[Checkup]:
    neighbours = Neighbours(settings.openbao, lambda: None, one_shot=True)
    try:
        return await asyncio.gather(*(_check(server, neighbours) for server in settings.openbao))
    finally:
        await neighbours.close()


async def _check(server: Server, neighbours: Neighbours) -> Checkup:
    client = Client(server)
    try:
        await _check_capabilities(client)
        await neighbours.asked()
        if clash := neighbours.clash(server):
            raise clash
    except BaoError as error:
        return Checkup(server, error.trouble, str(error), remedy(server, error.trouble))
    finally:
        client.close()
    return Checkup(server)


async def _check_capabilities(client: Client) -> None:
    needed = needed_capabilities(client.server)
    examples = {pattern: pattern.replace("*", "example") for pattern in needed}
    held = await client.capabilities(list(examples.values()))
    missing = [
        f"{', '.join(lacking)} on {pattern}"
        for pattern, path in examples.items()
        if "root" not in held[path]
        and (lacking := [each for each in needed[pattern] if each not in held[path]])
    ]
    if missing:
        raise BaoError("denied", f"the token for {client.server.address} lacks {'; '.join(missing)}")
