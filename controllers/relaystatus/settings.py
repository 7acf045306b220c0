"""Settings of the relaystatus controller."""

from typing import Literal

import msgspec

from controllers.model.times import Duration


class RelaySettings(msgspec.Struct, frozen=True):
    relay_source: Literal["stream", "health", "none"] = "stream"
    relay_refresh: Duration = Duration(30)
    relay_allow: tuple[str, ...] = ()
    """Hosts that may be contacted, each exact or `*.suffix`. None at all allows any."""
