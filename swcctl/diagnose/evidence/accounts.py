"""The log lines in which a container may report a failed call, at any point in its restart cycle."""

from collections.abc import Sequence
from typing import NamedTuple

from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.call_errors import last_report, still_so
from swcctl.diagnose.evidence.crashes import crash_of, kill_of, start_error
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.starting import has_time
from swcctl.diagnose.evidence.suspects import Container, remembered
from swcctl.model.keys import Key

_RUNS_UNREADY = (Stage.UNREADY, Stage.INITIALISING, Stage.CRASHING)


class Account(NamedTuple):
    source: Key
    lines: tuple[str, ...]
    has_crashed: bool
    accounts: bool
    """See `Finding.accounts`."""
    word: str | None
    """The reason to give a Finding. None for a sound container, where it depends on what is found."""

    @property
    def is_unhealthy(self) -> bool:
        return self.word is not None


def account_of(container: Container, evidence: Evidence) -> Account | None:
    """The lines to search for failed calls.

    None if no call can explain the container's fault, or if it is healthy and not all logs are read.
    """
    pod, is_ready = container.pod, container.stage is Stage.READY
    if (
        is_ready
        and not (container.last_exit or container.status.restart_count)
        and not evidence.reads_all_logs
    ):
        return None
    crash, accounts = crash_of(container, evidence), pod.is_ready or not is_ready
    if (crash and crash.reason == "OOMKilled") or start_error(container):
        return None
    word: str | None = "Restarting" if pod.is_ready else ""
    if crash or kill_of(container, evidence):
        log = evidence.last_log(container)
    elif container.stage in _RUNS_UNREADY and not has_time(evidence, container):
        log = evidence.log(container)
    elif is_ready and evidence.reads_all_logs:
        log, word = evidence.log(container), None
    else:
        return None
    lines = log.lines if log else ()
    if lines and (crash or word is None):
        lines = _narrowed(evidence, crash is not None, tuple(lines))
    return Account(log.pod if log else pod.key, tuple(lines), crash is not None, accounts, word)


@remembered
def _narrowed(evidence: Evidence, has_crashed: bool, lines: tuple[str, ...]) -> Sequence[str]:
    """The lines that still matter. Remembered, since similar Pods share one log."""
    return last_report(lines) if has_crashed else still_so(lines, evidence.now())
