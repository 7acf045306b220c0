"""An image's name, and what the images of the Pods that do run say about it."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import read_pod, remembered
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD

_DOCKER_HUB = "docker.io"


class Image(NamedTuple):
    written: str

    @property
    def registry(self) -> str:
        first, slash, _ = self.written.partition("/")
        return first if slash and ("." in first or ":" in first or first == "localhost") else _DOCKER_HUB

    @property
    def repository(self) -> str:
        """The repository as written, with any registry."""
        folder, slash, last = self.written.partition("@")[0].rpartition("/")
        return f"{folder}{slash}{last.partition(':')[0]}"

    @property
    def folder(self) -> str:
        return self.repository.rpartition("/")[0]

    def is_a_typo_of(self, other: "Image") -> bool:
        return self.registry == other.registry and is_a_typo(self.repository, other.repository)


def image_meant(evidence: Evidence, beside: Key, written: str) -> str | None:
    """The image, with one part spelt as a running Pod of the namespace has it."""
    return _image_meant(evidence, Key(POD, "", beside.workspace, beside.namespace), written)


@remembered
def _image_meant(evidence: Evidence, place: Key, written: str) -> str | None:
    image = Image(written)
    if (lowered := image.repository.lower()) != image.repository:
        return written.replace(image.repository, lowered, 1)
    pods = evidence.lookup(POD, place, _by_source, ("folder", image.folder)) or evidence.lookup(
        POD, place, _by_source, ("registry", image.registry)
    )
    known = sorted({each for pod in pods[:50] for each in _pulled(pod)})
    for part in ("written", "repository", "folder"):
        own, theirs = getattr(image, part), [getattr(each, part) for each in known]
        if own not in theirs and (near := next((each for each in theirs if is_a_typo(own, each)), None)):
            return written.replace(own, near, 1)
    return None


def secrets_in_use(evidence: Evidence, beside: Key, registry: str) -> list[str]:
    """The pull secrets of a Pod that runs an image from that registry."""
    for pod in evidence.lookup(POD, beside, _by_source, ("with a secret", registry))[:1]:
        return [text_at(each, "name") for _, each in mappings_at(pod.body(), "spec.imagePullSecrets[]")]
    return []


def _pulled(pod: Object) -> list[Image]:
    running = {each.name for each in read_pod(pod).status.container_statuses if each.state.running}
    specs = mappings_at(pod.body(), "spec.containers[]") if running else ()
    return [Image(text_at(each, "image")) for _, each in specs if text_at(each, "name") in running]


def _by_source(pod: Object) -> Iterator[tuple[str, str]]:
    for image in _pulled(pod):
        yield from (("folder", image.folder), ("registry", image.registry))
        if b'"imagePullSecrets"' in pod.raw:
            yield "with a secret", image.registry


def is_a_typo(one: str, other: str) -> bool:
    """Whether one name looks like a typo of the other. `api-v1` and `api-v2` do not."""
    if one == other or min(len(one), len(other)) < 5 or abs(len(one) - len(other)) > 2 or len(one) > 300:
        return False
    edits = [
        each for each in SequenceMatcher(None, one, other, autojunk=False).get_opcodes() if each[0] != "equal"
    ]
    changed = "".join(one[a:b] + other[c:d] for _, a, b, c, d in edits)
    return len(changed) <= 2 and not any(map(str.isdigit, changed))
