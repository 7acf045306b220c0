"""`triage` on everyday workloads, a tenth of which are broken."""

from pathlib import Path

from benchmarks.speed.arena import Arena
from benchmarks.speed.commands import Run, growing
from benchmarks.speed.dumps import OBJECTS_PER_APP, fault_of, objects, write_dump
from benchmarks.speed.figures import Figures
from benchmarks.speed.interfaces import at_ten_times
from benchmarks.speed.processes import SWCCTL, measured
from benchmarks.speed.workloads import create_workloads
from tests.support.kube import ApiServer
from tests.support.tools import find_tool

_KINDS = "configmaps,services,deployments,replicasets,pods,nodes"


def on_a_cluster(folder: Path, figures: Figures, rounds: int) -> None:
    with ApiServer(folder / "few") as few, ApiServer(folder / "many") as many:
        arenas = {1000: Arena(few, few.folder), 10_000: Arena(many, many.folder)}
        for count, arena in arenas.items():
            create_workloads(arena.server, count)
        _beside_a_dump(arenas[10_000], figures, rounds)
        runs = {count: Run([SWCCTL, "triage"], arena.variables) for count, arena in arenas.items()}
        growing("`triage`", folder, figures, rounds, runs, _causes_on_a_cluster)
        _collecting(arenas[10_000], figures)
        at_ten_times({f"{count:,}": arena for count, arena in arenas.items()}, figures, rounds)


def on_dumps(folder: Path, figures: Figures, rounds: int) -> None:
    for suffix, its_rounds in (("yaml", max(rounds // 3, 1)), ("json", rounds)):  # YAML is slow, and steady.
        runs = {}
        for count in (2000, 20_000):
            write_dump(path := folder / f"dump-{count}.{suffix}", objects(count))
            runs[count] = Run([SWCCTL, "triage", "-f", path])
        growing(f"`triage -f` of {suffix.upper()}", folder, figures, its_rounds, runs, _causes)
    _beside_jq(folder / "dump-20000.json", figures, rounds)


def _beside_jq(dump: Path, figures: Figures, rounds: int) -> None:
    what, output = "`triage -f` of 20,000 as JSON, CPU", dump.with_name("output")
    turns = {
        "swcctl": ((SWCCTL, "triage", "-f", dump), _causes(20_000)),
        "jq": (("jq", ".items | length", dump), "20000"),
    }
    for who, (argv, expected) in [*turns.items()] * rounds:
        figures.add(what, who, measured(*argv, output=output, expecting=expected).cpu_seconds)
    figures.show(what, "s")
    figures.ratio(what, "swcctl", "jq", most=1.5)


def _collecting(arena: Arena, figures: Figures) -> None:
    """Once, since kubectl takes most of a minute to ask for every container's log."""
    wall, cpu, output = "`collect` of 10,000, time", "`collect` of 10,000, CPU", arena.folder / "output"
    turns = {
        "swcctl": ((SWCCTL, "collect", arena.folder / "collected.tar.gz"), "Saved 11"),
        "kubectl": ((find_tool("kubectl"), "cluster-info", "dump", "-A"), "app-1249"),
    }
    for who, (argv, expected) in turns.items():
        cost = measured(*argv, output=output, env=arena.variables, expecting=expected)
        figures.add(wall, who, cost.seconds)
        figures.add(cpu, who, cost.cpu_seconds)
    figures.show(wall, "s")
    figures.ratio(wall, "swcctl", "kubectl", most=0.5)
    figures.show(cpu, "s")


def _beside_a_dump(arena: Arena, figures: Figures, rounds: int) -> None:
    """swcctl lists every other kind too."""
    wall, memory = "`triage` of 10,000, time", "`triage` of 10,000, peak memory"
    turns = {
        "swcctl": ((SWCCTL, "triage"), _causes_on_a_cluster(10_000)),
        "kubectl": ((find_tool("kubectl"), "get", _KINDS, "-A", "-o", "json"), "app-1249"),
    }
    for who, (argv, expected) in [*turns.items()] * rounds:
        cost = measured(*argv, output=arena.folder / "output", env=arena.variables, expecting=expected)
        figures.add(wall, who, cost.seconds)
        figures.add(memory, who, cost.peak_mib)
    for what, unit, most in ((wall, "s", 0.25), (memory, "MiB", 1)):
        figures.show(what, unit)
        figures.ratio(what, "swcctl", "kubectl", most=most)


def _causes(count: int) -> str:
    return f"{sum(bool(fault_of(app)) for app in range(count // OBJECTS_PER_APP))} root causes "


def _causes_on_a_cluster(count: int) -> str:
    """The server taints each new Node, and no controller lifts that. So all that wait are one cause."""
    faults = (fault_of(app) for app in range(count // OBJECTS_PER_APP))
    return f"{sum(bool(each) and each != 'unschedulable' for each in faults) + 1} root causes "
