"""References between socialweb.computer objects."""

from typing import Annotated

from controllers.model.conditions import doc
from controllers.model.objects import Shape


class Ref(Shape, frozen=True):
    group: Annotated[str, doc("API group of the referent.")] = ""
    kind: Annotated[str, doc("Kind of the referent.")] = ""
    name: Annotated[str, doc("Name of the referent.")] = ""
    workspace: Annotated[str, doc("Workspace path of the referent. Blank means this object's own.")] = ""

    def resolved(self, own_workspace: str) -> "Ref":
        """With blanks trimmed from kind and name, and the workspace filled in."""
        return Ref(self.group, self.kind.strip(), self.name.strip(), self.workspace or own_workspace)


class NameRef(Shape, frozen=True):
    unread = ("group", "kind")

    name: Annotated[str, doc("Name of the referent, in this object's workspace.")] = ""
