"""Whether an object that a dump lacks is absent, or was only left out.

The cluster's own messages decide first.
"""

import re
from collections.abc import Iterator

from swcctl.diagnose.evidence.events import events_of, status_words
from swcctl.diagnose.evidence.pods import by_claim
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import Suspect, read_pod
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import owner_of, owner_reference, ownership
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.diagnose.rules.words import last_word
from swcctl.model.built_in import built_in, kind_for
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.worlds.events import CORE_EVENT

_DEPLOYMENT, _SCALED_OBJECT = built_in("Deployment"), kind_for("keda.sh/v1alpha1", "ScaledObject", True)
_QUOTE = r"""[\\"'`()\[\]]*"""
_AFTER_THE_NAME = (
    rf"{_QUOTE}(?: in (?:the )?(?:namespace )?\S+(?: namespace)?)?[:,]? (?:is |was |could )?"
    r"(?:not ?found|not be found|not present|missing|does(?:n't| not) exist)(?! in (?:secret|configmap))"
)
_BEFORE_THE_NAME = (
    rf"(?:missing|no such|(?:not|n't|unable to|failed to) find|\bno) \w+ (?:with name |named )?{_QUOTE}"
    r"(?:[\w-]+/)?|retrieve some image pull secrets \((?:[\w.-]+, )*"
)
_GOT_FURTHER = ("Scheduled", "Started", "SuccessfulCreate", "ProvisioningSucceeded")
"""After one of these Events, the Warnings before it are over."""


def may_be_left_out(reader: Reader, suspect: Suspect, key: Key) -> bool:
    """Whether a missing object that the suspect names may only have been left out of a dump."""
    if not (reader.engine.environment.from_files and suspect.was_stored):
        return False
    if any(reports_absence(line, key) for line in _present_words(reader, suspect)):
        return False
    if not reader.knows(key.kind, key):
        return True
    is_a_claim = key.kind.resource == "persistentvolumeclaims"
    return is_a_claim and any(map(_has_its_claims, reader.lookup(POD, key, by_claim, key.name)))


def owner_left_out(reader: Reader, obj: Object) -> Key | None:
    """The object's owner, if a dump may only have left that out."""
    owner = owner_of(obj) if reader.engine.environment.from_files else None
    key = owner and reader.catalog.key_of(obj.key, owner_reference(owner))
    return key if key and not reader.get(key) and not reader.knows(key.kind, key) else None


def may_be_kedas(reader: Reader, workload: Object) -> bool:
    """Whether a dump shows KEDA at work, and has left out the ScaledObject that this workload may have."""
    if not reader.engine.environment.from_files:
        return False
    key, served = workload.key, reader.catalog.named(_SCALED_OBJECT.name, _SCALED_OBJECT.group)
    scalers = [
        str(entry.get("manager"))
        for _, entry in mappings_at(workload.body(), "metadata.managedFields[]")
        if value_at(entry, "fieldsV1.f:spec.f:replicas") is not None
    ]
    if scalers:
        shows_keda = any(each.startswith("keda") for each in scalers)
    else:
        shows_keda = bool(
            served
            or reader.lookup(_DEPLOYMENT, key, _by_program, "keda", everywhere=True)
            or reader.lookup(CORE_EVENT, key, _by_what_keda_stopped, f"{key.namespace}/{key.name}")
        )
    return shows_keda and bool(ownership(workload).uid) and not reader.knows(served or _SCALED_OBJECT, key)


def _by_program(workload: Object) -> Iterator[str]:
    for _, container in mappings_at(workload.body(), "spec.template.spec.containers[]"):
        yield re.split("[:@]", text_at(container, "image").rpartition("/")[2])[0]


def _by_what_keda_stopped(event: Object) -> list[str]:
    body = event.body()
    return text_at(body, "message").split() if body.get("reason") == "KEDAScaleTargetDeactivated" else []


def reports_absence(line: str, key: Key) -> bool:
    """Whether the line says that this object is missing, and not an image, a key or another kind of that
    name.
    """
    if key.name not in line:
        return False
    name = rf"(?<![\w.-]){re.escape(key.name)}(?![\w-]|\.\w)"
    said = re.finditer(rf"{name}(?={_AFTER_THE_NAME})|(?:{_BEFORE_THE_NAME}){name}", line, re.IGNORECASE)
    return any(last_word(key.kind.name) in line[: each.end()].lower() for each in said)


def _present_words(reader: Reader, suspect: Suspect) -> list[str]:
    if suspect.is_ready:
        return []
    events = events_of(reader, suspect.obj)
    passed = [each.at for each in events if each.reason in _GOT_FURTHER][-1:]
    warnings = [each for each in events if each.type == "Warning" and all(each.at >= at for at in passed)]
    return [*status_words(suspect).splitlines(), *(each.message for each in warnings)]


def _has_its_claims(pod: Object) -> bool:
    """Whether the Pod's claims must exist: it has run with them, or the scheduler got past checking them."""
    objections = " ".join(scheduler_objections(pod))
    is_past_them = bool(objections) and not re.search("[Cc]laim|[Vv]olume", objections)
    return is_past_them or read_pod(pod).status.phase == "Running"
