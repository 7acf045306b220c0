import msgspec
import pytest

from swcctl.model.objects import Owner, parse_object
from swcctl.model.pods import POD


def parsed(**metadata):
    return parse_object(POD, msgspec.json.encode({"metadata": {"name": "web", **metadata}}))


def test_owners_are_read_with_the_metadata():
    obj = parsed(ownerReferences=[{"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": None}])
    assert obj.meta.owner_references == (Owner("apps/v1", "ReplicaSet"),)


@pytest.mark.parametrize("owners", ["***HIDDEN***", {"kind": "Job"}, [{"name": 7}], [[]]])
def test_malformed_owners_count_as_none_and_stay_in_the_body(owners):
    obj = parsed(ownerReferences=owners, labels={"app": "web"}, annotations=None)
    assert (obj.meta.owner_references, obj.meta.labels) == ((), {"app": "web"})
    assert obj.body()["metadata"]["ownerReferences"] == owners


def test_malformed_owners_hide_no_other_mistake():
    with pytest.raises(msgspec.ValidationError, match="labels"):
        parsed(ownerReferences="none", labels={"app": 7})
