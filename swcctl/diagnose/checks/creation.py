"""Containers that the kubelet or the runtime will not start."""

import re
import shlex

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, Weight, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.crashes import (
    ON_SIGTERM,
    container_events,
    dying_words,
    exit_clue,
    last_words,
    start_error,
)
from swcctl.diagnose.evidence.events import telling_warning
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import earlier_value
from swcctl.diagnose.evidence.lost_exits import LATELY
from swcctl.diagnose.evidence.starting import has_time, is_only_starting
from swcctl.diagnose.evidence.suspects import Container, Suspect, mentions
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.wording import tidied
from swcctl.model.pods import POD
from swcctl.model.times import parse_time

_OF_THE_COMMAND = re.compile(r"\bexec: |\bexecutable\b|exec container process")
_COMMAND_FAULTS = (
    (re.compile(r"(?i)permission denied|is a directory|not (?:an )?executable"), "which is not executable"),
    (re.compile(r"(?i)not found|no such file|not a directory"), "which is not in its image"),
)
_NO_INTERPRETER = re.compile(
    r"(?i)(?:^exec \S+|exec container process .{0,200}|exec user process caused):? \"?no such file"
)
_NOT_FOR_THE_SHELL = re.compile(
    r"sh: (?:exec: )?(?:line \d+: |\d+: )?(?:exec: )?(\S+): "
    r"(?:(?:command )?not found|No such|Permission denied)"
)
_OF_A_MOUNT = re.compile(r"\bmount(?:ing)? \S+ to |subPath (?:directory )?for volumeMount|mountpoint")
_OF_A_SUB_PATH = re.compile(r'for volumeMount "([^"]+)"')
_HOOK = "lifecycle.postStart"
_SOME_USER = 65532
_CONTEXT_FAULTS = (
    ("image will run as root", "runAsNonRoot", "has runAsNonRoot, and its image runs as root"),
    ("non-numeric user", "runAsNonRoot", "has runAsNonRoot, and its image gives its user by name only"),
    ("runAsUser breaks non-root", "runAsUser", "has runAsNonRoot, and a runAsUser of 0"),
    ("(?i)seccomp", "seccompProfile", "has a seccomp profile that its Node cannot load"),
    ("(?i)apparmor", "appArmorProfile", "has an AppArmor profile that its Node cannot load"),
    (
        "(?i)privileged containers? .{0,20}not allowed",
        "privileged",
        "is privileged, which its runtime forbids",
    ),
    ("(?i)unknown capabilit", "capabilities", "asks for a capability that its runtime does not know"),
    ("(?i)sysctl|/proc/sys/", "sysctls", "asks for a sysctl that its Node refuses"),
)


@check("container/bad-command", on=CONTAINER)
def its_command_cannot_run(container: Container, evidence: Evidence) -> Leads:
    """The container's command is not in its image, or cannot be executed. `change` names `command`, `args` or
    `workingDir`, or else the image."""
    if said := start_error(container):
        found = _refused_command(container, said.text)
    elif said := dying_words(container, evidence):
        found = _failed_command(container, said.text)
    if not said or not found:
        return
    (field, fault), words = found, _words(container, "command")
    suggested = earlier_value(evidence, container, field)
    text = f"Go back to its earlier {field}" if suggested else f"Correct its {field}"
    if field == "command" and words and " " in words[0]:
        suggested, text = _split(words), "Give each word as an item of its own, since no shell splits them"
    change = evidence.change(container.pod.obj, f"{container.path}.{field}", suggested=suggested)
    advice = [steps.mend(text, change, evidence)]
    advice += steps.roll_back("Or go back to the revision before", container.pod.obj, evidence)
    yield Finding(container.pod.key, f"{container.who} {fault}", advice, change=change, evidence=[said])


@check("container/crash", on=CONTAINER)
def its_hook_fails(container: Container, evidence: Evidence) -> Leads:
    """Or the kubelet stops the container because its `postStart` hook fails."""
    if container.stage is Stage.READY or not value_at(container.spec, _HOOK):
        return
    waiting, ended = container.status.state.waiting, container.last_exit
    failures = [
        each for each in container_events(container, evidence) if each.reason == "FailedPostStartHook"
    ]
    began = parse_time(ended.started_at) if ended else None
    has_failed = (waiting and "PostStartHook" in waiting.reason) or any(
        ended and (not began or began - each.at < LATELY) for each in failures
    )
    # A hook also fails if the program ends by itself meanwhile.
    was_stopped = not ended or (ended.exit_code in ON_SIGTERM and ended.reason != "OOMKilled")
    if not (has_failed and was_stopped) or (
        ended and ended.exit_code == 2 and last_words(container, evidence)
    ):
        return
    pod = container.pod
    change = evidence.change(pod.obj, f"{container.path}.{_HOOK}")
    yield Finding(
        pod.key,
        f"{container.who} is stopped because its postStart hook fails",
        [
            steps.mend("Correct or remove the hook", change, evidence),
            *steps.roll_back("Or go back to the revision before", pod.obj, evidence),
        ],
        change=change,
        evidence=[*(each.clue for each in failures[-1:]), exit_clue(container)],
        certainty="likely" if ended and not ended.exit_code else "certain",
    )


@check("storage/mount-failed", on=CONTAINER)
def a_mount_does_not_fit(container: Container, evidence: Evidence) -> Leads:
    """A volume cannot be mounted in the container, as when a `subPath` names no key and so is a folder where
    the image has a file. `change` then names the mount.
    """
    if not (said := start_error(container)) or not _OF_A_MOUNT.search(said.text):
        return
    pod, volume = container.pod, _OF_A_SUB_PATH.search(said.text)
    mounts = [
        (path, each)
        for path, each in mappings_at(container.spec, "volumeMounts[]", container.path)
        if (
            each.get("name") == volume[1] and "subPath" in each
            if volume
            else _is_the_target(text_at(each, "mountPath"), said.text)
        )
    ]
    if not mounts:
        return
    path, mount = max(mounts, key=lambda each: len(text_at(each[1], "mountPath")))
    is_of_the_part = "subPath" in mount and "read-only" not in said.text.lower()
    change = evidence.change(pod.obj, f"{path}.{'subPath' if is_of_the_part else 'mountPath'}")
    text = (
        "Name a key or a file that the volume has, and mount it outside other read-only volumes"
        if is_of_the_part
        else "Mount it on a folder outside other read-only volumes, or give a subPath for a single file"
    )
    what = f"the subPath {mount['subPath']} of volume" if is_of_the_part else "volume"
    yield Finding(
        pod.key,
        f"{container.who} cannot mount {what} {text_at(mount, 'name')} at {text_at(mount, 'mountPath')}",
        [
            steps.mend(text, change, evidence),
            *steps.roll_back("Or go back to the revision before", pod.obj, evidence),
        ],
        change=change,
        evidence=[said],
    )


@check("container/security-context", on=CONTAINER)
def its_security_context_is_refused(container: Container, evidence: Evidence) -> Leads:
    """The kubelet or the runtime will not start a container with its security context, as when
    `runAsNonRoot` meets an image that runs as root."""
    if not (said := start_error(container)):
        return
    pod = container.pod
    # The end of the kubelet's message has names, which may hold any word.
    words = said.text.partition("(pod: ")[0]
    for pattern, name, fault in _CONTEXT_FAULTS:
        if re.search(pattern, words) and (field := container.security_field(name)):
            change = evidence.change(pod.obj, field)
            if name.startswith("runAs"):
                user = evidence.change(pod.obj, f"{field.rpartition('.')[0]}.runAsUser", suggested=_SOME_USER)
                text = f"Give it a user other than root, such as {_SOME_USER}, if its image can run as one"
                step, change = steps.mend(text, user, evidence), user if name == "runAsUser" else change
            else:
                step = steps.mend(f"Correct or remove {name}", change, evidence)
            yield Finding(pod.key, f"{container.who} {fault}", [step], change=change, evidence=[said])
            return


@check("container/security-context", on=POD)
def its_kubelet_refuses_it(pod: Suspect, evidence: Evidence) -> Leads:
    status = pod.pod.status
    if status.reason == "AppArmor":
        containers = mappings_at(pod.body, "spec.containers[]")
        places = [*containers, ("spec", pod.body.get("spec"))]
        path = next((path for path, each in places if value_at(each, "securityContext.appArmorProfile")), "")
        profile = evidence.change(pod.obj, f"{path}.securityContext.appArmorProfile") if path else None
        text = "Remove the profile, or run it on a Node that can enforce it"
        yield Finding(
            pod.key,
            "it asks for an AppArmor profile, which its Node cannot enforce",
            [steps.mend(text, profile, evidence) if profile else steps.alter(text, evidence.source(pod.obj))],
            change=profile,
            evidence=[Clue("status", pod.key, status.message)],
        )
    if status.reason == "SysctlForbidden":
        sysctls = mappings_at(pod.body, "spec.securityContext.sysctls[]")
        named = [(path, name) for path, each in sysctls if (name := text_at(each, "name")) in status.message]
        for path, name in named[:1]:
            change = evidence.change(pod.obj, f"{path}.name")
            text = "Remove it, or add it to the kubelet's allowedUnsafeSysctls"
            yield Finding(
                pod.key,
                f"it asks for the sysctl {name}, which its kubelet does not allow",
                [steps.mend(text, change, evidence)],
                change=change,
                evidence=[Clue("status", pod.key, status.message)],
            )


@check("status/reported", on=CONTAINER, weight=Weight.HINT)
def it_does_not_start(container: Container, evidence: Evidence) -> Leads:
    pod, waiting = container.pod, container.status.state.waiting
    if container.stage is Stage.INITIALISING and not has_time(evidence, container):
        step = steps.read_log("Read its log, to see what it waits for", container)
        yield Finding(pod.key, f"{container.who} is still running", [step])
    elif container.stage is Stage.NOT_CREATED and waiting:
        message = f"{container.who} cannot be created: {tidied(waiting.message) or waiting.reason}"
        yield Finding(pod.key, message, variant=waiting.reason)


@check("status/reported", on=POD, weight=Weight.HINT)
def its_sandbox_does_not_start(pod: Suspect, evidence: Evidence) -> Leads:
    is_waiting = pod.standings and all(each.stage is Stage.WAITING for each in pod.standings)
    if (
        is_waiting
        and not is_only_starting(evidence, pod)
        and (event := telling_warning(evidence.events(pod.obj)))
    ):
        yield Finding(pod.key, pod.verdict.message, variant=event.reason)


def _is_the_target(path: str, said: str) -> bool:
    """Whether the error names this mount path. crun omits the first slash, and an old runc prefixes the
    container's root on the Node.
    """
    target = said.partition(" to ")[2] or said
    return re.search(rf"[\"`'/]{re.escape(path.strip('/'))}/?\\*[\"`':]", target) is not None


def _refused_command(container: Container, said: str) -> tuple[str, str] | None:
    """The field at fault, and what is wrong with it."""
    if "no command specified" in said.lower():
        return "command", "has no command, and neither has its image"
    if "chdir" in said and (folder := text_at(container.spec, "workingDir")):
        return "workingDir", f"has the workingDir {folder}, which it cannot enter"
    why = next((why for pattern, why in _COMMAND_FAULTS if pattern.search(said)), "")
    if not why or not _OF_THE_COMMAND.search(said):
        return None
    # Arguments are the command where the image has no entrypoint.
    for field in ("command", "args"):
        if (words := _words(container, field)) and (field == "command" or words[0] in said):
            return field, f"runs {words[0]}, {why}"
    return "image", f"runs its entrypoint, {why}"


def _failed_command(container: Container, said: str) -> tuple[str, str] | None:
    """The field at fault and what is wrong, for a command error that appears in the container's log."""
    if _NO_INTERPRETER.search(said):
        field = "command" if _words(container, "command") else "image"
        return field, "runs a program whose interpreter or loader is not in its image"
    found, ended = _NOT_FOR_THE_SHELL.search(said), container.last_exit
    for field in ("args", "command") if found and ended and ended.exit_code in (126, 127) else ():
        if found and mentions(" ".join(_words(container, field)), found[1]):
            return field, f"runs {found[1]}, which its shell cannot find or execute"
    return None


def _words(container: Container, field: str) -> list[str]:
    words = container.spec.get(field)
    return list(map(str, words)) if isinstance(words, list) else []


def _split(words: list[str]) -> list[str]:
    if re.search(r"[|&;<>$*'\"\\]", words[0]):
        return ["sh", "-c", " ".join([words[0], *map(shlex.quote, words[1:])])]
    return [*words[0].split(), *words[1:]]
