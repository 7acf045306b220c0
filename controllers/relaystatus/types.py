"""The RelayStatus kind."""

from typing import Annotated

from swcctl.controllers.socialweb import Ref, application_kind
from swcctl.model.conditions import Condition, doc
from swcctl.sdk.core import Column, Shape


class Spec(Shape, frozen=True):
    relay_ref: Annotated[
        Ref | str,
        doc(
            "The relay, as {kind, name, workspace} or as the text `name`, `Kind/name` or a URL. "
            "A blank kind means Relay, and a name that contains :// is the URL itself."
        ),
    ] = ""


class Status(Shape, frozen=True):
    volatile = ("cursor", "events", "lastEventAt")

    observed_generation: Annotated[int, doc("The generation that this status describes.")] = 0
    phase: Annotated[str, doc("Running or Failed by the relay's health check, or Pending.")] = ""
    cursor: Annotated[int, doc("Sequence number of the newest event.")] = 0
    events: Annotated[int, doc("Events seen since the controller began to follow the relay.")] = 0
    last_event_at: Annotated[str, doc("Time of the newest event, as the relay gives it.")] = ""
    conditions: Annotated[
        tuple[Condition, ...], doc("Ready is True whenever the relay was observed, even as Failed.")
    ] = ()


class RelayStatus(Shape, frozen=True):
    """The observed health of an AT Protocol relay, and the position of its event stream."""

    spec: Annotated[Spec, doc("Which relay to observe.")] = Spec()
    status: Annotated[Status, doc("What was observed.")] = Status()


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
