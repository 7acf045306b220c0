"""The one setting of a container that accounts for its crash, if there is one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice

from swcctl.diagnose.evidence import history
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Container, mentions
from swcctl.diagnose.findings import Change, Clue
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.spelling import Names
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.times import parse_time

_CONFIG_MAP = built_in("ConfigMap")
_READ_BY_THE_PROGRAM = ("env", "args", "command", "image")


@dataclass(frozen=True)
class Setting:
    name: str
    change: Change
    remark: str
    """Such as `POOL_SIZE had just changed`."""
    clue: Clue | None = None


def setting_at_fault(container: Container, evidence: Evidence, said: str) -> Setting | None:
    """The setting to blame for a crash.

    Of several changes, only one that the deciding log line names is blamed.
    """
    if misspelt := _misspelt(container, evidence, said):
        return misspelt
    every = chain(_in_the_template(container, evidence), _in_config_maps(container, evidence))
    changed = list(islice(every, None if said else 2))  # Without a line, two are already too many.
    named = [each for each in changed if _is_named(each, said)]
    if len(blamed := named or changed) == 1:
        return blamed[0]
    return next(_refused_arguments(container, evidence, said), None)


def _is_named(setting: Setting, said: str) -> bool:
    value = setting.change.value
    return mentions(said, setting.name) or (
        isinstance(value, str) and len(value) > 2 and mentions(said, value)
    )


def _misspelt(container: Container, evidence: Evidence, said: str) -> Setting | None:
    """A variable whose name is nearly that of one which the program reports as missing."""
    paths = {
        text_at(each, "name"): path for path, each in mappings_at(container.spec, "env[]", container.path)
    }
    for wanted in re.findall(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b", said):
        given = None if wanted in paths else Names(paths).closest(wanted, at_least=0.9)
        if given and not mentions(said, given) and not _is_its_sibling(given, wanted):
            change = evidence.change(container.pod.obj, f"{paths[given]}.name", suggested=wanted)
            return Setting(given, change, f"it is given {given} and no {wanted}")
    return None


def _is_its_sibling(given: str, wanted: str) -> bool:
    """Whether the names are two different settings, as `DB_USER` and `DB_URL`, or `PEER_1`
    and `PEER_2`, are.
    """
    ours, theirs = given.upper().split("_"), wanted.split("_")
    return re.findall(r"\d+", given) != re.findall(r"\d+", wanted) or (
        len(ours) == len(theirs)
        and any(
            a != b and not Names([a]).closest(b, at_least=0.75) for a, b in zip(ours, theirs, strict=True)
        )
    )


def _refused_arguments(container: Container, evidence: Evidence, said: str) -> Iterator[Setting]:
    flags = re.findall(
        r"(?i)(?:not defined|unknown|unrecognized|invalid)\b[^-]{0,30} ['\"]?--?(\w[\w.-]*)", said
    )
    for field in ("args", "command"):
        words = container.spec.get(field)
        for number, word in enumerate(words if isinstance(words, list) else ()):
            flag = str(word).partition("=")[0]
            if flag.startswith("-") and flag.lstrip("-") in flags:
                change = evidence.change(container.pod.obj, f"{container.path}.{field}[{number}]")
                yield Setting(flag, change, f"it does not take {flag}")


def _in_the_template(container: Container, evidence: Evidence) -> Iterator[Setting]:
    pod = container.pod.obj
    rollout = history.recent_rollout(evidence, pod, _last_sound(container))
    for each in rollout.differences if rollout else ():
        owner = at(rollout and rollout.own.template, each.path[:3])
        is_its_own = value_at(owner, "name") == container.name and len(each.path) > 3
        if not (is_its_own and each.path[3] in _READ_BY_THE_PROGRAM):
            continue
        name = each.name if each.path[3] == "env" else f"its {each.path[3]}"
        if each.path[3] != "env":
            change = evidence.change(pod, container.path, *each.path[3:], suggested=each.before)
        elif each.after is None and len(each.path) == 5:
            change = evidence.change(pod, f"{container.path}.env")._replace(value=f"without {name}")
        else:
            paths = (
                path
                for path, item in mappings_at(container.spec, "env[]", container.path)
                if item.get("name") == name
            )
            if not (path := next(paths, "")):
                continue
            change = evidence.change(pod, path, *each.path[5:], suggested=each.before)
        yield Setting(name, change, f"{name} had just {'been removed' if each.after is None else 'changed'}")


def _in_config_maps(container: Container, evidence: Evidence) -> Iterator[Setting]:
    pod, last = container.pod, container.last_exit
    ended = parse_time(last.finished_at) if last else None
    for name, wanted in _config_maps(container).items():
        if not (held := evidence.get(Key(_CONFIG_MAP, name, pod.key.workspace, pod.key.namespace))):
            continue
        data = value_at(held.body(), "data")
        for edit in history.edits_of(held):
            keys = [key for key in (data if isinstance(data, dict) else ()) if edit.holds(("data", key))]
            if (ended and edit.at > ended) or not _is_new_to_it(edit.at, container, evidence):
                continue
            for key in (key for key in keys if wanted is None or key in wanted):
                clue = history.edit_clue(evidence, held, edit, ("data", key), is_exact=len(keys) == 1)
                yield Setting(key, _change_of_key(held, key, evidence), f"{held.key} had just changed", clue)


def _change_of_key(held: Object, key: str, evidence: Evidence) -> Change:
    change = evidence.change(held, "data", key, suggested=history.as_applied(held, ("data", key)))
    if "\n" not in f"{change.value}{change.suggested}":
        return change
    # A whole file is too long to show, and may hold credentials that masking does not know.
    return change._replace(value=f"the file {key}", suggested=None)


def _is_new_to_it(edited: datetime, container: Container, evidence: Evidence) -> bool:
    """Whether the edit is recent enough to blame.

    An edit of any age counts if Pods from before it still serve.
    """
    rollout = history.rollout_of(evidence, container.pod.obj)
    good = rollout.good.obj if rollout else None
    made = parse_time(good.meta.creation_timestamp) if good else None
    if good and made and value_at(good.status(), "readyReplicas") and made < edited:
        return True
    return history.is_just_before(edited, _last_sound(container), evidence)


def _last_sound(container: Container) -> datetime | None:
    """Roughly when the container began to crash, given that the back-off is five minutes at most."""
    last, made = container.last_exit, parse_time(container.pod.obj.meta.creation_timestamp)
    if not (ended := parse_time(last.finished_at) if last else None):
        return made
    began = ended - timedelta(minutes=6 * max(0, min(container.status.restart_count, 100_000)))
    return max(began, made) if made else began


def _config_maps(container: Container) -> dict[str, set[str] | None]:
    """The ConfigMaps that the container reads, each with the keys it uses. None means all keys."""
    keys: dict[str, set[str]] = {}
    for _, each in mappings_at(container.spec, "env[].valueFrom.configMapKeyRef"):
        keys.setdefault(text_at(each, "name"), set()).add(text_at(each, "key"))
    whole = [each for _, each in mappings_at(container.spec, "envFrom[].configMapRef")]
    mounted = {text_at(each, "name") for _, each in mappings_at(container.spec, "volumeMounts[]")}
    for _, volume in mappings_at(container.pod.body, "spec.volumes[]"):
        if text_at(volume, "name") in mounted:
            whole += [each for _, each in mappings_at(volume, "configMap")]
    found = {**keys, **dict.fromkeys(text_at(each, "name") for each in whole)}
    return {name: each for name, each in found.items() if name}
