"""Where an object lives: kind, workspace, namespace and name."""

import re

import msgspec

from swcctl.model.kinds import Kind

ROOT = "root"
PATH_ANNOTATION = "kcp.io/path"

_DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


class Key(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    kind: Kind
    name: str
    workspace: str = ROOT
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.kind.name.lower()}/{self.name}"

    @property
    def place(self) -> str:
        """Workspace and namespace in words; blank for a cluster-scoped object in `root`."""
        parts = [f"namespace {self.namespace}"] if self.namespace else []
        if self.workspace != ROOT:
            parts.append(f"workspace {self.workspace}")
        return " of ".join(parts)

    @property
    def in_full(self) -> str:
        return f"{self} in {self.place}" if self.place else str(self)

    @property
    def order(self) -> tuple[str, ...]:
        return (self.kind.name, self.kind.group, self.workspace, self.namespace, self.name)


def is_dns_label(text: str) -> bool:
    return _DNS_LABEL.fullmatch(text) is not None


def is_workspace_path(text: str) -> bool:
    return all(is_dns_label(segment) for segment in text.split(":"))
