"""How other Pods attract or repel a Pod: affinity, anti-affinity and topology spread."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from swcctl.diagnose.evidence import pods
from swcctl.diagnose.evidence.demands import PodTerm, Spread, requirements_of
from swcctl.diagnose.evidence.fleet import Fleet, Nodes, Resident, fleet_of
from swcctl.diagnose.evidence.reader import Reader, side_by_side
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.model.keys import Key
from swcctl.model.objects import NAMESPACE, Json, Object
from swcctl.model.pods import POD


class SelectedPods(NamedTuple):
    """The Pods that a term selects, and the Nodes in their topology domains."""

    residents: Sequence[Resident]
    nodes: Nodes


class Repeller(NamedTuple):
    """Similar Pods whose anti-affinity keeps other Pods away."""

    term: PodTerm
    number: int
    peers: SelectedPods


class Skew(NamedTuple):
    counts: dict[str, int]
    """The matching Pods in each domain that counts."""
    crowded: Nodes
    """The Nodes on which one more Pod would exceed `maxSkew`."""


def selected(reader: Reader, beside: Key, terms: Sequence[PodTerm], label: str) -> SelectedPods:
    """The Pods that all the terms select, for a Pod in the namespace of `beside`."""
    return _selected(reader, beside.workspace, beside.namespace, msgspec.json.encode(terms), label)


@remembered
def _selected(reader: Reader, workspace: str, namespace: str, terms: bytes, label: str) -> SelectedPods:
    fleet, (first, *others) = fleet_of(reader, workspace), msgspec.json.decode(terms, type=list[PodTerm])
    own = Key(POD, "", workspace, namespace)
    places = [Key(POD, "", workspace, name) for name in namespaces(reader, own, first)]
    found = side_by_side(lambda place: _residents(reader, place, first.label_selector), places)
    residents = [
        each
        for some in found
        for each in some
        if all(selects(reader, own, term, each.pod) for term in others)
    ]
    return _with_domains(fleet, residents, label)


def selects(reader: Reader, beside: Key, term: PodTerm, pod: Object) -> bool:
    return (
        term.label_selector is not None
        and pods.selects(term.label_selector, pod.meta.labels)
        and pod.key.namespace in namespaces(reader, beside, term)
    )


def namespaces(reader: Reader, beside: Key, term: PodTerm) -> Sequence[str]:
    if term.namespace_selector is None:
        return term.namespaces or (beside.namespace,)
    labelled = _labelled(reader, beside.workspace, msgspec.json.encode(term.namespace_selector))
    return sorted({*term.namespaces, *labelled}) if term.namespaces else labelled


@remembered
def _labelled(reader: Reader, workspace: str, encoded: bytes) -> list[str]:
    place, selector = Key(NAMESPACE, "", workspace), msgspec.json.decode(encoded)
    labels = {each.key.name: each.meta.labels for each in reader.list(NAMESPACE, place)}
    names = {pod.key.namespace for pod in reader.list(POD, place, everywhere=True)}
    return sorted(
        name
        for name in names
        if pods.selects(selector, labels.get(name, {"kubernetes.io/metadata.name": name}))
    )


def repellers(reader: Reader, pod: Object) -> Iterator[Repeller]:
    index = _repellers(reader, pod.key.workspace)
    for label in (None, *pod.meta.labels.items()):
        for each in index.get(label, ()):
            if selects(reader, each.peers.residents[0].pod.key, each.term, pod):
                yield each


@remembered
def _repellers(reader: Reader, workspace: str) -> dict[Hashable, list[Repeller]]:
    """Pods with anti-affinity, indexed by a label that their term requires, or else under None."""
    fleet, similar = fleet_of(reader, workspace), defaultdict[tuple[str, int, bytes], list[Resident]](list)
    for resident in fleet.residents.values():
        for number, term in enumerate(resident.demands.affinity.pod_anti_affinity.required):
            similar[resident.pod.key.namespace, number, msgspec.json.encode(term)].append(resident)
    index = defaultdict[Hashable, list[Repeller]](list)
    for (_, number, _), residents in similar.items():
        term = residents[0].demands.affinity.pod_anti_affinity.required[number]
        needed = next((each for each in requirements_of(term.label_selector) if each.operator == "In"), None)
        objector = Repeller(term, number, _with_domains(fleet, residents, term.topology_key))
        for label in [(needed.key, value) for value in needed.values] if needed else [None]:
            index[label].append(objector)
    return index


def skew(reader: Reader, pod: Object, spread: Spread, counted: Nodes) -> Skew:
    """The skew of a spread constraint. `counted` are the Nodes whose domains the constraint compares."""
    labels, selector = pod.meta.labels, spread.label_selector
    if selector is not None and (own := [name for name in spread.match_label_keys if name in labels]):
        wanted = [
            *msgspec.to_builtins(requirements_of(selector)),
            *({"key": name, "values": [labels[name]]} for name in own),
        ]
        selector = {
            "matchExpressions": [
                {"operator": "In", **each, "values": list(each.get("values", ()))} for each in wanted
            ]
        }
    adds = selector is not None and pods.selects(selector, labels)
    encoded = msgspec.json.encode(msgspec.structs.replace(spread, label_selector=selector))
    return _skew(reader, Key(POD, "", pod.key.workspace, pod.key.namespace), encoded, counted, int(adds))


@remembered
def _skew(reader: Reader, place: Key, encoded: bytes, counted: Nodes, adds: int) -> Skew:
    fleet, spread = fleet_of(reader, place.workspace), msgspec.json.decode(encoded, type=Spread)
    domains = fleet.domains[spread.topology_key]
    # Here, unlike in an affinity, an empty selector counts no Pod.
    residents = (
        _residents(reader, place, spread.label_selector) if requirements_of(spread.label_selector) else ()
    )
    held = Counter(
        each.host.labels.get(spread.topology_key)
        for each in residents
        if each.host.bit & counted and not each.pod.deleting
    )
    counts = {value: held[value] for value, nodes in domains.items() if nodes & counted}
    least = min(counts.values(), default=0) if len(counts) >= spread.min_domains else 0
    return Skew(
        counts,
        sum(domains[value] for value, count in counts.items() if count + adds - least > spread.max_skew),
    )


def _residents(reader: Reader, place: Key, selector: Json | None) -> list[Resident]:
    placed = fleet_of(reader, place.workspace).residents
    found = () if selector is None else pods.selected(reader, place, selector).objects
    return [placed[pod.key] for pod in found if pod.key in placed]


def _with_domains(fleet: Fleet, residents: Sequence[Resident], label: str) -> SelectedPods:
    return SelectedPods(residents, sum({fleet.around(each.host, label) for each in residents}))
