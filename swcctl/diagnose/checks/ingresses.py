"""An Ingress that has no address because its controller's own Service has none."""

import re
from collections.abc import Iterator, Sequence

from swcctl.diagnose.check import Leads, check
from swcctl.diagnose.evidence.backends import SERVICE, backends
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.settings import settings_of
from swcctl.diagnose.evidence.suspects import Suspect, remembered
from swcctl.diagnose.findings import Follow
from swcctl.diagnose.links.link import text_at
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Object

_PUBLISHES = re.compile(r"publish(?:ed)?[-_]?service", re.IGNORECASE)
"""The setting that has a controller copy a Service's address to its Ingresses."""


@check(on=built_in("Ingress"))
def its_controller_has_no_address(ingress: Suspect, evidence: Evidence) -> Leads:
    if ingress.verdict.reason != "NoAddress":
        return
    if services := _published(evidence, Key(SERVICE, "", ingress.key.workspace, ""), class_of(ingress.obj)):
        yield Follow(services, "its controller's Service")


def class_of(ingress: Object) -> str:
    annotated = ingress.meta.annotations.get("kubernetes.io/ingress.class", "")
    return text_at(ingress.body(), "spec.ingressClassName") or annotated


@remembered
def _published(evidence: Evidence, place: Key, ingress_class: str) -> Sequence[Object]:
    balancers = evidence.lookup(SERVICE, place, _by_type, "LoadBalancer", everywhere=True)
    lacking = (each for each in balancers if evidence.health(each).reason == "NoAddress")
    return [each for each in lacking if _is_published(evidence, each, ingress_class)]


def _is_published(evidence: Evidence, service: Object, ingress_class: str) -> bool:
    """Whether the Pods behind it publish its address, and their settings name the class, if there is one."""
    settings = [
        f"{setting.name}={setting.text}"
        for backend in backends(evidence, service)
        for path, container in backend.containers()
        for setting in settings_of(evidence, backend, path, container)
    ]
    publishes = any(_PUBLISHES.search(each) and each.endswith(f"/{service.key.name}") for each in settings)
    return publishes and any(ingress_class in each for each in settings)


def _by_type(service: Object) -> Iterator[str]:
    yield text_at(service.body(), "spec.type")
