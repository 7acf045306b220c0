"""Reports a cosmo Workspace's phase, configuration and URLs."""

from controllers.model.pods import POD
from controllers.runtime.controller import Column, Controller, NoSettings
from controllers.workspacestatus.reconcile import REASONS, failed_status, judge, reconcile
from controllers.workspacestatus.types import (
    INSTANCE,
    INSTANCE_LABEL,
    SERVICE,
    TEMPLATE,
    WORKSPACE,
    Workspace,
)
from controllers.worlds.world import Selection

CONTROLLER = Controller(
    name="workspacestatus",
    owns=WORKSPACE,
    shape=Workspace,
    columns=(Column("Template", ".spec.template.name"), Column("Phase", ".status.phase")),
    reads=(
        Selection(INSTANCE),
        Selection(TEMPLATE),
        Selection(POD, labels=INSTANCE_LABEL),
        Selection(SERVICE, labels=INSTANCE_LABEL),
    ),
    settings=NoSettings,
    reconcile=reconcile,
    judge=judge,
    failed_status=failed_status,
    reasons=REASONS,
    claimed_by="phase",
)
