"""The RelayStatus kind."""

from swcctl.controllers.socialweb import Ref, application_kind
from swcctl.sdk import Condition
from swcctl.sdk.core import Column, Shape


class Spec(Shape, frozen=True):
    relay_ref: Ref | str = ""
    """The relay, as {kind, name, workspace} or as the text `name`, `Kind/name` or a URL. A blank kind means
    Relay, and a name that contains :// is the URL itself."""


class Status(Shape, frozen=True):
    volatile = ("cursor", "events", "lastEventAt")

    observed_generation: int = 0
    """The generation that this status describes."""
    phase: str = ""
    """Running or Failed by the relay's health check, or Pending."""
    cursor: int = 0
    """Sequence number of the newest event."""
    events: int = 0
    """Events seen since the controller began to follow the relay."""
    last_event_at: str = ""
    """Time of the newest event, as the relay gives it."""
    conditions: tuple[Condition, ...] = ()
    """Ready is True whenever the relay was observed, even as Failed."""


class RelayStatus(Shape, frozen=True):
    """The observed health of an AT Protocol relay, and the position of its event stream."""

    spec: Spec = Spec()
    """Which relay to observe."""
    status: Status = Status()
    """What was observed."""


class Desired(Shape, frozen=True):
    """The spec alone, so that a malformed status can still be replaced."""

    spec: Spec = Spec()


RELAY_STATUS = application_kind(
    "RelayStatus",
    "relaystatuses",
    shape=RelayStatus,
    columns=(
        Column("Phase", ".status.phase"),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Cursor", ".status.cursor", "integer"),
        Column("Events", ".status.events", "integer"),
        Column("Last event", ".status.lastEventAt", "date"),
    ),
)
