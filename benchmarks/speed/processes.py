"""Starting a contestant, and reading what it has used."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

SWCCTL = str(Path(sys.executable).with_name("swcctl"))
ROOT = Path(__file__).parents[2]
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURING = """
import resource, subprocess, sys, time
began = time.perf_counter()
with open(sys.argv[1], "wb") as output:
    subprocess.run(sys.argv[2:], stdout=output, check=True)
took, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(took, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    cpu_seconds: float


def environment(more: Mapping[str, str] | None = None) -> dict[str, str]:
    """Free of the user's cluster and settings, and of any that would make Python compile at each start."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SWCCTL_", "KUBE", "PYTHON"))
    }
    return kept | {"PYTHONPATH": str(ROOT)} | dict(more or {})


@contextmanager
def started(
    *argv: object, log: Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment(env)
        )
    try:
        yield process
        assert process.poll() is None, f"{argv[0]} ended early:\n{log.read_text()[-2000:]}"
    finally:
        process.kill()
        process.wait()


def timed(*argv: object, env: Mapping[str, str] | None = None, expecting: str) -> float:
    """Seconds for a whole command, which must succeed and print `expecting`."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, argv)), capture_output=True, env=environment(env))
    took = time.perf_counter() - began
    assert done.returncode == 0, done.stderr.decode()
    assert expecting.encode() in done.stdout, f"{argv} did not say {expecting!r}"
    return took


def measured(*argv: object, output: Path, env: Mapping[str, str] | None = None, expecting: str) -> Cost:
    """The cost of a whole command, which must succeed and print `expecting`."""
    measuring = [sys.executable, "-c", _MEASURING, output, *argv]
    said = subprocess.check_output(list(map(str, measuring)), env=environment(env))
    assert expecting.encode() in output.read_bytes(), f"{argv} did not say {expecting!r}"
    return Cost(*map(float, said.split()))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


def metric(port: int, name: str) -> float:
    """The sum of a running swcctl's series of that name; 0 until it answers."""
    try:
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=30).text
    except httpx.ConnectError:
        return 0
    families = text_string_to_metric_families(text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)
