"""`@sdk.controller`, which checks a declaration and makes a controller of it."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from swcctl.diagnose.links.references import is_built_in
from swcctl.model.keys import is_dns_label
from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET, Json, Object, Shape, field_problem
from swcctl.model.verdicts import Verdict
from swcctl.runtime.controller import Controller
from swcctl.runtime.effects import Effects, EffectsLedger
from swcctl.runtime.external import ExternalSystem
from swcctl.runtime.options import Environment, SettingsGroup
from swcctl.runtime.schemas import place_of
from swcctl.sdk import definition, status, user_code
from swcctl.sdk.context import Context
from swcctl.sdk.external import FINALIZER, External, Record
from swcctl.sdk.hooks import Hooks, Lifespan, Outcome
from swcctl.sdk.kinds import checked_kind, resource_class
from swcctl.sdk.once import Action, OnceRecord
from swcctl.sdk.outside import Observations, Work
from swcctl.sdk.probes import Probe
from swcctl.sdk.reconciling import Function
from swcctl.sdk.resource import Resource, Selected, type_of_part
from swcctl.worlds.world import Selection

R = TypeVar("R", bound=Resource)

_HOOKS = {External: ("apply", "delete"), Probe: ("read",), Action: ("run",)}
_FOR_EXAMPLES = re.compile(r"(^|\.)(example\.(com|org|net)|example|test)$")
"""Reserved domains, in which no other project has a kind."""


class _Rule(Shape, frozen=True, forbid_unknown_fields=True):
    api_groups: list[str]
    resources: list[str]
    verbs: list[str]
    resource_names: list[str] = []


def controller(
    kind: type[R] | Kind,
    /,
    *,
    owns: Sequence[type[Resource]] = (),
    reads: Sequence[type[Resource] | Selected | Selection] = (),
    external: Sequence[type[External | Probe | Action]] = (),
    name: str = "",
    once: Sequence[type[Resource]] = (),
    patches: Sequence[type[Resource]] = (),
    when: Callable[[R], object] | None = None,
    across_namespaces: bool = False,
    rights: Sequence[Mapping[str, Sequence[str]]] = (),
    settings: type[SettingsGroup] = SettingsGroup,
    lifespan: Callable[[Any], Any] | None = None,
    stored_verdict: Callable[[Any, Object], Verdict | None] | None = None,
    failed_status: Callable[[Any, Object, Verdict], Json | None] | None = None,
    claimed_by: str = "",
) -> Callable[[Callable[[Context, R], Any]], Controller[Any]]:
    """Make a function the controller of a kind. It is called for each object, and again when anything that
    it read changes. It must be quick, and must write nothing.

    `owns`, `once` and `patches` are the kinds that it passes to the context's methods of those names, and
    `reads` any others that it looks at. Its watches and its RBAC follow from those. `external` are its
    classes that reach outside the cluster. Of someone else's kind, it takes the objects that pass `when`.

    A `core.Kind` has a status of its own design, to which swcctl adds nothing. The last three arguments then
    mean what they do in a `core.Controller`.
    """
    is_designed = isinstance(kind, Kind)
    if (is_designed, is_designed) != (bool(stored_verdict), bool(failed_status)):
        raise TypeError("a core.Kind, stored_verdict= and failed_status= go together")
    resource: type[Resource] = resource_class(kind) if isinstance(kind, Kind) else kind
    read = [
        each.resource if isinstance(each, Selected) else each for each in reads if type(each) is not Selection
    ]
    for each in (resource, *owns, *once, *patches, *read):
        if not (isinstance(each, type) and issubclass(each, Resource) and each is not Resource):
            raise TypeError(f"{each!r} is not a kind; give a subclass of sdk.Resource")
    is_foreign = _is_foreign(resource, has_filter=when is not None)
    things = [each for each in external if _base_of(each) is External]
    uses_once = bool(once) or any(_base_of(each) is Action for each in external)
    if is_foreign:
        _check_foreign(resource, name, things)
    if not is_dns_label(name := name or resource.__name__.lower()):
        raise TypeError(f"{name!r} cannot name a controller; use lower-case letters, digits and -")
    records: Json = {"external": tuple[Record, ...] | None} if things else {}
    records |= {"once": tuple[OnceRecord, ...] | None} if uses_once else {}
    if is_designed and records:
        raise TypeError("a status of your own design has no place for the record of once= or external=")
    described = resource._kind if is_foreign or is_designed else definition.described(resource, records)
    watches = _watches(described, [*owns, *once, *patches], reads)
    # Its record of what is done is an annotation.
    annotating = [_rule_to_patch(described)] if is_foreign and uses_once else []
    declared = Controller(
        name=name,
        kind=described,
        watches=watches,
        owns=tuple(dict.fromkeys(each._kind for each in (*owns, *once))),
        patches=tuple(each._kind for each in patches),
        across_namespaces=across_namespaces,
        foreign=is_foreign,
        rights=(*map(_checked_rule, rights), *annotating),
        settings=_checked_settings(settings),
        reconcile=NotImplemented,
        stored_verdict=stored_verdict or status.stored_verdict,
        failed_status=NotImplemented,
        finalizer="" if is_foreign else FINALIZER,
        claimed_by=claimed_by,
        heeds_orphaning=not is_foreign and bool(things or across_namespaces),
        holds_secrets=bool(things) and Selection(SECRET) in watches and described.namespaced,
    )

    def decorate(function: Callable[[Context, R], Any]) -> Controller[Any]:
        _check_function(function)
        reconcile = Function(function, resource, [*once, *external], when, has_conditions=not is_designed)
        outside = _outside(things, _checked_lifespan(lifespan), lambda: made)
        made = replace(
            declared,
            reconcile=reconcile,
            failed_status=failed_status or reconcile.failed_status,
            external=outside,
        )
        return made

    return decorate


def _is_foreign(resource: type[Resource], *, has_filter: bool) -> bool:
    if resource._foreign or is_built_in(kind := resource._kind):
        return True
    where = place_of(resource)
    try:
        has_fields = any(type_of_part(resource, part) for part in ("spec", "status"))
    except NameError as error:
        raise TypeError(f"{where}: {error}") from None
    if has_fields or resource._top_level or resource._foreign is False:
        if has_filter:
            raise TypeError(f"{where}: when= is for someone else's kind; if {kind.name} is, say foreign=True")
        return False
    if not (has_filter or _FOR_EXAMPLES.search(kind.group)):
        raise TypeError(
            f"{where}: {kind.name} declares no fields, so say whose it is. Give the class foreign=True if "
            "it is another project's, or foreign=False to have its CRD printed and its status written"
        )
    return has_filter


def _check_foreign(resource: type[Resource], name: str, things: Sequence[type]) -> None:
    if not name:
        raise TypeError(
            f"a controller of {resource.__name__} needs name=, which tells its work from that of any other"
        )
    if things:
        # Whoever may annotate an object could forge the record, and have anything deleted.
        raise TypeError(
            f"{place_of(things[0])}: an External is recorded in its owner's status, and that of a "
            f"{resource.__name__} is someone else's; own an object of a kind of yours, which ensures it"
        )


def _watches(
    own: Kind, written: Sequence[type[Resource]], reads: Sequence[type[Resource] | Selected | Selection]
) -> tuple[Selection, ...]:
    watches = {own: Selection(own)} | {each._kind: Selection(each._kind) for each in written}
    for each in reads:
        if isinstance(each, Selection):
            selection = each
        else:
            resource, labels = each if isinstance(each, Selected) else (each, "")
            selection = Selection(checked_kind(resource), labels=labels)
        if watches.setdefault(selection.kind, selection) != selection:
            raise TypeError(f"{selection.kind.name} is declared twice, so a selector cannot narrow it")
    return tuple(watches.values())[1:]


def _base_of(cls: type) -> type:
    base = next((each for each in _HOOKS if isinstance(cls, type) and issubclass(cls, each)), None)
    if base is None:
        raise TypeError(f"{cls!r} is not a subclass of sdk.External, sdk.Probe or sdk.Action")
    for name in _HOOKS[base]:
        method = getattr(cls, name)
        if method is getattr(base, name) or not inspect.iscoroutinefunction(method):
            raise TypeError(f"{place_of(cls)}: {cls.__name__} needs `async def {name}(self, ctx)`")
    return base


def _rule_to_patch(kind: Kind) -> Json:
    return {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["patch"]}


def _checked_rule(rule: object) -> Json:
    try:
        checked: Json = msgspec.to_builtins(msgspec.convert(rule, _Rule))
    except msgspec.ValidationError as error:
        raise TypeError(f"rights takes the rules of a Role, as in YAML: {field_problem(error)}") from None
    return checked


def _checked_settings(settings: type[SettingsGroup]) -> type[SettingsGroup]:
    if not (isinstance(settings, type) and issubclass(settings, SettingsGroup)):
        raise TypeError(f"{settings!r} is not a subclass of sdk.Settings")
    for field in msgspec.structs.fields(settings):
        if field.required:
            raise TypeError(f"{place_of(settings, field.name)}: the setting {field.name} needs a default")
    return settings


def _checked_lifespan(lifespan: Callable[[Any], Any] | None) -> Lifespan | None:
    if lifespan is None:
        return None
    function = inspect.unwrap(lifespan)
    if not (inspect.isasyncgenfunction(function) and len(inspect.signature(function).parameters) == 1):
        raise TypeError("lifespan takes an `async def` function of the settings, which yields once")
    return asynccontextmanager(lifespan) if function is lifespan else lifespan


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


def _outside(
    things: Sequence[type[Any]], lifespan: Lifespan | None, controller: Callable[[], Controller[Any]]
) -> ExternalSystem[Any]:
    """The controller's source and sink.

    There is always a sink, to release Secrets that an earlier release held.
    """

    def open_source(
        settings: Any, environment: Environment, notify: Callable[[str], None]
    ) -> Observations | None:
        hooks = Hooks(controller(), settings, lifespan, environment.fakes)
        return None if environment.offline else Observations(hooks, environment, notify)

    def open_sink(
        _: object, environment: Environment, source: Observations | None, effects: Effects
    ) -> Work | None:
        assert isinstance(effects, EffectsLedger)
        return Work(effects, source, things, on_a_cluster=not environment.from_files) if source else None

    return ExternalSystem(observation=Outcome, open_source=open_source, open_sink=open_sink)
