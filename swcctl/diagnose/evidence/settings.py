"""What a container is told: its variables, its arguments and its ConfigMaps. No Secret is read."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.findings import Change
from swcctl.diagnose.links.link import is_name, mappings_at, text_at, value_at
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.masking import masked, names_a_credential
from swcctl.model.objects import REDACTED, Json, Object
from swcctl.model.pods import POD

CONFIG_MAP = built_in("ConfigMap")
_LONGEST = 32_000
_REFERENCE = re.compile(r"\$\((\w+)\)")
_FLAG = re.compile(r"(--?[\w.-]+)(?:=(.*))?", re.DOTALL)


class _SpecAndStatus(TypedDict, total=False):
    """Skips the metadata, which is half of a stored object."""

    spec: Any
    status: Any


class Template(NamedTuple):
    """A Pod, or the Pods that a workload makes."""

    obj: Object
    path: str
    """The path of the Pod spec in the object."""
    spec: Json
    labels: Json
    ip: str = ""

    def containers(self) -> Iterator[tuple[str, Json]]:
        for among in ("containers[]", "initContainers[]"):
            yield from mappings_at(self.spec, among, self.path)

    def is_selected_by(self, service: Object, selector: Json) -> bool:
        is_beside = service.key.namespace == self.obj.key.namespace
        return is_beside and bool(selector) and all(self.labels.get(k) == v for k, v in selector.items())


class Setting(NamedTuple):
    name: str
    """A variable, a flag or a ConfigMap's key. Blank for any other argument."""
    text: str
    """The value, with references to variables filled in. It may hold a credential, so never show it."""
    holder: Object
    field: str
    entry: str = ""
    """The key below the field."""
    secret: str = ""
    """The Secret that it comes from, whose value is not known."""
    is_a_file: bool = False

    def __str__(self) -> str:
        if self.secret:
            return f"{self.name} from secret/{self.secret}" if self.name else f"secret/{self.secret}"
        return f"{self.name} of {self.holder.key}" if self.entry else self.name or "an argument"

    def change(self, evidence: Evidence, old: str = "", new: str = "") -> Change:
        """A Change that suggests `new` for `old`, unless the value is masked: a patch would then write the
        mask.
        """
        change = evidence.change(self.holder, self.field, *([self.entry] if self.entry else []))
        value = change.value
        if self.is_a_file or (isinstance(value, str) and "\n" in value.strip()):
            return change._replace(value=REDACTED)
        if not (old and isinstance(value, str)) or REDACTED in value:
            return change
        mended, count = re.subn(rf"(?<![\w.-]){re.escape(old)}(?![\w.-]|://)", new, value)
        return change._replace(suggested=mended) if count == 1 else change


def template_of(obj: Object, body: Json | None = None) -> Template:
    body = body or {"metadata": {"labels": obj.meta.labels}, **obj.read(_SpecAndStatus)}
    above = "" if obj.key.kind == POD else "spec.template."
    spec, labels = (_mapping(value_at(body, above + each)) for each in ("spec", "metadata.labels"))
    return Template(obj, f"{above}spec", spec, labels, text_at(body, "status.podIP"))


def settings_of(evidence: Evidence, template: Template, path: str, container: Json) -> list[Setting]:
    """The container's settings.

    As in the kubelet, a later variable replaces an earlier one and may refer to it.
    """
    obj, variables, secrets = template.obj, dict[str, Setting](), []

    def filled(text: str) -> str:
        def value(found: re.Match[str]) -> str:
            known = variables.get(found[1])
            return known.text if known and not known.secret else found[0]

        return _REFERENCE.sub(value, text[:_LONGEST])[:_LONGEST]

    for at, source in mappings_at(container, "envFrom[]", path):
        if name := text_at(source, "secretRef.name"):
            secrets.append(Setting("", "", obj, f"{at}.secretRef.name", secret=name))
        for each in _entries(evidence, obj.key, text_at(source, "configMapRef.name")):
            variables[text_at(source, "prefix") + each.name] = each
    for at, variable in mappings_at(container, "env[]", path):
        name, entry = text_at(variable, "name"), text_at(variable, "valueFrom.configMapKeyRef.key")
        if secret := text_at(variable, "valueFrom.secretKeyRef.name"):
            variables[name] = Setting(name, "", obj, f"{at}.valueFrom.secretKeyRef.name", secret=secret)
        elif entry:
            entries = _entries(evidence, obj.key, text_at(variable, "valueFrom.configMapKeyRef.name"))
            variables.update((name, each._replace(name=name)) for each in entries if each.entry == entry)
        elif field := text_at(variable, "valueFrom.fieldRef.fieldPath"):
            # Any other field is not known here, and a reference to it stays as it is written.
            known = obj.key.namespace if field == "metadata.namespace" else ""
            variables[name] = Setting(name, known or f"$({name})", obj, f"{at}.valueFrom")
        else:
            variables[name] = Setting(name, filled(text_at(variable, "value")), obj, f"{at}.value")
    arguments = [Setting(name, filled(text), obj, at) for name, text, at in _arguments(path, container)]
    return [*variables.values(), *arguments, *secrets]


def files_of(evidence: Evidence, template: Template, container: Json) -> list[Setting]:
    """The entries of the ConfigMaps that it mounts."""
    mounted = {text_at(each, "name") for _, each in mappings_at(container, "volumeMounts[]")}
    names = (
        text_at(source, "name")
        for _, volume in mappings_at(template.spec, "volumes[]")
        if text_at(volume, "name") in mounted
        for where in ("configMap", "projected.sources[].configMap")
        for _, source in mappings_at(volume, where)
    )
    return [
        each._replace(is_a_file=True)
        for name in names
        if name != "kube-root-ca.crt"
        for each in _entries(evidence, template.obj.key, name)
    ]


def holds_a_login(setting: Setting) -> bool:
    return (
        names_a_credential(setting.name) or masked(setting.text) != setting.text or REDACTED in setting.text
    )


def _arguments(path: str, container: Json) -> Iterator[tuple[str, str, str]]:
    """Each value, with its flag and its field."""
    for part in ("command", "args"):
        words, flag = container.get(part), ""
        for number, word in enumerate(words if isinstance(words, list) else ()):
            found = _FLAG.fullmatch(word) if isinstance(word, str) else None
            if found and found[2] is None:
                flag = found[1] if found[1] != "-c" else ""
            elif isinstance(word, str):
                yield found[1] if found else flag, found[2] if found else word, f"{path}.{part}[{number}]"
                flag = ""


def _entries(evidence: Evidence, beside: Key, name: str) -> list[Setting]:
    return _data(evidence, Key(CONFIG_MAP, name, beside.workspace, beside.namespace)) if is_name(name) else []


@remembered
def _data(evidence: Evidence, key: Key) -> list[Setting]:
    if (holder := evidence.get(key)) is None:
        return []
    return [
        Setting(name, text[:_LONGEST].strip(), holder, "data", name)
        for name, text in _mapping(holder.body().get("data")).items()
        if isinstance(text, str)
    ]


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
