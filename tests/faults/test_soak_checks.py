"""The soak's verdicts can fail."""

import pytest

from benchmarks.soak.checks import by_name, wrong_finalizers, wrong_statuses
from benchmarks.soak.memory import MIB, Sample, judge_memory
from tests.support.apps import child, cosmo_workspace
from tests.support.bodies import DELETING, relay_status


def samples(rss=lambda second: 0, pid=lambda second: 1, busy=True, seconds=300):
    return [Sample(n, pid(n), 100 * MIB + rss(n), 50 * n * busy, 20 * n) for n in range(seconds)]


@pytest.mark.parametrize(
    ("taken", "complaint"),
    [
        (samples(lambda second: min(second, 90) * MIB), None),
        (samples(lambda second: second * 20 * 1024), "steadily"),
        (samples(lambda second: second // 20 * MIB), "steadily"),
        (samples(lambda second: (second > 150) * 6 * MIB), None),
        (samples(lambda second: second // 70 * 10 * MIB), "in steps"),
        (samples(pid=lambda second: second // 200), "did not live"),
        (samples(busy=False), "too little to do"),
        (samples(seconds=5), "only 4 samples"),
    ],
    ids=[
        "warm-up",
        "1 KiB a change",
        "1 MiB a reconnect",
        "one burst",
        "large steps",
        "restarted",
        "idle",
        "short",
    ],
)
def test_memory(taken, complaint):
    _, complaints = judge_memory(taken)
    assert [complaint in each for each in complaints] == [True] * bool(complaint)


@pytest.mark.parametrize(
    ("make", "stored", "fresh", "right"),
    [
        (relay_status, {"phase": "Running", "cursor": 5}, {"phase": "Running", "cursor": 9}, True),
        (relay_status, {"phase": "Running"}, {"phase": "Running", "cursor": 9}, False),
        (relay_status, {"observedGeneration": 1}, {"observedGeneration": 2}, False),
        (relay_status, None, None, False),
        (cosmo_workspace, {"phase": "Running", "urls": {"a": "kept"}}, {"phase": "Running"}, True),
        (cosmo_workspace, {"config": {}, "urls": {"a": "old"}}, {"config": {}}, False),
    ],
)
def test_statuses(make, stored, fresh, right):
    assert (not wrong_statuses(by_name([make(status=stored)]), by_name([make(status=fresh)]))) == right


def test_finalizers():
    held = by_name([child(finalizers=["a.test/x"], **DELETING)])
    assert not wrong_finalizers(held, held)
    assert wrong_finalizers(held, {})
    assert wrong_finalizers(by_name([child()]), held)
