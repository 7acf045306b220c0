"""Keeps an OpenBao role for each grant, with which a guest VM mints OIDC tokens."""

from collections.abc import Callable

from swcctl.controllers.guestidentitygrant.reconcile import failed_status, reconcile, stored_verdict
from swcctl.controllers.guestidentitygrant.roles import RoleObservation
from swcctl.controllers.guestidentitygrant.settings import GrantSettings
from swcctl.controllers.guestidentitygrant.source import BaoSource
from swcctl.controllers.guestidentitygrant.troubleshooting import check_servers
from swcctl.controllers.guestidentitygrant.types import GRANT, OPENBAO_SERVER
from swcctl.sdk.core import Controller, Effects, Environment, ExternalSystem, Selection, Sink


def _open_source(
    settings: GrantSettings, environment: Environment, notify: Callable[[str], None]
) -> BaoSource | None:
    return BaoSource(settings, environment, notify) if settings.openbao and not environment.offline else None


def _open_sink(
    settings: GrantSettings, environment: Environment, source: BaoSource | None, effects: Effects
) -> Sink | None:
    if source is None:
        return None
    from swcctl.controllers.guestidentitygrant.applier import BaoSink

    return BaoSink(settings, environment, source, effects)


CONTROLLER = Controller(
    name="guestidentitygrant",
    kind=GRANT,
    watches=(Selection(OPENBAO_SERVER),),
    settings=GrantSettings,
    defines_what_it_reads=True,
    reconcile=reconcile,
    stored_verdict=stored_verdict,
    failed_status=failed_status,
    external=ExternalSystem(
        observation=RoleObservation,
        open_source=_open_source,
        open_sink=_open_sink,
        check=check_servers,
    ),
)
