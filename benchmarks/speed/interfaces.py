"""The other ways to a diagnosis, each beside itself on a cluster with ten times the objects."""

import asyncio
import json
import statistics
import subprocess
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

from benchmarks.speed.arena import Arena
from benchmarks.speed.dashboards import Terminal, variables_of_a_terminal
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, cpu_seconds, environment, started, timed

Arenas = Mapping[str, Arena]
"""By their number of objects, the smaller first."""

_GROWTH = 10
_CALLS = {
    "triage": ({}, "root causes"),
    "explain": ({"object": "deployment/app-19", "namespace": "team-0"}, "ImagePullBackOff"),
}
_STILL = 2.0
"""Seconds without work that end one of a watch's triages. It rests for at least three."""
_KEYS_AFTER = 40


def at_ten_times(arenas: Arenas, figures: Figures, rounds: int) -> None:
    for size, arena in arenas.items():
        asyncio.run(_calling(arena, size, figures, rounds))
    for tool in _CALLS:
        _show(figures, f"A warm `mcp` call of {tool}", "ms", arenas)
    _fixing(arenas, figures, rounds)
    _idling(arenas, figures)
    _in_the_dashboard(arenas, figures, rounds)


def _show(figures: Figures, what: str, unit: str, arenas: Arenas) -> None:
    few, many = arenas
    figures.show(what, unit)
    figures.ratio(what, many, few, most=_GROWTH)


async def _calling(arena: Arena, size: str, figures: Figures, rounds: int) -> None:
    server = StdioServerParameters(command=SWCCTL, args=["mcp"], env=environment(arena.variables))
    async with Client(server) as client:
        for tool, (arguments, expected) in _CALLS.items():
            await client.call_tool(tool, arguments)
            for _ in range(rounds):
                began = time.perf_counter()
                result = await client.call_tool(tool, arguments)
                figures.add(f"A warm `mcp` call of {tool}", size, 1000 * (time.perf_counter() - began))
                assert expected in str(result.content), result.content


def _fixing(arenas: Arenas, figures: Figures, rounds: int) -> None:
    what, argv = "`fix --dry-run`", (SWCCTL, "fix", "--dry-run", "deployment/app-19", "-n", "team-0")
    for size in [*arenas] * rounds:
        figures.add(what, size, 1000 * timed(*argv, env=arenas[size].variables, expecting="would accept it"))
    _show(figures, what, "ms", arenas)


def _idling(arenas: Arenas, figures: Figures) -> None:
    """Once, and both at a time, since nearly all of it is waiting."""
    cpu, share = (
        "`triage --watch` when idle, CPU for each triage",
        "`triage --watch` when idle, share of a core",
    )
    with ThreadPoolExecutor() as pool:
        for size, (used, took) in zip(arenas, pool.map(_one_cycle, arenas.values()), strict=True):
            figures.add(cpu, size, used)
            figures.add(share, size, 100 * used / took)
    _show(figures, cpu, "s", arenas)
    _show(figures, share, "%", arenas)


def _one_cycle(arena: Arena) -> tuple[float, float]:
    """CPU seconds and seconds, from the end of a watch's first triage to the end of its second."""
    log = arena.folder / "watch.log"
    with started(SWCCTL, "triage", "--watch", log=log, env=arena.variables) as process:
        first = _end_of_work(process.pid, after=0)
        second = _end_of_work(process.pid, after=first[0])
    assert "began" in log.read_text() and "ended" not in log.read_text(), log.read_text()
    return second[0] - first[0], second[1] - first[1]


def _end_of_work(pid: int, after: float) -> tuple[float, float]:
    """The CPU time and the moment at which a process, having used more than `after`, comes to rest."""
    used, moment = after, time.monotonic()
    while used < after + 0.05 or time.monotonic() < moment + _STILL:
        time.sleep(0.05)
        if (now := cpu_seconds(pid)) > used:
            used, moment = now, time.monotonic()
    return used, moment


def _in_the_dashboard(arenas: Arenas, figures: Figures, rounds: int) -> None:
    rows, (_, many) = "The dashboard's triage view, time to its rows", arenas
    keys, slowest = (
        f"Key to redraw during and after its triage of {many}, median",
        "Key to redraw then, slowest",
    )
    first, second = _first_affected(arenas[many])
    for size in [*arenas] * rounds:
        argv, began = [SWCCTL, "tui", "--readonly", "triage"], time.perf_counter()
        terminal = Terminal(argv, variables_of_a_terminal(arenas[size]))
        try:
            terminal.await_text("Next check in")
            figures.add(rows, size, time.perf_counter() - began)
            if size == many:
                took = _press_keys(terminal, first, second)
                figures.add(keys, "swcctl", statistics.median(took))
                figures.add(slowest, "swcctl", max(took))
        finally:
            terminal.close()
    _show(figures, rows, "s", arenas)
    figures.show(keys, "ms")
    figures.hold(slowest, "ms", most=100)


def _first_affected(arena: Arena) -> list[str]:
    """For each of the first two causes, words that stand only in its description."""
    said = subprocess.check_output([SWCCTL, "triage", "-o", "json"], env=environment(arena.variables))
    return [f"deployment/{cause['affected'][0]['name']}," for cause in json.loads(said)["causes"][:2]]


def _press_keys(terminal: Terminal, first: str, second: str) -> list[float]:
    """Milliseconds from each key until the other cause is described, through a whole triage and after it."""
    took, deadline = list[float](), time.monotonic() + 120

    def down_and_up() -> None:
        for key, words in (("j", second), ("k", first)):
            terminal.drain(0.03)
            began = time.perf_counter()
            terminal.press(key)
            terminal.await_text(words)
            took.append(1000 * (time.perf_counter() - began))

    terminal.press("\x12")
    for state in ("Checking: ", "Next check in"):
        terminal.drawn.clear()
        while state.encode() not in terminal.drawn:
            assert time.monotonic() < deadline, f"the dashboard did not say {state!r}"
            down_and_up()
    for _ in range(_KEYS_AFTER // 2):
        down_and_up()
    return took
