"""What looks like a fault in a dump, and is none."""

import pytest

from tests.support.bodies import save
from tests.support.clusters import (
    A_MINUTE_AGO,
    EARLIER,
    event,
    lease,
    names,
    obj,
)


@pytest.fixture
def found(cli, tmp_path):
    def triage(*bodies):
        answer = cli("triage", "-f", save(tmp_path / "a.yaml", *bodies), "-o", "json").json
        return sorted(names(answer["causes"] + answer["warnings"]))

    return triage


@pytest.mark.parametrize(
    ("made", "message", "is_warned_of", "expected"),
    [
        (A_MINUTE_AGO, "", False, []),
        (EARLIER, "", False, ["Report/r"]),
        (A_MINUTE_AGO, "", True, ["Report/r"]),
        (A_MINUTE_AGO, "could not reach the store", False, ["Report/r"]),
    ],
)
def test_an_operator_is_given_a_moment_for_a_new_object(found, made, message, is_warned_of, expected):
    status = {"state": "generating", "message": message}
    report = obj("example.test/v1", "Report", "r", {}, status, creationTimestamp=made)
    assert found(lease(), report, *[event(report, "Slow", "no room")] * is_warned_of) == expected
