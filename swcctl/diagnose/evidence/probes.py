"""A container's probes: what each asks for, and how long it waits."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.objects import Json

PURPOSES = ("startup", "liveness", "readiness")
_HANDLERS = ("httpGet", "tcpSocket", "grpc", "exec")
_DEFAULTS = {"initialDelaySeconds": 0, "periodSeconds": 10, "failureThreshold": 3, "timeoutSeconds": 1}
_LARGEST = 100_000


class Probe(NamedTuple):
    purpose: str
    spec: Json
    container: Json
    """The container's spec."""

    @property
    def field(self) -> str:
        return f"{self.purpose}Probe"

    @property
    def handler(self) -> str:
        return next((each for each in _HANDLERS if isinstance(self.spec.get(each), dict)), "")

    @property
    def written_port(self) -> object:
        """A number or a name."""
        return value_at(self.spec, f"{self.handler}.port")

    @property
    def port(self) -> int | None:
        """The port's number. None for an exec probe, and for a name that the container does not declare."""
        return port_number(self.written_port, self.container)

    @property
    def protocol(self) -> str:
        """`http`, `https` or `grpc`. Empty for a TCP or exec probe."""
        if self.handler == "httpGet":
            return "https" if value_at(self.spec, "httpGet.scheme") == "HTTPS" else "http"
        return "grpc" if self.handler == "grpc" else ""

    @property
    def path(self) -> str:
        return (text_at(self.spec, "httpGet.path") or "/") if self.handler == "httpGet" else ""

    def number(self, name: str) -> int:
        value = self.spec.get(name)
        return min(value, _LARGEST) if isinstance(value, int) and value > 0 else _DEFAULTS[name]

    @property
    def allowance(self) -> timedelta:
        """How long after the container's start the probe has given up, at the latest."""
        tries = self.number("periodSeconds") * self.number("failureThreshold")
        return timedelta(seconds=self.number("initialDelaySeconds") + tries)

    @property
    def is_hasty(self) -> bool:
        """Whether the probe gives up sooner than most programs can be sure to start."""
        return self.allowance <= timedelta(seconds=10)


def probes_of(container: Json) -> Iterator[Probe]:
    for purpose in PURPOSES:
        if isinstance(spec := container.get(f"{purpose}Probe"), dict):
            yield Probe(purpose, spec, container)


def port_number(written: object, container: Json) -> int | None:
    """Resolve a port's name as the kubelet does, among that one container's ports."""
    for _, port in mappings_at(container, "ports[]") if isinstance(written, str) else ():
        if port.get("name") == written:
            written = port.get("containerPort")
            break
    return int(str(written)) if str(written).isdecimal() and len(str(written)) < 6 else None
