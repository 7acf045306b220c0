"""Reports how far one app of a MarketNetwork has come. It creates and deletes nothing."""

from controllers.childapplication.reconcile import OUTCOMES, failed_status, judge, reconcile
from controllers.childapplication.types import (
    CHILD_APPLICATION,
    FINALIZER,
    HOST_PROCESS,
    MARKET_NETWORK,
    ChildApplication,
)
from controllers.model.components import COMPONENTS
from controllers.model.tenancy import WORKSPACE
from controllers.runtime.controller import Column, Controller, NoSettings
from controllers.worlds.world import Selection

CONTROLLER = Controller(
    name="childapplication",
    owns=CHILD_APPLICATION,
    shape=ChildApplication,
    columns=(
        Column("App", ".spec.app"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("App workspace", ".status.workspace"),
        Column("Core", ".status.coreRef"),
    ),
    reads=tuple(Selection(kind) for kind in (MARKET_NETWORK, WORKSPACE, HOST_PROCESS, *COMPONENTS)),
    settings=NoSettings,
    reconcile=reconcile,
    judge=judge,
    failed_status=failed_status,
    reasons={reason: (health,) for reason, (_, health) in OUTCOMES.items()},
    finalizer=FINALIZER,
)
