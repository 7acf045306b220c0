"""One small question of a cluster: `explain` of a broken Deployment, and completing its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.arena import Arena
from benchmarks.speed.commands import beside_kubectl
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, timed
from benchmarks.speed.workloads import create_workloads
from swcctl.model.times import format_time, utc_now
from tests.support.backends import Kubelet
from tests.support.control_plane import NODE, POD
from tests.support.kube import ADMIN, ApiServer
from tests.support.kube_admin import path_of
from tests.support.proxy import Proxy
from tests.support.tools import find_tool

_NAMESPACE, _APP = "team-0", "app-9"
_LAST_WORDS = "panic: assignment to entry in nil map"
_DEPLOYMENT = (f"deployment/{_APP}", "-n", _NAMESPACE)
_ROUND_TRIP = 0.05


def asking(folder: Path, figures: Figures, rounds: int) -> None:
    with _cluster(folder) as (server, pod):
        arena = Arena(server, server.folder)
        what = "`explain` of a broken Deployment, with its logs"
        beside_kubectl(what, arena, figures, rounds, *_DEPLOYMENT, cause=_LAST_WORDS)
        _from_afar(arena, pod, figures, rounds)
        _completing(arena, figures, rounds)


def _from_afar(arena: Arena, pod: str, figures: Figures, rounds: int) -> None:
    what, kubectl = "The same over a link with 50 ms of delay", find_tool("kubectl")
    turns = {
        "swcctl": {(SWCCTL, "explain", *_DEPLOYMENT): _LAST_WORDS},
        "kubectl": {
            (kubectl, "describe", *_DEPLOYMENT): "ProgressDeadlineExceeded",
            (kubectl, "describe", f"pod/{pod}", "-n", _NAMESPACE): "CrashLoopBackOff",
            (kubectl, "logs", pod, "-n", _NAMESPACE): _LAST_WORDS,
        },
    }
    with Proxy(arena.server.port) as link:
        variables = arena.variables | {"KUBECONFIG": str(arena.server.kubeconfig_for(ADMIN, link.url))}
        timed(kubectl, "get", *_DEPLOYMENT, env=variables, expecting=_APP)  # It has a cache for each address.
        link.delay = link.handshake = _ROUND_TRIP
        for who in [*turns] * (3 * rounds):
            took = sum(
                timed(*argv, env=variables, expecting=expecting) for argv, expecting in turns[who].items()
            )
            figures.add(what, who, 1000 * took)
    figures.show(what, "ms")
    figures.ratio(what, "swcctl", "kubectl", most=1)


def _completing(arena: Arena, figures: Figures, rounds: int) -> None:
    """What each one's completion script runs."""
    what, typed = "Completing an object's name", ("-n", _NAMESPACE, "deployment/app-")
    turns = {
        "swcctl": (SWCCTL, "__complete", "objects", "explain", *typed),
        "kubectl": (find_tool("kubectl"), "__complete", "describe", *typed),
    }
    for who in [*turns] * (5 * rounds):
        figures.add(what, who, 1000 * timed(*turns[who], env=arena.variables, expecting=f"deployment/{_APP}"))
    figures.show(what, "ms")
    figures.ratio(what, "swcctl", "kubectl", most=2)


@contextmanager
def _cluster(folder: Path) -> Iterator[tuple[ApiServer, str]]:
    """With 25 apps in a namespace, and the name of one of the three Pods that crash."""
    with ApiServer(folder / "questions") as server, Kubelet(server) as kubelet:
        create_workloads(server, 200)
        log = "".join(f"loaded module {number}\n" for number in range(50)) + f"{_LAST_WORDS}\n"
        kubelet.logs["app"] = kubelet.previous_logs["app"] = log.encode()
        reachable = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
        }
        pods = server.list(POD, f"app.kubernetes.io/name={_APP}")
        for pod in pods:
            url = f"{path_of(NODE, pod['spec']['nodeName'])}/status"
            headers = {"Content-Type": "application/merge-patch+json"}
            server.http.patch(url, json={"status": reachable}, headers=headers).raise_for_status()
            about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
            event = {"metadata": {"name": about["name"]}, "involvedObject": about, "type": "Warning"}
            event |= {"reason": "BackOff", "message": "Back-off restarting failed container app"}
            event |= {"lastTimestamp": format_time(utc_now())}
            server.http.post(f"/api/v1/namespaces/{_NAMESPACE}/events", json=event).raise_for_status()
        yield server, pods[0]["metadata"]["name"]
