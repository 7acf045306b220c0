"""Whether an OpenBaoServer manages a server, which swcctl must then not write to.

Its controller deletes every policy that it does not declare. With its identity sync on there would be two
writers, and with it off every guest's policy would go.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from swcctl.controllers.guestidentitygrant.settings import Server, endpoint
from swcctl.controllers.guestidentitygrant.types import OPENBAO_SERVER, OpenBaoServer
from swcctl.sdk.core import Address, Advice, Forbidden, Key, Object, Pending, Undecodable, View, WorldError

LEAVE_IT = (
    "Give swcctl a server of its own, or remove the [[openbao]] table and leave the grants to that controller"
)
GRANT_RIGHTS = "Grant those rights; `swcctl manifests rbac` prints a role that has them"


class WriteBlock(NamedTuple):
    """Why nothing may be written to a server."""

    why: str
    advice: Advice
    manager: Key | None = None
    """The OpenBaoServer. None while it is unknown whether there is one."""


def find_block(server: Server, openbao_servers: Callable[[], Iterable[Object]]) -> WriteBlock | None:
    """`openbao_servers` lists those of the server's workspace. Raises Pending if that does."""
    unknown = f"it is unknown whether an OpenBaoServer manages {server.address}"
    doctor = ("swcctl", "doctor")
    try:
        candidates = openbao_servers()
    except Forbidden:
        rights = f"get, list and watch on {OPENBAO_SERVER.resource} in workspace {server.workspace}"
        advice = Advice.run(GRANT_RIGHTS, *doctor)
        return WriteBlock(f"{unknown}: swcctl needs {rights}", advice)
    except WorldError as error:
        return WriteBlock(f"{unknown}: {error}", Advice.run("Check the connection", *doctor))

    doubt = None
    for obj in candidates:
        try:
            address = obj.read(OpenBaoServer).status.address.strip()
            if address and _socket(address) == _socket(server.address):
                why = f"{obj.key} manages {server.address}, and deletes every policy that it does not declare"
                return WriteBlock(why, Advice.inspect(LEAVE_IT, obj.key), obj.key)
        except (Undecodable, ValueError):
            advice = Advice.inspect(f"Make status.address of {obj.key} a URL", obj.key)
            doubt = WriteBlock(f"{unknown}: status.address of {obj.key} is not a URL", advice)
    return doubt


def cached_block(server: Server, view: View) -> WriteBlock | None:
    """Raises Pending until the workspace's OpenBaoServers have been listed."""
    return find_block(server, lambda: view.list(OPENBAO_SERVER, workspace=server.workspace))


async def wait_for_block(server: Server, view: View) -> WriteBlock | None:
    """As `cached_block`, but it waits for the list."""
    while True:
        try:
            return cached_block(server, view)
        except Pending:
            await view.next_change()


def _socket(address: str) -> tuple[str, int]:
    host, port, _ = endpoint(address)
    host = host.removesuffix(".")
    return "localhost" if Address(host).is_loopback or host in ("0.0.0.0", "::") else host, port
