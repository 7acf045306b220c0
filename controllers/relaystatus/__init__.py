"""Reports a relay's health and the position of its event stream."""

from collections.abc import Callable

from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.reconcile import failed_status, reconcile, stored_verdict
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import COMPONENTS, EXPOSURE, SERVICE
from swcctl.sdk.core import Controller, Environment, ExternalSystem, Selection, Source


def _open_source(
    settings: RelaySettings, environment: Environment, notify: Callable[[str], None]
) -> Source[RelayObservation] | None:
    if environment.offline or settings.relay_source == "none":
        return None
    from swcctl.controllers.relaystatus.source import RelaySource

    return RelaySource(settings, environment, notify)


CONTROLLER = Controller(
    name="relaystatus",
    kind=RELAY_STATUS,
    watches=tuple(Selection(kind) for kind in COMPONENTS),
    optional_reads=(SERVICE, EXPOSURE),
    settings=RelaySettings,
    defines_what_it_reads=True,
    reconcile=reconcile,
    stored_verdict=stored_verdict,
    failed_status=failed_status,
    external=ExternalSystem(
        observation=RelayObservation,
        open_source=_open_source,
    ),
)
