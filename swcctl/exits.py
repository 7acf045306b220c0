"""Exit codes. Scripts rely on them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    UNHEALTHY = 1
    USAGE = 2
    CLUSTER = 3
