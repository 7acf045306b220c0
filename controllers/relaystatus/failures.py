"""Why a relay could not be read, in a few words that stay the same from one attempt to the next."""

import os
import socket
import ssl
from collections.abc import Iterator

_LONGEST_QUOTE = 120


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
