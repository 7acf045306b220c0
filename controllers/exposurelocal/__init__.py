"""Serves Exposures from this process, through ASGI apps and reverse proxies."""

from collections.abc import Callable

from controllers.exposurelocal.faults import REASONS
from controllers.exposurelocal.handlers import REGISTERED, HandlerObservation
from controllers.exposurelocal.reconcile import failed_status, judge, reconcile
from controllers.exposurelocal.settings import ExposureSettings
from controllers.exposurelocal.source import HandlerTable
from controllers.exposurelocal.types import EXPOSURE, SERVICE, Exposure, Service
from controllers.runtime.controller import Column, Controller
from controllers.runtime.outside import Environment, Ledger, Sink
from controllers.worlds.world import Selection


def _open_source(
    settings: ExposureSettings, environment: Environment, notify: Callable[[str], None]
) -> HandlerTable | None:
    if environment.one_shot and not settings.handlers and not REGISTERED.apps:
        return None
    return HandlerTable(settings, environment, notify)


def _open_sink(
    settings: ExposureSettings, environment: Environment, table: HandlerTable, ledger: Ledger
) -> Sink | None:
    if environment.one_shot:
        return None
    from controllers.exposurelocal.server import ExposureServer

    return ExposureServer(settings, table, ledger)


CONTROLLER = Controller(
    name="exposurelocal",
    owns=EXPOSURE,
    shape=Exposure,
    columns=(
        Column("Service", ".spec.serviceRef"),
        Column("Phase", ".status.phase"),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Address", ".status.address"),
    ),
    reads=(Selection(SERVICE),),
    settings=ExposureSettings,
    reconcile=reconcile,
    judge=judge,
    failed_status=failed_status,
    reasons=REASONS,
    recorded_settings=("origin",),
    described={SERVICE: Service},
    serves=True,
    observes=HandlerObservation,
    open_source=_open_source,
    open_sink=_open_sink,
)
