"""Follows a call through DNS, the Service and NetworkPolicies, to the first thing that stands in its way.

A workload's calls are judged by its settings alone. A Pod's are judged by its log, and account for it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence import backends, resolvers
from swcctl.diagnose.evidence.accounts import account_of
from swcctl.diagnose.evidence.backends import WORKLOADS, PodPort, front_of
from swcctl.diagnose.evidence.call_errors import (
    TELEMETRY,
    Error,
    Failure,
    failures_in,
    is_of_a_call,
)
from swcctl.diagnose.evidence.callees import callee
from swcctl.diagnose.evidence.calls import (
    Call,
    called_before,
    calls_in,
    is_absent,
    meant_by,
    namesake,
    port_of,
)
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import deciding_line
from swcctl.diagnose.evidence.network_policies import Block, block_between, has_policies
from swcctl.diagnose.evidence.settings import Setting, Template, files_of, settings_of, template_of
from swcctl.diagnose.evidence.suspects import Container, Suspect, remembered
from swcctl.diagnose.evidence.target_ports import Mismatch, after_a_refusal, mismatches
from swcctl.diagnose.findings import Clue, Follow
from swcctl.diagnose.links.link import text_at, value_at
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health

CALLS = "calls"
"""The first word of a call's link in a chain of causes."""
CALLERS = (POD, *WORKLOADS)
_DNS_FAILS = re.compile(r"(?i)timeout|timed out|tempor|again|misbehaving|refused")


class Obstacle(Enum):
    RESOLVER = auto()
    """The caller's DNS settings bypass the cluster's DNS."""
    NO_ANSWER = auto()
    """The name of a sound Service does not resolve, for no reason that can be seen."""
    NO_HOST = auto()
    NO_PORT = auto()
    POLICY = auto()
    OUTAGE = auto()
    """The server, or the cluster's DNS, is broken itself."""
    TARGET = auto()
    """The Service leads to a port that its Pods do not listen on, which only the failure shows."""
    SERVER = auto()
    """The way is clear, and the failure is the server's answer."""


@dataclass(frozen=True, slots=True)
class CallFault:
    caller: Template
    container: str
    settings: Sequence[Setting]
    call: Call | None
    """None if the log does not tell what was called."""
    failure: Failure | None = None
    clues: Sequence[Clue] = ()
    accounts: bool = False
    word: str | None = None
    """See `Account.word`."""
    obstacle: Obstacle = Obstacle.SERVER
    other: Object | None = None
    """What is broken, or the Service that was meant."""
    resolver: resolvers.OwnResolver | None = None
    block: Block | None = None
    mismatch: Mismatch | None = None

    @property
    def via(self) -> str:
        setting = self.call and self.call.setting
        called = f"{CALLS} {self.call.address}" if self.call else CALLS
        return f"{called} ({setting.name})" if setting and setting.name else called

    def reason(self, otherwise: str) -> str:
        return otherwise if self.word is None else self.word


@dataclass(frozen=True, slots=True)
class FollowCall(Follow):
    """A Follow that adds the caller's log line to the evidence of whatever is found."""

    clues: Sequence[Clue] = ()


def call_faults(evidence: Evidence, suspect: Suspect, obstacle: Obstacle) -> Sequence[CallFault]:
    is_quiet = suspect.is_ready and suspect.key.kind == POD and not evidence.reads_all_logs
    if is_quiet and not any(each.last_exit or each.status.restart_count for each in suspect.standings):
        return ()
    return [each for each in _call_faults(evidence, suspect) if each.obstacle is obstacle]


@remembered
def _call_faults(evidence: Evidence, suspect: Suspect) -> Sequence[CallFault]:
    if suspect.key.kind == POD:
        return [each for container in suspect.containers for each in _of_a_container(evidence, container)]
    caller = template_of(suspect.obj, suspect.body)
    return [
        call_fault
        for path, spec in (caller.containers() if value_at(suspect.body, "spec.replicas") != 0 else ())
        for settings in [settings_of(evidence, caller, path, spec)]
        for call_fault in _foreseen(evidence, CallFault(caller, text_at(spec, "name"), settings, None))
    ]


def _foreseen(evidence: Evidence, blank: CallFault) -> Iterator[CallFault]:
    calls = calls_in(evidence, blank.caller, blank.settings)
    for call in calls:
        # A client of the API server goes by the variables that the kubelet sets, whatever its default is.
        is_the_api = call.key and (call.key.namespace, call.key.name) == ("default", "kubernetes")
        if not is_the_api and not _is_its_own(evidence, blank.caller, call):
            found = _traced(evidence, replace(blank, call=call), calls)
            yield from [found] if found and found.obstacle is not Obstacle.SERVER else []


def _of_a_container(evidence: Evidence, container: Container) -> Sequence[CallFault]:
    if not (account := account_of(container, evidence)):
        return ()
    pod, is_unhealthy, source = container.pod, account.is_unhealthy, account.source
    failures, last_words = _failures_and_last_line(evidence, account.has_crashed, account.lines)
    if not (failures or is_unhealthy):
        return ()
    caller = template_of(pod.obj, pod.body)
    settings = settings_of(evidence, caller, container.path, container.spec)
    blank = CallFault(caller, container.name, settings, None, accounts=account.accounts, word=account.word)
    files = files_of(evidence, caller, container.spec) if failures else []
    calls, found = calls_in(evidence, caller, [*settings, *files]), list[CallFault]()
    for failure in failures:
        call, clue = callee(evidence, caller, failure, calls), Clue("log", source, failure.line)
        found += filter(
            None, [_traced(evidence, replace(blank, call=call, failure=failure, clues=[clue]), calls)]
        )
    # An obstacle on the network path explains more than the errors that result from it.
    if on_the_way := [each for each in found if each.obstacle is not Obstacle.SERVER]:
        return on_the_way
    if not is_unhealthy or any(each.call or (each.failure and each.failure.protocol) for each in found):
        return found[:1]
    # The log names no server. Its settings do, and count if a call is what it seems to be waiting for.
    is_waiting = bool(found) or (not last_words and _waits_in_silence(evidence, container))
    may_be_cut_off = not last_words or is_of_a_call(last_words)
    return [
        replace(each, clues=found[0].clues if found else ())
        for each in _foreseen(evidence, blank)
        if (is_waiting and not TELEMETRY.search(each.via)) or (may_be_cut_off and each.resolver)
    ] or found[:1]


@remembered
def _failures_and_last_line(
    evidence: Evidence, has_ended: bool, lines: tuple[str, ...]
) -> tuple[list[Failure], str]:
    """A log's failed calls and its deciding line. Cached, since similar Pods share one log."""
    failures = [each for each in failures_in(lines) if has_ended or not TELEMETRY.search(each.line)]
    return failures, deciding_line(lines)


def _waits_in_silence(evidence: Evidence, container: Container) -> bool:
    """Whether it seems to wait for something: an init container that does not end, or a probe answered with
    an error.
    """
    events = evidence.events(container.pod.obj) if container.stage is Stage.UNREADY else ()
    return container.stage is Stage.INITIALISING or any(
        each.reason == "Unhealthy" and re.search(r"statuscode: 5|NOT_SERVING", each.message)
        for each in events
    )


def _traced(evidence: Evidence, call_fault: CallFault, calls: Sequence[Call]) -> CallFault | None:
    call, error = call_fault.call, call_fault.failure and call_fault.failure.error
    if error in (Error.LOGIN, Error.OVERLOADED):
        return call_fault
    if found := _at_the_resolver(evidence, call_fault):
        return found
    if call is None:
        return call_fault
    if call.service is None:
        return _with_no_service(evidence, call_fault, call, calls)
    service, port, front = call.service, port_of(evidence, call), front_of(evidence, call.service)
    if call.address.port and not port and not front.passes_any_port:
        return replace(call_fault, obstacle=Obstacle.NO_PORT)
    member = (
        evidence.get(Key(POD, call.member, service.key.workspace, service.key.namespace))
        if call.member
        else None
    )
    is_a_peer = _is_its_own(evidence, call_fault.caller, call)
    if member and not is_a_peer and evidence.health(member).health is not Health.READY:
        return replace(call_fault, obstacle=Obstacle.OUTAGE, other=member)
    if backends.is_out(evidence, service) or any(each.port == port for each in mismatches(evidence, service)):
        return None if is_a_peer else replace(call_fault, obstacle=Obstacle.OUTAGE, other=service)
    if error is Error.UNRESOLVED:
        is_sound = not (call.member or front.is_an_alias)
        return replace(call_fault, obstacle=Obstacle.NO_ANSWER) if is_sound else None
    if error is not Error.SERVER and (block := _block(evidence, call_fault.caller, call, service)):
        return replace(call_fault, obstacle=Obstacle.POLICY, block=block)
    if error is Error.REFUSED and port and not front.passes_any_port:
        mismatch = after_a_refusal(evidence, service, port)
        return replace(call_fault, obstacle=Obstacle.TARGET, mismatch=mismatch) if mismatch else call_fault
    return call_fault


def _at_the_resolver(evidence: Evidence, call_fault: CallFault) -> CallFault | None:
    caller, call, failure = call_fault.caller, call_fault.call, call_fault.failure
    has_failed = failure is not None and failure.error is Error.UNRESOLVED
    # A client that gives up before its resolver does reports only a timeout.
    may_have = failure is None or (
        failure.error is Error.UNANSWERED and not any(each.is_ip for each in failure.addresses)
    )
    if not (has_failed or (may_have and call and call.is_by_name)):
        return None
    is_outside = call is not None and call.key is None
    if not is_outside or text_at(caller.spec, "dnsPolicy") == "None":
        host = call.address.host if call and not is_outside else ".svc."
        if resolver := resolvers.own_resolver(evidence, caller, host, has_failed=has_failed):
            return replace(call_fault, obstacle=Obstacle.RESOLVER, resolver=resolver)
    if block := resolvers.block_of_dns(evidence, caller):
        return replace(call_fault, obstacle=Obstacle.POLICY, block=block, call=None)
    dns = resolvers.cluster_dns(evidence, caller.obj.key) if failure else None
    if (
        dns
        and backends.is_out(evidence, dns)
        and text_at(caller.spec, "dnsPolicy") not in ("Default", "None")
    ):
        return replace(call_fault, obstacle=Obstacle.OUTAGE, other=dns)
    return None


def _with_no_service(
    evidence: Evidence, call_fault: CallFault, call: Call, calls: Sequence[Call]
) -> CallFault | None:
    failure, key = call_fault.failure, call.key
    is_unknown = failure and failure.error is Error.UNRESOLVED and not _DNS_FAILS.search(failure.line)
    meant = called_before(evidence, call_fault.caller, call) or meant_by(
        evidence, call_fault.caller, call, calls, is_unknown=bool(is_unknown)
    )
    if not (meant or (is_unknown and (key or call.setting)) or (failure and key and call.setting)):
        return call_fault
    meant = meant or (namesake(evidence, key) if key else None)
    if key and not (is_unknown and meant) and not is_absent(evidence, key):
        return None
    return replace(call_fault, obstacle=Obstacle.NO_HOST, other=meant)


def _is_its_own(evidence: Evidence, caller: Template, call: Call) -> bool:
    return bool(
        call.service and caller.is_selected_by(call.service, front_of(evidence, call.service).selector)
    )


def _block(evidence: Evidence, caller: Template, call: Call, service: Object) -> Block | None:
    """The NetworkPolicy block, if it keeps the caller from every Pod of the Service."""
    if not (has_policies(evidence, caller.obj.key) or has_policies(evidence, service.key)):
        return None
    blocks, port = [], port_of(evidence, call)
    for server in backends.backends(evidence, service):
        offered, target = backends.ports_of(server), port.target if port else call.address.port
        unnamed = PodPort(target, port.protocol if port else "TCP") if isinstance(target, int) else None
        if not (to := (backends.reached(port, offered) if port else None) or unnamed):
            return None
        blocks.append(block_between(evidence, caller, server, to))
    return blocks[0] if blocks and all(blocks) else None
