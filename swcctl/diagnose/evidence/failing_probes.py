"""The probe that keeps a container unready or has it killed, and what its Events say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.crashes import Kill, crash_of, failures_of, has_settled, kill_of
from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import plain, quoted
from swcctl.diagnose.evidence.lost_exits import LATELY
from swcctl.diagnose.evidence.probes import Probe, probes_of
from swcctl.diagnose.evidence.relayed_probes import RELAYED, Relay
from swcctl.diagnose.evidence.suspects import Container, once_per_container
from swcctl.diagnose.findings import Clue
from swcctl.model.times import parse_time

_NOTHING_LISTENS = re.compile(
    r"(?i)connection refused|failed to connect|couldn't connect|can't connect|dial tcp \S+ i/o timeout"
)
"""A gRPC probe says that it timed out, where another would say that it was refused."""
_STATUS = re.compile(r"statuscode: (\d{3})")
_NOT_RELAYED = "Request to probe app failed"
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


@dataclass(frozen=True)
class Failing:
    probe: Probe
    event: Event | None
    """The failure that explains most."""
    kill: Kill | None
    relayed: Clue | None = None
    """The error that a mesh's agent logged, where it gave the kubelet only a 500."""

    @property
    def said(self) -> str:
        return self.relayed.text if self.relayed else self.event.message if self.event else ""

    @property
    def finds_nobody(self) -> bool:
        return bool(_NOTHING_LISTENS.search(self.said))

    @property
    def status_code(self) -> int:
        return int(found[1]) if (found := _STATUS.search(self.said)) else 0

    @property
    def is_of_the_mesh(self) -> bool:
        """Whether the probe's original target is unknown, or the probe did not even reach
        the mesh's agent.
        """
        is_refused = not self.relayed and self.finds_nobody and RELAYED in self.said
        return is_refused or self.probe.path.startswith(RELAYED)


class Fault(NamedTuple):
    code: str
    words: str
    """The text that follows `its liveness probe` in the finding."""
    field: str
    """The field's path within the container."""
    suggested: Any
    step: str
    clues: Sequence[Clue] = ()
    is_certain: bool = False


def passes(probe: Probe, container: Container, evidence: Evidence) -> bool:
    """Whether another probe is seen to pass. Every probe may fail for a moment after each start."""
    if probe.purpose == "readiness":
        return container.stage is Stage.READY
    if probe.purpose == "startup":
        return container.status.started
    return not container.last_exit and container.status.started and not _recent(probe, container, evidence)


@once_per_container
def failing_probe(container: Container, evidence: Evidence) -> Failing | None:
    if container.stage is Stage.READY and not (container.last_exit or container.status.restart_count):
        return None
    kill, is_unready = (
        kill_of(container, evidence),
        container.status.state.running and not container.status.ready,
    )
    if kill and has_settled(container, evidence):
        # The probe passed in the end. That was luck if it took several tries or allows very little time.
        is_luck = kill.event and (kill.event.times > 1 or kill.probe.is_hasty)
        kill = kill if is_luck and not is_unready else None
    if kill:
        probe = kill.probe
    elif is_unready and container.stage is not Stage.INITIALISING and not crash_of(container, evidence):
        probes = {each.purpose: each for each in probes_of(container.spec)}
        purpose = "startup" if "startup" in probes and not container.status.started else "readiness"
        probe = probes.get(purpose) or Probe(purpose, {}, container.spec)
    else:
        return None
    failing = Failing(probe, _telling(_recent(probe, container, evidence), probe), kill)
    if failing.event and failing.status_code == 500 and (relay := container.relays.get(probe.field)):
        return replace(failing, relayed=_met_by_the_agent(relay, failing.event, container, evidence))
    return failing


def _met_by_the_agent(relay: Relay, event: Event, container: Container, evidence: Evidence) -> Clue | None:
    """The error behind a mesh agent's 500.

    The agent logs requests that got no answer, but not a container's own 500.
    """
    if relay.probe.handler == "tcpSocket":
        text = f"{relay.agent} relays the probe, and its 500 means that it failed to connect"
        return Clue("spec", container.pod.key, text)
    agent = next((each for each in container.pod.containers if each.name == relay.agent), None)
    if not (log := evidence.log(agent) if agent else None):
        return None
    line = next((each for each in reversed(log.lines) if _NOT_RELAYED in each and relay.path in each), "")
    logged = parse_time(stamp[0]) if (stamp := _STAMP.search(line)) else None
    # Any start leaves a few such lines.
    is_of_that_failure = logged and event.at - logged < relay.probe.allowance
    return Clue("log", log.pod, quoted(plain(line))) if is_of_that_failure else None


def _recent(probe: Probe, container: Container, evidence: Evidence) -> list[Event]:
    failures = failures_of(probe, container, evidence)
    return [each for each in failures if failures[-1].at - each.at <= LATELY]


def _telling(failures: list[Event], probe: Probe) -> Event | None:
    """The most informative failure.

    An answer beats a refused connection, which is normal during a start or stop.
    """
    enough = min(probe.number("failureThreshold"), 2)
    answers = [each for each in failures if not _NOTHING_LISTENS.search(each.message)]
    answers = [each for each in answers if each.times >= enough or each is failures[-1]]
    return max(reversed(answers or failures), key=lambda each: each.times, default=None)
