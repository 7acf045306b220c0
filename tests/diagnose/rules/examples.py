"""Objects for the tables of verdicts, in few words."""

import json
import re

import pytest

from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.kinds import guess_kind
from swcctl.model.objects import parse_object

_CONDITION = re.compile(r"([^=]+)=(\w+)(?:/(\w+))?(?:: (.*))?")


def conditions(*written, **more):
    """Each is written `Type=Status/Reason: message`, of which the reason and message may be left out."""
    fields = (
        zip(("type", "status", "reason", "message"), _CONDITION.fullmatch(each).groups(), strict=True)
        for each in written
    )
    return [{name: value for name, value in each if value} | more for each in fields]


def body(kind, *written, spec=None, meta=None, **status):
    """`kind` is `Kind.group`. The other keywords are the fields of the status."""
    name, _, group = kind.partition(".")
    status |= {"conditions": conditions(*written)} if written else {}
    head = {"apiVersion": f"{group}/v1".lstrip("/"), "kind": name, "metadata": {"name": "a", **(meta or {})}}
    return head | ({} if spec is None else {"spec": spec}) | ({"status": status} if status else {})


def object_of(manifest):
    kind = guess_kind(
        manifest["apiVersion"], manifest["kind"], namespaced="namespace" in manifest["metadata"]
    )
    return parse_object(kind, json.dumps(manifest).encode())


def judge(manifest, rules=()):
    return verdict_from_status(object_of(manifest), rules)


def table(*rows):
    """Each row is a manifest and `health Reason: words | that the message must hold`."""
    return pytest.mark.parametrize(("manifest", "expected"), rows, ids=[f"{m['kind']} {e}" for m, e in rows])


def check(manifest, expected, rules=()):
    verdict = judge(manifest, rules)
    head, _, words = expected.partition(": ")
    assert f"{verdict.health} {verdict.reason}" == head, verdict
    assert [word for word in words.split(" | ") if word not in verdict.message] == [], verdict.message
    return verdict
