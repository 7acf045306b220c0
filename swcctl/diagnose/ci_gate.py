"""What fails a `reconcile-once`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from swcctl.model.keys import Key
from swcctl.model.verdicts import SEVERITY, Health, Verdict
from swcctl.runtime.report import Report
from swcctl.worlds.files.warnings import ManifestWarning


@dataclass
class Gate:
    healths: frozenset[Health]
    warnings: list[ManifestWarning] = field(default_factory=list)
    """The warnings that are only reported."""
    refused: list[ManifestWarning] = field(default_factory=list)
    """The warnings that fail the run."""
    before: Mapping[Key, Verdict] = field(default_factory=dict)
    """Verdicts without the overlay, where only what it makes worse is to fail."""

    def fails(self, report: Report) -> bool:
        return report.verdict.health in self.healths and not self.excuses(report)

    def excuses(self, report: Report) -> bool:
        """Whether the object fails without the overlay too, and is no worse with it.

        A different reason is a new fault.
        """
        was, now = self.before.get(report.key), report.verdict
        if was is None or not {was.health, now.health} <= self.healths:
            return False
        if was.health is now.health:
            return was.reason == now.reason
        return SEVERITY[was.health] < SEVERITY[now.health]
