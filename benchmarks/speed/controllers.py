"""The three controllers, taking turns at the same work."""

import subprocess
import time
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from benchmarks.speed import operators
from benchmarks.speed.arena import Arena
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, cpu_seconds, metric, peak_mib, started
from tests.support.daemons import free_ports
from tests.support.waiting import until

GO, KOPF, OURS = "controller-runtime", "kopf", "swcctl"
_PEERS = Path(__file__).with_name("peers")


def start(who: str, arena: Arena, *flags: object) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """Each peer words its message differently, so it finds every status of the one before to be wrong."""
    message = f"the relay is not observed by {who:20}"
    argv = {
        OURS: lambda: [SWCCTL, "run", "--controller", "relaystatus", "--relay-source", "none", *flags],
        GO: lambda: [_go_peer(arena.folder), "-message", message],
        KOPF: lambda: [*operators.KOPF, _PEERS / "on_kopf.py"],
    }[who]()
    env = {"KUBECONFIG": str(arena.kubeconfig), "PEER_MESSAGE": message, "SWCCTL_EVENTS": "false"}
    return started(*argv, log=arena.folder / f"{who}.log", env=env)


def from_cold(arena: Arena, figures: Figures, rounds: int, contestants: list[str]) -> None:
    wall, cpu, writes = "2,000 from cold, wall", "2,000 from cold, CPU", "2,000 from cold, status writes"
    memory = "2,000 from cold, peak memory"
    for who in contestants * rounds:
        running = start(who, arena)
        arena.fill(2000)
        before = arena.status_writes()
        with arena.settling() as settled:
            began = time.perf_counter()
            with running as process:
                arena.await_statuses(settled, 2000)
                figures.add(wall, who, time.perf_counter() - began)
                figures.add(cpu, who, cpu_seconds(process.pid))
                figures.add(memory, who, peak_mib(process.pid))
                operators.cpu_once_idle(process.pid)
                figures.add(writes, who, arena.status_writes() - before)
    for what, unit, targets in (
        (wall, "s", {GO: 1.05, KOPF: 0.5}),
        (cpu, "s", {GO: 2.0, KOPF: 0.5}),
        (memory, "MiB", {}),
    ):
        figures.show(what, unit)
        for peer in filter(contestants.__contains__, targets):
            figures.ratio(what, OURS, peer, most=targets[peer])
    figures.exactly(writes, 2000)


def at_ten_thousand(arena: Arena, figures: Figures) -> None:
    """One round is enough, since nothing here is timed."""
    memory, restart = "Peak memory, writing 10,000 statuses", "Writes at a restart on 10,000 settled"
    arena.fill(10_000)
    for who in (GO, OURS):
        with arena.settling() as settled, start(who, arena) as process:
            arena.await_statuses(settled, 10_000)
            figures.add(memory, who, peak_mib(process.pid))
    figures.add(restart, OURS, _writes_at_restart(arena))
    figures.show(memory, "MiB", most=98)
    figures.exactly(restart, 0)


def settle(arena: Arena, count: int) -> None:
    arena.fill(count)
    with arena.settling() as settled, start(OURS, arena):
        arena.await_statuses(settled, count)


def _writes_at_restart(arena: Arena) -> int:
    (port,), before = free_ports(1), arena.status_writes()
    with start(OURS, arena, "--metrics-listen", port) as process:
        until(lambda: metric(port, "controller_runtime_reconcile_total") >= 10_000)
        operators.cpu_once_idle(process.pid)
    return arena.status_writes() - before


@cache
def _go_peer(folder: Path) -> Path:
    subprocess.run(["go", "build", "-o", folder / "peer", "."], cwd=_PEERS / GO, check=True)
    return folder / "peer"
