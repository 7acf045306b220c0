"""Claims that need an existing PersistentVolume, and why none of the volumes fits."""

from collections.abc import Sequence
from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.checks.patches import patch
from swcctl.diagnose.evidence import binder
from swcctl.diagnose.evidence.binder import (
    CLAIM,
    STORAGE_CLASS,
    VOLUME,
    Claim,
    ClaimRef,
    Match,
    Terms,
    Volume,
)
from swcctl.diagnose.evidence.claims import (
    PROVISIONER,
    lacks_a_volume,
    users,
    waits_for_a_pod,
)
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding
from swcctl.model.keys import Key
from swcctl.model.quantities import format_quantity
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Advice
from swcctl.runtime.reads import Result
from swcctl.runtime.store import Query

_MOST_CLUES = 3


@check("storage/no-volume-fits", on=CLAIM, weight=Weight.OUTSIDE)
def no_volume_fits(suspect: Suspect, evidence: Evidence) -> Leads:
    """No free volume matches a claim for which none is made on demand. The finding compares it with the
    nearest one, and `change` names the claim's size, access modes, selector, class or volume mode."""
    claim, found = binder.claim_of(evidence, suspect.obj), _offers(evidence, suspect)
    if found is None or (found and found[0].is_taken):
        return
    if not found:
        if not claim.asks.storage_class or claim.asks.selector:
            yield _none_is_free(suspect, claim, evidence)
        return
    volume, (field, *_) = found[0].volume, found[0].mismatches
    which = "which it names" if claim.volume_name else "the nearest that is free"
    asked = " and ".join(_asked(claim.asks, each) for each in found[0].mismatches)
    value = _suggested(claim.asks, volume, field)
    clues = [
        Clue("spec", each.volume.obj.key, f"{each.volume.obj.key} {_state(each, claim)}")
        for each in found[:_MOST_CLUES]
    ]
    yield Finding(
        suspect.key,
        f"it asks for {asked}, and {volume.obj.key}, {which}, {_state(found[0], claim)}",
        [
            *_adapt(volume, claim, field, evidence),
            _remake(suspect, f"with {_offered(volume, field, claim.asks)}"),
        ],
        change=evidence.change(suspect.obj, field, suggested=value),
        evidence=clues,
        since=parse_time(suspect.obj.meta.creation_timestamp),
    )


@check("storage/volume-taken", on=CLAIM, weight=Weight.OUTSIDE)
def its_volume_is_taken(suspect: Suspect, evidence: Evidence) -> Leads:
    """The volume that the claim names, or each that would fit it, belongs to another claim. A Released volume
    still belongs to the claim that is gone."""
    if not (found := _offers(evidence, suspect)) or not found[0].is_taken:
        return
    claim, volume = binder.claim_of(evidence, suspect.obj), found[0].volume
    key, state = volume.obj.key, _state(found[0], claim)
    advice = [
        steps.on_the_cluster("Make another volume like that one", key, "get", steps.target(key), "-o", "yaml")
    ]
    if volume.phase == "Released":
        mine = ClaimRef(suspect.key.namespace, suspect.key.name)
        reserved = {"apiVersion": "v1", "kind": CLAIM.name, "namespace": mine.namespace, "name": mine.name}
        text = "If this claim should have the data that is on it, hand it over"
        advice.insert(0, patch(text, volume.obj, [(("spec", "claimRef"), reserved)], evidence))
    which = "which it names" if claim.volume_name else "which would fit it"
    yield Finding(
        suspect.key,
        f"{key}, {which}, {state}",
        advice,
        evidence=[Clue("spec", key, f"{key} {state}")],
        since=parse_time(suspect.obj.meta.creation_timestamp),
    )


@check("storage/no-provisioner", on=CLAIM, weight=Weight.SYMPTOM)
def its_volumes_are_made_by_hand(claim: Suspect, evidence: Evidence) -> Leads:
    """Or the claim's class has no provisioner, and none of its volumes is free."""
    key, read = claim.key, binder.claim_of(evidence, claim.obj)
    its_class, same_as = binder.class_of(evidence, read), (key.workspace, read.asks.storage_class)
    if its_class and not binder.provisioner_of(its_class) and _offers(evidence, claim) == []:
        message = f"{its_class.key} has no provisioner, so its volumes are made by hand, and none is free"
        yield Finding(key, message, [_volumes(key, read.asks)], same_as=same_as)


@remembered
def _offers(evidence: Evidence, suspect: Suspect) -> Sequence[Match] | None:
    """The volumes that come nearest, if the claim must have one that exists, and none will do."""
    claim = binder.claim_of(evidence, suspect.obj)
    if claim.phase != "Pending" or (
        waits_for_a_pod(suspect, evidence) and not any(map(lacks_a_volume, users(suspect, evidence)))
    ):
        return None
    its_class = binder.class_of(evidence, claim)
    # No provisioner makes a volume for a claim with a selector.
    if binder.provisioner_of(its_class) and not (claim.volume_name or claim.asks.selector):
        return None
    found = binder.matches(evidence, claim)
    if found and found[0].fits:
        return None
    if claim.volume_name:
        return found or None
    if claim.asks.storage_class and not its_class:
        # A class need not exist to pair claims with volumes. If no volume has it, its absence is the fault.
        return (
            found
            if found
            and binder.CLASS not in found[0].mismatches
            and PROVISIONER not in suspect.obj.meta.annotations
            else None
        )
    if found and binder.CLASS in found[0].mismatches and found[0].mismatches[1:]:
        return []
    is_reported = any(each.reason == "FailedBinding" for each in evidence.events(suspect.obj))
    return found if found or is_reported or _sees_volumes(evidence, suspect.key) else None


def _sees_volumes(evidence: Evidence, beside: Key) -> bool:
    read = evidence.read(Query(VOLUME, beside.workspace, None))
    return read.result in (Result.FOUND, Result.MISSING) and evidence.knows(VOLUME, beside)


def _none_is_free(suspect: Suspect, claim: Claim, evidence: Evidence) -> Finding:
    key, advice = suspect.key, [_volumes(suspect.key, claim.asks)]
    if claim.asks.selector:
        asked = _asked(claim.asks, binder.SELECTOR)
        message = f"it asks for {asked}, and none is free; none is made for a claim with a selector"
        return Finding(
            key,
            message,
            [*advice, _remake(suspect, "with no selector")],
            change=evidence.change(suspect.obj, binder.SELECTOR),
        )
    names = [each.key.name for each in evidence.list(STORAGE_CLASS, key) if binder.provisioner_of(each)]
    change = evidence.change(suspect.obj, binder.CLASS, suggested=names[0] if len(names) == 1 else None)
    if change.suggested and change.value is None:  # It can be set once.
        advice.insert(0, steps.mend(f"Have class {names[0]} make one", change, evidence))
    elif names:
        advice.insert(0, _remake(suspect, f"with a class that makes volumes, such as {names[0]}"))
    why = (
        "it names no class and has been given no default one"
        if change.value is None
        else 'its storageClassName is ""'
    )
    return Finding(key, f"{why}, so no volume is made for it, and none is free", advice, change=change)


def _asked(asks: Terms, field: str) -> str:
    if field == binder.SELECTOR:
        return f"a volume with {','.join(map(str, asks.selector))}"
    return {
        binder.CLASS: f"class {asks.storage_class}" if asks.storage_class else "no class",
        binder.SIZE: format_quantity(asks.size, "storage"),
        binder.ACCESS: " with ".join(asks.access_modes),
        binder.MODE: f"volumeMode {asks.volume_mode}",
        binder.ATTRIBUTES: f"attributes class {asks.attributes or 'none'}",
    }[field]


def _offered(volume: Volume, field: str, asks: Terms) -> str:
    if field != binder.SELECTOR:
        return _asked(volume.offers, field)
    labels, names = volume.obj.meta.labels, dict.fromkeys(each.key for each in asks.selector)
    return ",".join(f"{name}={labels[name]}" if name in labels else f"no label {name}" for name in names)


def _state(match: Match, claim: Claim) -> str:
    volume, holder = match.volume, match.volume.claim_ref
    if not match.is_taken:
        return f"has {' and '.join(_offered(volume, each, claim.asks) for each in match.mismatches)}"
    if volume.obj.deleting or not holder:
        return "is being deleted" if volume.obj.deleting else f"is {volume.phase or 'not Available'}"
    whose = (
        "an earlier claim of this name"
        if volume.names(claim.obj.key)
        else Key(CLAIM, holder.name, namespace=holder.namespace).in_full
    )
    if volume.phase in ("Released", "Failed"):
        return f"is {volume.phase}, and its claimRef still names {whose}"
    return f"is {'bound to' if volume.phase == 'Bound' else 'reserved for'} {whose}"


def _suggested(asks: Terms, volume: Volume, field: str) -> Any:
    offers, labels = volume.offers, volume.obj.meta.labels
    theirs = {each.key: labels[each.key] for each in asks.selector if each.key in labels}
    return {
        binder.CLASS: offers.storage_class,
        binder.SELECTOR: {"matchLabels": theirs} if theirs else None,
        binder.SIZE: format_quantity(offers.size, "storage"),
        binder.ACCESS: [each for each in asks.access_modes if each in offers.access_modes]
        or list(offers.access_modes),
        binder.MODE: offers.volume_mode,
    }.get(field)


def _adapt(volume: Volume, claim: Claim, field: str, evidence: Evidence) -> list[Advice]:
    """Advice to change the volume's class or labels to match the claim, whose own are immutable."""
    text = "If that volume is the one meant, make it match"
    if field == binder.CLASS:
        return [patch(text, volume.obj, [(("spec", "storageClassName"), claim.asks.storage_class)], evidence)]
    unmet = [each for each in claim.asks.selector if not each.is_met(volume.obj.meta.labels)]
    labels = [
        (("metadata", "labels", each.key), None if each.is_negative else "".join(each.values[:1]))
        for each in unmet
    ]
    return [patch(text, volume.obj, labels, evidence)] if field == binder.SELECTOR else []


def _remake(claim: Suspect, how: str) -> Advice:
    text = f"Its spec cannot be changed, and it holds no data yet. Make it again {how}, from its manifest"
    return steps.kubectl(text, claim.key, "get", steps.target(claim.key), "-o", "yaml")


def _volumes(beside: Key, asks: Terms) -> Advice:
    text = (
        f"Make a volume of {_asked(asks, binder.SIZE)} with {_asked(asks, binder.CLASS)}. See which there are"
    )
    return steps.on_the_cluster(text, beside, "get", "storageclasses,pv")
