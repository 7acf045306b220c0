"""Following relays, and serving Exposures."""

import re
import subprocess
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

import yaml

from benchmarks.speed.arena import Arena, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, cpu_seconds, metric, started
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.socialweb import RELAY
from tests.support.bodies import manifest, relay, relay_status
from tests.support.daemons import free_ports
from tests.support.relay import relay_in_thread
from tests.support.waiting import until

_RECONCILES = "controller_runtime_reconcile_total"
_CURSOR = "swcctl_relay_cursor"
_APP = "benchmarks.speed.peers.bare_app:app"
_WINDOW = 2


def fan_out(arena: Arena, figures: Figures, rounds: int) -> None:
    woken, streams = (
        "Reconciles for one Relay's change, 1,000 naming it and 200 not",
        "Streams for 1,000 naming one Relay",
    )
    with relay_in_thread(rate=5) as server:
        arena.server.apply(relay("shared", server.url))
        arena.replace(relay_status(name_of(n), "shared" if n < 1000 else "") for n in range(1200))
        (port,) = free_ports(1)
        with _running(arena, port):
            until(lambda: metric(port, _CURSOR))
            for _ in range(rounds):
                before = _when_quiet(port)
                arena.server.patch(RELAY, "shared", {"metadata": {"labels": {"round": str(time.time_ns())}}})
                figures.add(woken, "swcctl", _when_quiet(port) - before)
                figures.add(streams, "swcctl", len(server._subscribers))
    figures.exactly(streams, 1)
    figures.exactly(woken, 1000)


def following(arena: Arena, figures: Figures, rounds: int) -> None:
    rate, paced_rate = "Frames for each CPU second, unpaced", "Frames a second, paced at 20,000"
    latency = "Spec change to status meanwhile, median of 200"
    for paced in (0, 20_000) * rounds:
        relay_port, port = free_ports(2)
        hose = [sys.executable, "-m", "benchmarks.speed.peers.firehose", relay_port, paced]
        with started(*hose, log=arena.folder / "firehose.log"):
            follower = relay_status("follower", f"http://127.0.0.1:{relay_port}")
            others = (relay_status(name_of(number), "") for number in range(200 if paced else 0))
            arena.replace([follower, *others])
            with _running(arena, port) as process:
                until(lambda port=port: metric(port, _CURSOR))
                _when_quiet(port)
                first, used, began = metric(port, _CURSOR), cpu_seconds(process.pid), time.perf_counter()
                if paced:
                    with arena.settling() as settled:
                        figures.add(latency, "swcctl", median(arena.change_specs(settled, 200)))
                    figures.add(
                        paced_rate, "swcctl", (metric(port, _CURSOR) - first) / (time.perf_counter() - began)
                    )
                else:
                    time.sleep(_WINDOW)
                    figures.add(
                        rate, "swcctl", (metric(port, _CURSOR) - first) / (cpu_seconds(process.pid) - used)
                    )
    figures.hold(rate, least=20_000)
    figures.hold(paced_rate, least=19_500)
    figures.hold(latency, "ms", most=50)


def serving(folder: Path, figures: Figures, rounds: int) -> None:
    what, (ours, bare) = "Requests a second, 10,000 routes", free_ports(2)
    routes = [
        manifest(EXPOSURE, f"e{n}", {"serviceRef": "s", "mode": "local", "path": f"/p/{n}"})
        for n in range(10_000)
    ]
    service = manifest(SERVICE, "s", {"targetRef": {"kind": "Pds", "name": "a"}, "protocol": "http"})
    (folder / "routes.yaml").write_text(yaml.dump_all([service, *routes], Dumper=yaml.CSafeDumper))
    settings = folder / "routes.toml"
    settings.write_text(
        f'origin = "http://127.0.0.1:{ours}"\nhandlers = [{{kind = "Pds", name = "a", app = "{_APP}"}}]'
    )
    uvicorn = [sys.executable, "-m", "uvicorn", _APP, "--port", bare, "--lifespan", "off", "--no-access-log"]
    log = folder / "routes.log"
    with (
        started(SWCCTL, "run", "-f", folder / "routes.yaml", "--config", settings, log=log),
        started(*uvicorn, "--no-proxy-headers", "--no-server-header", log=folder / "uvicorn.log"),
    ):
        until(lambda: log.read_text().count(" ready Ready") == 10_000)
        for who, port in (("swcctl", ours), ("bare uvicorn", bare)) * (4 * rounds):
            load = ["wrk", "-t1", "-c32", "-d1s", f"http://127.0.0.1:{port}/p/7777/a/b"]
            said = subprocess.run(load, capture_output=True, text=True, check=True).stdout
            assert "Non-2xx" not in said, said
            figures.add(what, who, float(re.findall(r"Requests/sec:\s+(\S+)", said)[0]))
    figures.show(what)
    figures.ratio(what, "swcctl", "bare uvicorn", least=0.85)


def _running(arena: Arena, port: int) -> AbstractContextManager[subprocess.Popen[bytes]]:
    flags = ["--controller", "relaystatus", "--relay-refresh", "1h", "--metrics-listen", port]
    return started(SWCCTL, "run", "--kubeconfig", arena.kubeconfig, *flags, log=arena.folder / "swcctl.log")


def _when_quiet(port: int) -> float:
    """The count of reconciles, once it has stood still for a while."""
    counts = [-1.0, metric(port, _RECONCILES)]
    while counts[-1] != counts[-2]:
        time.sleep(1)
        counts.append(metric(port, _RECONCILES))
    return counts[-1]
