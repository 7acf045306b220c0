"""The controllers. Adding one takes a folder in `controllers/`, and its name here."""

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
    """Every kind that a controller reconciles or reads, the reconciled ones first."""
    reconciled = [controller.kind for controller in all_controllers()]
    read = [watch.kind for controller in all_controllers() for watch in controller.watches]
    return tuple(dict.fromkeys([*reconciled, *read]))
