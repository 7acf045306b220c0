"""All that one pass of a controller's function has stated."""

from dataclasses import dataclass, field

from swcctl.runtime.controller import Event
from swcctl.runtime.external import Gauge
from swcctl.sdk.children import Children
from swcctl.sdk.external import Externals
from swcctl.sdk.once import OnceRecords
from swcctl.sdk.results import Result


@dataclass(slots=True)
class Statement:
    children: Children
    externals: Externals
    once_records: OnceRecords
    conditions: dict[str, tuple[bool, str, str]] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    gauges: dict[object, Gauge] = field(default_factory=dict)
    requeue_after: float | None = None
    wants_a_retry: bool = False
    block_failures: list[Result] = field(default_factory=list)
    """What ended each `independently` block that did not get to its end."""
    secret_values: set[str] = field(default_factory=set)
    asked: dict[str, list[str]] = field(default_factory=dict)
    """The fields of each probe, by its name without credentials."""
    interruption: Exception | None = None
    """A read that had no answer. It is kept here too, in case the function swallows the Stop."""
