"""Settings of the relaystatus controller."""

from typing import Literal

from swcctl.sdk.core import Duration, SettingsGroup


class RelaySettings(SettingsGroup, frozen=True):
    recorded = ("relay_source",)

    relay_source: Literal["stream", "health", "none"] = "stream"
    relay_refresh: Duration = Duration(30)
    relay_allow: tuple[str, ...] = ()
    """Hosts that may be contacted, each exact or `*.suffix`. None at all allows any."""
