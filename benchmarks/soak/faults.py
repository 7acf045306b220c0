"""What is done to the leader, its links and the API server. Each returns when the fault is over."""

import signal
import time
from collections.abc import Callable

from benchmarks.soak.churn import Churn
from benchmarks.soak.replicas import LEASE_SECONDS, PATIENCE, Replica
from swcctl.registry import known_kinds
from tests.support.kube import ApiServer
from tests.support.kube_admin import path_of
from tests.support.waiting import until


class Faults:
    def __init__(self, cluster: ApiServer, churn: Churn, replicas: list[Replica]) -> None:
        self._cluster, self._churn, self._replicas = cluster, churn, replicas
        self._served = [kind for kind in known_kinds() if self._serves(path_of(kind))]
        self.by_name: dict[str, Callable[[Replica], None]] = {
            "SIGKILL": lambda leader: self._end(leader, signal.SIGKILL),
            "SIGTERM": lambda leader: self._end(leader, signal.SIGTERM),
            "SIGSTOP past the Lease": self._suspend,
            "links cut": self.cut,
            "links frozen": self._freeze,
            "API server restart": lambda _: self.stop_server(0),
        }

    def cut(self, _: Replica) -> None:
        for replica in self._replicas:
            replica.proxy.cut()

    def stop_server(self, seconds: float) -> None:
        with self._churn.paused:
            self._cluster.stop()
            time.sleep(seconds)
            self._cluster.start()
            until(lambda: all(self._serves(path_of(kind)) for kind in self._served), PATIENCE)

    def _serves(self, path: str) -> bool:
        return bool(self._cluster.http.get(path, params={"limit": 1}).is_success)

    def _end(self, leader: Replica, number: signal.Signals) -> None:
        process = leader.daemon.process
        process.send_signal(number)
        process.wait(PATIENCE)

    def _suspend(self, leader: Replica) -> None:
        process = leader.daemon.process
        process.send_signal(signal.SIGSTOP)
        self._await_successor(leader)
        process.send_signal(signal.SIGCONT)
        process.wait(PATIENCE)

    def _freeze(self, leader: Replica) -> None:
        leader.proxy.freeze(new_too=True)
        self._await_successor(leader)
        leader.proxy.restore()

    def _await_successor(self, leader: Replica) -> None:
        time.sleep(LEASE_SECONDS)
        until(lambda: any(other.leads() for other in self._replicas if other is not leader), PATIENCE)
