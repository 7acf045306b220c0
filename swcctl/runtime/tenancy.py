"""How far `-n` confines a controller. Its watches and the rights that it needs both follow from this."""

from collections.abc import Iterable
from typing import Any

from swcctl.model.selectors import Scope
from swcctl.runtime.controller import Controller
from swcctl.worlds.world import Selection


def why_unconfined(controller: Controller[Any]) -> str:
    """Why the controller cannot be confined to one namespace. Empty if it can."""
    if not controller.kind.namespaced:
        return f"{controller.name} reconciles {controller.kind.plural}, which are cluster-scoped"
    if controller.across_namespaces:
        return (
            f"{controller.name} has across_namespaces=True, so it looks for its children in every namespace"
        )
    return ""


def namespace_of(controllers: Iterable[Controller[Any]], scope: Scope) -> str:
    """The namespace to which the controllers are all confined. Empty means the whole cluster."""
    return "" if any(map(why_unconfined, controllers)) else scope.namespace or ""


def confined(watches: Iterable[Selection], namespace: str) -> list[Selection]:
    return [
        each._replace(namespace=namespace) if namespace and each.kind.namespaced else each for each in watches
    ]
