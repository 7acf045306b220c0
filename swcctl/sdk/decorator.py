"""`@sdk.controller`, which checks a declaration and makes a controller of it."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from swcctl.model.keys import is_dns_label
from swcctl.model.objects import SECRET
from swcctl.runtime.controller import Controller
from swcctl.runtime.effects import Effects, EffectsLedger
from swcctl.runtime.external import ExternalSystem
from swcctl.runtime.options import Environment, SettingsGroup
from swcctl.runtime.schemas import place_of
from swcctl.sdk import definition, status, user_code
from swcctl.sdk.context import Context
from swcctl.sdk.external import FINALIZER, External, Outcome, Record
from swcctl.sdk.external_calls import Calls, Outcomes
from swcctl.sdk.reconciling import Function
from swcctl.sdk.resource import Resource
from swcctl.sdk.results import Result
from swcctl.worlds.world import Selection

R = TypeVar("R", bound=Resource)


def controller(
    kind: type[R],
    /,
    *,
    owns: Sequence[type[Resource]] = (),
    reads: Sequence[type[Resource]] = (),
    external: Sequence[type[External]] = (),
    name: str = "",
) -> Callable[[Callable[[Context, R], Result]], Controller[Any]]:
    """Make a function the controller of a kind. It is called for each object, and again when anything that
    it read changes. It must be quick, and must write nothing.

    `owns` are the kinds of its children, and `reads` any others that it looks at. Its watches and its RBAC
    follow from those. `external` are the things that it keeps outside the cluster. `name` defaults to the
    kind's, in lower case.
    """
    for each in (kind, *owns, *reads):
        if not (isinstance(each, type) and issubclass(each, Resource) and each is not Resource):
            raise TypeError(f"{each!r} is not a kind; give a subclass of sdk.Resource")
    if not is_dns_label(name := name or kind.__name__.lower()):
        raise TypeError(f"{name!r} cannot name a controller; use lower-case letters, digits and -")
    described, others = (
        definition.described(kind, {"external": tuple[Record, ...] | None} if external else {}),
        [each._kind for each in (*owns, *reads)],
    )

    def decorate(function: Callable[[Context, R], Result]) -> Controller[Any]:
        _check_function(function)
        reconcile = Function(function, kind, external)
        reconcile.controller = Controller(
            name=name,
            kind=described,
            watches=tuple(Selection(each) for each in dict.fromkeys(others) if each != described),
            owns=tuple(each._kind for each in owns),
            settings=SettingsGroup,
            reconcile=reconcile,
            stored_verdict=status.stored_verdict,
            failed_status=reconcile.failed_status,
            finalizer=FINALIZER,
            claimed_by="",
            holds_secrets=bool(external) and SECRET in others and described.namespaced,
            external=_outside(external, reconcile),
        )
        return reconcile.controller

    return decorate


def _check_function(function: Callable[..., Any]) -> None:
    if not inspect.isfunction(function):
        raise TypeError("@sdk.controller goes on a function")
    where = f"{user_code.place_of(function)}: {function.__name__}"
    if inspect.iscoroutinefunction(function):
        raise TypeError(
            f"{where} must not be async: its reads never wait, and other work belongs in an sdk.External"
        )
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        raise TypeError(f"{where} must take two arguments: the context, and the object") from None


def _outside(classes: Sequence[type[External]], function: Function) -> ExternalSystem[Any]:
    """Even without any class there is a sink, which lets go of the Secrets that an earlier release held."""
    for each in classes:
        if not (isinstance(each, type) and issubclass(each, External)):
            raise TypeError(f"{each!r} is not a subclass of sdk.External")
        for name in ("apply", "delete"):
            method = getattr(each, name)
            if method is getattr(External, name) or not inspect.iscoroutinefunction(method):
                raise TypeError(f"{place_of(each)}: {each.__name__} needs `async def {name}(self, ctx)`")

    def open_sink(
        _: object, environment: Environment, outcomes: Outcomes | None, effects: Effects
    ) -> Calls | None:
        assert isinstance(effects, EffectsLedger)
        if outcomes is None:
            return None
        return Calls(effects, outcomes, classes, function.controller, on_a_cluster=not environment.from_files)

    return ExternalSystem(
        observation=Outcome,
        open_source=lambda settings, environment, notify: None if environment.offline else Outcomes(notify),
        open_sink=open_sink,
    )
