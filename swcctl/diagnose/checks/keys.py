"""A ConfigMap or a Secret exists, without a key that a Pod asks for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, When, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Container, Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import Role, mappings_at, text_at, value_at
from swcctl.diagnose.links.references import is_from_a_template
from swcctl.diagnose.spelling import Names
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object
from swcctl.model.pods import POD

CONFIG_MAP = built_in("ConfigMap")
_POD_SPECS = {
    built_in("CronJob"): "spec.jobTemplate.spec.template.spec",
    **{built_in(name): "spec.template.spec" for name in ("Deployment", "StatefulSet", "DaemonSet", "Job")},
    POD: "spec",
}
_SOURCES = {
    **{
        f"{among}[].env[].valueFrom.{source}": kind
        for among in ("initContainers", "containers")
        for source, kind in (("configMapKeyRef", CONFIG_MAP), ("secretKeyRef", SECRET))
    },
    **{
        f"{among}.{source}": kind
        for among in ("volumes[]", "volumes[].projected.sources[]")
        for source, kind in (("configMap", CONFIG_MAP), ("secret", SECRET))
    },
}
_OF_A_VARIABLE = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) [\w-]+/([\w.-]+)", re.IGNORECASE)
_OF_A_VOLUME = re.compile(r"references non-existent (config|secret) key: ([\w.-]+)")
_MOST_SHOWN = 8


class _Asked(NamedTuple):
    path: str
    holder: Key
    name: str


@check("reference/absent-key", on=CONTAINER)
def a_variable_lacks_its_key(container: Container, evidence: Evidence) -> Leads:
    """The ConfigMap or Secret exists, without a key that a variable or a volume asks for. The suggested key
    is one that is spelt nearly the same. It is a warning while the Pods that started earlier still run."""
    waiting, pod = container.status.state.waiting, container.pod
    if not waiting:
        return
    # The kubelet's Event comes some seconds before its status.
    early = [each.clue for each in evidence.events(pod.obj)] if container.stage is Stage.WAITING else []
    for clue in (Clue("status", pod.key, waiting.message), *early):
        if said := _OF_A_VARIABLE.search(clue.text):
            for asked in _asked(evidence, pod):
                is_named = (asked.name, asked.holder.kind.name, asked.holder.name) == said.groups()
                if is_named and asked.path.startswith(f"{container.path}."):
                    yield _lacking(asked, pod, evidence, [clue])
                    return


@check("reference/absent-key", on=POD)
def a_volume_lacks_its_key(pod: Suspect, evidence: Evidence) -> Leads:
    if pod.pod.status.phase != "Pending" or any(each.stage is not Stage.WAITING for each in pod.standings):
        return
    for asked in _asked(evidence, pod):
        if asked.path.startswith("spec.volumes"):
            wanted = ("secret" if asked.holder.kind == SECRET else "config", asked.name)
            said = [each for each in evidence.events(pod.obj) if wanted in _OF_A_VOLUME.findall(each.message)]
            keys = _keys(evidence, asked.holder)
            if asked.name not in keys and (keys or said):
                yield _lacking(asked, pod, evidence, [each.clue for each in said[-1:]])


@check("reference/absent-key", on=tuple(_POD_SPECS)[:-1], when=When.ALWAYS & ~When.DELETING)
def the_next_pod_will_lack_a_key(workload: Suspect, evidence: Evidence) -> Leads:
    needed = {link.key for link in evidence.links(workload).having(Role.NEEDED) if link.target}
    if not needed or is_from_a_template(workload.obj):
        return
    for asked in _asked(evidence, workload):
        # An object with no keys at all may have been emptied for a dump.
        if asked.holder in needed and (keys := _keys(evidence, asked.holder)) and asked.name not in keys:
            yield _lacking(asked, workload, evidence, [], accounts=False)


def _lacking(
    asked: _Asked, suspect: Suspect, evidence: Evidence, clues: list[Clue], *, accounts: bool = True
) -> Finding:
    key = asked.holder
    keys = _keys(evidence, key) or _managed_keys(evidence.get(key))
    taken = {each.name for each in _asked(evidence, suspect) if each.holder == key}
    meant = Names(keys - taken).closest(asked.name, at_least=0.8)
    change = evidence.change(suspect.obj, asked.path, suggested=meant)
    # `describe` gives a Secret's keys without their values.
    advice = [steps.kubectl("See which keys it has", key, "describe", steps.target(key))]
    if meant:
        advice = [steps.mend(f"Did you mean {meant}?", change, evidence)]
    shown = [meant] if meant else sorted(keys - {asked.name})
    has = f"; it has {', '.join(shown[:_MOST_SHOWN])}{' and more' if shown[_MOST_SHOWN:] else ''}"
    return Finding(
        key,
        f"{key} has no key {asked.name}{has if shown else ''}",
        advice if key.kind == SECRET else [*advice, steps.edit("Or add the key", key)],
        change=change,
        evidence=clues or [Clue("spec", change.key, f"{change.field} is {asked.name}")],
        via=asked.path.removesuffix(".key"),
        field=f"data.{asked.name}",
        reason="KeyNotFound",
        accounts=accounts,
    )


@remembered
def _asked(_: Evidence, suspect: Suspect) -> list[_Asked]:
    return list(_each_asked(suspect))


def _each_asked(suspect: Suspect) -> Iterator[_Asked]:
    own, start = suspect.key, _POD_SPECS[suspect.key.kind]
    spec = value_at(suspect.body, start)
    for pattern, kind in _SOURCES.items():
        for path, source in mappings_at(spec, pattern, start):
            name = text_at(source, "name") or text_at(source, "secretName")
            for place, item in [(path, source), *mappings_at(source, "items[]", path)]:
                if name and source.get("optional") is not True and (key := text_at(item, "key")):
                    yield _Asked(f"{place}.key", Key(kind, name, own.workspace, own.namespace), key)


@remembered
def _keys(evidence: Evidence, key: Key) -> frozenset[str]:
    """The keys of a ConfigMap or Secret.

    Empty for a live cluster's Secret, of which only metadata is read.
    """
    body = holder.body() if (holder := evidence.get(key)) else {}
    sections = (body.get(name) for name in ("data", "binaryData", "stringData"))
    return frozenset(name for each in sections if isinstance(each, dict) for name in each)


def _managed_keys(holder: Object | None) -> frozenset[str]:
    """The keys that managedFields lists, which may not be all of them."""
    fields = mappings_at(holder.body() if holder else {}, "metadata.managedFields[].fieldsV1.f:data")
    return frozenset(name.removeprefix("f:") for _, each in fields for name in each if name != ".")
