"""The addresses that a container is given, each with the Service that it names."""

import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from swcctl.diagnose.evidence.addresses import Address, address_of, addresses_in
from swcctl.diagnose.evidence.backends import SERVICE, ServicePort, front_of, ports_of, read_front
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import recent_rollout
from swcctl.diagnose.evidence.leftovers import order_of_making
from swcctl.diagnose.evidence.settings import Setting, Template
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.links.link import mappings_at
from swcctl.diagnose.spelling import Names, are_numbered
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key, is_dns_label
from swcctl.model.masking import masked, names_a_credential
from swcctl.model.objects import Object
from swcctl.runtime.reads import Result

_NAMES_A_HOST = re.compile(r"(?i)(.*?)[_.-]?(host(?:name)?|addr(?:ess)?|server|endpoint|ur[li])s?")
_IS_NOT_CALLED = re.compile(
    r"(?i)image|version|origin|cors|allowed|no_proxy|issuer|audience|advertise|listen|bind|public|external"
    r"|redirect|callback"
)
_MAY_HOLD_ONE = re.compile(r":[/\d]|[= ]")
_PUBLIC_DOMAINS = ("com", "org", "net", "io", "gov", "edu", "co", "ai", "cn", "de", "uk", "internal", "local")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "none", "null", "enabled", "disabled")
_NAMESPACE = built_in("Namespace")
_TYPO_RATIO = 0.85
_ANYONES_PORTS = (80, 443, 8080)
_MOST = 200


class Call(NamedTuple):
    address: Address
    key: Key | None = None
    """The key of the Service that the host names or would name. None for a host outside the cluster."""
    service: Object | None = None
    member: str = ""
    """The Pod of a headless Service."""
    setting: Setting | None = None
    port_setting: Setting | None = None
    """The setting that gives the port, if it is not the one that gives the host."""

    @property
    def is_by_name(self) -> bool:
        """Whether the call needs the cluster's DNS."""
        return not self.address.is_ip and (self.service is not None or ".svc." in f"{self.address.host}.")


def calls_in(evidence: Evidence, caller: Template, settings: Sequence[Setting]) -> list[Call]:
    calls, ports = [], None
    for setting in settings:
        named = _NAMES_A_HOST.fullmatch(setting.name)
        for address in _addresses(setting.name, setting.text):
            port = None
            # Beside a bare URL, a bare PORT is the one that it listens on.
            if named and not address.written_port and (named[1].strip("-") or not address.protocol):
                ports = ports or {_letters(each.name): each for each in settings if _is_a_port(each.text)}
                port = ports.get(f"{_letters(named[1])}port")
            whole = address._replace(written_port=int(port.text)) if port else address
            calls.append(call_to(evidence, caller, whole)._replace(setting=setting, port_setting=port))
    return calls[:_MOST]


def call_to(evidence: Evidence, caller: Template, address: Address) -> Call:
    own = caller.obj.key
    aliases = (each.get("hostnames") for _, each in mappings_at(caller.spec, "hostAliases[]"))
    if address.is_local or any(isinstance(names, list) and address.host in names for names in aliases):
        return Call(address)
    if address.is_ip:
        service = next(iter(evidence.lookup(SERVICE, own, by_cluster_ip, address.host)), None)
        return Call(address, service.key if service else None, service)
    readings = [
        (Key(SERVICE, name, own.workspace, namespace), member)
        for member, name, namespace in _readings(address.host, own.namespace)
    ]
    for key, member in readings:
        if (service := evidence.get(key)) and (not member or front_of(evidence, service).ip == "None"):
            return Call(address, key, service, member)
    is_inside = readings and ("." not in address.host or ".svc." in f"{address.host}.")
    return Call(address, readings[0][0] if is_inside else None)


def port_of(evidence: Evidence, call: Call) -> ServicePort | None:
    """The Service port that the call uses."""
    ports = front_of(evidence, call.service).ports if call.service else ()
    if call.address.port is None:
        return ports[0] if len(ports) == 1 else None
    fitting = [each for each in ports if each.number == call.address.port]
    return min(fitting, key=lambda each: each.protocol != "TCP", default=None)


def meant_by(
    evidence: Evidence, caller: Template, call: Call, others: Sequence[Call], *, is_unknown: bool
) -> Object | None:
    """The Service that an address which names none was probably meant for. It has the port, and no other
    setting of the container names it. `is_unknown` is that DNS has said there is no such name."""
    port = call.address.port
    for service in _like_it(evidence, caller, call, is_unknown):
        front = front_of(evidence, service)
        has_the_port = port is None or any(each.number == port for each in front.ports)
        is_called = any(each.service and each.key == service.key for each in others)
        if has_the_port and not is_called and not caller.is_selected_by(service, front.selector):
            return service
    return None


def called_before(evidence: Evidence, caller: Template, call: Call) -> Object | None:
    """The Service that the setting named until a rollout of the last hour."""
    setting, made = call.setting, caller.obj
    if not (call.key and setting and setting.holder is made):
        return None
    if made.key.kind.name == "Deployment":
        made = max(evidence.children(made), key=order_of_making, default=made)
    rollout = recent_rollout(evidence, made, None) if made.key.kind.name in ("Pod", "ReplicaSet") else None
    earlier = (
        call_to(evidence, caller, address).service
        for each in (rollout.differences if rollout else ())
        if isinstance(each.before, str) and each.after == setting.text
        for address in _addresses(setting.name, each.before)
    )
    return next(filter(None, earlier), None)


def _like_it(evidence: Evidence, caller: Template, call: Call, is_unknown: bool) -> Iterator[Object]:
    own, address = caller.obj.key, call.address
    named = _NAMES_A_HOST.fullmatch(call.setting.name) if call.setting else None
    of_its_setting = evidence.lookup(SERVICE, own, _by_letters, _letters(named[1])) if named else ()
    if address.is_ip or address.is_local:
        if address.port and not (address.is_local and _may_be_served_there(caller, address)):
            yield from of_its_setting
            yield from _alone_on_its_port(evidence, own, call) if address.is_local else ()
    elif call.key:
        yield from evidence.lookup(SERVICE, own, _by_letters, _letters(call.key.name))
        yield from filter(None, map(evidence.get, _typos(evidence, place_of(call.key), call.key.name)))
        yield from of_its_setting
        yield from _longer_or_shorter(evidence, call.key, address.port)
        yield from _alone_on_its_port(evidence, call.key, call)
    elif address.host.endswith(".cluster.local") or any(
        is_unknown or _lacks_it(evidence, Key(SERVICE, name, own.workspace, there), own.namespace)
        for _, name, there in _readings(address.host, own.namespace)[1:]
    ):
        # `db.prod` may name a namespace that has no such Service, and `db.example.com` does not.
        yield from evidence.lookup(SERVICE, own, _by_letters, _letters(address.host.partition(".")[0]))


def _lacks_it(evidence: Evidence, service: Key, home: str) -> bool:
    """Whether the Service is absent from what is really a namespace, or a typo of the caller's.

    The second label of a host may also be a private domain, as in `grafana.lan`.
    """
    there = service.namespace
    return is_absent(evidence, service) and bool(
        sorted(there) == sorted(home)
        or SequenceMatcher(None, there, home).ratio() >= _TYPO_RATIO
        or there == "default"
        or evidence.get(Key(_NAMESPACE, there, service.workspace))
        or evidence.list(SERVICE, service)
    )


def is_absent(evidence: Evidence, service: Key) -> bool:
    """Whether the Service is known not to exist.

    A dump without Services, or a refused read, does not show that.
    """
    return evidence.read(service).result is Result.MISSING and evidence.knows(SERVICE, service)


def _may_be_served_there(caller: Template, address: Address) -> bool:
    """Whether a local address may be valid: one to listen on, or one that a sidecar or the Node proxies."""
    lasting = [
        each
        for path, each in caller.containers()
        if "initContainers" not in path or each.get("restartPolicy") == "Always"
    ]
    is_its_own = address.host == "0.0.0.0" or any(each.number == address.port for each in ports_of(caller))
    return is_its_own or len(lasting) > 1 or bool(caller.spec.get("hostNetwork"))


def _longer_or_shorter(evidence: Evidence, key: Key, port: int | None) -> Sequence[Object]:
    """Services whose name extends or shortens this one, as with `redis` and `redis-master`.

    They must have the same port, and it must not be a generic one.
    """
    there = evidence.lookup(SERVICE, key, by_port, port) if port and port not in _ANYONES_PORTS else ()
    found = [
        each
        for each in there[:_MOST]
        if each.key.name.startswith(f"{key.name}-") or key.name.startswith(f"{each.key.name}-")
    ]
    return sorted(found, key=lambda each: (front_of(evidence, each).ip == "None", each.key.name))


def _alone_on_its_port(evidence: Evidence, beside: Key, call: Call) -> Sequence[Object]:
    """The only Service with that port, if a word of its name stands in the host or in the setting's name."""
    port = call.address.port
    there = evidence.lookup(SERVICE, beside, by_port, port) if port and port not in _ANYONES_PORTS else ()
    said = f"{call.key.name if call.key else ''} {call.setting.name if call.setting else ''}"
    words = set(re.findall(r"[a-z]{4,}", said.lower())) - {"service", "server"}
    return there if len(there) == 1 and not words.isdisjoint(there[0].key.name.split("-")) else ()


def namesake(evidence: Evidence, key: Key) -> Object | None:
    """The one Service of that name in any other namespace."""
    found = evidence.lookup(SERVICE, key, _by_letters, _letters(key.name), everywhere=True)
    return found[0] if len(found) == 1 and found[0].key.namespace != key.namespace else None


def by_port(service: Object) -> list[int]:
    return [each.number for each in read_front(service).ports]


def by_cluster_ip(service: Object) -> list[str]:
    return [read_front(service).ip]


@lru_cache(maxsize=4096)
def _addresses(name: str, text: str) -> Sequence[Address]:
    if not text or _IS_NOT_CALLED.search(name):
        return ()
    if not _MAY_HOLD_ONE.search(text):
        is_a_host = (
            _NAMES_A_HOST.fullmatch(name) and not names_a_credential(name) and text.lower() not in _SWITCHES
        )
        return list(filter(None, map(address_of, text.split(",")))) if is_a_host else ()
    if names_a_credential(name) and not re.search(r"(?i)dsn", name):
        return ()
    # Masked first, so that no part of a password is taken for a host.
    found = addresses_in(text)
    return addresses_in(masked(text)) if found and ("@" in text or "=" in text) else found


def _readings(host: str, namespace: str) -> list[tuple[str, str, str]]:
    """What a host may be, as a Pod, a Service and a namespace, in the order of the Pod's search path."""
    before, is_qualified, _ = f"{host}.".partition(".svc.")
    labels = (before if is_qualified else host).split(".")
    if not all(is_dns_label(each.replace("_", "-")) for each in labels):
        return []
    match labels:
        case [name] if not is_qualified:
            return [("", name, namespace)]
        case [*_, last] if not is_qualified and last in _PUBLIC_DOMAINS:
            return []
        case [name, there]:
            return [("", name, there)] if is_qualified else [(name, there, namespace), ("", name, there)]
        case [member, name, there]:
            return [(member, name, there)]
    return []


def _typos(evidence: Evidence, place: Key, name: str) -> Iterator[Key]:
    """The Services of which this name may be a typo. Names that differ only by a number do not count."""
    close = _names(evidence, place).closest(name, at_least=0.6) or ""
    is_swapped = sorted(close) == sorted(name)
    is_one_off = len(name) > 3 and SequenceMatcher(None, name, close).ratio() >= 1 - 1 / len(name)
    is_close = is_swapped or is_one_off or SequenceMatcher(None, name, close).ratio() >= _TYPO_RATIO
    if close and is_close and not are_numbered(close, name):
        yield Key(SERVICE, close, place.workspace, place.namespace)
    # As `api-svc` for `api`.
    if stem := re.fullmatch(r"(.+?)-?(?:svc|service|server|v\d+|old|new)", name):
        yield Key(SERVICE, stem[1], place.workspace, place.namespace)


@remembered
def _names(evidence: Evidence, place: Key) -> Names:
    return Names(each.key.name for each in evidence.list(SERVICE, place))


def place_of(key: Key) -> Key:
    """A nameless key for the kind and namespace, under which results are shared by all such objects."""
    return Key(key.kind, "", key.workspace, key.namespace)


def _is_a_port(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 6


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _by_letters(service: Object) -> list[Hashable]:
    return [_letters(service.key.name)]
