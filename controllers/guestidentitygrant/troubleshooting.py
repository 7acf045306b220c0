"""What can go wrong with a server: the command that mends each failure, and the checks of `swcctl doctor`."""

import asyncio
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.management import GRANT_RIGHTS, LEAVE_IT, wait_for_block
from swcctl.controllers.guestidentitygrant.roles import Trouble
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.sdk.core import Advice, Check, View

POLICY_NAME = "swcctl"

_WITHOUT_COMMAND = {
    "shared": Advice("Give each workspace a server of its own, or a namespace on one that has namespaces"),
    "crashed": Advice("This is a fault in swcctl: its log has the traceback to report"),
    "refused": Advice("The message gives the server's reason, and its log may say more"),
}
_ADDRESS = r"(?P<address>https?://\S+?)"
_STORED_MESSAGES: dict[str, Trouble] = {
    rf"{_ADDRESS} is sealed$": "sealed",
    rf"{_ADDRESS} refuses the token in (?P<file>.+)": "token",
    rf"there is no token for {_ADDRESS} in (?P<file>.+)": "token",
    r"cannot read the token file (?P<file>.+): ": "token",
    rf"{_ADDRESS} refuses \S+ \S+ with HTTP 403:": "denied",
    rf"{_ADDRESS} (refuses|gave an unusable reply|does not give)": "refused",
    rf"no reply from {_ADDRESS}(: | within )": "unreachable",
    rf"{_ADDRESS} (redirects elsewhere|answers with HTTP)": "unreachable",
    r"workspaces .* have the same server and namespace": "shared",
    r"the OpenBao .* failed with ": "crashed",
}
"""How each of the client's messages begins. A status stores the message, and not the kind of failure."""

# The client brings in httpx, which a command that contacts no server should not wait for.
if TYPE_CHECKING:
    from swcctl.controllers.guestidentitygrant.mirror import ServerIdentities


def needed_capabilities(server: Server) -> dict[str, tuple[str, ...]]:
    return {
        f"identity/oidc/key/{server.key}": ("create", "read", "update"),
        "identity/oidc/role/": ("list",),
        "identity/oidc/role/guest-*": ("create", "read", "update", "delete"),
        "sys/policies/acl/": ("list",),
        "sys/policies/acl/guest-*": ("read", "update", "delete"),
        "sys/capabilities-self": ("update",),
    }


def least_policy(server: Server) -> str:
    return "".join(
        'path "{}" {{ capabilities = ["{}"] }}\n'.format(path, '", "'.join(capabilities))
        for path, capabilities in needed_capabilities(server).items()
    )


def remedy(server: Server, trouble: Trouble) -> Advice:
    at = (f"-address={server.address}",)
    within = (*at, f"-namespace={server.namespace_in_use}") if server.namespace_in_use else at
    match trouble:
        case "sealed":
            return Advice.run("Unseal the server", "bao", "operator", "unseal", *at)
        case "token":
            create = ("bao", "token", "create", *within, f"-policy={POLICY_NAME}", "-field=token")
            return Advice.run(f"Put a new token in {server.token_file or 'BAO_TOKEN'}", *create)
        case "denied":
            policy = " ".join(least_policy(server).split())
            write = ("bao", "write", *within, f"sys/policies/acl/{POLICY_NAME}", f"policy={policy}")
            return Advice.run(f"Write the policy {POLICY_NAME}, and use a live token that has it", *write)
        case "unreachable":
            return Advice.run("See whether the server is up, and reachable from here", "bao", "status", *at)
    return _WITHOUT_COMMAND[trouble]


def stored_remedy(message: str, configured: Server | None) -> Advice | None:
    """The remedy for a stored SyncFailed. With no `[[openbao]]` table, the message gives the address."""
    if message.startswith("nothing is written while"):
        if "swcctl needs get, list and watch" in message:
            return Advice(GRANT_RIGHTS)
        return Advice(LEAVE_IT) if "deletes every policy" in message else None
    for pattern, trouble in _STORED_MESSAGES.items():
        if found := re.match(pattern, message):
            return remedy(configured, trouble) if configured else _remedy_from(found.groupdict(), trouble)
    return None


def _remedy_from(parts: dict[str, str], trouble: Trouble) -> Advice | None:
    if trouble in _WITHOUT_COMMAND:
        return _WITHOUT_COMMAND[trouble]
    token = f"Where the controller runs, put a new token in {parts.get('file')}"
    if "address" not in parts:
        return Advice(token)
    with suppress(ValueError):
        server = Server(parts["address"])
        if trouble == "denied":  # The policy to write depends on `key`, which only the settings give.
            reading = ("bao", "policy", "read", f"-address={server.address}", POLICY_NAME)
            return Advice.run(
                "See what the token's policy lacks; with --config, swcctl prints the whole fix", *reading
            )
        advice = remedy(server, trouble)
        return replace(advice, text=token) if trouble == "token" else advice
    return None


async def check_servers(settings: GrantSettings, view: View) -> list[Check]:
    """One line of `swcctl doctor` for each `[[openbao]]` table. It changes nothing."""
    from swcctl.controllers.guestidentitygrant.mirror import ServerIdentities

    identities = ServerIdentities(settings.openbao, lambda: None, one_shot=True)
    try:
        return await asyncio.gather(*(_check(server, identities, view) for server in settings.openbao))
    finally:
        await identities.close()


async def _check(server: Server, identities: "ServerIdentities", view: View) -> Check:
    from swcctl.controllers.guestidentitygrant.client import Client

    name = f"OpenBao of {server.workspace}"
    if block := await wait_for_block(server, view):
        return Check(name, "failed", f"nothing is written while {block.why}. {block.advice.text}")
    needed, client = needed_capabilities(server), Client(server)
    try:
        held = await client.capabilities([pattern.replace("*", "example") for pattern in needed])
        if missing := _missing(needed, list(held.values())):
            raise BaoError("denied", f"the token for {server.address} lacks {missing}")
        await identities.asked()
        if clash := identities.clash(server):
            raise clash
    except BaoError as error:
        advice = remedy(server, error.trouble)
        return Check(name, "failed", f"{error}. {advice.text}", shlex.join(advice.command))
    finally:
        await client.aclose()
    return Check(name, "ok", f"{server.address} is unsealed, and its token has what it needs")


def _missing(needed: dict[str, tuple[str, ...]], held: list[list[str]]) -> str:
    return "; ".join(
        f"{', '.join(lacking)} on {pattern}"
        for (pattern, wanted), has in zip(needed.items(), held, strict=True)
        if "root" not in has and (lacking := [each for each in wanted if each not in has])
    )
