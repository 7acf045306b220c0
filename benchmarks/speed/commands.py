"""Commands that exit."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.speed.arena import Arena, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import ROOT, SWCCTL, environment, timed
from controllers.exposurelocal.types import EXPOSURE, SERVICE
from controllers.guestidentitygrant.types import GRANT
from tests.support import apps
from tests.support.bodies import manifest, relay, relay_status
from tests.support.tools import find_tool

EXPLAIN = "`explain` of a RelayStatus"


def starting_up(figures: Figures, rounds: int) -> None:
    script = ROOT / "completions" / "swcctl.bash"
    completing = f"source {script}; COMP_LINE='swcctl ex' COMP_POINT=9 _swcctl; [[ $COMPREPLY == explain ]]"
    for _ in range(5 * rounds):
        figures.add("Start-up", "`import typer`", 1000 * timed(sys.executable, "-c", "import typer"))
        figures.add("Start-up", "`--help`", 1000 * timed(SWCCTL, "--help"))
        figures.add("Start-up", "completion", 1000 * timed("bash", "-c", completing))
    figures.show("Start-up", "ms")
    for ours in ("`--help`", "completion"):
        figures.ratio("Start-up", ours, "`import typer`", most=2.5)


def looking(small: Arena, arena: Arena, figures: Figures, rounds: int) -> None:
    """On two servers, with 100 objects and with 10,000."""
    name = f"relaystatus/{name_of(50)}"
    explain, get = (SWCCTL, "explain", name, "--relay-source", "none"), (find_tool("kubectl"), "get", name)
    turns = (("among 100", explain, small), ("among 10,000", explain, arena), ("`kubectl get`", get, arena))
    for who, argv, where in turns * (3 * rounds):
        figures.add(EXPLAIN, who, 1000 * timed(*argv, env=_cluster(where)))
    figures.show(EXPLAIN, "ms")
    figures.ratio(EXPLAIN, "among 10,000", "among 100", most=1.1)
    figures.ratio(EXPLAIN, "among 10,000", "`kubectl get`", most=10)
    for _ in range(2 * rounds):
        for who, program in (("swcctl", SWCCTL), ("kubectl", find_tool("kubectl"))):
            figures.add("`get` of 10,000", who, timed(program, "get", "relaystatuses", env=_cluster(arena)))
    figures.show("`get` of 10,000", "s")
    figures.ratio("`get` of 10,000", "swcctl", "kubectl", most=1.2)


def on_files(folder: Path, figures: Figures, rounds: int) -> None:
    wall, memory = "`reconcile-once -f`, time", "`reconcile-once -f`, peak memory"
    sizes = {"5,000": 5000, "50,000": 50_000}
    for label, count in sizes.items():
        bodies = (body for number in range(count // 10) for body in _tenant(number))
        (folder / f"{label}.yaml").write_text(yaml.dump_all(bodies, Dumper=yaml.CSafeDumper))
    for label in [*sizes] * rounds:
        argv, began = (
            [SWCCTL, "reconcile-once", "--offline", "-f", f"{folder / label}.yaml"],
            time.perf_counter(),
        )
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, env=environment())
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        figures.add(wall, label, time.perf_counter() - began)
        figures.add(memory, label, used.ru_maxrss / 1024)
    for what, unit in ((wall, "s"), (memory, "MiB")):
        figures.show(what, unit)
        figures.ratio(what, "50,000", "5,000", most=12)


def _tenant(number: int) -> Iterator[dict[str, Any]]:
    """Ten objects in a workspace of their own: one for each controller, and what they read."""
    here = {"workspace": f"root:t{number}"}
    yield from (relay(**here), relay_status(**here), apps.child(**here), apps.network(**here))
    yield apps.child_workspace(**here)
    yield manifest(EXPOSURE, "web", {"serviceRef": "web", "mode": "local", "path": f"/t{number}"}, **here)
    yield manifest(SERVICE, "web", {"targetRef": {"kind": "Pds", "name": "a"}, "protocol": "http"}, **here)
    grant = {"computeVMRef": {"name": "vm"}, "entity": "guest-vm", "api": "a", "actx": "c"}
    yield manifest(GRANT, "vm", grant, **here)
    for body in (apps.cosmo_workspace(), apps.template()):
        body["metadata"].setdefault("annotations", {})["kcp.io/path"] = here["workspace"]
        yield body


def _cluster(arena: Arena) -> dict[str, str]:
    return {"KUBECONFIG": str(arena.kubeconfig), "KUBECACHEDIR": str(arena.folder / "kubectl-cache")}
