"""Claims and volumes as the binder sees them: why a claim cannot have each volume."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from swcctl.diagnose.evidence.demands import NodeSelector, NodeTerm, Requirement, requirements_of
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.links.link import text_at
from swcctl.diagnose.links.references import ownership
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, Shape, Undecodable
from swcctl.model.quantities import thousandths

CLAIM, VOLUME, STORAGE_CLASS = map(built_in, ("PersistentVolumeClaim", "PersistentVolume", "StorageClass"))
DRIVER = built_in("CSIDriver")
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
CLASS, SELECTOR, SIZE = "spec.storageClassName", "spec.selector", "spec.resources.requests.storage"
ACCESS, MODE, ATTRIBUTES = "spec.accessModes", "spec.volumeMode", "spec.volumeAttributesClassName"
_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_ZONE_LABELS = {
    f"{prefix}.kubernetes.io/{name}": f"topology.kubernetes.io/{name}"
    for prefix in ("topology", "failure-domain.beta")
    for name in ("zone", "region")
}


class ClaimRef(Shape, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Resources(Shape, frozen=True):
    requests: dict[str, Any] = {}


class _Affinity(Shape, frozen=True):
    required: NodeSelector | None = None


class _Spec(Shape, frozen=True):
    """The spec of a claim or of a volume."""

    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    volume_name: str = ""
    selector: Json | None = None
    resources: _Resources = _Resources()
    capacity: dict[str, Any] = {}
    claim_ref: ClaimRef | None = None
    node_affinity: _Affinity = _Affinity()


class _Status(Shape, frozen=True):
    phase: str = ""


class _Stored(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class Terms(NamedTuple):
    """What a claim asks for, or what a volume offers."""

    storage_class: str
    size: int
    access_modes: tuple[str, ...]
    volume_mode: str
    attributes: str
    selector: tuple[Requirement, ...]


class Volume(NamedTuple):
    obj: Object
    offers: Terms
    phase: str
    claim_ref: ClaimRef | None
    places: tuple[NodeSelector, ...]
    """A Node must match each of them."""

    @property
    def is_free(self) -> bool:
        return not (self.claim_ref or self.obj.deleting) and self.phase == "Available"

    def names(self, claim: Key) -> bool:
        return bool(
            self.claim_ref
            and (self.claim_ref.namespace, self.claim_ref.name) == (claim.namespace, claim.name)
        )

    def is_kept_for(self, claim: Object) -> bool:
        """Whether the volume is reserved for this claim, and not for an earlier one of the same name."""
        return self.names(claim.key) and (self.claim_ref or ClaimRef()).uid in ("", ownership(claim).uid)


class Claim(NamedTuple):
    obj: Object
    asks: Terms
    phase: str
    volume_name: str


class Match(NamedTuple):
    volume: Volume
    mismatches: tuple[str, ...]
    """The claim's fields that the volume does not satisfy."""
    is_taken: bool

    @property
    def fits(self) -> bool:
        return not (self.mismatches or self.is_taken)


@remembered
def claim_of(reader: Reader, obj: Object) -> Claim:
    read = _read(obj)
    return Claim(obj, _terms(obj, read.spec), read.status.phase, read.spec.volume_name)


@remembered
def volume_of(reader: Reader, obj: Object) -> Volume:
    read = _read(obj)
    places = [*filter(None, [read.spec.node_affinity.required]), *_zones(obj)]
    return Volume(obj, _terms(obj, read.spec), read.status.phase, read.spec.claim_ref, tuple(places))


def class_of(reader: Reader, claim: Claim) -> Object | None:
    name = claim.asks.storage_class
    return reader.get(Key(STORAGE_CLASS, name, claim.obj.key.workspace)) if name else None


def provisioner_of(storage_class: Object | None) -> str:
    """The class's provisioner, or an empty string if its volumes are made by hand."""
    name = text_at(storage_class.body(), "provisioner") if storage_class else ""
    return "" if name == _NO_PROVISIONER else name


def matches(reader: Reader, claim: Claim) -> Sequence[Match]:
    """The volumes that may have been meant for a claim that is not bound, the likeliest first."""
    key = claim.obj.key
    if claim.volume_name:
        found = reader.get(Key(VOLUME, claim.volume_name, key.workspace))
        return [_named(claim, volume_of(reader, found))] if found else []
    own = reader.lookup(VOLUME, key, _by_claim, (key.namespace, key.name))
    others = offered(reader, key.workspace, claim.asks)
    if not own:
        return others
    # A volume that is reserved for the claim needs neither its class nor its labels.
    kept = [_match(claim.asks, volume_of(reader, each), claim.obj, (CLASS, SELECTOR)) for each in own]
    return sorted([*kept, *others], key=lambda each: not each.fits)


def _named(claim: Claim, volume: Volume) -> Match:
    """Match a claim with the volume that it names.

    If they name each other, the binder checks nothing else.
    """
    if volume.is_kept_for(claim.obj):
        return Match(volume, (), is_taken=False)
    return _match(claim.asks, volume, claim.obj, (SELECTOR,))


@remembered
def offered(reader: Reader, workspace: str, asks: Terms) -> list[Match]:
    """The volumes for a claim with these terms: the free ones, and those that would fit if they were free."""
    found = (
        _match(asks, volume_of(reader, each)) for each in reader.list(VOLUME, Key(VOLUME, "", workspace))
    )
    return sorted(
        (each for each in found if not (each.is_taken and each.mismatches)),
        key=lambda each: (
            CLASS in each.mismatches,
            SELECTOR in each.mismatches,
            each.is_taken,
            each.volume.phase == "Bound",
            len(each.mismatches),
            abs(each.volume.offers.size - asks.size),
        ),
    )


def _match(asks: Terms, volume: Volume, claim: Object | None = None, waived: Sequence[str] = ()) -> Match:
    offers = volume.offers
    satisfied = {
        CLASS: offers.storage_class == asks.storage_class,
        SELECTOR: all(each.is_met(volume.obj.meta.labels) for each in asks.selector),
        SIZE: offers.size >= asks.size,
        ACCESS: set(offers.access_modes) >= set(asks.access_modes),
        MODE: offers.volume_mode == asks.volume_mode,
        ATTRIBUTES: offers.attributes == asks.attributes,
    }
    is_kept = claim is not None and volume.is_kept_for(claim) and not volume.obj.deleting
    mismatches = tuple(field for field, holds in satisfied.items() if not holds and field not in waived)
    return Match(volume, mismatches, not (volume.is_free or is_kept))


def _by_claim(volume: Object) -> list[tuple[str, str]]:
    return [(ref.namespace, ref.name)] if (ref := _read(volume).spec.claim_ref) else []


def _read(obj: Object) -> _Stored:
    with suppress(Undecodable):
        return obj.read(_Stored)
    return _Stored()


def _terms(obj: Object, spec: _Spec) -> Terms:
    return Terms(
        obj.meta.annotations.get(_CLASS_ANNOTATION, spec.storage_class_name),
        thousandths((spec.capacity or spec.resources.requests).get("storage")) or 0,
        spec.access_modes,
        spec.volume_mode,
        spec.volume_attributes_class_name,
        tuple(requirements_of(spec.selector)),
    )


def _zones(volume: Object) -> Iterator[NodeSelector]:
    """Node selectors from an older volume's zone labels.

    A Node with no zone or region label may use any volume.
    """
    unzoned = NodeTerm(tuple(Requirement(name, "DoesNotExist") for name in _ZONE_LABELS))
    for label, newer in _ZONE_LABELS.items():
        if zones := volume.meta.labels.get(label):
            names = dict.fromkeys((label, newer))
            yield NodeSelector(
                (*(NodeTerm((Requirement(each, "In", tuple(zones.split("__"))),)) for each in names), unzoned)
            )


class _Topology(Shape, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


def allowed_topologies(storage_class: Object) -> NodeSelector | None:
    """Where a class may make volumes. None means anywhere."""
    try:
        allowed = msgspec.convert(storage_class.body().get("allowedTopologies"), tuple[_Topology, ...])
    except msgspec.ValidationError:
        return None
    return (
        NodeSelector(tuple(NodeTerm(each.match_label_expressions) for each in allowed)) if allowed else None
    )
