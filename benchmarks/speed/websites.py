"""The Website operator on swcctl and on kopf, taking turns at 1,000 Websites."""

from functools import partial
from pathlib import Path

from benchmarks.speed import operators
from benchmarks.speed.figures import Figures
from benchmarks.speed.operators import COUNT, DEPLOYMENTS, Json
from benchmarks.speed.processes import peak_mib
from examples.operators import website
from swcctl.runtime.crds import definitions
from tests.support.kube import ApiServer

_WEBSITES = "/apis/example.com/v1/namespaces/default/websites"
_ROLLED_OUT = {
    "observedGeneration": 1,
    **dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1),
}
_CPU, _MEMORY = "1,000 Websites from cold to ready, CPU", "1,000 Websites, peak memory"
_WRITES, _SETTLED = "1,000 Websites, writes", "1,000 Websites, writes once settled and at a restart"


def compare(folder: Path, figures: Figures, rounds: int, *, with_kopf: bool) -> None:
    for who, server in operators.turns(folder / "websites", rounds, with_kopf=with_kopf):
        _take_a_turn(server, who, figures)
    figures.show(_CPU, "s")
    if with_kopf:
        figures.ratio(_CPU, "swcctl", "kopf", most=0.4)
    figures.show(_MEMORY, "MiB")
    figures.show(_WRITES)
    figures.exactly(_SETTLED, 0)


def _take_a_turn(server: ApiServer, who: str, figures: Figures) -> None:
    writes = partial(operators.writes, server, "websites", "deployments", "services")
    server.install_crds(definitions([website.reconcile]).values())
    operators.create(server, ((_WEBSITES, _website(number)) for number in range(COUNT)))
    before = writes()
    with operators.start(who, "website", server) as process:
        operators.wait_until_all(server, _WEBSITES, partial(_has_reason, "Waiting"))
        rollouts = ((f"{DEPLOYMENTS}/site-{n}/status", {"status": _ROLLED_OUT}) for n in range(COUNT))
        with operators.sending(server, "PATCH", rollouts):
            operators.wait_until_all(server, _WEBSITES, partial(_has_reason, "Ready"))
        settled = writes()
        figures.add(_CPU, who, operators.cpu_once_idle(process.pid))
        figures.add(_MEMORY, who, peak_mib(process.pid))
        figures.add(_WRITES, who, settled - before - COUNT)
    if who == "swcctl":
        operators.restart("website", server)
        figures.add(_SETTLED, who, writes() - settled)


def _website(number: int) -> Json:
    spec = {"image": "nginx", "expose": number % 2 == 0}
    return {
        "apiVersion": "example.com/v1",
        "kind": "Website",
        "metadata": {"name": f"site-{number}"},
        "spec": spec,
    }


def _has_reason(reason: str, site: Json) -> bool:
    return any(each["reason"] == reason for each in site.get("status", {}).get("conditions", ()))
