"""Commands that exit."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from benchmarks.speed.arena import Arena, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import ROOT, SWCCTL, environment, timed
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.support import apps
from tests.support.bodies import manifest, observation, relay, relay_status
from tests.support.tools import find_tool

_AUDIENCE = "api://a?actx=c"
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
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
        bodies = (body for number in range(count // 20) for body in _tenant(number))
        with (folder / f"{label}.yaml").open("w") as file:
            yaml.dump_all(bodies, file, Dumper=yaml.CSafeDumper)
    for label in [*sizes] * rounds:
        argv = [SWCCTL, "reconcile-once", "--offline", "-f", f"{folder / label}.yaml"]
        began = time.perf_counter()
        said = subprocess.check_output([sys.executable, "-c", _MEASURED, *argv], env=environment(), text=True)
        figures.add(wall, label, time.perf_counter() - began)
        *_, summary, kib = said.splitlines()
        assert f": {sizes[label] // 4} ready;" in summary, summary
        figures.add(memory, label, int(kib) / 1024)
    for what, unit in ((wall, "s"), (memory, "MiB")):
        figures.show(what, unit)
        figures.ratio(what, "50,000", "5,000", most=12)


def _tenant(number: int) -> Iterator[dict[str, Any]]:
    """Twenty objects: one for each controller, and all that makes those five ready.

    Every tenant shares `root` and a namespace, so work that grows with the neighbours would show.
    """
    name, url = f"t{number}", f"http://t{number}.test"
    yield from (relay(name, url), relay_status(name, name), observation("relay", url, f"relay-{name}"))
    yield from (apps.child(name, {"networkRef": {"name": name}}), apps.child_workspace(name))
    yield apps.network(name) | {"metadata": {"name": name}}
    for kind in ("Bidder", "Pds", "Plc", "Requester", "SshServer"):
        yield apps.component(kind, workspace=f"root:{name}:app")
    yield manifest(EXPOSURE, name, {"serviceRef": name, "mode": "local", "path": f"/{name}"})
    yield manifest(SERVICE, name, {"targetRef": {"kind": "Pds", "name": name}, "protocol": "http"})
    yield observation("handler", f"root/Pds/{name}/http", f"handler-{name}", servedBy="an app")
    yield manifest(
        GRANT, name, {"computeVMRef": {"name": name}, "entity": f"guest-{name}", "api": "a", "actx": "c"}
    )
    role = f"guest-{name}-{sha256(_AUDIENCE.encode()).hexdigest()[:16]}"
    stored = {"clientId": _AUDIENCE, "template": json.dumps({"computevm": name, "api": "a", "actx": "c"})}
    yield observation("openbao", f"root/{role}", f"role-{name}", role=stored, policyRoles=[role])
    yield apps.cosmo_workspace(name, [{"portName": "http"}], template={"name": name})
    yield apps.template() | {"metadata": apps.template()["metadata"] | {"name": name}}
    yield from (apps.pod(name, name), apps.service(f"{name}-web", name))


def _cluster(arena: Arena) -> dict[str, str]:
    return {"KUBECONFIG": str(arena.kubeconfig), "KUBECACHEDIR": str(arena.folder / "kubectl-cache")}
