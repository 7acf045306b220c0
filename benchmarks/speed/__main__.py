"""Runs the benchmarks and prints their table. Exits 1 if a target is missed."""

import argparse
import compileall
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import (
    commands,
    controllers,
    dashboards,
    outages,
    questions,
    reloaders,
    shards,
    streams,
    triage,
    websites,
)
from benchmarks.speed.arena import Arena
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import ROOT
from tests.support.kube import ApiServer

_ON_ONE_CLUSTER = ("cold", "fan-out", "relay", "large", "look", "dashboard")
PARTS = (
    "start-up",
    "files",
    "dumps",
    "triage",
    "outages",
    "routes",
    "websites",
    "reloaders",
    "shards",
    *_ON_ONE_CLUSTER,
)
_NEEDS = {
    "go": {"cold", "large"},
    "jq": {"dumps"},
    "wrk": {"routes"},
    "kcp": {"shards"},
    "kcp-front-proxy": {"shards"},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-kopf", action="store_true", help="it takes most of the time")
    options = parser.parse_args()
    parts, rounds, figures = set(options.only), options.rounds, Figures()
    for program, needing in _NEEDS.items():
        if parts & needing and not shutil.which(program):
            lack = f"{', '.join(sorted(parts & needing))}: needs {program} on PATH"
            if options.only is not PARTS:
                parser.error(lack)
            print(f"left out {lack}")
            parts -= needing
    contestants = [controllers.OURS, controllers.GO, *([] if options.without_kopf else [controllers.KOPF])]
    for package in ("swcctl", "controllers"):
        compileall.compile_dir(ROOT / package, quiet=1)  # As installing a wheel does.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "start-up" in parts:
            commands.starting_up(figures, rounds)
            questions.asking(folder, figures, rounds)
        if "files" in parts:
            commands.on_files(folder, figures, rounds)
        if "dumps" in parts:
            triage.on_dumps(folder, figures, rounds)
        if "triage" in parts:
            triage.on_a_cluster(folder, figures, rounds)
        if "outages" in parts:
            outages.in_outages(folder, figures, rounds)
        if "shards" in parts:
            shards.splitting(folder, figures, rounds)
        if "routes" in parts:
            streams.serving(folder, figures, rounds)
        if "websites" in parts:
            websites.compare(folder, figures, rounds, with_kopf=not options.without_kopf)
        if "reloaders" in parts:
            reloaders.compare(folder, figures, rounds, with_kopf=not options.without_kopf)
        if parts & set(_ON_ONE_CLUSTER):
            with ApiServer(folder / "server") as server:
                _on_a_cluster(Arena(server, folder), parts, figures, rounds, contestants)
    print(f"\n{figures.table()}")
    sys.exit(1 if figures.missed else 0)


def _on_a_cluster(
    arena: Arena, parts: set[str], figures: Figures, rounds: int, contestants: list[str]
) -> None:
    if "cold" in parts:
        controllers.from_cold(arena, figures, rounds, contestants)
    if "fan-out" in parts:
        streams.fan_out(arena, figures, rounds)
    if "relay" in parts:
        streams.following(arena, figures, rounds)
    if "large" in parts:
        controllers.at_ten_thousand(arena, figures)
    elif parts & {"look", "dashboard"}:
        controllers.settle(arena, 10_000)
    if "look" in parts:
        with ApiServer(arena.folder / "small") as server:
            small = Arena(server, server.folder)
            controllers.settle(small, 1000)
            commands.looking(small, arena, figures, rounds)
    if "dashboard" in parts:
        dashboards.watching(arena, figures, rounds)


main()
