"""Containers that end because they may not use a path or a port."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, When, check
from swcctl.diagnose.checks.containers import of_a_restart, read_last_log
from swcctl.diagnose.evidence.changes import as_path, at
from swcctl.diagnose.evidence.crashes import crash_of, dying_words, exit_clue, start_error
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import plain
from swcctl.diagnose.evidence.pods import by_node
from swcctl.diagnose.evidence.ports import declared_ports, settings_with_port
from swcctl.diagnose.evidence.suspects import Container, has_finished
from swcctl.diagnose.findings import Change
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.objects import Json
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice

_READ_ONLY = re.compile(r"(?i)read-only file ?system|\bEROFS\b")
_DENIED = re.compile(
    r"(?i)permission denied(?! (?:for|to|on) | ?\((?:publickey|password))|operation not permitted"
    r"|\bEACCES\b|\bEPERM\b|file\.AccessDeniedException|access to the path .* is denied"
)
_OF_A_SERVER = re.compile(r"(?i)rpc error|https?://|\b40[13]\b|dial tcp")
_PATH = re.compile(r"(?<![\w./:<>-])(/[\w.@+-]+(?:/[\w.@+-]+)*)(?![\w./-]|:\d|: line \d|: \d+: )")
_BINDS = re.compile(r"(?i)\b(?:bind|listen)\b")
_IN_USE = re.compile(r"(?i)address (?:already )?in use|EADDRINUSE|port \d+ (?:was|is) (?:already )?in use")
_PORT = re.compile(r"""(?i)(?:\bport[ =:]+|(?:[\]*:a-z]|\.\d{1,3}| ):|['"], )(\d{2,5})\b(?![.:]\d)""")
_ALWAYS_READ_ONLY = ("configMap", "secret", "downwardAPI", "projected")
_NEAR = 12


class Blame(NamedTuple):
    because: str
    change: Change | None
    advice: list[Advice]


@check("container/permission-denied", on=CONTAINER, when=When.RUNNING)
def it_may_not_use_a_path(container: Container, evidence: Evidence) -> Leads:
    """A container ends because it may not write or read a path, or listen on a low port. `change` names the
    field that accounts for it: `readOnlyRootFilesystem`, a mount, `fsGroup` or `runAsUser`."""
    said, ended = dying_words(container, evidence), crash_of(container, evidence)
    if not said or (ended and ended.exit_code == 126):  # That is a shell's code for a bad command.
        return
    is_read_only = bool(_READ_ONLY.search(said.text))
    if not is_read_only and (not _DENIED.search(said.text) or _OF_A_SERVER.search(said.text)):
        return
    lines = _report(container, evidence, said.text, _READ_ONLY if is_read_only else _DENIED)
    path = next((found[-1] for line in lines if (found := _PATH.findall(line))), "")
    if not is_read_only and not path and _BINDS.search(said.text):
        what, blame = "listen on its port", _of_the_user(container, evidence, "Use a port above 1023")
    elif is_read_only:
        what, blame = f"write {path or 'a file'}", _why_read_only(container, evidence, path)
    else:
        what, blame = f"use {path or 'a file'}", _why_denied(container, evidence, path)
    yield of_a_restart(
        container,
        f"{container.who} may not {what}" + (f", {blame.because}" if blame else ""),
        [*(blame.advice if blame else ()), read_last_log("Read the rest of its log", container)],
        change=blame and blame.change,
        evidence=[exit_clue(container), said],
        certainty="certain" if is_read_only else "likely",
    )


@check("container/port-in-use", on=CONTAINER, when=When.RUNNING)
def its_port_is_taken(container: Container, evidence: Evidence) -> Leads:
    """A container ends because its port is taken: by another container of its Pod or, with `hostNetwork`, on
    its Node. `change` names the setting that gives the other one that port."""
    if not (ended := crash_of(container, evidence)) or start_error(container):
        return
    said, own = dying_words(container, evidence), [number for _, number, _ in declared_ports(container.spec)]
    if said and _IN_USE.search(said.text):
        lines = _report(container, evidence, said.text, _IN_USE)
        ports = [int(found[-1]) for line in lines if (found := _PORT.findall(line))][:1] or own
    elif not said and not evidence.last_log(container) and ended.exit_code == 1:
        ports = own
    else:
        return
    holders = ((port, blame) for port in ports for blame in _holders(container, evidence, port))
    port, blame = next(holders, (ports[0] if len(ports) == 1 else None, None))
    if not said and not blame:
        return
    blame = blame or _on_the_node(container, evidence, port)
    yield of_a_restart(
        container,
        f"{container.who} cannot listen on {f'port {port}' if port else 'its port'}, "
        + (blame.because if blame else "which is already in use"),
        [*(blame.advice if blame else ()), read_last_log("Read the rest of its log", container)],
        change=blame and blame.change,
        evidence=[exit_clue(container), *filter(None, [said])],
        certainty="certain" if said else "likely",
    )


def _report(container: Container, evidence: Evidence, said: str, pattern: re.Pattern[str]) -> Iterator[str]:
    """The error line, then similar log lines.

    A stack trace's root may lack the path or port that an outer error gives.
    """
    yield said
    if log := evidence.last_log(container):
        yield from [plain(line) for line in reversed(log.lines) if pattern.search(line)][:_NEAR]


def _mount_of(container: Container, path: str) -> tuple[str, Json, str, Json] | None:
    """The mount that holds the path, or else the only data mount, as (field, mount,
    volume's field, volume).
    """
    volumes = {
        text_at(each, "name"): (at_, each) for at_, each in mappings_at(container.pod.body, "spec.volumes[]")
    }
    mounts = [
        (field, each, *volumes[text_at(each, "name")])
        for field, each in mappings_at(container.spec, "volumeMounts[]", container.path)
        if text_at(each, "name") in volumes
    ]
    if path:
        holding = [
            each for each in mounts if PurePosixPath(path).is_relative_to(text_at(each[1], "mountPath"))
        ]
        return max(holding, key=lambda each: len(text_at(each[1], "mountPath")), default=None)
    for_data = [each for each in mounts if each[3].keys().isdisjoint(_ALWAYS_READ_ONLY)]
    return for_data[0] if len(for_data) == 1 else None


def _why_read_only(container: Container, evidence: Evidence, path: str) -> Blame | None:
    pod, mounted = container.pod.obj, _mount_of(container, path)
    if mounted:
        field, mount, volume_field, volume = mounted
        name = text_at(mount, "name")
        if kind := next((each for each in _ALWAYS_READ_ONLY if each in volume), ""):
            change = evidence.change(pod, f"{field}.mountPath")
            step = steps.mend("Mount it elsewhere, or have the program write elsewhere", change, evidence)
            return Blame(f"since volume {name} is a {kind}, which is always read-only", change, [step])
        flags = {
            f"{field}.readOnly": mount.get("readOnly"),
            **{
                f"{volume_field}.{kind}.readOnly": value_at(source, "readOnly")
                for kind, source in volume.items()
            },
        }
        for flag in (each for each, value in flags.items() if value is True):
            change = evidence.change(pod, flag, suggested=False)
            return Blame(
                f"since volume {name} is mounted read-only",
                change,
                [steps.mend("Let it write there", change, evidence)],
            )
    if (mounted and path) or value_at(container.spec, "securityContext.readOnlyRootFilesystem") is not True:
        return None
    change = evidence.change(pod, f"{container.path}.securityContext.readOnlyRootFilesystem", suggested=False)
    text = (
        "Let it write its root filesystem. To keep that read-only, mount an emptyDir where it writes instead"
    )
    return Blame("since readOnlyRootFilesystem is true", change, [steps.mend(text, change, evidence)])


def _why_denied(container: Container, evidence: Evidence, path: str) -> Blame | None:
    pod, user = container.pod, _user_of(container)
    if not (mounted := _mount_of(container, path)):
        return _of_the_user(
            container, evidence, "Run it as the user that owns the path, or mount an emptyDir there"
        )
    _, mount, field, volume = mounted
    name, who = text_at(mount, "name"), f"user {user}" if user else "its user"
    if host_path := text_at(volume, "hostPath.path"):
        change = evidence.change(pod.obj, container.security_field("runAsUser") or f"{field}.hostPath.path")
        text = f"Give {who} access to {host_path} on the Node, or run it as that folder's owner"
        because = f"since volume {name} is {host_path} on its Node, which fsGroup does not open to {who}"
        return Blame(because, change, [steps.mend(text, change, evidence)])
    if value_at(pod.body, "spec.securityContext.fsGroup") is not None or "nfs" in volume or user == 0:
        return _of_the_user(container, evidence, f"Run it as the user that owns the files of volume {name}")
    change = evidence.change(pod.obj, "spec.securityContext.fsGroup", suggested=user)
    step = steps.mend("Set an fsGroup, so that the kubelet opens the volume to it", change, evidence)
    return Blame(f"since no fsGroup opens volume {name} to {who}", change, [step])


def _user_of(container: Container) -> object:
    field = container.security_field("runAsUser")
    return at(container.pod.body, as_path(field)) if field else None


def _of_the_user(container: Container, evidence: Evidence, text: str) -> Blame | None:
    if user := _user_of(container):
        change = evidence.change(container.pod.obj, container.security_field("runAsUser"))
        return Blame(f"since it runs as user {user}", change, [steps.mend(text, change, evidence)])
    if value_at(container.spec, "securityContext.capabilities.drop"):
        change = evidence.change(container.pod.obj, f"{container.path}.securityContext.capabilities.drop")
        return Blame(
            "and it drops capabilities", change, [steps.mend("Add the one that it needs", change, evidence)]
        )
    return None


def _holders(container: Container, evidence: Evidence, port: int) -> Iterator[Blame]:
    """Who else may hold the port.

    A Pod's containers share ports, and an injected one may get its port from an annotation.
    """
    pod, text = container.pod, "Give one of the two another port"
    others = [each for each in pod.containers if each.name != container.name and each.status.state.running]
    for other in others:
        declared = (
            f"{other.path}.{field}" for field, number, _ in declared_ports(other.spec) if number == port
        )
        for field in (*settings_with_port(other, port), *declared):
            change = evidence.change(pod.obj, field)
            yield Blame(
                f"which {other.who} of the same Pod has", change, [steps.mend(text, change, evidence)]
            )
    for name, value in pod.obj.meta.annotations.items() if others else ():
        if (
            "proxy" in name
            and re.search(rf"(?i)port\W{{1,6}}{port}\b", f"{name} {value}")
            and "inbound" not in name.lower()
        ):
            change = evidence.change(pod.obj, "metadata.annotations", name)
            because = f"which the annotation {name} gives to its sidecar"
            yield Blame(because, change, [steps.mend(text, change, evidence)])


def _on_the_node(container: Container, evidence: Evidence, port: int | None) -> Blame | None:
    pod, node = container.pod, container.pod.pod.spec.node_name
    if value_at(pod.body, "spec.hostNetwork") is not True:
        others = [
            each for each in pod.containers if each.name != container.name and each.status.state.running
        ]
        return (
            Blame(f"which is in use, and it shares its ports with {others[0].who}", None, [])
            if len(others) == 1
            else None
        )
    rivals = (
        each.key
        for each in evidence.lookup(POD, pod.key, by_node, node, everywhere=True)
        if each.key != pod.key and b'"hostNetwork"' in each.raw and not has_finished(each)
        for _, spec in mappings_at(each.body(), "spec.containers[]")
        if any(number == port for _, number, _ in declared_ports(spec))
    )
    holder = next((rival.in_full for rival in rivals), "another process")
    change = evidence.change(pod.obj, "spec.hostNetwork", suggested=False)
    step = steps.mend(
        "Take it off the Node's network, unless it needs that; else give it another port", change, evidence
    )
    return Blame(f"which {holder} has on node {node}, whose network it shares", change, [step])
