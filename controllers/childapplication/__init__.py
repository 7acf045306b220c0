"""Reports how far one app of a MarketNetwork has come. It creates and deletes nothing."""

from swcctl.controllers.childapplication.reconcile import failed_status, reconcile, stored_verdict
from swcctl.controllers.childapplication.types import (
    CHILD_APPLICATION,
    FINALIZER,
    HOST_PROCESS,
    MARKET_NETWORK,
    WORKSPACE,
)
from swcctl.controllers.socialweb import COMPONENTS
from swcctl.sdk.core import Controller, Selection, SettingsGroup

CONTROLLER = Controller(
    name="childapplication",
    kind=CHILD_APPLICATION,
    watches=tuple(Selection(kind) for kind in (MARKET_NETWORK, WORKSPACE, HOST_PROCESS, *COMPONENTS)),
    settings=SettingsGroup,
    defines_what_it_reads=True,
    reconcile=reconcile,
    stored_verdict=stored_verdict,
    failed_status=failed_status,
    finalizer=FINALIZER,
)
