"""Servers that can be reached, and that turn a caller away."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence import backends
from swcctl.diagnose.evidence.addresses import PORTS
from swcctl.diagnose.evidence.call_errors import Error, Failure, failures_in, protocol_of
from swcctl.diagnose.evidence.call_faults import CallFault, Obstacle, call_faults
from swcctl.diagnose.evidence.callees import servers_of
from swcctl.diagnose.evidence.calls import Call, port_of
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import JUST_BEFORE
from swcctl.diagnose.evidence.settings import Setting, holds_a_login, settings_of, template_of
from swcctl.diagnose.evidence.suspects import Container, Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding, Hop
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Advice

_NAMES = {"mysql": "MySQL", "postgres": "PostgreSQL", "redis": "Redis", "mongodb": "MongoDB", "amqp": "AMQP"}
_LIMITS = {"mysql": "max_connections", "postgres": "max_connections", "redis": "maxclients"}
_A_LIMIT = re.compile(r"(?i)max.?(?:incoming.?)?(?:conn|clients)")
_OF_A_DATABASE = re.compile(r"(?i)db|database|datasource|sql|dsn|\bpg")
_OF_AN_ADDRESS = re.compile(r"(?i)host|port|addr|ur[li]|dsn|conn|server|endpoint")
_OF_A_PASSWORD = re.compile(r"(?i)pass|pwd|token|auth|key")
_MOST_SERVICES = 15


class Server(NamedTuple):
    pod: Object
    clues: Sequence[Clue] = ()
    service: Object | None = None


@check("call/refused", on=POD, when=When.RUNNING)
def its_connection_is_refused(pod: Suspect, evidence: Evidence) -> Leads:
    """The log says that a connection is refused, and the server's Pods are ready or are not in the cluster.
    `change` names where the address comes from, which may be a Secret."""
    for each, failure in _answers(evidence, pod, Error.REFUSED):
        call, container = each.call, _container(pod, each)
        if not (call or failure.protocol) or _is_explained_otherwise(each, container, evidence):
            continue
        source = (call and call.setting) or _likeliest(each, failure, _OF_AN_ADDRESS, secret_only=True)
        message = f"container {each.container} is refused a connection to {_server(each, failure)}"
        clues, advice = list(each.clues), _steps("Correct the address", source, container, evidence)
        if call and call.service and (ready := backends.ready_behind(evidence, call.service)):
            message += f", though {call.service.key} has a ready Pod"
            if local := _on_its_loopback(evidence, call, ready[0]):
                message += ", which listens on its loopback address alone"
                clues.append(local[0].clue)
                advice, source = [steps.alter("Have it listen on 0.0.0.0", evidence.source(ready[0]))], None
        elif call and call.address.is_local:
            message += ", which is its own Pod"
        yield _turned_away(
            each,
            message + (f"; the address comes from {source}" if source else ""),
            source,
            advice,
            clues,
            evidence,
        )


@check("call/bad-credentials", on=POD, when=When.RUNNING)
def its_login_is_refused(pod: Suspect, evidence: Evidence) -> Leads:
    """The log says that a server refuses the login: MySQL, PostgreSQL, Redis, MongoDB, AMQP, gRPC or HTTP.
    `change` names where the login comes from, and never gives its value."""
    for each, failure in _answers(evidence, pod, Error.LOGIN):
        container = _container(pod, each)
        # A server logs the logins that it refuses in the same words.
        if not (each.call or failure.protocol) or _serves(container, failure.protocol):
            continue
        address = each.call and each.call.setting
        in_the_address = address if address and not address.is_a_file and holds_a_login(address) else None
        source = _likeliest(each, failure, _OF_A_PASSWORD, also=in_the_address)
        message = f"{_server(each, failure)} refuses the login of container {each.container}"
        advice = _steps("Give it the login that the server knows", source, container, evidence)
        yield _turned_away(
            each,
            message + (f", which comes from {source}" if source else ""),
            source,
            advice,
            each.clues,
            evidence,
        )


@check("call/overloaded", on=POD, when=When.RUNNING)
def its_server_is_full(pod: Suspect, evidence: Evidence) -> Leads:
    """A server turns its callers away, with too many connections or with HTTP's 429. The server is the
    object. Where the caller's address for it is in a Secret, it is the one of that protocol whose log says
    so too."""
    for each, failure in _answers(evidence, pod, Error.OVERLOADED):
        service = each.call and each.call.service
        if _serves(_container(pod, each), failure.protocol):
            server: Server | None = Server(pod.obj)
        elif each.call:
            server = _as_a_server(evidence, service) if service else None
        else:
            server = _the_full_one(
                evidence, Key(POD, "", pod.key.workspace, pod.key.namespace), failure.protocol
            )
        if server is None:
            continue
        source, limit = evidence.source(server.pod), _limit(evidence, server.pod)
        change = limit.change(evidence) if limit else None
        load = "connections" if failure.protocol else "requests"
        what = _LIMITS.get(failure.protocol, "its limit")
        yield Finding(
            source.key,
            f"{source.key} turns its callers away, as it has too many {load}",
            [
                steps.mend(f"Raise {what}, or have its callers ask for less", change, evidence)
                if change
                else steps.alter(f"Raise {what}, or have its callers ask for less", source),
                steps.kubectl(
                    "Read its log", source.key, "logs", server.pod.key.name, "--all-containers", "--tail=50"
                ),
            ],
            change=change,
            evidence=[*each.clues, *server.clues],
            certainty="certain" if each.call or server.clues or not server.service else "likely",
            via="spec.selector" if server.service else "",
            through=[Hop(server.service.key, each.via)] if server.service else (),
            field="connections",
            reason="Overloaded",
            container=each.container,
            accounts=each.accounts,
        )


def _on_its_loopback(evidence: Evidence, call: Call, server: Object) -> list[backends.Listener]:
    port = port_of(evidence, call)
    declared = port and backends.reached(port, backends.ports_of(template_of(server)))
    target = declared.number if declared else port.target if port else call.address.port
    return [each for each in backends.listeners(evidence, server) if each.is_local and each.port == target]


def _answers(evidence: Evidence, pod: Suspect, error: Error) -> list[tuple[CallFault, Failure]]:
    found = call_faults(evidence, pod, Obstacle.SERVER)
    return [(each, each.failure) for each in found if each.failure and each.failure.error is error]


def _container(pod: Suspect, call_fault: CallFault) -> Container:
    return next(each for each in pod.containers if each.name == call_fault.container)


def _server(call_fault: CallFault, failure: Failure) -> str:
    return str(call_fault.call.address) if call_fault.call else f"its {_NAMES[failure.protocol]} server"


def _serves(container: Container, protocol: str) -> bool:
    ports = {each.number for each in backends.container_ports(container.spec)}
    return bool(protocol) and PORTS[protocol] in ports


def _is_explained_otherwise(call_fault: CallFault, container: Container, evidence: Evidence) -> bool:
    """Whether the server is another container of the same Pod, or has come up since the call failed."""
    call, ended = call_fault.call, container.last_exit
    if call and call.address.is_local:
        is_its_own = any(each.number == call.address.port for each in backends.ports_of(call_fault.caller))
        return is_its_own or any(
            each.name != container.name and each.status.state.terminated is None
            for each in container.pod.containers
        )
    if not (call and call.service and ended and (failed_at := parse_time(ended.finished_at))):
        return False
    turned = (stored_conditions(each.obj).get("Ready") for each in backends.backends(evidence, call.service))
    times = [parse_time(each.last_transition_time) if each else None for each in turned]
    return not container.status.state.running and bool(times) and all(at and at > failed_at for at in times)


def _likeliest(
    call_fault: CallFault,
    failure: Failure,
    sort: re.Pattern[str],
    *,
    secret_only: bool = False,
    also: Setting | None = None,
) -> Setting | None:
    """The setting matching `sort` that is named after the server or its protocol, or the only one."""
    call = call_fault.call
    stem = re.split(r"[_.-]", call.setting.name.strip("-"))[0].lower() if call and call.setting else ""

    def fit(each: Setting) -> tuple[bool, ...]:
        words = f"{each.name} {each.secret}"
        protocol = protocol_of(words)
        return (
            not protocol or protocol == failure.protocol,
            bool(stem) and each.name.strip("-").lower().startswith(stem),
            bool(protocol),
            failure.protocol in ("mysql", "postgres", "mongodb") and _OF_A_DATABASE.search(words) is not None,
            bool(each.name and sort.search(each.name)),
        )

    candidates = [
        each
        for each in call_fault.settings
        if (
            each.secret
            and (not each.name or sort.search(each.name) or re.search("(?i)ur[li]|dsn", each.name))
        )
        or (not secret_only and holds_a_login(each))
    ]
    best = sorted((each for each in candidates if fit(each)[0]), key=fit, reverse=True)[:2]
    return also or (best[0] if best and (len(best) == 1 or fit(best[0]) > fit(best[1])) else None)


def _steps(text: str, source: Setting | None, container: Container, evidence: Evidence) -> list[Advice]:
    key = container.pod.key
    log = steps.read_log("Read its log", container, previous=container.status.state.waiting is not None)
    if source is None:
        return [log]
    if not source.secret:
        return [steps.mend(f"{text} in {source}", source.change(evidence), evidence), log]
    workload = evidence.source(container.pod.obj).key
    restart = steps.kubectl("Then restart it", key, "rollout", "restart", steps.target(workload))
    secret = Key(SECRET, source.secret, key.workspace, key.namespace)
    return [steps.edit(f"{text} in {secret}", secret), restart if workload.kind.group == "apps" else log]


def _turned_away(
    call_fault: CallFault,
    message: str,
    source: Setting | None,
    advice: list[Advice],
    clues: Sequence[Clue],
    evidence: Evidence,
) -> Finding:
    is_a_login = call_fault.failure and call_fault.failure.error is Error.LOGIN
    return Finding(
        call_fault.caller.obj.key,
        message,
        advice,
        change=source and source.change(evidence),
        evidence=clues,
        certainty="certain" if is_a_login else "likely",
        reason=call_fault.reason("LoginRefused" if is_a_login else "ConnectionRefused"),
        container=call_fault.container,
        accounts=call_fault.accounts,
    )


@remembered
def _as_a_server(evidence: Evidence, service: Object) -> Server | None:
    pods = backends.ready_behind(evidence, service) or backends.pods_behind(evidence, service)
    if not pods:
        return None
    logs = (evidence.log(each) for each in evidence.suspect(pods[0]).containers if each.status.state.running)
    clues = (
        Clue("log", log.pod, each.line)
        for log in logs
        if log
        for each in failures_in(log.lines)
        if each.error is Error.OVERLOADED
    )
    return Server(pods[0], list(filter(None, [next(clues, None)])), service)


@remembered
def _the_full_one(evidence: Evidence, place: Key, protocol: str) -> Server | None:
    """The server that is full: the one whose log says so, or else the only one that restarted recently."""
    by_workload: dict[Key, Server] = {}
    for service in servers_of(evidence, place, protocol)[:_MOST_SERVICES]:
        if server := _as_a_server(evidence, service):
            by_workload.setdefault(evidence.source(server.pod).key, server)
    servers, now = list(by_workload.values()), evidence.now()
    made = [(parse_time(each.pod.meta.creation_timestamp), each) for each in servers]
    anew = [each for at, each in made if at and now and now - at < JUST_BEFORE]
    return next(
        (some[0] for some in ([each for each in servers if each.clues], servers, anew) if len(some) == 1),
        None,
    )


def _limit(evidence: Evidence, pod: Object) -> Setting | None:
    template = template_of(pod)
    settings = (
        each for at, spec in template.containers() for each in settings_of(evidence, template, at, spec)
    )
    return next((each for each in settings if _A_LIMIT.search(each.name or each.text[:40])), None)
