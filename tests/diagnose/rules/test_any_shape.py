"""Whatever stands in a spec or a status, there is a verdict."""

import random

import pytest

from swcctl.diagnose.rules.built_in import _FUNCTIONS, written_rules
from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.kinds import guess_kind
from swcctl.model.objects import parse_object
from tests.diagnose.rules.examples import body, judge

KINDS = ["Widget.example.com", *_FUNCTIONS, *(rule.kinds[0].replace("*", "X") for rule in written_rules())]
NAMES = [
    "conditions",
    "conditions",
    "conditions",
    "type",
    "status",
    "reason",
    "message",
    "severity",
    "observedGeneration",
    "phase",
    "state",
    "health",
    "ready",
    "replicas",
    "readyReplicas",
    "updatedReplicas",
    "desiredNumberScheduled",
    "containerStatuses",
    "name",
    "waiting",
    "terminated",
    "exitCode",
    "lastState",
    "parents",
    "parentRef",
    "parentRefs",
    "ancestors",
    "listeners",
    "error",
    "errors",
    "hard",
    "used",
    "active",
    "lastScheduleTime",
    "loadBalancer",
    "ingress",
    "paused",
    "suspend",
    "expectedPods",
    "expectedMachines",
    "currentReplicas",
    "failedTasks",
    "syncStatus",
    "updateStrategy",
]
WORDS = ["True", "False", "Ready", "Failed", "Running", "Terminating", "", " ", "1/2", "3", "²", "\x00", "-"]
SCALARS = [None, True, False, 0, -1, 2, 10**30, 1.5, "2026-01-01T00:00:00Z", "9" * 5000, *WORDS]


def anything(rng, depth):
    choice = rng.random() if depth else 1
    if choice < 0.3:
        return fields(rng, depth - 1)
    if choice < 0.5:
        return [rng.choice((fields, anything))(rng, depth - 1) for _ in range(rng.randrange(3))]
    return rng.choice(SCALARS)


def fields(rng, depth):
    return {name: anything(rng, depth) for name in rng.choices(NAMES, k=rng.randrange(7))}


@pytest.mark.parametrize("kind", dict.fromkeys(KINDS))
def test_a_spec_and_a_status_of_any_shape(kind):
    rng = random.Random(kind)
    for _ in range(60):
        meta = rng.choice([{}, {"generation": 9}, {"deletionTimestamp": "now"}])
        parts = {part: rng.choice((fields, fields, anything))(rng, 3) for part in ("spec", "status")}
        verdict = judge(body(kind, meta=meta) | parts)
        assert verdict.reason and verdict.message and verdict.rule, parts


@pytest.mark.parametrize("kind", ["Pod", "Widget"])
@pytest.mark.parametrize(
    "value", [b"1e999", b'"\xff"', b"[" * 600 + b"null" + b"]" * 600], ids=["huge", "bytes", "deep"]
)
def test_json_that_cannot_be_decoded_is_unknown(kind, value):
    raw = b'{"metadata": {"name": "a"}, "status": {"phase": null, "message": %s}}' % value
    obj = parse_object(guess_kind("v1", kind, namespaced=False), raw)
    assert verdict_from_status(obj).health == "unknown"
