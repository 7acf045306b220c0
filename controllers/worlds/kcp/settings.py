"""Settings of the kcp world."""

import msgspec

from controllers.model.keys import is_workspace_path


class KcpSettings(msgspec.Struct, frozen=True):
    export_workspace: str = "root:socialweb-provider"

    def __post_init__(self) -> None:
        if not is_workspace_path(self.export_workspace):
            raise ValueError(
                f"the export workspace {self.export_workspace!r} is not a path such as root:provider"
            )
