from collections.abc import Sequence
from textwrap import indent
from typing import Annotated, Any, Literal

from typer import Argument, Option

from controllers.model.errors import InputError
from controllers.model.scope import Scope
from controllers.model.tenancy import WORKSPACE
from controllers.operating import lease, rbac
from controllers.registry import all_controllers
from controllers.runtime.controller import Controller
from controllers.runtime.schemas import definitions
from controllers.worlds.kcp import publishing
from controllers.worlds.kcp.settings import KcpSettings
from swcctl.flags import LeaseName
from swcctl.render.documents import as_yaml, print_yaml
from swcctl.session import chosen_kinds, chosen_names
from swcctl.settings import Settings

EXAMPLES = """
swcctl manifests crds | kubectl create -f -
swcctl manifests rbac -n swcctl | kubectl create -f -
swcctl manifests kcp | kubectl create -f -
swcctl manifests kcp --for consumer | kubectl create -f -
"""

_CRDS_WARNING = """\
# For a cluster that lacks the real CRDs. Use `kubectl create -f -`, which never overwrites:
# applied over a real installation's, these would replace them.
"""
_KCP_WARNING = """\
# For a kcp that lacks the real exports. Use `kubectl create -f -`, which never overwrites:
# applied over a real installation's, these would replace them.
"""


def command(
    what: Annotated[Literal["crds", "rbac", "kcp"], Argument(metavar="crds|rbac|kcp", help="What to print.")],
    controller: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only what this controller needs. Repeatable.")
    ] = None,
    place: Annotated[
        Literal["provider", "consumer", "root"] | None,
        Option(
            "--for",
            help="With kcp, the workspace to print for. provider (the default): schemas, exports and a role. "
            "consumer: bindings. root: a role that reads Workspaces.",
        ),
    ] = None,
    export_workspace: Annotated[
        str | None,
        Option(metavar="PATH", help="With kcp, where the APIExports go. Default: root:socialweb-provider."),
    ] = None,
    namespace: Annotated[
        str,
        Option("-n", "--namespace", metavar="NAME", help="With rbac, of the ServiceAccount and the Lease."),
    ] = "default",
    workspace: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="With rbac, as given to `run`, since it names the Lease."),
    ] = None,
    lease_name: LeaseName = None,
) -> None:
    """Print what a fresh cluster needs, for `kubectl create -f -`. Contacts nothing."""
    kinds = chosen_kinds(controller)
    controllers = [each for each in all_controllers() if each.owns in kinds]
    if what == "kcp":
        given = {} if export_workspace is None else {"export_workspace": export_workspace}
        settings = Settings(None, given, [KcpSettings]).read(KcpSettings)
        _print_kcp(controllers, place or "provider", settings.export_workspace)
        return
    if place or export_workspace:
        raise InputError("--for and --export-workspace go only with `manifests kcp`")
    if what == "rbac":
        name = lease_name or lease.lease_name(Scope(tuple(workspace or ())), chosen_names(controller))
        needs = [
            *rbac.controller_needs(controllers),
            *rbac.event_needs(controllers),
            *rbac.lease_needs(namespace, name),
        ]
        print(f"# All that `swcctl run` needs, for the ServiceAccount {name} in the namespace {namespace}.")
        print_yaml(*rbac.rbac_manifests(needs, namespace, name))
        return
    print(_CRDS_WARNING, end="")
    print_yaml(*definitions(controllers).values())


def _print_kcp(chosen: Sequence[Controller[Any]], place: str, provider: str) -> None:
    controllers = [each for each in chosen if each.owns.export]
    if not controllers:
        raise InputError(f"{chosen[0].name} does not run on kcp, so it needs nothing there")
    published, bindings = publishing.kcp_manifests(definitions(controllers), provider)
    read = [feed.kind for each in controllers for feed in each.reads]
    print(_KCP_WARNING, end="")
    if place == "consumer":
        print("# Create these in each workspace that is to hold objects.")
        print_yaml(*bindings)
    elif place == "root":
        print("# Create this in root. With it, one watch for each shard follows every Workspace.")
        print_yaml(publishing.cluster_role(publishing.TENANCY_ROLE, publishing.tenancy_rules()))
    else:
        print(f"# Create these in {provider}.")
        if WORKSPACE in read:
            print("# Whoever runs under the ClusterRole also needs that of `--for root`, to read Workspaces.")
        rules = publishing.provider_rules([each.owns for each in controllers], read)
        print_yaml(*published, publishing.cluster_role(publishing.PROVIDER_ROLE, rules))
        print("# Sample bindings for a consumer workspace, which `--for consumer` prints ready to create:")
        print(indent(as_yaml(*bindings), "# "), end="")
