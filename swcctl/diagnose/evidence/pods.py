"""Finds the Pods that a selector matches, that a Node holds or that mount a claim, through indexes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import msgspec

from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import read_pod, remembered
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.runtime.reads import Read, Result
from swcctl.runtime.store import Query, by_label

_TELLING_LABELS = ("app", "app.kubernetes.io/instance", "app.kubernetes.io/name", "k8s-app")


class Selection(NamedTuple):
    """A LabelSelector in a namespace. Many objects may have the same, and then share what is remembered."""

    place: Key
    encoded: bytes

    @classmethod
    def of(cls, beside: Key, selector: Json) -> Self:
        place = Key(POD, "", beside.workspace, beside.namespace)
        return cls(place, msgspec.json.encode(selector, order="sorted"))


def selected(reader: Reader, beside: Key, selector: Json) -> Read:
    """The list of the Pods that a LabelSelector matches."""
    return listed(reader, Selection.of(beside, selector))


@remembered
def listed(reader: Reader, selection: Selection) -> Read:
    place, selector = selection.place, msgspec.json.decode(selection.encoded)
    labels = _required_labels(selector)
    label = next((name for name in _TELLING_LABELS if name in labels), min(labels, default=None))
    # A server can answer a query by one label without sending the other Pods.
    where = (by_label(label), labels[label]) if label else ()
    read = reader.read(Query(POD, place.workspace, place.namespace, *(() if reader.in_bulk else where)))
    candidates = _fewest(reader.index(POD, place, by_labels), selector) if reader.in_bulk else None
    pods = [
        pod
        for pod in (read.objects if candidates is None else candidates)
        if selects(selector, pod.meta.labels)
    ]
    return narrowed(read, pods, "spec.selector", Query(POD, place.workspace, place.namespace, *where))


def narrowed(read: Read, objects: Sequence[Object], via: str, topic: Query | None = None) -> Read:
    """A copy of a list's Read that holds only these objects."""
    result = Result.MISSING if read.objects and not objects else read.result
    return msgspec.structs.replace(
        read, topic=topic or read.topic, objects=tuple(objects), result=result, via=via
    )


def _fewest(index: Mapping[Hashable, Sequence[Object]], selector: Json) -> Sequence[Object] | None:
    """The Pods that meet the selector's narrowest requirement. None if no requirement asks for a label."""
    choices: list[list[Hashable]] = [[pair] for pair in _required_labels(selector).items()]
    for _, expression in mappings_at(selector, "matchExpressions[]"):
        name, values = text_at(expression, "key"), expression.get("values")
        if expression.get("operator") == "In" and isinstance(values, list):
            choices.append([(name, value) for value in dict.fromkeys(map(str, values))])
        elif expression.get("operator") == "Exists":
            choices.append([name])
    terms = min(choices, key=lambda terms: sum(len(index.get(term, ())) for term in terms), default=None)
    if terms is None:
        return None
    return sorted(chain.from_iterable(index.get(term, ()) for term in terms), key=lambda pod: pod.key.name)


def by_labels(obj: Object) -> Iterator[Hashable]:
    """Index an object by each label's name, and by each name and value."""
    yield from obj.meta.labels
    yield from obj.meta.labels.items()


def by_node(pod: Object) -> list[str]:
    return [read_pod(pod).spec.node_name]


def by_claim(pod: Object) -> Iterator[str]:
    for _, volume in mappings_at(pod.body(), "spec.volumes[]"):
        if volume.get("ephemeral"):
            yield f"{pod.key.name}-{text_at(volume, 'name')}"  # Such a claim is named after its Pod.
        elif name := text_at(volume, "persistentVolumeClaim.claimName"):
            yield name


def _required_labels(selector: Json) -> dict[str, str]:
    labels = value_at(selector, "matchLabels")
    return {name: str(value) for name, value in labels.items()} if isinstance(labels, dict) else {}


def selects(selector: Json, labels: Mapping[str, Any]) -> bool:
    """Whether a LabelSelector matches these labels."""
    for _, expression in mappings_at(selector, "matchExpressions[]"):
        name, values = text_at(expression, "key"), expression.get("values")
        found = name in labels and (not values or (isinstance(values, list) and labels[name] in values))
        if found != (expression.get("operator") in ("In", "Exists")):
            return False
    return all(labels.get(name) == value for name, value in _required_labels(selector).items())
