"""Exit codes. Scripts rely on them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    UNHEALTHY = 1
    USAGE = 2
    CLUSTER = 3
    BROKEN_PIPE = 141
    """What a shell reports for a program that SIGPIPE ended."""
