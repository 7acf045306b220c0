"""The least that swcctl's token needs, and the command that mends each sort of trouble with a server."""

from swcctl.controllers.guestidentitygrant.observation import Trouble
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.model.verdicts import Advice, Run

POLICY_NAME = "swcctl"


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
            return Advice("Unseal the server", Run(("bao", "operator", "unseal", *at)))
        case "token":
            create = ("bao", "token", "create", *within, f"-policy={POLICY_NAME}", "-field=token")
            return Advice(f"Put a new token in {server.token_file or 'BAO_TOKEN'}", Run(create))
        case "denied":
            policy = " ".join(least_policy(server).split())
            write = ("bao", "write", *within, f"sys/policies/acl/{POLICY_NAME}", f"policy={policy}")
            return Advice(f"Write the policy {POLICY_NAME}, and use a live token that has it", Run(write))
        case "shared":
            return Advice(
                "Give each workspace a server of its own, or a namespace on one that has namespaces"
            )
        case "crashed":
            return Advice("This is a fault in swcctl: its log has the traceback to report")
        case "refused":
            return Advice("The message gives the server's reason, and its log may say more")
    return Advice("See whether the server is up, and reachable from here", Run(("bao", "status", *at)))
