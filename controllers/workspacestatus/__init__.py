"""Reports a cosmo Workspace's phase, configuration and URLs."""

from swcctl.controllers.workspacestatus.reconcile import failed_status, reconcile, stored_verdict
from swcctl.controllers.workspacestatus.types import (
    INSTANCE,
    INSTANCE_LABEL,
    POD,
    SERVICE,
    TEMPLATE,
    WORKSPACE,
)
from swcctl.sdk.core import Controller, Selection, SettingsGroup

CONTROLLER = Controller(
    name="workspacestatus",
    kind=WORKSPACE,
    watches=(
        Selection(INSTANCE),
        Selection(TEMPLATE),
        Selection(POD, labels=INSTANCE_LABEL),
        Selection(SERVICE, labels=INSTANCE_LABEL),
    ),
    settings=SettingsGroup,
    defines_what_it_reads=True,
    reconcile=reconcile,
    stored_verdict=stored_verdict,
    failed_status=failed_status,
    claimed_by="phase",
)
