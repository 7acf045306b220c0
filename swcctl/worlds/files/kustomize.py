"""Kustomizations: what one says of the files around it, and rendering it with the user's own tools."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swcctl.model.errors import InputError
from swcctl.model.objects import Json, Origin
from swcctl.worlds.files import helm
from swcctl.worlds.files.documents import documents
from swcctl.worlds.files.warnings import ManifestWarning

GROUP = "kustomize.config.k8s.io"
FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RENDER_SECONDS = 120
_RENDERERS = (("kubectl", "kustomize"), ("kustomize", "build"))
_LISTS = ("resources", "bases")
_INERT = {"apiVersion", "kind", "metadata", "buildMetadata", "sortOptions", *_LISTS}
HIDE_NOTHING = {
    *("labels", "commonLabels", "images", "replicas"),
    *("configMapGenerator", "secretGenerator", "generatorOptions"),
}
_LONGEST_COMPLAINT = 1000


@dataclass(frozen=True)
class Kustomization:
    origin: Origin
    body: Json

    @classmethod
    def parse(cls, path: str, data: bytes) -> "Kustomization | None":
        """Parse a kustomization.

        None if the file only has that name, as Flux's often do, or is a Helm template.
        """
        if helm.chart_of(path, data) or helm.is_template(data):
            return None
        match documents(data, path):
            case [(origin, dict(body))] if str(body.get("apiVersion") or GROUP).partition("/")[0] == GROUP:
                return cls(origin, body)
        return None

    @property
    def folder(self) -> Path:
        return Path(self.origin.path).parent

    @property
    def changes(self) -> list[str]:
        """The fields that do more than list resources."""
        return [name for name, value in self.body.items() if value and name not in _INERT]

    @property
    def resources(self) -> list[str]:
        return list(_texts([self.body.get(name) for name in _LISTS]))

    def paths_in(self, fields: Iterable[str]) -> set[str]:
        """The real paths that these fields name."""
        return set(self._paths(_texts([self.body.get(name) for name in fields])))

    @property
    def remedy(self) -> str:
        folder = shlex.quote(str(self.folder))
        return f"render it with -k {folder}, which runs `kubectl kustomize {folder}`"

    def warning(self, read: Collection[str]) -> ManifestWarning | None:
        """A warning if reading the files in `read` gives less than rendering the kustomization would."""
        unread = [name for name in self.resources if not self._is_among(name, read)]
        if not (self.changes or unread):
            return None
        lost = [f"its {', '.join(self.changes)}"] if self.changes else []
        lost += [f"{len(unread)} of its resources"] if unread else []
        what, remedy = "overlay", self.remedy
        if self.body.get("kind") == "Component":
            what, remedy = "component", "render an overlay that uses it with -k"
        return ManifestWarning(
            self.origin,
            f"this is a kustomize {what}, and -f leaves out {' and '.join(lost)}; {remedy}",
            hides_object=bool(unread or set(self.changes) - HIDE_NOTHING),
        )

    def is_overlay_of(self, path: str) -> bool:
        """Whether the file is in its folder, and it changes objects or builds on a folder elsewhere."""
        builds = any(name.startswith("..") for name in self.resources)
        return bool(self.changes or builds) and Path(path).resolve().is_relative_to(self.folder.resolve())

    def _is_among(self, name: str, read: Collection[str]) -> bool:
        return any(
            path in read or any(os.path.realpath(Path(path, each)) in read for each in FILE_NAMES)
            for path in self._paths([name])
        )

    def _paths(self, texts: Iterable[str]) -> Iterator[str]:
        # A generator's file may be written as key=path. Most texts are no path at all.
        for text in texts:
            for name in {text, text.partition("=")[2]} - {""}:
                if os.path.exists(self.folder / name):  # noqa: PTH110
                    yield os.path.realpath(self.folder / name)


def patches(kustomizations: Collection[Kustomization]) -> set[str]:
    """The real paths of the files that the kustomizations name, other than as whole objects."""
    whole = {path for each in kustomizations for path in each.paths_in(_LISTS)}
    return {path for each in kustomizations for path in each.paths_in(each.changes)} - whole


def alternatives(kustomizations: Collection[Kustomization]) -> tuple[set[str], list[ManifestWarning]]:
    """Overlays of one base are never applied together, so only the first is read.

    Gives the real paths of the others' own resources, and a warning for each overlay that has any.
    """
    by_folder = {os.path.realpath(each.folder): each for each in kustomizations}
    resources = {folder: _all_resources(each, by_folder) for folder, each in by_folder.items()}
    included = set().union(*resources.values())
    read: dict[str, Kustomization] = {}
    rivals = []
    for folder, each in by_folder.items():
        if folder in included or each.body.get("kind") == "Component":
            continue
        if shared := resources[folder] & read.keys():
            rivals.append((each, read[min(shared)], resources[folder]))
        else:
            read |= dict.fromkeys(resources[folder], each)
    unread, warnings = set[str](), []
    for each, first, paths in rivals:
        if own := set(filter(os.path.isfile, paths - read.keys())):
            unread |= own
            problem = f"this overlay shares a base with {first.folder}, so its own resources are not read"
            warnings.append(ManifestWarning(each.origin, f"{problem}; {each.remedy}"))
    return unread, warnings


def _all_resources(top: Kustomization, by_folder: Mapping[str, Kustomization]) -> set[str]:
    found, pending = set[str](), [top]
    while pending:
        new = pending.pop().paths_in(_LISTS) - found
        found |= new
        pending += [by_folder[path] for path in new if path in by_folder]
    return found


def render(folder: str) -> tuple[str, bytes]:
    """The command, and the manifests that it printed."""
    if not _file_in(folder):
        raise InputError(f"-k: {folder} is not a folder with a kustomization.yaml")
    renderer = next((each for each in _RENDERERS if shutil.which(each[0])), None)
    if renderer is None:
        raise InputError("-k needs kubectl or kustomize, and neither is on PATH")
    argv = [*renderer, f"./{folder}" if folder.startswith("-") else folder]
    command = shlex.join(argv)
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=RENDER_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"`{command}` did not finish in {RENDER_SECONDS} seconds") from None
    except OSError as error:
        raise InputError(f"cannot run `{command}`: {error.strerror}") from error
    if done.returncode:
        raise InputError(f"`{command}` failed: {_complaint(done.stderr)}")
    return command, done.stdout


def fingerprint(folder: str) -> int:
    """A hash that changes when any of the kustomization's local files does."""
    files = local_files(folder).items()
    return hash(frozenset((path, stat.st_ino, stat.st_size, stat.st_ctime_ns) for path, stat in files))


def local_files(folder: str, leaving_out: Collection[str] = ()) -> dict[str, os.stat_result]:
    """The kustomization's file and all that it names, however indirectly, except in those fields."""
    found: dict[str, os.stat_result] = {}
    pending = [os.path.realpath(folder)]
    while pending:
        path = pending.pop()
        file = _file_in(path)
        if (name := str(file or path)) not in found:
            try:
                found[name] = Path(name).stat()
                if file and (kustomization := Kustomization.parse(str(file), file.read_bytes())):
                    pending += kustomization.paths_in(kustomization.body.keys() - leaving_out)
            except (OSError, InputError):
                continue  # Whether that matters is for the renderer to say.
    return found


def _file_in(folder: str) -> Path | None:
    files = (Path(folder, name) for name in FILE_NAMES)
    return next(filter(os.path.isfile, files), None)


def _complaint(stderr: bytes) -> str:
    lines = stderr.decode(errors="replace").splitlines()
    said = " ".join(line.strip() for line in lines if not line.startswith("# Warning"))
    # kustomize quotes the literal, or the whole object, that it could not use.
    if re.search(r"secret|literal|stringData", said, re.IGNORECASE):
        return "its message may quote a Secret, so run it yourself to see why"
    return said.removeprefix("error: ").removeprefix("Error: ")[:_LONGEST_COMPLAINT] or "it gave no reason"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
