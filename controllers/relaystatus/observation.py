"""What is known of one relay URL."""

from typing import ClassVar

from swcctl.runtime.reads import Observation, Result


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

    def outcome(self) -> tuple[Result, str]:
        if self.error:
            return Result.ERROR, self.error
        words = [f"health check HTTP {self.reply}"]
        if self.cursor > 0:
            words.append(f"cursor {self.cursor}")
        if self.stream_error:
            words.append(f"no stream: {self.stream_error}")
        return Result.FOUND, ", ".join(words)
