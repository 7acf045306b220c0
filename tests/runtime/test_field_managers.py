"""Who wrote a status last, when managedFields give two writers the same second."""

import pytest

from swcctl.runtime.field_managers import other_writer
from tests.support.bodies import as_object, relay_status


def entry(manager, field):
    conditions = {'k:{"type":"Ready"}': {f"f:{field}": {}}}
    fields = {"f:status": {"f:conditions": conditions}}
    return {"manager": manager, "time": "2026-01-01T00:00:00Z", "fieldsV1": fields}


@pytest.mark.parametrize(
    ("ours", "theirs", "writer"),
    [("message", "type", None), ("type", "message", "them"), ("message", "message", "them")],
)
def test_within_one_second_it_is_whoever_worded_the_message(ours, theirs, writer):
    obj = as_object(relay_status(managedFields=[entry("us", ours), entry("them", theirs)]))
    assert other_writer(obj, "conditions", "us") == writer
