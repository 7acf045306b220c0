"""A workspace's configuration and URLs, from its Template and its Service."""

from collections.abc import Iterable, Mapping

from swcctl.controllers.workspacestatus.types import NetworkRule
from swcctl.sdk.core import Key, Object, Shape

_ANNOTATIONS = {
    "deploymentName": "cosmo/ws-deployment",
    "serviceName": "cosmo/ws-service",
    "ingressName": "cosmo/ws-ingress",
    "mainServicePortName": "cosmo/ws-service-main-port",
    "urlbase": "cosmo/ws-urlbase",
}
_USER_PREFIX = "cosmo-user-"


class _Port(Shape, frozen=True):
    name: str = ""
    node_port: int = 0


class _Spec(Shape, frozen=True):
    ports: tuple[_Port, ...] = ()


class _Ingress(Shape, frozen=True):
    hostname: str = ""
    ip: str = ""


class _LoadBalancer(Shape, frozen=True):
    ingress: tuple[_Ingress, ...] = ()


class _Status(Shape, frozen=True):
    load_balancer: _LoadBalancer = _LoadBalancer()


class _Service(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def load_balancer(self) -> str:
        first = next(iter(self.status.load_balancer.ingress), _Ingress())
        return first.hostname or (f"[{first.ip}]" if ":" in first.ip else first.ip)

    def node_port(self, name: str) -> int:
        return next((port.node_port for port in self.spec.ports if port.name == name), 0)


def config_of(template: Object) -> dict[str, str]:
    given = template.meta.annotations
    return {field: given[name] for field, name in _ANNOTATIONS.items() if given.get(name)}


def urls_of(
    key: Key, rules: Iterable[NetworkRule], config: Mapping[str, str], services: Iterable[Object]
) -> dict[str, str]:
    def prefixed(name: str) -> str:
        return name if name.startswith(f"{key.name}-") else f"{key.name}-{name}"

    wanted = prefixed(config.get("serviceName", ""))
    matches = [each for each in services if prefixed(each.key.name) == wanted]
    service = matches[-1].read(_Service) if matches else _Service()
    return {rule.port_name: _url(config.get("urlbase", ""), key, rule, service) for rule in rules}


def _url(base: str, key: Key, rule: NetworkRule, service: _Service) -> str:
    namespace = key.namespace
    values = {
        "PORT_NAME": rule.port_name,
        "PORT_NUMBER": str(rule.port_number),
        "NETRULE_GROUP": rule.group or rule.port_name,
        "INSTANCE": key.name,
        "WORKSPACE": key.name,
        "NAMESPACE": namespace,
        "USERID": namespace.removeprefix(_USER_PREFIX) if namespace.startswith(_USER_PREFIX) else "",
        "NODEPORT_NUMBER": str(service.node_port(rule.port_name)),
        "LOAD_BALANCER": service.load_balancer,
    }
    for name, value in values.items():
        base = base.replace("{{" + name + "}}", value or "undefined")
    return base + ("" if rule.http_path.startswith("/") else "/") + rule.http_path
