"""Which controllers a command has, and which of them run: what `--load` and `--controller` come to."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from swcctl.model.errors import InputError, did_you_mean
from swcctl.model.health_rules import HealthSettings
from swcctl.model.ignores import IgnoreSettings
from swcctl.model.kinds import Kind
from swcctl.model.steering_rules import SteeringSettings
from swcctl.registry import NAMES, all_controllers, is_built_in, kinds_of, may_describe
from swcctl.runtime.controller import Controller
from swcctl.runtime.options import ServiceSettings
from swcctl.session import loading
from swcctl.session.settings import Settings
from swcctl.worlds.kcp.settings import KcpSettings


class LoadSettings(msgspec.Struct, frozen=True):
    load: tuple[str, ...] = ()


class Roster(msgspec.Struct, frozen=True):
    """A command's controllers. The built-in ones are slow to import, so only the properties import them."""

    named: tuple[Controller[Any], ...]
    loaded: tuple[Controller[Any], ...]
    """The controllers that are not built in, chosen or not."""
    flags: tuple[str, ...]
    """The flags that make another command choose the same controllers."""
    has_built_in_settings: bool

    @property
    def chosen(self) -> tuple[Controller[Any], ...]:
        """The controllers that run."""
        return self.named or all_controllers()

    @property
    def every(self) -> tuple[Controller[Any], ...]:
        """All controllers. Each explains its kind, whether or not it runs."""
        return (*all_controllers(), *self.loaded)

    @property
    def known_kinds(self) -> tuple[Kind, ...]:
        return kinds_of(self.every)


def choose_controllers(settings: Settings, names: Iterable[str] | None) -> Roster:
    """Imports what is asked for, and then checks the settings' keys, to which a controller may add."""
    sources = _sources(settings)
    origins = {controller: source for source in sources for controller in loading.load(source)}
    loaded = [each for each in origins if not is_built_in(each)]
    asked = list(dict.fromkeys(name.strip() for given in names or () for name in given.split(",")))
    named: list[Controller[Any]] = []
    for name in asked:
        found = _called(name, [*(all_controllers() if name.lower() in NAMES else ()), *origins])
        origins |= {each: f"the entry point {name}" for each in found if each not in origins}
        named += found
    may_clash = any(each.name in NAMES or may_describe(each.kind) for each in origins)
    built_in = all_controllers() if may_clash else ()
    _refuse_clashes(origins | dict.fromkeys(built_in, "swcctl itself"))
    others = tuple(each for each in origins if each not in built_in)
    running = {*named, *(loaded if set(named).isdisjoint(loaded) else ())}
    chosen = tuple(each for each in (*built_in, *others) if each in running)
    flags = [word for source in sources for word in ("--load", source)]
    if asked and chosen != built_in:
        flags += ["--controller", ",".join(asked if others else (each.name for each in chosen))]
    roster = Roster(chosen, others, tuple(flags), settings.has_any_beyond(settings_groups(others)))
    if roster.has_built_in_settings:
        settings.refuse_unknown(settings_groups(roster.every))
    return roster


def settings_groups(controllers: Iterable[Controller[Any]]) -> list[type[Any]]:
    return [
        LoadSettings,
        KcpSettings,
        ServiceSettings,
        HealthSettings,
        SteeringSettings,
        IgnoreSettings,
        *(each.settings for each in controllers),
    ]


def _sources(settings: Settings) -> list[str]:
    folder = settings.folder_of("load")
    return [
        str(folder / Path(each).expanduser()) if folder and loading.names_a_file(each) else each
        for each in dict.fromkeys(settings.read(LoadSettings).load)
    ]


def _called(name: str, at_hand: Sequence[Controller[Any]]) -> list[Controller[Any]]:
    if found := [each for each in at_hand if each.name.lower() == name.lower()]:
        return found
    installed = sorted(loading.installed().names)
    if name in installed:
        return loading.load_installed(name)
    choices = dict.fromkeys([*NAMES, *(each.name for each in at_hand), *installed])
    hint = did_you_mean(name.lower(), choices) or f"; choose from {', '.join(choices)}"
    raise InputError(f"no controller is called {name}{hint}")


def _refuse_clashes(origins: dict[Controller[Any], str]) -> None:
    first: dict[str | Kind, Controller[Any]] = {}
    for controller, origin in origins.items():
        if (other := first.setdefault(controller.kind, controller)) is not controller:
            why = "and so need a process each" if controller.foreign else "which has one status"
            raise InputError(
                f"two controllers reconcile {controller.kind.resource}, {why}: "
                f"{other.name} in {origins[other]}, and {controller.name} in {origin}"
            )
        if (other := first.setdefault(controller.name, controller)) is not controller:
            raise InputError(
                f"two controllers are called {controller.name}: one in {origins[other]}, "
                f"and one in {origin}; give one of them another with name="
            )
