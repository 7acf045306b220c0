"""The built-in controllers. Adding one takes a folder in `controllers/`, and its name and group here."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from swcctl.model.kinds import SOCIALWEB_GROUP, Kind

if TYPE_CHECKING:
    from swcctl.runtime.controller import Controller

NAMES = ("relaystatus", "childapplication", "exposurelocal", "guestidentitygrant", "workspacestatus")
_GROUPS = (SOCIALWEB_GROUP, "cosmo-workspace.github.io", "tenancy.kcp.io")


def may_describe(kind: Kind) -> bool:
    """Whether a built-in controller may know more of the kind than a server does. It imports none."""
    return kind.group.endswith(_GROUPS)


@cache
def all_controllers() -> "tuple[Controller[Any], ...]":
    return tuple(import_module(f"swcctl.controllers.{name}").CONTROLLER for name in NAMES)


def is_built_in(controller: "Controller[Any]") -> bool:
    return controller.name in NAMES and controller in all_controllers()


@cache
def known_kinds() -> tuple[Kind, ...]:
    return kinds_of(all_controllers())


def kinds_of(controllers: "Sequence[Controller[Any]]") -> tuple[Kind, ...]:
    """Every kind that the controllers reconcile or read, the reconciled ones first."""
    reconciled = [controller.kind for controller in controllers]
    read = [watch.kind for controller in controllers for watch in controller.watches]
    optional = [kind for controller in controllers for kind in controller.optional_reads]
    return tuple(dict.fromkeys([*reconciled, *read, *optional]))
