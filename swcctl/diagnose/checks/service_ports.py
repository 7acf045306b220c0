"""A Service whose ports lead to none that its Pods have."""

from dataclasses import replace

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.backends import SERVICE, PodPort, ports_of
from swcctl.diagnose.evidence.call_faults import Obstacle, call_faults
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.evidence.target_ports import Mismatch, mismatches
from swcctl.diagnose.findings import Clue, Finding
from swcctl.model.objects import Object
from swcctl.model.pods import POD


@check("service/wrong-port", on=SERVICE, when=When.ALWAYS)
def no_pod_has_the_port(service: Suspect, evidence: Evidence) -> Leads:
    """The Service's `targetPort` is not a port of its Pods. A container need not declare its ports, so a
    number counts only if the Pods have another that nothing leads to, and if neither their probes, their
    settings nor their logs name it, or if a caller is refused. After a week with no change, a probe, a
    setting or a log must also show that the other port is in use."""
    for each in mismatches(evidence, service.obj):
        if not each.is_of_protocol:
            yield _wrong_port(service.obj, each, evidence)


@check("service/wrong-port", on=POD, when=When.RUNNING)
def a_caller_is_refused_at_the_port(pod: Suspect, evidence: Evidence) -> Leads:
    for each in call_faults(evidence, pod, Obstacle.TARGET):
        if each.call and each.call.service and each.mismatch:
            found = _wrong_port(each.call.service, each.mismatch, evidence)
            clues = [*found.evidence, *each.clues]
            yield replace(
                found, evidence=clues, via=each.via, container=each.container, accounts=each.accounts
            )


@check("service/wrong-protocol", on=SERVICE, when=When.ALWAYS)
def its_pods_have_another_protocol(service: Suspect, evidence: Evidence) -> Leads:
    """A port of the Service is UDP or SCTP where its Pods' is TCP, or the other way round. A port for UDP is
    often declared as TCP by default, so that counts only if a probe, a name or its number shows it to be."""
    for each in mismatches(evidence, service.obj):
        if each.is_of_protocol and (meant := each.meant):
            port = each.port
            change = evidence.change(service.obj, f"{port.path}.protocol", suggested=meant.protocol)
            yield Finding(
                service.key,
                f"port {port.number} of {service.key} has protocol {port.protocol},"
                f" and its Pods take {meant.protocol} on {meant.number}",
                [steps.mend(f"Make it {meant.protocol}", change, evidence)],
                change=change,
                evidence=[_its_ports(each)],
                certainty="certain" if isinstance(port.target, str) else "likely",
                field=f"{port.path}.protocol",
                reason="ProtocolMismatch",
                accounts=False,
            )


def _wrong_port(service: Object, mismatch: Mismatch, evidence: Evidence) -> Finding:
    port, meant, is_named = mismatch.port, mismatch.meant, isinstance(mismatch.port.target, str)
    suggested = meant and ((is_named and meant.name) or meant.number)
    change = evidence.change(service, f"{port.path}.targetPort", suggested=suggested)
    theirs = f"but its Pods {_theirs(mismatch, meant)}" if meant else "which none of its Pods declares"
    return Finding(
        service.key,
        f"{service.key} sends port {port.number} to targetPort {port.target}, {theirs}",
        [steps.mend(f"Send to {suggested}" if meant else "Name one of the Pods' ports", change, evidence)],
        change=change,
        evidence=[_its_ports(mismatch), *mismatch.logged_ports],
        certainty="certain" if is_named else "likely",
        field=f"{port.path}.targetPort",
        reason="TargetPortNotFound",
        accounts=False,
    )


def _theirs(mismatch: Mismatch, meant: PodPort) -> str:
    """Describe the Pods' port. Only a log or a passing probe shows that a Pod really listens there."""
    if isinstance(mismatch.port.target, str):
        return f"call theirs {meant.name}" if meant.name else f"give port {meant.number} no name"
    return f"{'declare' if meant.is_declared and not mismatch.logged_ports else 'listen on'} {meant.number}"


def _its_ports(mismatch: Mismatch) -> Clue:
    key, ports = mismatch.backend.obj.key, ports_of(mismatch.backend)
    declared = ", ".join(str(each) for each in ports if each.is_declared) or "no port"
    probed = ", ".join(dict.fromkeys(str(each) for each in ports if not each.is_declared))
    return Clue(
        "spec", key, f"{key} declares {declared}" + (f", and is probed on {probed}" if probed else "")
    )
