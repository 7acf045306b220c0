"""What a replica for each kcp shard holds, beside one process for both."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.speed.arena import STATUSES, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, metric, peak_mib, started
from tests.support.bodies import relay, relay_status
from tests.support.daemons import free_ports
from tests.support.kcp import PROVIDER, TEAM
from tests.support.kube_admin import Admin
from tests.support.sharded_kcp import BETA, FAR, ShardedKcp, required

_EACH = 3000
_SCOPES = {"both": (), "root": ("--shard", "root"), BETA: ("--shard", BETA)}
_MEMORY = f"Memory that {2 * _EACH:,} objects on two shards add"


def splitting(folder: Path, figures: Figures, rounds: int) -> None:
    (folder / "kcp").mkdir()
    with closing(ShardedKcp(folder / "kcp", required("kcp", "kcp-front-proxy"))) as kcp:
        kcp.start()
        kcp.furnish()
        peak = partial(_peak_after, kcp.kubeconfig(PROVIDER), folder / "shards.log")
        for path in (TEAM, FAR):
            kcp.at(path).apply(relay(), relay_status("first"))
        empty = {who: peak(1 if flags else 2, flags) for who, flags in _SCOPES.items()}
        for path in (TEAM, FAR):
            _fill(kcp.at(path))
        peak(2 * _EACH, ())  # It writes the statuses.
        for who in [*_SCOPES] * rounds:
            figures.add(_MEMORY, who, peak(_EACH if _SCOPES[who] else 2 * _EACH, _SCOPES[who]) - empty[who])
    figures.show(_MEMORY, "MiB")
    for shard in ("root", BETA):
        figures.ratio(_MEMORY, shard, "both", most=0.6)


def _fill(workspace: Admin) -> None:
    bodies = (relay_status(name_of(number)) for number in range(_EACH - 1))
    with ThreadPoolExecutor(8) as pool:
        for response in pool.map(lambda body: workspace.http.post(STATUSES, json=body), bodies):
            response.raise_for_status()


def _peak_after(kubeconfig: Path, log: Path, reconciles: int, flags: tuple[str, ...]) -> float:
    (port,) = free_ports(1)
    argv = [SWCCTL, "run", "--controller", "relaystatus", "--relay-source", "none", "--metrics-listen", port]
    with started(
        *argv, *flags, log=log, env={"KUBECONFIG": str(kubeconfig), "SWCCTL_EVENTS": "false"}
    ) as run:
        while run.poll() is None and metric(port, "controller_runtime_reconcile_total") < reconciles:
            time.sleep(0.3)
        return peak_mib(run.pid)
