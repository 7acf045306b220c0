"""A probe that speaks another protocol than its port does."""

import re

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.failing_probes import Failing, Fault, passes
from swcctl.diagnose.evidence.history import earlier_value
from swcctl.diagnose.evidence.ports import (
    declared_ports,
)
from swcctl.diagnose.evidence.probe_ports import logged_listeners, service_ports
from swcctl.diagnose.evidence.probes import Probe, probes_of
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.links.link import text_at, value_at
from swcctl.model.objects import Json

_HTTP_2 = re.compile(r'malformed HTTP \w+(?: code)? \\?"(?:\\+x00){2}.{1,5}?\\+x04')
"""A server of HTTP/2 opens with a SETTINGS frame."""
_TLS = re.compile(r'malformed HTTP response \\?"\\+x15\\+x03|HTTP request to an HTTPS server')
_NO_TLS = re.compile(r"HTTP response to HTTPS client|does not look like a TLS handshake")
_HANGS_UP = re.compile(r"\bEOF\b|connection reset|transport connection broken|statuscode: (?:400|415)")
_NEITHER = re.compile(
    r"\btcp\b|redis|sql|postgres|mongo|amqp|kafka|memcache|\b(?:6379|3306|5432|27017|5672)\b"
)
"""The names and numbers of ports that speak neither HTTP nor gRPC."""


def wrong_protocol(container: Container, failing: Failing, evidence: Evidence) -> Fault | None:
    probe, said = failing.probe, failing.said
    if probe.port is None or probe.handler == "exec":
        return None
    if probe.handler == "grpc" and "does not implement the grpc health" in said:
        return _another_handler(probe, "tcpSocket", "has no gRPC health service", is_certain=True)
    is_http, is_tls = probe.handler == "httpGet", value_at(probe.spec, "httpGet.scheme") == "HTTPS"
    if is_http and _HTTP_2.search(said):
        return _another_handler(probe, "grpc", "speaks gRPC", is_certain=True)
    if is_http and not is_tls and _TLS.search(said):
        return _another_scheme(probe, "HTTPS", is_certain=True)
    if is_http and "malformed HTTP" in said:
        return _another_handler(probe, "tcpSocket", "speaks something else", is_certain=True)
    is_unheard = probe.handler == "grpc" and failing.finds_nobody
    if not (is_unheard or (is_http and (_HANGS_UP.search(said) or _NO_TLS.search(said)))):
        return None
    spoken, peer = _protocol_of_port(container, probe, evidence)
    if is_http and spoken == "grpc":
        return _another_handler(probe, "grpc", "speaks gRPC", is_certain=bool(peer))
    if is_http and _NO_TLS.search(said):
        return _another_scheme(probe, "HTTP", is_certain=True)
    if is_http and spoken == "tcp":
        return _another_handler(probe, "tcpSocket", "speaks something else", is_certain=False)
    if is_http:
        return (
            _another_scheme(probe, "HTTPS", is_certain=bool(peer))
            if spoken == "https" and not is_tls
            else None
        )
    # A gRPC probe says the same of a port that is closed as of one that speaks HTTP/1.
    is_open = (peer and passes(peer, container, evidence)) or any(
        each.port == probe.port for each in logged_listeners(container, failing, evidence)
    )
    if spoken in ("http", "https", "tcp") and is_open and not probe.is_hasty:
        fault = _another_handler(probe, "tcpSocket", "does not speak it", is_certain=False)
        return (
            fault._replace(suggested=_with_handler(probe, "httpGet", peer.spec["httpGet"])) if peer else fault
        )
    return None


def _protocol_of_port(container: Container, probe: Probe, evidence: Evidence) -> tuple[str, Probe | None]:
    """What the probe's port speaks, going by another probe of it, or else by how it is named."""
    before = earlier_value(evidence, container, probe.field)
    peers = [*probes_of(container.spec), *probes_of({**container.spec, probe.field: before})]
    for peer in peers:
        if peer.port == probe.port and peer.protocol not in ("", probe.protocol):
            return peer.protocol, peer
    ports = [port for _, number, port in declared_ports(container.spec) if number == probe.port]
    hints = [port.hint for number, port in service_ports(container, evidence) if number == probe.port]
    names = " ".join([*(text_at(port, "name") for port in ports), *hints])
    names += " https" * (probe.port in (443, 8443))
    other = "tcp" if _NEITHER.search(f"{names} {probe.port}") else ""
    return next((each for each in ("grpc", "https", "http") if each in names), other), None


def _another_handler(probe: Probe, handler: str, what: str, *, is_certain: bool) -> Fault:
    spoken = "gRPC" if probe.handler == "grpc" else probe.protocol.upper()
    words = f"speaks {spoken} to port {probe.port}, which {what}"
    suggested = _with_handler(probe, handler, {"port": probe.port})
    return Fault("wrong-protocol", words, probe.field, suggested, "Change how it probes", (), is_certain)


def _with_handler(probe: Probe, handler: str, settings: Json) -> Json:
    return {handler: settings} | {name: each for name, each in probe.spec.items() if name != probe.handler}


def _another_scheme(probe: Probe, scheme: str, *, is_certain: bool) -> Fault:
    words = f"speaks {probe.protocol.upper()} to port {probe.port}, which speaks {scheme}"
    return Fault(
        "wrong-protocol",
        words,
        f"{probe.field}.httpGet.scheme",
        scheme,
        f"Probe with {scheme}",
        (),
        is_certain,
    )
