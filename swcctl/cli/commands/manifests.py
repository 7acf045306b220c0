import sys
from collections.abc import Sequence
from textwrap import indent
from typing import Annotated, Any, Literal

from typer import Argument, Option

from swcctl.model.errors import InputError
from swcctl.model.keys import is_dns_label
from swcctl.model.selectors import Scope
from swcctl.model.workspaces import WORKSPACE
from swcctl.registry import all_controllers
from swcctl.render.documents import as_yaml, print_yaml
from swcctl.render.manifests import crds_text, rbac_text
from swcctl.runtime import rbac
from swcctl.runtime.controller import Controller
from swcctl.runtime.crds import definitions
from swcctl.runtime.leader_election import LeaseKey, choose_lease
from swcctl.runtime.options import ServiceSettings
from swcctl.runtime.tenancy import why_unconfined
from swcctl.session.flags import LeaseName, Load
from swcctl.session.roster import choose_controllers
from swcctl.session.settings import Settings
from swcctl.worlds.kcp import publishing
from swcctl.worlds.kcp.settings import KcpSettings

EXAMPLES = """
swcctl manifests crds | kubectl create -f -
swcctl manifests rbac -n swcctl | kubectl apply -f -
swcctl manifests rbac --load website.py -n shop --namespaced | kubectl apply -f -
swcctl manifests crds --load website.py | kubectl apply -f -
swcctl manifests kcp | kubectl create -f -
swcctl manifests kcp --for consumer | kubectl create -f -
"""

_KCP_WARNING = """\
# For a kcp that lacks the real exports. Use `kubectl create -f -`, which never overwrites:
# applied over a real installation's, these would replace them.
"""


def command(
    what: Annotated[Literal["crds", "rbac", "kcp"], Argument(metavar="WHAT", help="What to print.")],
    load: Load = None,
    controller: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only what this controller needs. Repeatable.")
    ] = None,
    place: Annotated[
        Literal["provider", "consumer", "root", "role", "lease"] | None,
        Option(
            "--for",
            help="With kcp, the workspace to print for. provider (the default): schemas, exports and a role. "
            "consumer: bindings. root: a role that reads Workspaces. role: only the provider's role. "
            "lease: a role for the Lease alone.",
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
    namespaced: Annotated[
        bool,
        Option(
            "--namespaced", help="With rbac, a Role for `run -n` in that namespace, or in --run-namespace."
        ),
    ] = False,
    workspace: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="As given to `run`, since it names the Lease."),
    ] = None,
    shard: Annotated[
        list[str] | None, Option(metavar="NAME", help="As given to `run`, since it names the Lease.")
    ] = None,
    selector: Annotated[
        str, Option("-l", "--selector", metavar="LABELS", help="As given to `run`, since it names the Lease.")
    ] = "",
    run_namespace: Annotated[
        str | None, Option(metavar="NAME", help="The -n given to `run`, since it may name the Lease.")
    ] = None,
    lease_name: LeaseName = None,
    config: Annotated[
        str | None, Option(metavar="FILE", envvar="SWCCTL_CONFIG", help="The settings of `run`, in TOML.")
    ] = None,
) -> None:
    """Print what a fresh cluster needs, for `kubectl create -f -`. Contacts nothing."""
    if what != "kcp" and (place or export_workspace):
        raise InputError("--for and --export-workspace go only with `manifests kcp`")
    if namespaced and what != "rbac":
        raise InputError("--namespaced goes only with `manifests rbac`")
    tenant = (run_namespace or namespace) if namespaced else ""
    for name in (namespace, tenant or namespace):
        if not is_dns_label(name):
            raise InputError(f"{name!a} is not a namespace's name")
    settings = Settings(
        config, {"load": load, "export_workspace": export_workspace, "lease_name": lease_name}
    )
    controllers = choose_controllers(settings, controller).chosen
    if tenant and (why := next(filter(None, map(why_unconfined, controllers)), "")):
        raise InputError(f"a Role is not enough: {why}. Leave out --namespaced, or choose other controllers")
    lease = choose_lease(
        settings.read(ServiceSettings),
        Scope(tuple(workspace or ()), tenant or run_namespace, selector, tuple(shard or ())),
        controllers,
        all_controllers(),
        own_namespace=namespace,
        on_kcp=what == "kcp",
        pods_on_kcp=settings.read(KcpSettings).pods_on_kcp,
    )
    if what == "kcp":
        _print_kcp(controllers, place or "provider", settings.read(KcpSettings), lease)
    elif what == "rbac":
        print(rbac_text(controllers, namespace, lease, tenant), end="")
    elif crds := crds_text(controllers):
        print(crds, end="")
    else:
        kinds = ", ".join(dict.fromkeys(each.kind.name for each in controllers))
        print(f"There is no CRD to print, since each kind is someone else's: {kinds}", file=sys.stderr)


def _print_kcp(chosen: Sequence[Controller[Any]], place: str, settings: KcpSettings, lease: LeaseKey) -> None:
    provider = settings.export_workspace
    of_lease = rbac.role_rules(rbac.lease_needs(*lease))
    if place == "lease":
        print("# Create this in the Lease's workspace.")
        print_yaml(publishing.cluster_role(publishing.lease_role(lease.name), [publishing.ACCESS, *of_lease]))
        return
    controllers = [each for each in chosen if each.kind.export]
    if not controllers:
        if chosen[-1] not in all_controllers() or settings.pods_on_kcp:
            raise InputError(
                f"no APIExport publishes {chosen[-1].kind.resource}; "
                "apply `manifests crds` and `manifests rbac` in each workspace that is to hold them"
            )
        raise InputError(f"{chosen[0].name} does not run on kcp, so it needs nothing there")
    published, bindings = publishing.kcp_manifests(definitions(controllers), provider)
    read = [kind for each in controllers for kind in each.kinds_read]
    rules = publishing.provider_rules([each.kind for each in controllers], read)
    role = publishing.cluster_role(
        publishing.PROVIDER_ROLE, rules + (of_lease if settings.home == provider else [])
    )
    if place == "role":
        print(f"# Add this in {provider} with `kubectl auth reconcile -f -`, which takes no right away.")
        print_yaml(role)
        return
    print(_KCP_WARNING, end="")
    if place == "consumer":
        print("# Create these in each workspace that is to hold objects.")
        print_yaml(*bindings)
    elif place == "root":
        print("# Create this in root. With it, swcctl follows every Workspace, and knows the shards' names.")
        print_yaml(publishing.cluster_role(publishing.TENANCY_ROLE, publishing.tenancy_rules()))
    else:
        print(f"# Create these in {provider}.")
        if WORKSPACE in read:
            print("# Whoever runs under the ClusterRole also needs that of `--for root`, to read Workspaces.")
        print_yaml(*published, role)
        print("# Sample bindings for a consumer workspace, which `--for consumer` prints ready to create:")
        print(indent(as_yaml(*bindings), "# "), end="")
