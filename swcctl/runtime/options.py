"""What the runtime is told: how the process is used, what it may touch, and its settings."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import msgspec

from swcctl.model.errors import Clash
from swcctl.model.health_rules import HealthRule
from swcctl.model.hosts import Listen
from swcctl.model.keys import Key, is_dns_label
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.selectors import Scope
from swcctl.model.times import Duration

LogPolicy = Literal["suspects", "all", "none"]


@dataclass(frozen=True)
class Environment:
    """How this process is being used, which decides how much a source or sink may do."""

    one_shot: bool = False
    """The command exits when done: sample each subject once, watch nothing, and never listen."""
    offline: bool = False
    """Contact nothing."""
    from_files: bool = False
    """The world is manifests, which may be a fragment of the truth."""
    prune: bool = False
    """Treat the manifests as the whole truth."""
    what_if: bool = False
    """An overlay has changed the objects, so their stored statuses describe another world."""
    replay: bool = False
    """The world is a recording, which stands in for every source."""
    health_rules: tuple[HealthRule, ...] = ()
    """The user's rules for kinds that swcctl does not reconcile."""
    logs: LogPolicy = "suspects"
    """Which containers' logs a diagnosis may read."""
    of_dump: bool = False
    """The files came from a cluster, whose controllers' stored statuses stand as they would there."""
    fakes: Mapping[str, Callable[[Any, str], Awaitable[Any]]] = field(default_factory=dict, compare=False)
    """A test's replacements for hooks, by class name.

    Each is called with the instance and the hook's name.
    """


class SettingsGroup(msgspec.Struct, frozen=True):
    """A controller's settings. Each field is a top-level key of the settings file."""

    recorded: ClassVar[tuple[str, ...]] = ()
    """The settings that a status depends on. A recording carries these, so none may name code to import."""

    def unused_kinds(self) -> Collection[Kind]:
        """Kinds that the controller never reads with these settings, and so needs no rights to."""
        return ()

    @staticmethod
    def clash(message: str, setting: str, *entries: int) -> ValueError:
        """The error to raise for tables of one setting that contradict each other. Their lines are named."""
        return Clash(message, setting, *entries)


@dataclass(frozen=True)
class ManagerOptions:
    scope: Scope = field(default_factory=Scope)
    only: frozenset[Key] | None = None
    """The objects that were named, if any were."""
    dry_run: bool = False
    effects: bool = True
    """False writes to the world alone, and builds no sink."""
    take_over: bool = False
    workers: int = 16
    """How many of one controller's objects may be waiting on a write at once."""

    def selects(self, obj: Object) -> bool:
        return self.scope.has(obj) and (self.only is None or obj.key in self.only)

    def selects_all_of(self, workspace: str) -> bool:
        return self.only is None and not self.scope.labels and self.scope.has_workspace(workspace)


_SUBDOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")


class ServiceSettings(msgspec.Struct, frozen=True):
    metrics_listen: Listen | None = None
    leader_elect: bool = False
    lease_name: str = ""
    """The Lease's name. By default it is derived from the selection."""
    lease_namespace: str = ""
    """The Lease's namespace. By default it is the context's, or the Pod's; on kcp, `default`."""
    lease_duration: Duration = Duration(15)
    events: bool = True

    def __post_init__(self) -> None:
        if self.lease_name and not _SUBDOMAIN.fullmatch(self.lease_name):
            raise ValueError(
                f"{self.lease_name!a} cannot name a Lease: use lower-case letters, digits, - and ."
            )
        if self.lease_namespace and not is_dns_label(self.lease_namespace):
            raise ValueError(f"lease_namespace: {self.lease_namespace!a} is not a namespace's name")
        if self.lease_duration < 1 or self.lease_duration % 1:
            raise ValueError("lease_duration must be a whole number of seconds")
