"""Whether an object was deleted with `--cascade=orphan`.

The server then gives it the finalizer `orphan`, which the garbage collector takes off within moments, maybe
while no controller is looking. But a server also takes a removed field out of every manager's managedFields.
So an entry claims that finalizer beforehand, and the loss of the claim tells of it afterwards.
"""

from swcctl.model.managed_fields import OUR_MANAGERS
from swcctl.model.objects import Json, Object
from swcctl.model.ownership import ORPHAN
from swcctl.runtime.field_managers import finalizers_claimed_by

_WITNESS = f"{OUR_MANAGERS}orphan-witness"
_CLAIM = f'v:"{ORPHAN}"'


def is_orphaning(obj: Object) -> bool:
    claimed = finalizers_claimed_by(obj, _WITNESS)
    return obj.deleting and (ORPHAN in obj.meta.finalizers or (bool(claimed) and _CLAIM not in claimed))


def with_witness(obj: Object) -> list[Json] | None:
    """The managedFields with the claim on the `orphan` finalizer added. None if it is there already."""
    if _CLAIM in finalizers_claimed_by(obj, _WITNESS):
        return None
    # The second claim is never lost, so an entry that has lost the first differs from no entry.
    claims: Json = {_CLAIM: {}, f'v:"{_WITNESS}"': {}}
    witness = {
        "manager": _WITNESS,
        "operation": "Apply",
        "apiVersion": obj.key.kind.api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:finalizers": claims}},
    }
    entries = obj.body()["metadata"].get("managedFields") or ()
    return [*(each for each in entries if each.get("manager") != _WITNESS), witness]
