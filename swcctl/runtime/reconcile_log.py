"""Turns reports into the log: one line for each change of state."""

import logging

from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Undecodable
from swcctl.model.verdicts import Health
from swcctl.runtime.controller import ControllerFailed
from swcctl.runtime.events import StatedEvents
from swcctl.runtime.reads import Notification
from swcctl.runtime.report import Report
from swcctl.runtime.store import Change

log = logging.getLogger(__name__)


class ReconcileLog:
    """A listener for a manager's reports and, so as to forget gone objects, for the cache's notifications."""

    def __init__(self, *, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._left_alone: set[Key] = set()
        self._would_write: dict[Key, object] = {}
        self._stated = StatedEvents()

    def on_notification(self, notification: Notification) -> None:
        if isinstance(notification, Change) and notification.after is None:
            self._left_alone.discard(notification.key)
            self._would_write.pop(notification.key, None)
            self._stated.last.pop(notification.key, None)

    def on_report(self, report: Report) -> None:
        key, verdict = report.key, report.verdict
        if report.managed_by:
            if key not in self._left_alone:
                self._left_alone.add(key)
                message = "another controller writes this status; leaving it alone (see --take-over)"
                _emit(logging.INFO, message, report, managedBy=report.managed_by)
            return
        self._left_alone.discard(key)
        for event in self._stated.new_in(report):
            if event.warning:
                _emit(logging.WARNING, event.message, report, event=event.reason)
        for change in () if self._dry_run else report.children:
            _emit(logging.INFO, f"{change.past_action} {change.name_beside(key)}", report)
        if error := report.error:
            expected = isinstance(error, WorldError | Undecodable | ControllerFailed)
            message = verdict.message if error is report.trace.error else f"write failed: {error}"
            _emit(logging.ERROR, message, report, None if expected else error)
        elif self._dry_run and (report.wrote or report.trace.decision.calls):
            self._log_dry_run(report)
        elif report.after is None:
            _emit(logging.INFO, "released the last finalizer; the object is gone", report)
        elif report.is_transition:
            bad = verdict.health in (Health.FAILED, Health.BLOCKED)
            _emit(logging.WARNING if bad else logging.INFO, verdict.message, report)
        elif log.isEnabledFor(logging.DEBUG):
            _emit(logging.DEBUG, verdict.message, report, wrote=report.wrote)

    def _log_dry_run(self, report: Report) -> None:
        # Nothing is stored, so every refresh would say the same again with a new transition time.
        said = (report.before.meta.generation, report.verdict.reason, report.verdict.message)
        if self._would_write.get(report.key) != said:
            self._would_write[report.key] = said
            after = report.after
            written: Json = {"status": after.status()} if after and not report.controller.foreign else {}
            if after is None or after.meta.finalizers != report.before.meta.finalizers:
                written = {**written, "metadata": {"finalizers": after.meta.finalizers if after else ()}}
            if report.children:
                written = {
                    **written,
                    "children": {each.name_beside(report.key): each.action for each in report.children},
                }
            if calls := report.trace.decision.calls:
                written = {**written, "outside": calls}
            _emit(logging.INFO, f"dry run: {report.verdict.message}", report, wouldWrite=written)


def _emit(level: int, message: str, report: Report, error: Exception | None = None, **more: object) -> None:
    key, verdict = report.key, report.verdict
    fields: dict[str, object] = {
        "controller": report.controller.name,
        "object": str(key),
        "workspace": key.workspace,
        **({"namespace": key.namespace} if key.namespace else {}),
        "health": str(verdict.health),
        "reason": verdict.reason,
        "woke": report.woke,
        **({"retryIn": report.next_in} if report.retrying and report.next_in else {}),
    }
    log.log(level, "%s", message, exc_info=error, extra={"fields": fields | more})
