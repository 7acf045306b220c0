"""What a check is given: an object, or one container of a Pod."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from swcctl.diagnose.containers import Role, Stage, Standing, standings
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.relayed_probes import Relay, relays_of
from swcctl.diagnose.links.link import mappings_at, value_at
from swcctl.diagnose.links.references import ownership
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, Shape, Undecodable
from swcctl.model.pods import ContainerDetail, ContainerStatus, Pod
from swcctl.model.verdicts import Health, Verdict

T = TypeVar("T")
R = TypeVar("R", bound=Reader)
P = ParamSpec("P")

BROKEN = (Health.FAILED, Health.BLOCKED)
UNHEALTHY = (*BROKEN, Health.PROGRESSING)
NOT_READY = (*UNHEALTHY, Health.SUSPENDED)
"""An object of unknown health is never blamed."""
_UNASKED: Any = object()


@dataclass(eq=False)
class Suspect:
    obj: Object
    verdict: Verdict
    is_asked_about: bool = False
    """Whether the user named this object.

    It then gets the findings that would otherwise go only to its owner.
    """
    facts: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.key: Key = self.obj.key
        self.is_ready = self.verdict.health is Health.READY

    @cached_property
    def body(self) -> Json:
        """The decoded object.

        Any field may have any type, so read it with `value_at`, `text_at` and `mappings_at`.
        """
        return self.obj.body()

    @cached_property
    def pod(self) -> Pod:
        return read_pod(self.obj)

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.pod)

    @property
    def containers(self) -> list["Container"]:
        return [Container(self, each) for each in self.standings]

    @property
    def was_stored(self) -> bool:
        """Whether a server has held it, as it has the objects of a dump and not those of plain manifests."""
        return bool(ownership(self.obj).uid or self.obj.status())


@dataclass(frozen=True)
class Container:
    pod: Suspect
    standing: Standing

    @property
    def name(self) -> str:
        return self.standing.status.name

    @property
    def who(self) -> str:
        """Such as `init container migrate`."""
        return self.standing.who

    @property
    def stage(self) -> Stage:
        return self.standing.stage

    @property
    def status(self) -> ContainerStatus:
        return self.standing.status

    @property
    def last_exit(self) -> ContainerDetail | None:
        return self.standing.last_exit

    @property
    def path(self) -> str:
        """The path of the container's spec in the Pod, such as `spec.containers[0]`."""
        return self._in_the_spec[0]

    @cached_property
    def spec(self) -> Json:
        """The container's spec, with its probes as they were before a mesh rewrote them."""
        return self._in_the_spec[1] | {field: each.probe.spec for field, each in self.relays.items()}

    @cached_property
    def relays(self) -> dict[str, Relay]:
        return relays_of(self._in_the_spec[1], self.pod.body)

    def security_field(self, name: str) -> str:
        """The field that sets this for it, in its own security context or else its Pod's. Blank if none."""
        places = ((self.path, self.spec), ("spec", self.pod.body.get("spec")))
        fields = (path for path, spec in places if value_at(spec, f"securityContext.{name}") is not None)
        return next((f"{path}.securityContext.{name}" for path in fields), "")

    @cached_property
    def _in_the_spec(self) -> tuple[str, Json]:
        among = "spec.containers" if self.standing.role is Role.APP else "spec.initContainers"
        named = (
            each for each in mappings_at(self.pod.body, f"{among}[]") if each[1].get("name") == self.name
        )
        return next(named, (f"{among}[0]", {}))


def remembered(function: Callable[Concatenate[R, P], T]) -> Callable[Concatenate[R, P], T]:
    """Cache a function of the evidence and of hashable arguments for one diagnosis.

    An Object counts as its key. What is worked out for a Suspect, given first, is forgotten with it.
    """

    @wraps(function)
    def once(evidence: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        facts, question = evidence.facts, [function, *kwargs.items()]
        for each in args:
            if isinstance(each, Suspect) and each is args[0]:
                facts = each.facts
            else:
                question.append(each.key if isinstance(each, Object) else each)
        answer: T = facts.get(asked := tuple(question), _UNASKED)
        if answer is _UNASKED:
            answer = facts[asked] = function(evidence, *args, **kwargs)
        return answer

    return once


def once_per_container(function: Callable[[Container, R], T]) -> Callable[[Container, R], T]:
    """Like `remembered`, for a function of one container that several checks call."""

    @wraps(function)
    def once(container: Container, evidence: R) -> T:
        facts, question = container.pod.facts, (function, container.name)
        if question not in facts:
            facts[question] = function(container, evidence)
        answer: T = facts[question]
        return answer

    return once


def read_pod(obj: Object) -> Pod:
    """The typed view of a Pod. Empty if a field has the wrong type, which its health reports."""
    try:
        return obj.read(Pod)
    except Undecodable:
        return Pod()


class _Phase(Shape, frozen=True):
    phase: Any = None


class _Phased(Shape, frozen=True):
    status: _Phase = _Phase()


def has_finished(pod: Object) -> bool:
    try:
        return pod.read(_Phased).status.phase in ("Succeeded", "Failed")
    except Undecodable:
        return False


def mentions(words: str, name: str) -> bool:
    """Whether the text contains the whole name, and not as part of a longer one."""
    starts = (found.start() for found in re.finditer(re.escape(name), words)) if name in words else ()
    return any(
        not re.match(r"[\w.-]", words[max(at - 1, 0) : at])
        and not re.match(r"[\w-]", words[at + len(name) :])
        for at in starts
    )
