"""Commands that exit."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.speed.arena import Arena, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import ROOT, SWCCTL, measured, timed
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.support import apps
from tests.support.bodies import manifest, observation, relay, relay_status
from tests.support.tools import find_tool

_AUDIENCE = "api://a?actx=c"
_LIBRARIES = (
    "from swcctl.cli.start_up import spare_needless_work; spare_needless_work(is_brief=True); "
    "import asyncio, httpcore, httpx, msgspec, rich.console, typer, yaml, anyio._backends._asyncio"
)
_GROWTH = 10


def starting_up(figures: Figures, rounds: int) -> None:
    script = ROOT / "completions" / "swcctl.bash"
    completing = f"source {script}; COMP_LINE='swcctl ex' COMP_POINT=9 _swcctl; echo $COMPREPLY"
    turns = {
        "`import typer`": ((sys.executable, "-c", "import typer"), ""),
        "`--help`": ((SWCCTL, "--help"), "explain"),
        "completion": (("bash", "-c", completing), "explain"),
    }
    for who, (argv, expected) in [*turns.items()] * (5 * rounds):
        figures.add("Start-up", who, 1000 * timed(*argv, expecting=expected))
    figures.show("Start-up", "ms")
    for ours in ("`--help`", "completion"):
        figures.ratio("Start-up", ours, "`import typer`", most=2.5)


def beside_kubectl(
    what: str,
    arena: Arena,
    figures: Figures,
    rounds: int,
    name: str,
    *flags: str,
    cause: str,
    ours: Sequence[str] = (),
) -> None:
    """`explain` of one object. Two bare interpreters show how much of its time is not swcctl's to save."""
    turns: dict[str, Sequence[object]] = {
        "swcctl": (SWCCTL, "explain", name, *flags, *ours),
        "kubectl": (find_tool("kubectl"), "get", name, *flags, "-o", "json"),
        "Python alone": (sys.executable, "-c", "pass"),
        "with the libraries": (sys.executable, "-c", _LIBRARIES),
    }
    answers = {"swcctl": cause, "kubectl": '"status"'}
    for who, answer in answers.items():
        timed(*turns[who], env=arena.variables, expecting=answer)  # kubectl fills its cache.
    for who in [*turns] * (5 * rounds):
        figures.add(what, who, 1000 * timed(*turns[who], env=arena.variables, expecting=answers.get(who, "")))
    figures.show(what, "ms")
    figures.ratio(what, "swcctl", "kubectl", most=4)


def looking(small: Arena, arena: Arena, figures: Figures, rounds: int) -> None:
    """On two servers, with 1,000 settled RelayStatuses and with 10,000."""
    name, unobserved = f"relaystatus/{name_of(50)}", ("--relay-source", "none")
    beside_kubectl(
        "`explain` of a RelayStatus", arena, figures, rounds, name, cause="is not observed", ours=unobserved
    )
    for _ in range(rounds):
        for who, program in (("swcctl", SWCCTL), ("kubectl", find_tool("kubectl"))):
            took = timed(program, "get", "relaystatuses", env=arena.variables, expecting=name_of(9999))
            figures.add("`get` of 10,000", who, took)
    figures.show("`get` of 10,000", "s")
    figures.ratio("`get` of 10,000", "swcctl", "kubectl", most=1.2)
    argv = (SWCCTL, "reconcile-once", "--controller", "relaystatus", *unobserved, "--fail-on", "never")
    runs = {1000: Run(argv, small.variables), 10_000: Run(argv, arena.variables)}
    growing("`reconcile-once`", arena.folder, figures, rounds, runs, lambda count: f"{count} objects")


class Run(NamedTuple):
    argv: Sequence[object]
    variables: dict[str, str] | None = None


def growing(
    what: str,
    folder: Path,
    figures: Figures,
    rounds: int,
    runs: dict[int, Run],
    expecting: Callable[[int], str],
) -> None:
    """One command on some objects, and on ten times as many.

    `expecting` is what it must print of that many.
    """
    wall, memory, output = f"{what}, time", f"{what}, peak memory", folder / "output"
    for count in [*runs] * rounds:
        cost = measured(
            *runs[count].argv, output=output, env=runs[count].variables, expecting=expecting(count)
        )
        figures.add(wall, f"{count:,}", cost.seconds)
        figures.add(memory, f"{count:,}", cost.peak_mib)
    for row, unit in ((wall, "s"), (memory, "MiB")):
        figures.show(row, unit)
        figures.ratio(row, f"{max(runs):,}", f"{min(runs):,}", most=_GROWTH)


def on_files(folder: Path, figures: Figures, rounds: int) -> None:
    runs = {}
    for count in (5000, 50_000):
        path = folder / f"{count}.yaml"
        with path.open("w") as file:
            bodies = (body for number in range(count // 20) for body in _tenant(number))
            yaml.dump_all(bodies, file, Dumper=yaml.CSafeDumper)
        runs[count] = Run([SWCCTL, "reconcile-once", "--offline", "-f", path])
    growing("`reconcile-once -f`", folder, figures, rounds, runs, lambda count: f": {count // 4} ready;")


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
