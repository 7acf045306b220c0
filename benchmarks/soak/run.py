"""The course of a soak: a storm of faults, a long stretch under one leader, and the checks."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

from benchmarks.soak import checks
from benchmarks.soak.churn import Churn
from benchmarks.soak.faults import Faults
from benchmarks.soak.memory import INTERVAL, Sample, judge_memory
from benchmarks.soak.population import Population
from benchmarks.soak.replicas import Replica, leader_once_recovered
from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY
from tests.support.kube import ApiServer
from tests.support.relay import refusing_url, relay_in_thread
from tests.support.vault import Vault

OUTAGE_SHARE = 0.2
"""The API server is once down for this share of the soak's length, on top of it."""
SECONDS_TO_SETTLE = 90

Complaints = dict[str, list[str]]

_CONFIG = """\
origin = "{origin}"
[[handlers]]
kind = "Pds"
name = "main"
app = "swcctl.demo.site:app"
[[openbao]]
address = "{vault}"
token_file = "token"
"""


class Soak:
    def __init__(self, stack: ExitStack, folder: Path, objects: int, seed: int) -> None:
        self._began, self._folder, self._random = time.monotonic(), folder, Random(seed)
        self._cluster = cluster = stack.enter_context(ApiServer(folder / "kubernetes"))
        self._vault = stack.enter_context(Vault(folder / "vault"))
        cluster.install_crds(definitions(all_controllers()).values())
        (folder / "token").write_text(self._vault.token(LEAST_POLICY))
        self._config = folder / "swcctl.toml"
        self._config.write_text(_CONFIG.format(origin=checks.ORIGIN, vault=self._vault.url))

        relays = [stack.enter_context(relay_in_thread(5)) for _ in range(3)]
        relays[0].healthy = False
        dice, dead = Random(seed), stack.enter_context(refusing_url())
        self._population = Population(dice, objects, [relay.url for relay in relays], dead)
        self._churn = Churn(cluster, self._population, dice)
        self._replicas = [
            stack.enter_context(closing(Replica(cluster, self._config, folder / f"replica-{name}.log")))
            for name in "ab"
        ]
        self._faults = Faults(cluster, self._churn, self._replicas)
        self._inflicted: Counter[str] = Counter()
        self._say(f"{objects} objects and {len(self._population.referents)} referents, seed {seed}")

    def run(self, seconds: float) -> Complaints:
        calm, over = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1 + len(self._replicas)) as threads:
            try:
                for replica in self._replicas:
                    threads.submit(replica.supervise, over)
                leader_once_recovered(self._replicas)
                churning = threads.submit(self._churn.run, calm)
                self._storm(seconds / 2, outage=seconds * OUTAGE_SHARE)
                samples = self._stretch(seconds / 2)
                calm.set()
                churning.result()
                return self._judge(samples)
            finally:
                calm.set()
                over.set()

    def _storm(self, seconds: float, outage: float) -> None:
        """Every fault happens at least once, however short the time."""
        faults, end = self._faults, time.monotonic() + seconds + outage
        self._inflict(f"API server down for {outage:.0f} s", lambda _: faults.stop_server(outage))
        while True:
            for name in self._random.sample(list(faults.by_name), len(faults.by_name)):
                if time.monotonic() > end and self._inflicted.keys() >= faults.by_name.keys():
                    return
                self._inflict(name, faults.by_name[name])

    def _inflict(self, name: str, fault: Callable[[Replica], None]) -> None:
        time.sleep(self._random.uniform(2, 6))
        fault(leader_once_recovered(self._replicas))
        ended = time.monotonic()
        time.sleep(0.5)  # Until they notice, the replicas say that they are ready.
        leader_once_recovered(self._replicas)
        self._inflicted[name] += 1
        self._say(f"{name}: both ready and one leading {time.monotonic() - ended:.0f} s later")

    def _stretch(self, seconds: float) -> list[Sample]:
        """It comes last, so that the checks see what one process kept up to date, not a new start's work."""
        leader, samples = leader_once_recovered(self._replicas), []
        self._say(f"{leader.log.stem} now has to lead for {seconds:.0f} s")
        began = cut_at = time.monotonic()
        while (now := time.monotonic()) < began + seconds:
            if now > cut_at + INTERVAL:
                self._faults.cut(leader)
                self._inflicted["links cut"] += 1
                cut_at = now
            if metrics := leader.metrics():
                rss = metrics["process_resident_memory_bytes"]
                reconciles = metrics["controller_runtime_reconcile_total"]
                pid, changes = leader.daemon.process.pid, self._churn.done.total()
                samples.append(
                    Sample(now - began, pid, rss, reconciles, changes, metrics["process_open_fds"])
                )
            time.sleep(1)
        rows = [Sample._fields, *samples]
        (self._folder / "memory.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return samples

    def _judge(self, samples: list[Sample]) -> Complaints:
        self._say(f"faults: {_listed(self._inflicted)}")
        self._say(f"{self._churn.done.total()} changes: {_listed(self._churn.done)}")
        figures, memory = judge_memory(samples)
        self._say(f"memory: {figures}")
        found = _once_settled(self._compare)
        checks.delete_children(self._cluster)
        held = _once_settled(lambda: {"deletion": checks.undeleted_children(self._cluster)})
        return found | held | {"memory": memory, "crashes": checks.crashes(self._replicas)}

    def _compare(self) -> Complaints:
        stored, fresh = checks.stored_and_fresh(self._cluster, self._config, self._folder / "final.json")
        found = {
            "statuses": checks.wrong_statuses(stored, fresh),
            "finalizers": checks.wrong_finalizers(stored, fresh),
            "roles": checks.wrong_roles(stored, self._vault),
            "routes": checks.wrong_routes(stored, self._population.paths, self._replicas),
        }
        self._say(f"compared {len(stored)} objects: {sum(map(len, found.values()))} differences")
        return found

    def _say(self, words: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        print(f"{minutes:2}:{seconds:02} {words}", flush=True)


def _once_settled(check: Callable[[], Complaints]) -> Complaints:
    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while any((found := check()).values()) and time.monotonic() < deadline:
        time.sleep(5)
    return found


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.most_common())
