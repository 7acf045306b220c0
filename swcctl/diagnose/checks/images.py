"""Images that cannot be pulled, or cannot run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, Weight, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.crashes import container_events, dying_words, start_error
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import earlier_value
from swcctl.diagnose.evidence.images import Image, image_meant, secrets_in_use
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.wording import gist, tidied
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.verdicts import Advice

_ERRORS = tuple(
    (kind, re.compile(pattern, re.IGNORECASE), words)
    for kind, pattern, words in (
        (
            "local",
            r"content digest \S+ not found|failed to extract layer.*permission denied|no space left",
            "",
        ),
        ("platform", r"no match for platform|no matching manifest for|no image found in \w+ \w+ for", ""),
        ("platform", r"image operating system \S+ cannot be used", ""),
        (
            "unreachable",
            r"no such host|name resolution|server misbehaving|lookup \S+",
            "cannot resolve the name of",
        ),
        (
            "unreachable",
            r"x509|tls: |HTTP response to HTTPS client",
            "cannot make a trusted TLS connection to",
        ),
        ("unreachable", r"toomanyrequests|too many requests|rate limit", "has made too many requests of"),
        (
            "unreachable",
            r"dial tcp|i/o timeout|connection re(?:fused|set)|handshake timeout|Client\.Timeout|proxyconnect"
            r"|deadline exceeded|\bEOF\b|bad gateway|service unavailable|gateway time-?out"
            r"|internal server error",
            "gets no answer from",
        ),
        (
            "refused",
            r"unauthorized|authorization failed|authentication required|forbidden|denied|no basic auth"
            r"|invalid username|failed to authorize",
            "",
        ),
        ("absent", r"not found|manifest unknown|name unknown|does not exist", ""),
    )
)
"""The first pattern that matches wins: a login fails too if the registry is down, and a platform is `not
found`.
"""
_ADDRESS = re.compile(r"[\w.:-]+/[^\s\"]+")
_WRONG_FORMAT = re.compile(r"exec format error", re.IGNORECASE)


@check("image/not-found", on=CONTAINER)
def the_registry_lacks_it(container: Container, evidence: Evidence) -> Leads:
    """The registry has no such image or tag, the name is not valid, or the image may not be pulled and is not
    on the Node. The suggested image is that of the revision before, or one like those of other Pods."""
    kind, _, said = _error(container, evidence)
    waiting, pod = container.status.state.waiting, container.pod
    if not said or not waiting:
        return
    if waiting.reason == "InvalidImageName":
        yield _of_the_image(container, evidence, "which is not a valid name", [said])
    elif waiting.reason == "ErrImageNeverPull":
        change = evidence.change(pod.obj, f"{container.path}.imagePullPolicy", suggested="IfNotPresent")
        message = f"{_has(container)}, which is not on its Node, and imagePullPolicy is Never"
        yield Finding(
            pod.key,
            message,
            [steps.mend("Let it be pulled", change, evidence)],
            change=change,
            evidence=[said],
        )
    elif kind == "absent":
        yield _of_the_image(container, evidence, "which its registry does not have", [said])
    elif kind == "refused" and _is_misspelt(container, evidence):
        fault = "whose repository seems misspelt; its registry refuses the pull"
        yield _of_the_image(container, evidence, fault, [said], certainty="likely")


@check("image/unauthorized", on=CONTAINER, weight=Weight.SYMPTOM)
def the_registry_refuses(container: Container, evidence: Evidence) -> Leads:
    """The registry refuses the pull, for want of a pull secret or of a right one. Some registries say so of a
    repository that does not exist, too."""
    kind, _, said = _error(container, evidence)
    if kind != "refused" or not said:
        return
    pod, image = container.pod, _image(container)
    names = [text_at(each, "name") for _, each in mappings_at(pod.body, "spec.imagePullSecrets[]")]
    lacking = [
        each.clue
        for each in container_events(container, evidence)
        if each.reason == "FailedToRetrieveImagePullSecret"
    ]
    working = next(
        (each for each in secrets_in_use(evidence, pod.key, image.registry) if each not in names), None
    )
    if names and not working:
        change = evidence.change(pod.obj, "spec.imagePullSecrets[0].name")
    else:  # Its pull secrets may be for its other images.
        suggested = working and [{"name": each} for each in (*names, working)]
        change = evidence.change(pod.obj, "spec.imagePullSecrets", suggested=suggested)
    if not names:
        why = "and has no pull secret"
    elif lacking:
        why = "and the kubelet cannot find its pull secret"
    elif re.search("anonymous token|no basic auth", said.text):
        why = f"and {', '.join(names)} holds no login for {image.registry}"
    else:
        why = f"with the login in {', '.join(names)}"
    text = f"Give it a pull secret with a login for {image.registry}, or correct the image"
    step = steps.mend(
        "Give it the pull secret with which other Pods pull from there" if working else text, change, evidence
    )
    yield Finding(
        pod.key,
        f"{container.who} may not pull {image.written}{',' * why.startswith('and')} {why}",
        [step, *steps.roll_back("Or go back to the revision before", pod.obj, evidence)],
        change=change,
        evidence=[said, *lacking[-1:]],
        certainty="likely" if "does not exist" in said.text else "certain",
    )


@check("image/registry-unreachable", on=CONTAINER)
def the_registry_is_out_of_reach(container: Container, evidence: Evidence) -> Leads:
    """The Node cannot resolve, reach or trust the registry, or is over its rate limit."""
    kind, words, said = _error(container, evidence)
    if kind == "unreachable" and said:
        registry, pod = _image(container).registry, container.pod
        on_it = f"node/{pod.pod.spec.node_name}"
        text = (
            f"If the name is right, try {registry} from the Node, whose own DNS, proxy and certificates count"
        )
        step = steps.kubectl(text, pod.key, "debug", on_it, "-it", "--image=busybox")
        finding = _of_the_image(container, evidence, f"and its Node {words} {registry}", [said], [step])
        # A registry whose name resolves is seldom misspelt.
        may_be_misspelt = "resolve" in words or (finding.change and finding.change.suggested)
        yield finding if may_be_misspelt else replace(finding, steps=[step])


@check("image/wrong-platform", on=CONTAINER)
def it_is_for_another_platform(container: Container, evidence: Evidence) -> Leads:
    """The image is not built for the Node's architecture or operating system."""
    kind, _, said = _error(container, evidence)
    if kind != "platform":
        said = start_error(container) or dying_words(container, evidence)
        # A script with no `#!` line fails in the same words.
        if not said or not _WRONG_FORMAT.search(said.text) or re.search(r"\.(?:sh|py)\b", said.text):
            return
    key, name = container.pod.key, container.pod.pod.spec.node_name
    node = evidence.get(Key(built_in("Node"), name, key.workspace)) if name else None
    platform = "/".join(
        filter(None, (node.meta.labels.get(f"kubernetes.io/{each}") for each in ("os", "arch") if node))
    )
    fault = f"which is not built for node {name}" + (f" ({platform})" if platform else "")
    certainty: Literal["certain", "likely"] = "certain" if kind == "platform" else "likely"
    yield _of_the_image(container, evidence, fault, [said] if said else [], certainty=certainty)


@check("status/reported", on=CONTAINER, weight=Weight.HINT)
def it_cannot_be_pulled(container: Container, evidence: Evidence) -> Leads:
    if container.stage is Stage.PULLING:
        *_, said = _error(container, evidence)
        yield _of_the_image(container, evidence, "which cannot be pulled", [said] if said else [])


def _error(container: Container, evidence: Evidence) -> tuple[str, str, Clue | None]:
    """The latest recognized pull error: its category, our description, and the runtime's message."""
    clues = list(_errors(container, evidence))
    for clue in clues:
        # An image's name may hold any word.
        text = _ADDRESS.sub("", clue.text.replace(_image(container).written or "/", "/"))
        for kind, pattern, words in _ERRORS:
            if pattern.search(text):
                return kind, words, clue
    return "", "", next(iter(clues), None)


def _errors(container: Container, evidence: Evidence) -> Iterator[Clue]:
    """The container's pull errors.

    During back-off, an older kubelet gives the runtime's message only in an Event.
    """
    waiting, pod = container.status.state.waiting, container.pod
    if container.stage is not Stage.PULLING or not waiting:
        return
    if (said := gist(tidied(waiting.message))) and not said.startswith("Back-off pulling"):
        yield Clue("status", pod.key, said)
    for event in reversed(container_events(container, evidence)):
        if event.message.startswith(f'Failed to pull image "{_image(container).written}"'):
            yield Clue("event", pod.key, gist(event.message))


def _image(container: Container) -> Image:
    return Image(text_at(container.spec, "image"))


def _has(container: Container) -> str:
    return f"{container.who} has the image {_image(container).written}"


def _is_misspelt(container: Container, evidence: Evidence) -> bool:
    """Whether the image name looks misspelt.

    Many registries answer "denied" for an image that does not exist.
    """
    image, earlier = _image(container), earlier_value(evidence, container, "image")
    meant = earlier if isinstance(earlier, str) else image_meant(evidence, container.pod.key, image.written)
    return bool(meant and image.is_a_typo_of(Image(meant)))


def _of_the_image(
    container: Container,
    evidence: Evidence,
    fault: str,
    clues: Sequence[Clue],
    more: Sequence[Advice] = (),
    certainty: Literal["certain", "likely"] = "certain",
) -> Finding:
    pod, earlier = container.pod, earlier_value(evidence, container, "image")
    meant = earlier or image_meant(evidence, pod.key, _image(container).written)
    change = evidence.change(pod.obj, f"{container.path}.image", suggested=meant)
    text = f"Go back to {earlier}" if earlier else f"If {meant} was meant, use that"
    step = steps.mend(text if meant else f"Correct the image of {container.who}", change, evidence)
    message = f"{_has(container)}, {fault}"
    return Finding(pod.key, message, [step, *more], change=change, evidence=clues, certainty=certainty)
