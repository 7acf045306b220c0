"""What can go wrong with a server: the command that mends each failure, and the checks of `swcctl doctor`."""

import asyncio
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.management import GRANT_RIGHTS, LEAVE_IT, wait_for_block
from swcctl.controllers.guestidentitygrant.roles import ErrorKind
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.sdk.core import Advice, Check, View

POLICY_NAME = "swcctl"
_LOGOUT = "auth/token/revoke-self"

_WITHOUT_COMMAND = {
    "unverified": Advice(
        "Set ca_file to the authority that signed the server's certificate, "
        "and tls_server_name if that certificate is for another name than the address has"
    ),
    "certificate": Advice(
        "Set client_cert and client_key to a current certificate that the server trusts, and its key"
    ),
    "shared": Advice("Give each workspace a server of its own, or a namespace on one that has namespaces"),
    "crashed": Advice("This is a fault in swcctl: its log has the traceback to report"),
    "refused": Advice("The message gives the server's reason, and its log may say more"),
}
_ADDRESS = r"(?P<address>https?://\S+?)"
_STORED_MESSAGES: dict[str, ErrorKind] = {
    rf"{_ADDRESS} is sealed$": "sealed",
    rf"{_ADDRESS} refuses the token in (?P<file>.+)": "token",
    rf"there is no token for {_ADDRESS} in (?P<file>.+)": "token",
    r"cannot read the token file (?P<file>.+): ": "token",
    rf"{_ADDRESS} refuses the login at auth/(?P<mount>\S+?)( as (?P<role>\S+))?: ": "login",
    rf"{_ADDRESS} allows no login at auth/(?P<mount>\S+): ": "no-login",
    rf"{_ADDRESS} refuses the client certificate in ": "certificate",
    rf"{_ADDRESS} wants a client certificate$": "certificate",
    r"cannot use the client certificate: ": "certificate",
    rf"cannot verify {_ADDRESS}: ": "unverified",
    r"cannot read the CA file ": "unverified",
    rf"{_ADDRESS} has no namespace (?P<namespace>.+)": "no-namespace",
    rf"namespace (?P<namespace>\S+) of {_ADDRESS} is sealed$": "sealed-namespace",
    rf"{_ADDRESS} refuses \S+ \S+ with HTTP 403:": "denied",
    rf"{_ADDRESS} refuses \S+ \S+ with HTTP 429:": "limited",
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
        **({_LOGOUT: ("update",)} if server.logs_in else {}),
    }


def least_policy(server: Server) -> str:
    return "".join(
        'path "{}" {{ capabilities = ["{}"] }}\n'.format(path, '", "'.join(capabilities))
        for path, capabilities in needed_capabilities(server).items()
    )


def remedy(server: Server, trouble: ErrorKind) -> Advice:
    at, within = _flags(server), _flags(server, server.namespace_in_use)
    roles = f"auth/{server.login_mount}/certs"
    match trouble:
        case "unreachable":
            return Advice.run("See whether the server is up, and reachable from here", "bao", "status", *at)
        case "certificate" if server.tls.client_cert and server.tls.client_key:
            text = "Put a current certificate that the server trusts, and its key, in place of this one"
            show = ("openssl", "x509", "-noout", "-subject", "-issuer", "-dates")
            return Advice.run(text, *show, "-in", server.tls.client_cert)
        case "sealed":
            return Advice.run("Unseal the server", "bao", "operator", "unseal", *at)
        case "no-namespace":
            return Advice.run("Correct the namespace's name, or create it", *_on_namespace(server, "create"))
        case "sealed-namespace":
            return Advice.run("Unseal the namespace", *_on_namespace(server, "unseal"))
        case "token":
            create = ("bao", "token", "create", *within, f"-policy={POLICY_NAME}", "-field=token")
            return Advice.run(f"Put a new token in {server.token_file or 'BAO_TOKEN'}", *create)
        case "no-login":
            enable = ("bao", "auth", "enable", *within, f"-path={server.login_mount}", "cert")
            return Advice.run("Enable certificate login, or give swcctl a token_file", *enable)
        case "login" if server.cert_role:
            text = "See that the role exists, and allows the certificate's authority and name"
            return Advice.run(text, "bao", "read", *within, f"{roles}/{server.cert_role}")
        case "login":
            text = "See that a role allows the certificate's authority and name, and set cert_role to it"
            return Advice.run(text, "bao", "list", *within, roles)
        case "denied":
            policy = " ".join(least_policy(server).split())
            write = ("bao", "write", *within, f"sys/policies/acl/{POLICY_NAME}", f"policy={policy}")
            then = "use a live token that has it"
            if server.logs_in:
                then = f"list it in token_policies of {roles}/{server.cert_role or '<role>'}"
            return Advice.run(f"Write the policy {POLICY_NAME}, and {then}", *write)
        case "limited":
            text = "Raise the server's rate limit, or raise timeout so that swcctl waits longer"
            return Advice.run(text, "bao", "list", *at, "sys/quotas/rate-limit")
    return _WITHOUT_COMMAND[trouble]


def _on_namespace(server: Server, verb: str) -> list[str]:
    parent, _, name = server.namespace_in_use.rpartition("/")
    return ["bao", "namespace", verb, *_flags(server, parent), name]


def _flags(server: Server, namespace: str = "") -> list[str]:
    """What the `bao` command needs to reach the server as swcctl does."""
    flags = {"address": server.address, **server.tls._asdict(), "namespace": namespace}
    return [f"-{name.replace('_', '-')}={value}" for name, value in flags.items() if value]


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


def _remedy_from(parts: dict[str, str], trouble: ErrorKind) -> Advice | None:
    if trouble in _WITHOUT_COMMAND:
        return _WITHOUT_COMMAND[trouble]
    token = f"Where the controller runs, put a new token in {parts.get('file')}"
    if "address" not in parts:
        return Advice(token)
    with suppress(ValueError):
        server = Server(
            parts["address"],
            cert_role=parts.get("role"),
            cert_mount=parts.get("mount"),
            namespace=parts.get("namespace"),
        )
        if trouble == "denied":  # The policy to write depends on `key`, which only the settings give.
            reading = ("bao", "policy", "read", *_flags(server), POLICY_NAME)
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
        lacking = _lacking(needed, list(held.values()))
        if lacking.keys() - {_LOGOUT}:
            raise BaoError("denied", f"the token for {server.address} lacks {'; '.join(lacking.values())}")
        await identities.asked()
        if clash := identities.clash(server):
            raise clash
    except BaoError as error:
        return _advising(Check(name, "failed", str(error)), remedy(server, error.trouble))
    finally:
        await client.aclose()
    if lacking:
        why = f"each login's token stays until it expires, since it lacks {lacking[_LOGOUT]}"
        return _advising(Check(name, "warning", why), remedy(server, "denied"))
    holder = "swcctl's certificate login" if server.logs_in else "its token"
    return Check(name, "ok", f"{server.address} is unsealed, and {holder} has what it needs")


def _advising(check: Check, advice: Advice) -> Check:
    return check._replace(detail=f"{check.detail}. {advice.text}", remedy=shlex.join(advice.command))


def _lacking(needed: dict[str, tuple[str, ...]], held: list[list[str]]) -> dict[str, str]:
    """A description of the missing capabilities on each path."""
    return {
        pattern: f"{', '.join(lacking)} on {pattern}"
        for (pattern, wanted), has in zip(needed.items(), held, strict=True)
        if "root" not in has and (lacking := [each for each in wanted if each not in has])
    }
