"""Which call a line of a log is about."""

from collections.abc import Sequence

from swcctl.diagnose.evidence import backends
from swcctl.diagnose.evidence.addresses import PORTS, Address
from swcctl.diagnose.evidence.backends import SERVICE, front_of
from swcctl.diagnose.evidence.call_errors import TELEMETRY, Error, Failure, protocol_of
from swcctl.diagnose.evidence.calls import Call, by_cluster_ip, by_port, call_to
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.settings import Template, template_of
from swcctl.diagnose.evidence.suspects import mentions
from swcctl.diagnose.evidence.target_ports import mismatches
from swcctl.model.keys import Key
from swcctl.model.objects import Object


def callee(evidence: Evidence, caller: Template, failure: Failure, calls: Sequence[Call]) -> Call | None:
    """The call that failed: found by address, by a Service's name in the line, by protocol, or as the only
    call.
    """
    # MySQL's refusal of a login names the caller's own address.
    named = [
        _configured(evidence, caller, each, calls) for each in failure.addresses if each.host != caller.ip
    ]
    if known := [each for each in named if each.service or each.setting]:
        return max(known, key=lambda each: (each.service is not None, each.address.port is not None))
    # Much else looks like a host and a port, such as `main.go:120`.
    for each in named:
        address = each.address
        if failure.error is Error.UNRESOLVED or address.is_ip or address.is_local or address.protocol:
            return each
    if mentioned := [each for each in calls if each.key and mentions(failure.line, each.key.name)]:
        return mentioned[0]
    if failure.protocol:
        return _by_protocol(evidence, caller, failure, calls)
    is_alone = len({each.address for each in calls}) == 1 and not TELEMETRY.search(calls[0].address.host)
    return calls[0] if is_alone and failure.error in (Error.REFUSED, Error.UNRESOLVED) else None


def servers_of(evidence: Evidence, beside: Key, protocol: str) -> Sequence[Object]:
    """The Services in the namespace that have the protocol's usual port."""
    return evidence.lookup(SERVICE, beside, by_port, PORTS[protocol]) if protocol else ()


def _by_protocol(
    evidence: Evidence, caller: Template, failure: Failure, calls: Sequence[Call]
) -> Call | None:
    for each in calls:
        words = f"{each.address.protocol} {each.address.host} {each.setting.name if each.setting else ''}"
        if each.address.port == PORTS[failure.protocol] or protocol_of(words) == failure.protocol:
            return each
    if failure.error in (Error.LOGIN, Error.OVERLOADED):
        return None
    # The address is in a Secret. If a server of that protocol is down, that is the likeliest one.
    servers = servers_of(evidence, caller.obj.key, failure.protocol)
    down = (each for each in servers if backends.is_out(evidence, each) or mismatches(evidence, each))
    return next((Call(Address(each.key.name), each.key, each) for each in down), None)


def _configured(evidence: Evidence, caller: Template, address: Address, calls: Sequence[Call]) -> Call:
    """The call for an address from a log, with the setting that the address comes from."""
    call = call_to(evidence, caller, address)
    if address.is_ip and not address.is_local and not call.service:
        found = evidence.lookup(SERVICE, caller.obj.key, by_cluster_ip, address.host, everywhere=True)
        behind = (each.service for each in calls if each.service and _has_ip(evidence, each.service, address))
        service = next(iter(found), None) or next(behind, None)
        call = Call(address, service.key if service else None, service)
    for each in calls:
        is_same = each.address.host == address.host or (call.service and each.key == call.key)
        is_same = is_same or (
            address.is_local and each.address.is_local and address.port == each.address.port
        )
        if is_same and (address.port is None or each.address.port in (None, address.port)):
            return each._replace(
                address=each.address._replace(written_port=address.port or each.address.port)
            )
    return call


def _has_ip(evidence: Evidence, service: Object, address: Address) -> bool:
    pods = backends.pods_behind(evidence, service) if front_of(evidence, service).ip == "None" else ()
    return any(template_of(pod).ip == address.host for pod in (pods or ())[:10])
