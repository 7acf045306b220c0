"""Two `swcctl run --leader-elect` processes, each behind its own proxy, and their supervisor."""

import os
import threading
from collections import Counter
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import argv
from tests.support.daemons import Daemon, free_ports
from tests.support.kube import ADMIN, ApiServer
from tests.support.proxy import Proxy
from tests.support.waiting import until

LEASE_SECONDS = 15
PATIENCE = 180
"""Seconds for any recovery. A watch that has long been failing may wait a minute before it tries again."""


def environment() -> dict[str, str]:
    """Without the settings of whoever runs the soak."""
    theirs = ("SWCCTL_", "KUBE", "BAO_", "VAULT_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)}


class Replica:
    def __init__(self, cluster: ApiServer, config: Path, log: Path) -> None:
        self.log = log
        self.proxy = Proxy(cluster.port)
        self.exits: Counter[int] = Counter()
        self.port, probes = free_ports(2)
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{probes}", timeout=2, trust_env=False)
        self._argv = argv(
            *("run", "--leader-elect", "--log-format", "json", "--config", config),
            *("--kubeconfig", cluster.kubeconfig_for(ADMIN, self.proxy.url)),
            *("--listen", f"127.0.0.1:{self.port}", "--metrics-listen", f"127.0.0.1:{probes}"),
        )
        self.daemon = self._start()

    def supervise(self, stop: threading.Event) -> None:
        while not stop.wait(2):
            if (code := self.daemon.process.poll()) is not None:
                self.exits[code] += 1
                self.daemon.stop()
                self.daemon = self._start()

    def close(self) -> None:
        self.daemon.stop()
        self.proxy.close()
        self.http.close()

    def is_ready(self) -> bool:
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def metrics(self) -> dict[str, float]:
        """Each metric, summed over its labels. Empty if the process does not answer."""
        try:
            text = self.http.get("/metrics").text
        except httpx.TransportError:
            return {}
        sums: dict[str, float] = {}
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                sums[sample.name] = sums.get(sample.name, 0) + sample.value
        return sums

    def leads(self) -> bool:
        return bool(self.metrics().get("leader_election_master_status"))

    def _start(self) -> Daemon:
        return Daemon(self._argv, self.log, environment() | {"SWCCTL_LEASE_DURATION": f"{LEASE_SECONDS}s"})


def leader_once_recovered(replicas: list[Replica]) -> Replica:
    """Wait until all are ready and exactly one leads."""

    def sole_leader() -> Replica | None:
        if not all(replica.is_ready() for replica in replicas):
            return None
        leaders = [replica for replica in replicas if replica.leads()]
        return leaders[0] if len(leaders) == 1 else None

    leader: Replica = until(sole_leader, PATIENCE)
    return leader
