"""Advice, spelled as commands for the world in use. Every word is quoted, so a pasted name cannot run."""

import json
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from swcctl.diagnose.links.references import ownership
from swcctl.model.keys import ROOT, Key
from swcctl.model.verdicts import Advice, Edit, Inspect, Kubectl, Run
from swcctl.session.session import Session


class Step(NamedTuple):
    text: str
    command: str = ""


class CommandLines:
    def __init__(self, session: Session) -> None:
        self._session = session

    def step(self, advice: Advice) -> Step:
        match advice.action:
            case Run(("swcctl", *words)):
                return Step(advice.text, self.swcctl(*words))
            case Run(argv):
                return Step(advice.text, shlex.join(argv))
            case Kubectl(key, ("edit", _)) if self._is_editable_file(key):
                return Step(advice.text, self._editor(key))
            case Kubectl(key, argv):
                return Step(advice.text, self._kubectl(key, *argv))
            case Inspect(key) if self._is_on_cluster(key):
                return Step(advice.text, self._kubectl(key, "describe", _resource(key)))
            case Inspect(key):
                return Step(advice.text, self.about("get", key, "-o", "yaml"))
            case Edit(key, patch) if self._is_on_cluster(key) or self._is_dumped(key):
                merge = json.dumps(patch, separators=(",", ":"))
                return Step(
                    advice.text,
                    self._kubectl(key, "patch", _resource(key), more=("--type", "merge", "-p", merge)),
                )
            case Edit() as edit:
                return self._edit_in_file(advice.text, edit)
        return Step(advice.text)

    def about(self, verb: str, key: Key, *more: str) -> str:
        """A swcctl command on one object."""
        session = self._session
        kinds = (session.cluster and session.engine.discovered) or session.roster.known_kinds
        shared = any(kind != key.kind and kind.name == key.kind.name for kind in kinds)
        name = (
            f"{key.kind.name.lower()}.{key.kind.group or key.kind.version}/{key.name}" if shared else str(key)
        )
        place = ["-n", key.namespace] if key.namespace else []
        if key.workspace != ROOT:
            place += ["--workspace", key.workspace]
        return self.swcctl(verb, name, *place, *more)

    def swcctl(self, *words: str) -> str:
        flags = self._session.flags
        world = _repeated("-f", flags.filename) + _repeated("--kustomize", flags.kustomize)
        world = world or self.cluster_flags()
        world += _repeated("--overlay", flags.overlay) + _repeated("--exclude", flags.exclude)
        config = ["--config", flags.config] if flags.config else []
        for name, value in flags.settings().items():
            for each in value if isinstance(value, list) else [value]:
                config += [f"--{name.replace('_', '-')}", each]
        if self._session.roster.loaded:
            config += _repeated("--controller", flags.controller)
        return shlex.join(["swcctl", *words, *world, *config, *(["--offline"] if flags.offline else [])])

    def _is_on_cluster(self, key: Key) -> bool:
        """Whether to fix the object on the cluster. An overlaid object is fixed in its file."""
        obj = self._session.engine.cache.peek(key)
        return bool(self._session.cluster) and not (obj and obj.origin)

    def _is_dumped(self, key: Key) -> bool:
        """Whether the object comes from a dump, where editing the file would fix nothing."""
        obj = self._session.engine.cache.peek(key)
        return bool(obj and ownership(obj).uid)

    def _is_editable_file(self, key: Key) -> bool:
        obj, flags = self._session.engine.cache.peek(key), self._session.flags
        is_a_file = obj and obj.origin and not obj.origin.path.startswith("<")
        return bool(is_a_file and (flags.filename or flags.overlay)) and not self._is_dumped(key)

    def _editor(self, key: Key) -> str:
        obj = self._session.engine.cache.peek(key)
        assert obj and obj.origin
        return f"${{EDITOR:-vi}} +{obj.origin.line} {shlex.quote(obj.origin.path)}"

    def _kubectl(self, key: Key, *argv: str, more: tuple[str, ...] = ()) -> str:
        namespace = ["-n", key.namespace] if key.namespace else []
        server = self._session.cluster and self._session.cluster.server_for(key.workspace)
        where = [*namespace, *self.cluster_flags(), *(["--server", server] if server else [])]
        return shlex.join(["kubectl", *argv, *where, *more])

    def cluster_flags(self) -> list[str]:
        flags = self._session.flags
        given = {"--kubeconfig": flags.kubeconfig, "--context": flags.context}
        return [word for flag, value in given.items() if value for word in (flag, value)]

    def _edit_in_file(self, text: str, edit: Edit) -> Step:
        text = f"{text} ({', '.join(_assignments('', edit.patch))})"
        return Step(text, self._editor(edit.key) if self._is_editable_file(edit.key) else "")


def _resource(key: Key) -> str:
    return f"{key.kind.resource}/{key.name}"


def _repeated(flag: str, values: list[str] | None) -> list[str]:
    return [word for value in values or () for word in (flag, value)]


def _assignments(path: str, patch: Any) -> Iterator[str]:
    if isinstance(patch, dict):
        for name, value in patch.items():
            yield from _assignments(f"{path}.{name}" if path else name, value)
    else:
        yield f"remove {path}" if patch is None else f"set {path} to {json.dumps(patch)}"
