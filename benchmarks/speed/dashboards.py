"""swcctl's dashboard and k9s, each on a real terminal."""

import fcntl
import itertools
import os
import pty
import select
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.speed.arena import Arena, name_of
from benchmarks.speed.figures import Figures, p99
from benchmarks.speed.processes import SWCCTL, environment, peak_mib
from tests.support.tools import find_tool

_KEYS, _WRITERS = 200, 3


class Terminal:
    def __init__(self, argv: list[str], env: dict[str, str]) -> None:
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv], stdin=theirs, stdout=theirs, stderr=theirs, env=environment(env)
        )
        os.close(theirs)

    def press(self, key: str) -> None:
        os.write(self._ours, key.encode())

    def await_text(self, words: str) -> None:
        drawn, deadline = b"", time.monotonic() + 120
        while words.encode() not in drawn:
            assert select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0], drawn[-2000:]
            drawn = drawn[-200:] + os.read(self._ours, 1 << 16)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0]:
            os.read(self._ours, 1 << 16)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


def watching(arena: Arena, figures: Figures, rounds: int) -> None:
    """On 10,000 objects that have statuses."""
    rows, memory = "Dashboard on 10,000, time to first rows", "Dashboard on 10,000, peak memory"
    keys, slowest = "Key to redraw at 100 changes a second, p99 of 200", "Key to redraw, slowest"
    home = arena.folder / "k9s"
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text("k9s: {skipLatestRevCheck: true, ui: {splashless: true}}")
    env = {"KUBECONFIG": str(arena.kubeconfig), "K9S_CONFIG_DIR": str(home), "HOME": str(home)}
    env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    programs = {
        "swcctl": [SWCCTL, "tui", "--readonly"],
        "k9s": [str(find_tool("k9s")), "--readonly", "--command", "relaystatuses"],
    }
    for who in [*programs] * rounds:
        began, terminal = time.perf_counter(), Terminal(programs[who], env)
        try:
            terminal.await_text("Unavailable")
            figures.add(rows, who, time.perf_counter() - began)
            terminal.drain(2)
            with _churning(arena) as changes:
                took = _press_keys(terminal) if who == "swcctl" else _press_blindly(terminal)
            figures.add(memory, who, peak_mib(terminal.process.pid))
            if took:
                figures.add(keys, who, p99(took))
                figures.add(slowest, who, max(took))
                figures.add("changes", who, changes[0])
        finally:
            terminal.close()
    for what, unit in (
        (rows, "s"),
        (memory, "MiB"),
        (keys, "ms"),
        (slowest, "ms"),
    ):
        figures.show(what, unit)
    figures.hold("↳ swcctl", figures.median(slowest, "swcctl"), most=100)
    figures.hold("↳ changes a second meanwhile", figures.median("changes", "swcctl"), least=95)


def _press_keys(terminal: Terminal) -> list[float]:
    """Milliseconds from each Down until the line under the table names the next object."""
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
    """Changes 100 statuses a second. Afterwards the list holds the rate that was reached."""
    stop, began, numbers = threading.Event(), time.monotonic(), itertools.count()
    reached: list[float] = []

    def churn() -> int:
        made = 0
        while not stop.wait(began + (number := next(numbers)) / 100 - time.monotonic()):
            # Every tenth change is to a row near the top, which is in sight.
            arena.set_message(number * 7919 % (10_000 if number % 10 else 250), f"change {time.time_ns()}")
            made += 1
        return made

    # One writer cannot keep the pace once an answer takes over 10 ms.
    with ThreadPoolExecutor(_WRITERS) as pool:
        writers = [pool.submit(churn) for _ in range(_WRITERS)]
        try:
            yield reached
        finally:
            stop.set()
    reached.append(sum(writer.result() for writer in writers) / (time.monotonic() - began))
