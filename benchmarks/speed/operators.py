"""What the comparisons of an example operator with its twin on kopf have in common."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.speed.processes import ROOT, SWCCTL, cpu_seconds, started
from tests.support.kube import ApiServer
from tests.support.waiting import until

COUNT = 1000
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
KOPF = (sys.executable, "-m", "kopf", "run", "--standalone", "-A", "-q")
_MOST_ROUNDS = 2
"""A turn takes half a minute, and its CPU time and memory vary little."""

Json = dict[str, Any]


def turns(folder: Path, rounds: int, *, with_kopf: bool) -> Iterator[tuple[str, ApiServer]]:
    """Each has a new server, since there is no garbage collector to clear up after the last."""
    for turn, who in enumerate(["swcctl", *(["kopf"] if with_kopf else [])] * min(rounds, _MOST_ROUNDS)):
        with ApiServer(folder / str(turn)) as server:
            yield who, server


def start(who: str, example: str, server: ApiServer) -> AbstractContextManager[subprocess.Popen[bytes]]:
    argv = {
        "swcctl": (SWCCTL, "run", "--load", ROOT / f"examples/operators/{example}.py"),
        "kopf": (*KOPF, ROOT / f"benchmarks/speed/peers/{example}_on_kopf.py"),
    }[who]
    env = {
        "KUBECONFIG": str(server.kubeconfig),
        "SWCCTL_EVENTS": "false",
        "PEER_SERVER": server.url,
        "PEER_TOKEN": server.http.headers["Authorization"].removeprefix("Bearer "),
        "PEER_CA_FILE": str(server.ca_file),
    }
    return started(*argv, log=server.folder / f"{who}.log", env=env)


def restart(example: str, server: ApiServer) -> None:
    """Run swcctl until it has found every object ready."""
    with start("swcctl", example, server):
        until(lambda: (server.folder / "swcctl.log").read_text().count(" ready Ready:") >= COUNT)


@contextmanager
def sending(server: ApiServer, method: str, requests: Iterable[tuple[str, Json]]) -> Iterator[None]:
    """Each is a path and a body. They are sent during the block, and all have succeeded after it."""
    headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
    with ThreadPoolExecutor(8) as pool:
        sent = [
            pool.submit(server.http.request, method, path, json=body, headers=headers)
            for path, body in requests
        ]
        yield
    for each in sent:
        each.result().raise_for_status()


def create(server: ApiServer, requests: Iterable[tuple[str, Json]]) -> None:
    with sending(server, "POST", requests):
        pass


def wait_until_all(server: ApiServer, path: str, holds: Callable[[Json], object]) -> None:
    """By a watch, since lists in a loop would take the server's time from the operator."""
    names = set()
    with server.http.stream("GET", path, params={"watch": "true", "timeoutSeconds": 300}) as response:
        for line in response.iter_lines():
            if holds(obj := msgspec.json.decode(line)["object"]):
                names.add(obj["metadata"]["name"])
            if len(names) == COUNT:
                return
    raise AssertionError(f"only {len(names)} of {path} have settled")


def cpu_once_idle(pid: int) -> float:
    """An operator still has its own last writes to hear of."""
    before = -1.0
    while (used := cpu_seconds(pid)) - before > 0.015:
        before = used
        time.sleep(0.5)
    return used


def writes(server: ApiServer, *resources: str) -> int:
    """By the server's own count, failed ones included."""
    lines = re.findall(r"^apiserver_request_total\{(.*)\} (\S+)", server.http.get("/metrics").text, re.M)
    a_write = re.compile(rf'resource="({"|".join(resources)})".*verb="(APPLY|POST|PUT|PATCH|DELETE)"')
    return sum(int(float(count)) for labels, count in lines if a_write.search(labels))
