"""Kinds of object, and the names people call them by."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

SOCIALWEB_GROUP = "socialweb.computer"
"""The API group of the built-in controllers' kinds, or the end of it."""
VERSION = r"v([0-9]+)(?:(alpha|beta)([0-9]+))?"


class Column(NamedTuple):
    """A printer column of a CRD, and of `get -o wide`."""

    name: str
    path: str
    type: str = "string"


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind is its group and name. The other fields say how to reach it and show it."""

    group: str
    name: str
    plural: str = field(compare=False)
    version: str = field(default="v1alpha1", compare=False)
    namespaced: bool = field(default=False, compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    export: str = field(default="", compare=False)
    """The kcp APIExport that publishes it, if any."""
    shape: type[Any] | None = field(default=None, compare=False, repr=False)
    """The type of its `spec` and `status`, where a controller describes them.

    The CRD is generated from this.
    """
    columns: tuple[Column, ...] = field(default=(), compare=False, repr=False)
    other_versions: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The versions that its CRD serves besides the stored one, with the same schema."""
    scale: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The scale subresource's paths: spec replicas, status replicas, and optionally the label selector."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def resource(self) -> str:
        """The name that RBAC and kubectl use, such as `relays.socialweb.computer`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def aliases(self) -> tuple[str, ...]:
        return (self.name.lower(), self.plural, *self.short_names)

    def answers_to(self, text: str) -> bool:
        """Whether `text` is `alias`, `alias.group` or `alias.version.group`, in any case."""
        alias, dot, qualifier = text.lower().partition(".")
        if alias not in self.aliases:
            return False
        return not dot or qualifier in (self.group, self.version, f"{self.version}.{self.group}")


def split_api_version(api_version: str) -> tuple[str, str]:
    group, _, version = api_version.rpartition("/")
    return group, version


def guess_kind(api_version: str, name: str, *, namespaced: bool) -> Kind:
    """A kind known only from a manifest, with the plural that Kubernetes would guess."""
    group, version = split_api_version(api_version)
    plural = name.lower()
    if plural.endswith("s"):
        plural += "" if plural.endswith("endpoints") else "es"
    elif plural.endswith("y") and plural[-2:-1] not in "aeiou":
        plural = plural[:-1] + "ies"
    else:
        plural += "s"
    return Kind(group, name, plural, version, namespaced)
