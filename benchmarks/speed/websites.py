"""The Website operator on swcctl and on kopf, taking turns at 1,000 Websites."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import ROOT, SWCCTL, cpu_seconds, peak_mib, started
from examples.operators import website
from swcctl.runtime.crds import definitions
from tests.support.kube import ApiServer

COUNT = 1000
_WEBSITES = "/apis/example.com/v1/namespaces/default/websites"
_DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
_ROLLED_OUT = {
    "observedGeneration": 1,
    **dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1),
}
_CPU, _MEMORY = "1,000 Websites from cold to ready, CPU", "1,000 Websites, peak memory"
_WRITES, _SETTLED = "1,000 Websites, writes", "1,000 Websites, writes once settled and at a restart"


def compare(folder: Path, figures: Figures, rounds: int, *, with_kopf: bool) -> None:
    """Each turn has a new server, since there is no garbage collector to clear up after the last."""
    for turn, who in enumerate(["swcctl", *(["kopf"] if with_kopf else [])] * rounds):
        with ApiServer(folder / f"websites-{turn}") as server:
            server.install_crds(definitions([website.reconcile]).values())
            _take_a_turn(server, who, figures)
    figures.show(_CPU, "s")
    if with_kopf:
        figures.ratio(_CPU, "swcctl", "kopf", most=0.5)
    figures.show(_MEMORY, "MiB")
    figures.show(_WRITES)
    figures.exactly(_SETTLED, 0)


def _take_a_turn(server: ApiServer, who: str, figures: Figures) -> None:
    names, http = [f"site-{number}" for number in range(COUNT)], server.http
    merge = {"Content-Type": "application/merge-patch+json"}
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda number: http.post(_WEBSITES, json=_website(number)).raise_for_status(), range(COUNT)
            )
        )
        before = _writes(server)
        with _start(who, server) as process:
            _wait_until_all_are(server, "Waiting")
            rolled_out = {"json": {"status": _ROLLED_OUT}, "headers": merge}
            list(
                pool.map(
                    lambda name: http.patch(f"{_DEPLOYMENTS}/{name}/status", **rolled_out).raise_for_status(),
                    names,
                )
            )
            _wait_until_all_are(server, "Ready")
            time.sleep(1)
            figures.add(_CPU, who, cpu_seconds(process.pid))
            figures.add(_MEMORY, who, peak_mib(process.pid))
            figures.add(_WRITES, who, (settled := _writes(server)) - before - COUNT)
            time.sleep(3)
    if who == "swcctl":
        with _start(who, server):
            while (server.folder / "swcctl.log").read_text().count(" ready Ready:") < COUNT:
                time.sleep(0.5)
        figures.add(_SETTLED, who, _writes(server) - settled)


def _website(number: int) -> dict[str, Any]:
    spec = {"image": "nginx", "expose": number % 2 == 0}
    return {
        "apiVersion": "example.com/v1",
        "kind": "Website",
        "metadata": {"name": f"site-{number}"},
        "spec": spec,
    }


def _start(who: str, server: ApiServer) -> AbstractContextManager[subprocess.Popen[bytes]]:
    kopf = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--standalone",
        "-A",
        "-q",
        ROOT / "benchmarks/speed/peers/website_on_kopf.py",
    ]
    argv = kopf if who == "kopf" else [SWCCTL, "run", "--load", website.__file__]
    token = server.http.headers["Authorization"].removeprefix("Bearer ")
    env = {
        "KUBECONFIG": str(server.kubeconfig),
        "SWCCTL_EVENTS": "false",
        "PEER_SERVER": server.url,
        "PEER_TOKEN": token,
        "PEER_CA_FILE": str(server.ca_file),
    }
    return started(*argv, log=server.folder / f"{who}.log", env=env)


def _wait_until_all_are(server: ApiServer, reason: str) -> None:
    deadline = time.monotonic() + 300
    while server.http.get(_WEBSITES).text.count(f'"reason":"{reason}"') < COUNT:
        assert time.monotonic() < deadline, f"not all are {reason}"
        time.sleep(1)


def _writes(server: ApiServer) -> int:
    """By the server's own count, failed ones included."""
    lines = re.findall(r"^apiserver_request_total\{(.*)\} (\S+)", server.http.get("/metrics").text, re.M)
    is_a_write = re.compile(
        r'resource="(websites|deployments|services)".*verb="(APPLY|POST|PUT|PATCH|DELETE)"'
    ).search
    return sum(int(float(count)) for labels, count in lines if is_a_write(labels))
