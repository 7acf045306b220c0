"""Driving swcctl as a user does."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import until


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def argv(*args):
    return [sys.executable, "-m", "swcctl", *map(str, args)]


def with_commands(*more):
    """A PATH on which `swcctl` is this checkout's, and these programs are found too."""
    return os.pathsep.join(
        [*(str(Path(each).parent) for each in (sys.executable, *more)), os.environ["PATH"]]
    )


def swcctl(*args, stdin="", env=None, cwd=None):
    """In a process of its own."""
    done = subprocess.run(
        argv(*args),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


class Service:
    """A long-running swcctl, whose output goes to `log_file`."""

    def __init__(self, log_file, *args, env=None):
        self.log_file = log_file
        with log_file.open("wb") as output:
            self.process = subprocess.Popen(
                argv(*args),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
            )

    @property
    def log(self):
        return self.log_file.read_text()

    def logs(self, words):
        """Wait for `words` to be logged."""
        until(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log, self.log

    def records(self, words=""):
        """Under `--log-format json`, the lines whose message has `words`."""
        return [each for each in map(json.loads, self.log.splitlines()) if words in each["message"]]

    def address(self, words):
        """Under `--log-format json`, the URL of the listener whose announcement has `words`."""
        self.logs(words)
        return f"http://{self.records(words)[0]['listen']}"

    def stop(self, number=signal.SIGTERM):
        """The exit code."""
        self.process.send_signal(number)
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()
