"""Server processes that cannot outlive whoever started them."""

import socket
import subprocess
import time

START_SECONDS = 200


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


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
