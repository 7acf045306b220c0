"""The API server that all contestants share: filling it, watching it, and counting its writes."""

import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from tests.support.bodies import relay, relay_status
from tests.support.kube import ApiServer
from tests.support.kube_admin import path_of

RELAYS = 20
STATUSES = path_of(RELAY_STATUS)


class _Condition(msgspec.Struct, rename="camel"):
    message: str = ""
    observed_generation: int = 0


class _Status(msgspec.Struct):
    conditions: list[_Condition] = []


class _Meta(msgspec.Struct):
    name: str = ""
    generation: int = 0


class _Object(msgspec.Struct):
    metadata: _Meta
    status: _Status = msgspec.field(default_factory=_Status)


class _Event(msgspec.Struct):
    object: _Object


def name_of(number: int) -> str:
    return f"r{number:05}"


class Arena:
    def __init__(self, server: ApiServer, folder: Path) -> None:
        self.server, self.folder, self.kubeconfig = server, folder, server.kubeconfig
        self.variables = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(folder / "kubectl-cache")}
        server.install_crds(definitions(all_controllers()).values())
        server.apply(*(relay(f"relay-{number}") for number in range(RELAYS)))

    def fill(self, count: int) -> None:
        """Exactly this many RelayStatuses, all new."""
        self.replace(relay_status(name_of(number), f"relay-{number % RELAYS}") for number in range(count))

    def replace(self, bodies: Iterable[dict[str, Any]]) -> None:
        http = self.server.http
        while http.get(STATUSES, params={"limit": 1}).json()["items"]:
            http.delete(STATUSES, params={"limit": 2000})
        with ThreadPoolExecutor(8) as pool:
            for response in pool.map(lambda body: http.post(STATUSES, json=body), bodies):
                response.raise_for_status()

    def status_writes(self) -> int:
        """By the server's own count, failed ones included."""
        lines = re.findall(
            r"^apiserver_request_total\{(.*)\} (\S+)", self.server.http.get("/metrics").text, re.M
        )
        ours = 'resource="relaystatuses"', 'subresource="status"'
        return sum(int(float(count)) for labels, count in lines if all(each in labels for each in ours))

    @contextmanager
    def settling(self) -> Iterator[Iterator[str]]:
        """From now on, the name of each object as its status comes to describe its generation."""
        version = self.server.http.get(STATUSES, params={"limit": 1}).json()["metadata"]["resourceVersion"]
        params = {"watch": "true", "resourceVersion": version}
        with self.server.http.stream("GET", STATUSES, params=params) as response:
            objects = (msgspec.json.decode(line, type=_Event).object for line in response.iter_lines())
            yield (
                obj.metadata.name
                for obj in objects
                if any(each.observed_generation == obj.metadata.generation for each in obj.status.conditions)
            )

    def await_statuses(self, settled: Iterator[str], count: int) -> None:
        names: set[str] = set()
        while len(names) < count:
            names.add(next(settled))

    def change_specs(self, settled: Iterator[str], count: int) -> list[float]:
        """Milliseconds from sending each change to seeing its status, one change at a time."""
        took = []
        for number in range(count):
            name, began = name_of(number), time.perf_counter()
            self.server.patch(RELAY_STATUS, name, {"spec": {"relayRef": {"name": f"moved-{time.time_ns()}"}}})
            while next(settled) != name:
                pass
            took.append(1000 * (time.perf_counter() - began))
            time.sleep(0.01)
        return took
