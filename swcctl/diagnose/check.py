"""The contract of a check.

A check is a plain function of a suspect and the evidence, as a reconciler is of an object and its context.
It writes nothing and never waits: a read that has no answer yet raises Pending, and the check is run again.
It yields what it finds, and knows nothing of other checks. Its docstring is the reference page's text.

    @check("service/no-pods", on=SERVICE, when=When.ALWAYS)
    def selects_nothing(service: Suspect, evidence: Evidence) -> Leads:
        '''The Service's selector matches no Pod.'''
        if not evidence.pods(service.key, selector):
            change = evidence.change(service.obj, "spec.selector")
            yield Finding(service.key, "it selects no Pod", change=change)
"""

import inspect
from collections.abc import Callable, Iterator
from enum import Flag, IntEnum, auto
from typing import Any, Literal, NamedTuple, TypeVar

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.findings import Finding, Follow
from swcctl.model.kinds import Kind

Leads = Iterator[Finding | Follow]
F = TypeVar("F", bound=Callable[[Any, Evidence], Leads])

CONTAINER: Literal["container"] = "container"
"""For `on`: the check is given each container of a Pod that has a status."""


class Weight(IntEnum):
    """How much a check's answer explains. It hides lighter ones about the same container or whole object."""

    FALLBACK = auto()
    """It repeats what the object says of itself."""
    HINT = auto()
    """It may have nothing to do with the fault, as an old Event may not."""
    SYMPTOM = auto()
    """It says what happens, but not why."""
    CAUSE = auto()
    OUTSIDE = auto()
    """The cause lies outside the object and stops all of it, as when a Pod's Node is down."""


class When(Flag):
    """The state of the objects that a check is given. What it finds on a ready one is a warning."""

    UNREADY = auto()
    READY = auto()
    DELETING = auto()
    AT_REST = auto()
    """It is suspended, or its status describes an earlier spec."""
    RUNNING = UNREADY | READY
    ALWAYS = RUNNING | DELETING | AT_REST


class Check(NamedTuple):
    code: str
    on: tuple[Kind, ...] | Literal["container"] | None
    when: When
    weight: Weight
    function: Callable[[Any, Evidence], Leads]


CHECKS: list[Check] = []
CODES: dict[str, list[str]] = {}
"""The paragraphs that describe each code."""


def check(
    code: str = "",
    *,
    on: Kind | tuple[Kind, ...] | Literal["container"] | None = None,
    when: When = When.UNREADY,
    weight: Weight = Weight.CAUSE,
) -> Callable[[F], F]:
    """Register a check.

    Without `on`, it is given objects of any kind. Without `code`, it may only yield a Follow.
    """

    def register(function: F) -> F:
        CHECKS.append(Check(code, (on,) if isinstance(on, Kind) else on, when, weight, function))
        if code:
            described(code, inspect.getdoc(function) or "")
        return function

    return register


def described(code: str, text: str) -> str:
    """Puts a code on the reference page, and returns it. Several checks may give one code."""
    CODES.setdefault(code, []).extend(filter(None, [" ".join(text.split())]))
    return code
