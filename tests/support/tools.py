"""Pinned builds of real servers and clients, fetched from conda-forge when first needed."""

import asyncio
import fcntl
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

# Resolved at import, before any test changes HOME.
CACHE = Path.home() / ".cache" / "swcctl" / "tools"

PACKAGES = {
    "etcd": ("etcd", "3.4.16"),
    "k9s": ("k9s", "0.50.18"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kube-controller-manager": ("kubernetes-server", "1.34.3"),
    "kube-scheduler": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "vault": ("vault", "2.0.1"),
}
FETCH_SECONDS = 200


class ToolUnavailable(Exception):
    pass


def find_tool(name):
    """The path of the program. Raises ToolUnavailable."""
    package, version = PACKAGES[name]
    prefix = CACHE / f"{package}-{version}"
    if problem := _fetch_once(f"{package}=={version}", prefix):
        raise ToolUnavailable(f"cannot fetch {package} {version} from conda-forge: {problem}")
    return prefix / "bin" / name


@cache
def _fetch_once(spec, prefix):
    """What went wrong, if anything. A failure is remembered too, so that only one test waits for it."""
    complete = prefix / ".complete"
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                # In a process of its own, as the caller may be inside an event loop.
                argv = [sys.executable, "-P", __file__, spec, prefix]
                fetch = subprocess.run(argv, capture_output=True, text=True, timeout=FETCH_SECONDS)
                if not complete.exists():
                    return fetch.stderr.strip().rpartition("\n")[2] or f"exit status {fetch.returncode}"
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return None


async def _install(spec, prefix):
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    (prefix / ".complete").touch()


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
