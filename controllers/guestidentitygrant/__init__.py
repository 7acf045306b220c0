"""Keeps an OpenBao role for each grant, with which a guest VM mints OIDC tokens."""

from collections.abc import Callable

from controllers.guestidentitygrant.observation import RoleObservation
from controllers.guestidentitygrant.reconcile import REASONS, failed_status, judge, reconcile
from controllers.guestidentitygrant.settings import GrantSettings
from controllers.guestidentitygrant.source import BaoSource
from controllers.guestidentitygrant.types import GRANT, OPENBAO_SERVER, GuestIdentityGrant
from controllers.model.checks import Check
from controllers.runtime.controller import Column, Controller
from controllers.runtime.outside import Environment, Ledger, Sink
from controllers.worlds.world import Selection


def _open_source(
    settings: GrantSettings, environment: Environment, notify: Callable[[str], None]
) -> BaoSource | None:
    return BaoSource(settings, environment, notify) if settings.openbao and not environment.offline else None


def _open_sink(
    settings: GrantSettings, environment: Environment, source: BaoSource | None, ledger: Ledger
) -> Sink | None:
    if source is None:
        return None
    from controllers.guestidentitygrant.sink import BaoSink

    return BaoSink(settings, environment, source, ledger)


async def _checkup(settings: GrantSettings) -> list[Check]:
    from controllers.guestidentitygrant.checkup import check_servers

    return [checkup.check for checkup in await check_servers(settings)]


CONTROLLER = Controller(
    name="guestidentitygrant",
    owns=GRANT,
    shape=GuestIdentityGrant,
    columns=(
        Column("Entity", ".spec.entity"),
        Column("Audience", ".status.audience"),
        Column("Applied", ".status.applied", "boolean"),
        Column("Reason", '.status.conditions[?(@.type=="Applied")].reason'),
    ),
    reads=(Selection(OPENBAO_SERVER),),
    settings=GrantSettings,
    reconcile=reconcile,
    judge=judge,
    failed_status=failed_status,
    reasons=REASONS,
    recorded_settings=("openbao",),
    observes=RoleObservation,
    open_source=_open_source,
    open_sink=_open_sink,
    checkup=_checkup,
)
