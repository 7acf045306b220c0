"""Settings of the kcp world."""

import msgspec

from swcctl.model.keys import is_workspace_path


class KcpSettings(msgspec.Struct, frozen=True):
    export_workspace: str = "root:socialweb-provider"
    lease_workspace: str = ""
    """The workspace that holds the leader's Lease. By default it is the export workspace."""
    pods_on_kcp: bool = False
    """Whether some workspaces serve Pods through a CRD or a binding. kcp has none of its own."""

    def __post_init__(self) -> None:
        for role, path in {"export": self.export_workspace, "lease": self.home}.items():
            if not is_workspace_path(path):
                raise ValueError(f"the {role} workspace {path!r} is not a path such as root:provider")

    @property
    def home(self) -> str:
        return self.lease_workspace or self.export_workspace
