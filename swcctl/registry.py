"""The built-in controllers. Adding one takes a folder in `controllers/`, and its name here."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swcctl.model.kinds import Kind
    from swcctl.runtime.controller import Controller

NAMES = ("relaystatus", "childapplication", "exposurelocal", "guestidentitygrant", "workspacestatus")


@cache
def all_controllers() -> "tuple[Controller[Any], ...]":
    return tuple(import_module(f"swcctl.controllers.{name}").CONTROLLER for name in NAMES)


@cache
def known_kinds() -> "tuple[Kind, ...]":
    return kinds_of(all_controllers())


def kinds_of(controllers: "Sequence[Controller[Any]]") -> "tuple[Kind, ...]":
    """Every kind that the controllers reconcile or read, the reconciled ones first."""
    reconciled = [controller.kind for controller in controllers]
    read = [watch.kind for controller in controllers for watch in controller.watches]
    optional = [kind for controller in controllers for kind in controller.optional_reads]
    return tuple(dict.fromkeys([*reconciled, *read, *optional]))
