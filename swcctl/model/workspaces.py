"""kcp's Workspace: the object, in a parent workspace, that stands for a child."""

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape

WORKSPACE = Kind("tenancy.kcp.io", "Workspace", "workspaces")


class WorkspaceStatus(Shape, frozen=True):
    phase: str = ""


def workspace_key(path: str) -> Key:
    """The key of the Workspace object for a path, which must have a parent."""
    parent, _, name = path.rpartition(":")
    return Key(WORKSPACE, name, parent)


def path_of(workspace: Object) -> str:
    return f"{workspace.key.workspace}:{workspace.key.name}"
