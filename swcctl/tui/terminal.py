"""The terminal that the dashboard draws on, which may stall or close at any moment.

Textual's own writer dies at the first error, and the event loop then waits for it for ever.
"""

import os
import sys
import termios
import threading
from contextlib import suppress
from queue import SimpleQueue

from textual.drivers.linux_driver import LinuxDriver

_MOST_UNSENT = 100
_PATIENCE = 1.0
"""How long the last writes get to reach the terminal."""
# Off: the mouse, focus and resize reports, bracketed paste, the keyboard protocol and the alternate screen.
# On: the cursor, and wrapping.
_AS_A_SHELL_WANTS = (
    "".join(f"\x1b[?{mode}l" for mode in (1000, 1003, 1006, 1015, 1016, 1004, 2048, 2004))
    + "\x1b[<u\x1b[?1049l\x1b[?25h\x1b[?7h"
)


class Terminal:
    """Standard input and output. No write waits or raises."""

    def __init__(self) -> None:
        self._input, self._output = sys.stdin.fileno(), sys.stdout.fileno()
        self._modes = termios.tcgetattr(self._input)
        self._unsent = SimpleQueue[str | threading.Event]()
        self._taken = False
        threading.Thread(target=self._send, name="terminal", daemon=True).start()

    @property
    def closed(self) -> bool:
        """Whether the terminal has closed. A hangup does not always come with a signal."""
        return not (os.isatty(self._input) and os.isatty(self._output))

    @property
    def behind(self) -> bool:
        return self._unsent.qsize() > _MOST_UNSENT

    def write(self, text: str) -> None:
        self._unsent.put(text)

    def drain(self) -> None:
        sent = threading.Event()
        self._unsent.put(sent)
        sent.wait(_PATIENCE)

    def restore(self) -> None:
        """Restore the terminal's modes, when the process must exit with the dashboard running.

        Safe from any thread.
        """
        if self._taken:
            with suppress(termios.error):
                termios.tcsetattr(self._input, termios.TCSANOW, self._modes)
            self.write(_AS_A_SHELL_WANTS)
            self.drain()

    def driver(self) -> type[LinuxDriver]:
        terminal = self

        class Driver(LinuxDriver):
            def write(self, data: str) -> None:
                terminal._taken = True
                terminal.write(data)

            def close(self) -> None:
                super().close()
                terminal.drain()
                terminal._taken = False

        return Driver

    def _send(self) -> None:
        while True:
            item = self._unsent.get()
            if isinstance(item, threading.Event):
                item.set()
                continue
            # Not through sys.stdout, whose lock a blocked write would hold while Python tries to exit.
            data = item.encode(errors="replace")
            with suppress(OSError):
                while data:
                    data = data[os.write(self._output, data) :]
