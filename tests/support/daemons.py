"""Server processes that cannot outlive whoever started them."""

import fcntl
import os
import socket
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

START_SECONDS = 200

_candidates = iter(range(20_000, 32_000))
_reservations = os.open(
    Path(tempfile.gettempdir(), f"swcctl-test-ports-{os.getuid()}"), os.O_RDWR | os.O_CREAT
)


def free_ports(count):
    """Ports that stay this process's own while they are unbound, as they are until a server has started.

    A port that the kernel chose could meanwhile go to another test's listener, or to any outgoing connection.
    These lie below the kernel's range, and a lock keeps other test processes from taking them.
    """
    return list(islice(filter(_reserve, _candidates), count))


def _reserve(port):
    try:
        fcntl.lockf(_reservations, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


class Daemon:
    def __init__(self, argv, log, env=None):
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, start_new_session=True
            )
        # The guard's input ends when this process does, even by SIGKILL.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 {self.process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def wait_until(self, ready):
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                tail = self.log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{self.process.args[0]} did not start:\n{tail}")
            time.sleep(0.05)

    def stop(self):
        for process in (self._guard, self.process):
            process.kill()
            process.wait()
        self._guard.stdin.close()
