"""What is known of one relay URL, and why it could not be read, in words that stay the same on a retry."""

import os
import socket
import ssl
from collections.abc import Iterator
from typing import ClassVar

from swcctl.sdk.core import Observation

_LONGEST_QUOTE = 120


class RelayObservation(Observation, frozen=True, forbid_unknown_fields=True):
    source: ClassVar[str] = "relay"
    noun: ClassVar[str] = "RelayEndpoint"

    error: str = ""
    """Why the health check got no reply. When set, nothing else is known."""
    reply: int = 200
    """The health check's HTTP status."""
    cursor: int = 0
    events: int = 0
    last_event_at: str = ""
    stream_error: str = ""
    """Why the event stream is not being followed, if it should be."""
    sampled: bool = False
    """`events` counts one short sample, not everything since a process began to follow."""

    @property
    def healthy(self) -> bool:
        return not self.error and 200 <= self.reply < 300

    def outcome(self) -> tuple[str, str]:
        if self.error:
            return "error", self.error
        words = [f"health check HTTP {self.reply}"]
        if self.cursor > 0:
            words.append(f"cursor {self.cursor}")
        if self.stream_error:
            words.append(f"no stream: {self.stream_error}")
        return "found", ", ".join(words)


class RelayError(Exception):
    """A failure that is already in plain words."""


def excerpt(text: str) -> str:
    """Text that a relay chose, cut down to one short printable line."""
    line = "".join(char if char.isprintable() else " " for char in text[:_LONGEST_QUOTE]).strip()
    return line + "..." if len(text) > _LONGEST_QUOTE else line


def describe(error: BaseException, otherwise: str) -> str:
    """The first cause of `error` that has plain words. Libraries' own messages vary, and quote the peer."""
    for cause in _causes(error):
        match cause:
            case RelayError():
                return str(cause)
            case TimeoutError():
                return "timed out"
            case socket.gaierror():
                return "host not found"
            case ssl.SSLCertVerificationError():
                return f"TLS certificate rejected: {excerpt(cause.verify_message)}"
            case ssl.SSLError():
                return "TLS failed"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
    return otherwise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
