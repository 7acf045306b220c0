"""Reports a relay's health and the position of its event stream."""

from collections.abc import Callable

from controllers.model.components import COMPONENTS
from controllers.relaystatus.observation import RelayObservation
from controllers.relaystatus.reconcile import REASONS, failed_status, judge, reconcile
from controllers.relaystatus.settings import RelaySettings
from controllers.relaystatus.types import RELAY_STATUS, RelayStatus
from controllers.runtime.controller import Column, Controller
from controllers.runtime.outside import Environment, Source
from controllers.worlds.world import Selection


def _open_source(
    settings: RelaySettings, environment: Environment, notify: Callable[[str], None]
) -> Source[RelayObservation] | None:
    if environment.offline or settings.relay_source == "none":
        return None
    from controllers.relaystatus.source import RelaySource

    return RelaySource(settings, environment, notify)


CONTROLLER = Controller(
    name="relaystatus",
    owns=RELAY_STATUS,
    shape=RelayStatus,
    columns=(
        Column("Phase", ".status.phase"),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Cursor", ".status.cursor", "integer"),
        Column("Events", ".status.events", "integer"),
        Column("Last event", ".status.lastEventAt", "date"),
    ),
    reads=tuple(Selection(kind) for kind in COMPONENTS),
    settings=RelaySettings,
    reconcile=reconcile,
    judge=judge,
    failed_status=failed_status,
    reasons=REASONS,
    recorded_settings=("relay_source",),
    moving=frozenset({"cursor", "events", "lastEventAt"}),
    observes=RelayObservation,
    open_source=_open_source,
)
