"""Standard streams that may be closed or full. A command still finishes its work, and writes its reports."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class Output:
    """A stream that keeps its first error instead of raising it, and discards whatever follows."""

    def __init__(self, stream: TextIO, on_error: Callable[[], None] = lambda: None) -> None:
        self._stream, self._on_error = stream, on_error
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._give_up(error)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.error = error
        # Python flushes the stream once more as it exits, and would complain then.
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, self._stream.fileno())
        os.close(null)
        self._on_error()


@contextmanager
def guarded_streams() -> Iterator[Output]:
    """Yields standard output. It is UTF-8 whatever the locale, as kubectl's is and JSON must be."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Writes to this fail as they should, and no file or socket can take the closed one's number.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), mode))
    streams = sys.stdout, sys.stderr
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    stdout = Output(sys.stdout, _stop_watching)
    sys.stdout, sys.stderr = stdout, Output(sys.stderr)
    try:
        yield stdout
    finally:
        stdout.flush()
        sys.stderr.flush()
        sys.stdout, sys.stderr = streams


def _stop_watching() -> None:
    """Stop a command that prints until it gets SIGTERM, since nobody reads its output any more."""
    if callable(signal.getsignal(signal.SIGTERM)):
        signal.raise_signal(signal.SIGTERM)
