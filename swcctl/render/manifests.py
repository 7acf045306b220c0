"""The CRDs and the RBAC that controllers need, as `manifests` prints them and `new` writes them."""

from collections.abc import Sequence
from typing import Any

from swcctl.registry import all_controllers
from swcctl.render.documents import as_yaml
from swcctl.runtime import rbac
from swcctl.runtime.controller import Controller
from swcctl.runtime.crds import definitions
from swcctl.runtime.leader_election import LeaseKey
from swcctl.runtime.tenancy import why_unconfined

_CRDS_WARNING = """\
# For a cluster that lacks the real CRDs. Use `kubectl create -f -`, which never overwrites:
# applied over a real installation's, these would replace them.
"""


def crds_text(controllers: Sequence[Controller[Any]]) -> str:
    warning = _CRDS_WARNING if any(each in all_controllers() for each in controllers) else ""
    return warning + as_yaml(*definitions(controllers).values())


def rbac_text(
    controllers: Sequence[Controller[Any]], namespace: str, lease: LeaseKey, tenant: str = ""
) -> str:
    """The RBAC manifests.

    `namespace` is the account's, and `tenant` the one to which its rights are confined.
    """
    needs = rbac.all_needs(controllers, lease, tenant)
    run = f"swcctl run -n {tenant}" if tenant else "swcctl run"
    lines = [f"All that `{run}` needs, for the ServiceAccount {lease.name} in namespace {namespace}."]
    if tenant:
        lines += [f"Its rights end at namespace {tenant}. For every namespace, leave out --namespaced."]
        if beyond := [need for need in needs if not need.namespace]:
            lines += [f"No Role can grant {', '.join(rbac.in_words(beyond))}, so there is a ClusterRole too."]
    elif not any(map(why_unconfined, controllers)):
        lines += ["Its rights hold in every namespace. For a Role alone, and `run -n`, add --namespaced."]
    about = "".join(f"# {line}\n" for line in lines)
    return about + as_yaml(*rbac.rbac_manifests(needs, namespace, lease.name))
