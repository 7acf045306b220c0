"""The controllers. Adding one takes a folder beside this file, and its name here."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from controllers.model.kinds import Kind
    from controllers.runtime.controller import Controller

NAMES = ("relaystatus", "childapplication", "exposurelocal", "guestidentitygrant", "workspacestatus")


@cache
def all_controllers() -> "tuple[Controller[Any], ...]":
    return tuple(import_module(f"controllers.{name}").CONTROLLER for name in NAMES)


@cache
def known_kinds() -> "tuple[Kind, ...]":
    """Every kind that a controller owns or reads, the owned ones first."""
    owned = [controller.owns for controller in all_controllers()]
    read = [feed.kind for controller in all_controllers() for feed in controller.reads]
    return tuple(dict.fromkeys([*owned, *read]))
