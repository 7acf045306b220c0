"""swcctl's dashboard and k9s, each on a real terminal."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.speed.arena import STATUSES, Arena, name_of
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import SWCCTL, environment, peak_mib, started
from tests.support.tools import find_tool
from tests.support.waiting import until

_KEYS = 200


class Terminal:
    def __init__(self, argv: list[str], env: dict[str, str]) -> None:
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv], stdin=theirs, stdout=theirs, stderr=theirs, env=environment(env)
        )
        os.close(theirs)
        self.drawn = bytearray()

    def press(self, key: str) -> None:
        os.write(self._ours, key.encode())

    def await_text(self, words: str) -> None:
        drawn, deadline = b"", time.monotonic() + 120
        while words.encode() not in drawn:
            assert select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0], drawn[-2000:]
            drawn = drawn[-200:] + self._read()

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0]:
            self._read()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def _read(self) -> bytes:
        self.drawn += (chunk := os.read(self._ours, 1 << 16))
        return chunk


def variables_of_a_terminal(arena: Arena) -> dict[str, str]:
    home = arena.folder / "home"
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text("k9s: {skipLatestRevCheck: true, ui: {splashless: true}}")
    places = {"KUBECONFIG": str(arena.kubeconfig), "K9S_CONFIG_DIR": str(home), "HOME": str(home)}
    return places | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}


def watching(arena: Arena, figures: Figures, rounds: int) -> None:
    """On 10,000 objects that have statuses."""
    rows, memory = "Dashboard on 10,000, time to first rows", "Dashboard on 10,000, peak memory"
    keys, slowest = "Key to redraw at 100 changes a second, median of 200", "Key to redraw, slowest"
    whole, rate = "Dashboard on 10,000, time to all rows", "Changes a second meanwhile"
    env = variables_of_a_terminal(arena)
    programs = {
        "swcctl": [SWCCTL, "tui", "--readonly"],
        "k9s": [str(find_tool("k9s")), "--readonly", "--command", "relaystatuses"],
    }
    for who in [*programs] * rounds:
        began, terminal = time.perf_counter(), Terminal(programs[who], env)
        try:
            terminal.await_text("Unavailable")
            figures.add(rows, who, time.perf_counter() - began)
            if who == "swcctl":
                terminal.await_text("● live")
                figures.add(whole, who, time.perf_counter() - began)
            with _churning(arena) as changes:
                terminal.drain(1)
                took = _press_keys(terminal) if who == "swcctl" else _press_blindly(terminal)
            figures.add(memory, who, peak_mib(terminal.process.pid))
            if took:
                figures.add(keys, who, statistics.median(took))
                figures.add(slowest, who, max(took))
                figures.add(rate, who, changes[0])
        finally:
            terminal.close()
    figures.show(rows, "s")
    figures.ratio(rows, "swcctl", "k9s", most=0.3)
    figures.show(whole, "s")
    figures.show(memory, "MiB")
    figures.show(keys, "ms")
    figures.hold(slowest, "ms", most=100)
    figures.hold(rate, least=95)


def _press_keys(terminal: Terminal) -> list[float]:
    """Milliseconds from each `j` until the line under the table names the next object."""
    took = []
    for number in range(1, _KEYS + 1):
        began = time.perf_counter()
        terminal.press("j")
        terminal.await_text(f"relaystatus/{name_of(number)}")
        took.append(1000 * (time.perf_counter() - began))
        terminal.drain(0.03)
    return took


def _press_blindly(terminal: Terminal) -> None:
    """The same keys for k9s, whose redraws do not name the selection."""
    for _ in range(_KEYS):
        terminal.press("j")
        terminal.drain(0.05)


@contextmanager
def _churning(arena: Arena) -> Iterator[list[float]]:
    """From a process of its own, which leaves the key timer alone. Afterwards the list holds its rate."""
    log, reached = arena.folder / "churn.log", list[float]()
    with started(sys.executable, "-m", "benchmarks.speed.peers.churn", arena.kubeconfig, STATUSES, log=log):
        until(lambda: "churning" in log.read_text())
        before, began = arena.status_writes(), time.monotonic()
        yield reached
        reached.append((arena.status_writes() - before) / (time.monotonic() - began))
