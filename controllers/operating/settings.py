"""Settings of a long-running process."""

import re

import msgspec

from controllers.model.hosts import Listen
from controllers.model.keys import is_dns_label
from controllers.model.times import Duration

_SUBDOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")


class ServiceSettings(msgspec.Struct, frozen=True):
    metrics_listen: Listen | None = None
    leader_elect: bool = False
    lease_name: str = ""
    """By default it follows from the selection."""
    lease_namespace: str = ""
    """By default the context's, or the Pod's; on kcp, `default`."""
    lease_duration: Duration = Duration(15)
    events: bool = True

    def __post_init__(self) -> None:
        if self.lease_name and not _SUBDOMAIN.fullmatch(self.lease_name):
            raise ValueError(
                f"{self.lease_name!a} cannot name a Lease: use lower-case letters, digits, - and ."
            )
        if self.lease_namespace and not is_dns_label(self.lease_namespace):
            raise ValueError(f"lease_namespace: {self.lease_namespace!a} is not a namespace's name")
        if self.lease_duration < 1 or self.lease_duration % 1:
            raise ValueError("lease_duration must be a whole number of seconds")
