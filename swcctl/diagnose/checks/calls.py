"""Calls that go to the wrong address, or to something that is broken itself."""

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.backends import front_of, ready_behind
from swcctl.diagnose.evidence.call_errors import Error
from swcctl.diagnose.evidence.call_faults import CALLERS, CallFault, FollowCall, Obstacle, call_faults
from swcctl.diagnose.evidence.calls import Call
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Change, Clue, Finding, Hop
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice


@check(on=CALLERS, when=When.RUNNING)
def what_it_calls_is_broken(caller: Suspect, evidence: Evidence) -> Leads:
    for each in call_faults(evidence, caller, Obstacle.OUTAGE):
        if each.other:
            yield FollowCall(
                [each.other], each.via, container=each.container, accounts=each.accounts, clues=each.clues
            )


@check(on=POD, when=When.RUNNING)
def what_it_calls_passes_on_an_error(pod: Suspect, evidence: Evidence) -> Leads:
    # A server stays ready through an outage of its database, unless its probe asks that too.
    for each in call_faults(evidence, pod, Obstacle.SERVER):
        service = (
            each.call.service if each.call and each.failure and each.failure.error is Error.SERVER else None
        )
        for server in map(evidence.source, ready_behind(evidence, service)[:1] if service else ()):
            if service and server.key.kind in CALLERS and _is_cut_off(evidence.suspect(server), evidence):
                through = [Hop(service.key, each.via)]
                yield FollowCall(
                    [server],
                    "spec.selector",
                    through=through,
                    container=each.container,
                    accounts=each.accounts,
                    clues=each.clues,
                )


@check("call/wrong-address", on=CALLERS, when=When.RUNNING)
def its_service_lacks_the_port(caller: Suspect, evidence: Evidence) -> Leads:
    """A variable, an argument or a ConfigMap names a port that the Service does not have."""
    for each in call_faults(evidence, caller, Obstacle.NO_PORT):
        if not ((call := each.call) and call.service):
            continue
        address, ports = call.address, front_of(evidence, call.service).ports
        fitting = [port for port in ports if port.target == address.port] or ports
        meant, change = fitting[0].number if len(fitting) == 1 else None, None
        if call.port_setting:
            change = call.port_setting.change(evidence, str(address.port) if meant else "", str(meant))
        elif call.setting:
            old = str(address) if str(address) in call.setting.text else address.host
            old = old if old != address.host or "://" in call.setting.text else ""
            change = call.setting.change(evidence, old if meant else "", f"{address.host}:{meant}")
        offered, key = ", ".join(dict.fromkeys(str(port.number) for port in ports)), call.service.key
        yield _wrong_address(
            each,
            f"{_calls(each, call)}, but {key} has no port {address.port}; it has {offered}",
            f"Call port {meant}" if meant else "Call one of its ports",
            change,
            evidence,
        )


@check("call/wrong-address", on=CALLERS, when=When.RUNNING)
def no_service_has_the_name(caller: Suspect, evidence: Evidence) -> Leads:
    """Or a setting names a host that no Service has.

    Such an address is often optional, so it counts only if the log shows the call to fail, if the setting
    named a Service until the last rollout, or if a Service that it does not call has that port and nearly
    that name.
    """
    for each in call_faults(evidence, caller, Obstacle.NO_HOST):
        if not (call := each.call):
            continue
        host, meant = call.address.host, each.other and each.other.key
        name = meant and (
            meant.name if meant.namespace == caller.key.namespace else f"{meant.name}.{meant.namespace}"
        )
        if call.address.is_local:
            why = "which is its own Pod"
        elif call.address.is_ip:
            why = "which is the address of no Service there"
        else:
            why = (
                f"but there is no {call.key.in_full}"
                if call.key
                else "whose name does not resolve"
                if each.clues
                else "which names no Service"
            )
        change = call.setting and call.setting.change(evidence, host if name else "", name or "")
        # A host in another domain may be right, and only its DNS at fault.
        is_outside = not (
            call.key or call.address.is_ip or call.address.is_local or host.endswith(".cluster.local")
        )
        yield _wrong_address(
            each,
            f"{_calls(each, call)}, {why}" + (f"; there is a {meant.in_full}" if meant else ""),
            f"Did you mean {name}?" if name else "Name a host that exists, or create that Service",
            change and change._replace(is_a_guess=is_outside),
            evidence,
        )


def _calls(call_fault: CallFault, call: Call) -> str:
    source = " and ".join(str(each) for each in (call.setting, call.port_setting) if each)
    return f"container {call_fault.container} calls {call.address}" + (f", from {source}" if source else "")


def _wrong_address(
    call_fault: CallFault, message: str, text: str, change: Change | None, evidence: Evidence
) -> Finding:
    obj, call = call_fault.caller.obj, call_fault.call
    services = call.key if call and call.key else obj.key
    advice: list[Advice] = [steps.mend(text, change, evidence)] if change else []
    said = [Clue("spec", change.key, f"{change.field} is {change.spelled_value}")] if change else []
    return Finding(
        obj.key,
        message,
        [*advice, steps.kubectl("See the Services and their ports", services, "get", "services")],
        change=change,
        evidence=call_fault.clues or said,
        certainty="certain" if call_fault.clues else "likely",
        field=change.field if change else "",
        reason=call_fault.reason("WrongAddress"),
        container=call_fault.container,
        accounts=call_fault.accounts,
        same_as=(change.key if change else evidence.source(obj).key, call and str(call.address)),
    )


def _is_cut_off(server: Suspect, evidence: Evidence) -> bool:
    return any(call_faults(evidence, server, each) for each in Obstacle if each is not Obstacle.SERVER)
