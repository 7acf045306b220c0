"""Settings of a long-running process."""

import msgspec

from controllers.model.hosts import Listen
from controllers.model.times import Duration


class ServiceSettings(msgspec.Struct, frozen=True):
    metrics_listen: Listen | None = None
    leader_elect: bool = False
    lease_name: str = ""
    """By default it follows from the selection."""
    lease_namespace: str = ""
    """By default the context's, or the Pod's."""
    lease_duration: Duration = Duration(15)
    events: bool = True

    def __post_init__(self) -> None:
        if self.lease_duration < 1 or self.lease_duration % 1:
            raise ValueError("lease_duration must be a whole number of seconds")
