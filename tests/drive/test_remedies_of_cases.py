"""The remedy of each finding in `tests/diagnose/checks/`, against the step that a person is shown."""

import json
from copy import deepcopy
from functools import reduce

import pytest

from swcctl.diagnose.explain import explain
from swcctl.drive.choosing import remedy_for
from swcctl.drive.outcomes import faults_of
from swcctl.drive.remedies import Refusal
from swcctl.model.verdicts import Edit, Kubectl
from swcctl.session.flags import Flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from tests.diagnose.checks.case import all_cases
from tests.support.clusters import named

CASES = all_cases()
PATCHED = {
    name: case
    for name, case in CASES.items()
    if any(each.field and each.step.startswith("patch") for each in (*case.causes, *case.warnings))
}


def merged(before, patch):
    if not isinstance(patch, dict):
        return patch
    before = before if isinstance(before, dict) else {}
    after = before | {name: merged(before.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in after.items() if patch.get(name, True) is not None}


def applied(action, body):
    if isinstance(action, Edit):
        return merged(body, action.patch)
    body = deepcopy(body)
    for operation in json.loads(action.argv[-1]):
        steps = [each.replace("~1", "/") for each in operation["path"].split("/")[1:]]
        *above, last = (int(each) if each.isdecimal() else each for each in steps)
        holder = reduce(lambda holder, step: holder[step], above, body)
        if operation["op"] != "add":
            del holder[last]
        if operation["op"] != "remove" and isinstance(holder, list):
            holder.insert(len(holder) if last == "-" else last, operation["value"])
        elif operation["op"] != "remove":
            holder[last] = operation["value"]
    return body


def without_nulls(tree):
    if isinstance(tree, dict):
        return {name: without_nulls(value) for name, value in tree.items() if value is not None}
    return list(map(without_nulls, tree)) if isinstance(tree, list) else tree


async def remedies_of(case, folder):
    """Each finding with a suggested value, and its remedy if it has one."""
    case.dumped(folder)
    logs = "all" if "all" in case.flags else "suspects"
    async with open_session(Flags(filename=[str(folder)], namespace="shop"), logs=logs) as session:
        found = await explain(session.engine, await Finder(session).one([named(case.objects[0])]))
        evidence, pairs = found.examiner.evidence, []
        for root in faults_of(found):
            if root.finding.change and root.finding.change.can_be_applied:
                try:
                    remedy = await evidence.settled(lambda root=root: remedy_for(root, evidence))
                except Refusal:
                    continue
                pairs.append((root.finding, remedy))
        return pairs


@pytest.mark.slow
async def test_a_remedy_does_all_that_a_step_does_and_its_undo_is_exact(tmp_path):
    compared, wrong = 0, []
    for number, (name, case) in enumerate(PATCHED.items()):
        for finding, remedy in await remedies_of(case, tmp_path / str(number)):
            before, actions = remedy.obj.body(), [each.action for each in finding.steps]
            patches = [
                each
                for each in actions
                if isinstance(each, Edit) or (isinstance(each, Kubectl) and each.argv[0] == "patch")
            ]
            compared += 1
            if remedy.wanted not in [applied(each, before) for each in patches]:
                wrong.append(name)
            if without_nulls(applied(remedy.undo.action, remedy.wanted)) != without_nulls(before):
                wrong.append(f"the undo of {name}")
    assert (wrong, compared > 50) == ([], True)


@pytest.mark.parametrize(
    ("name", "is_a_guess"),
    [
        ("containers: a workload's memory", True),
        ("containers: too little memory for the container to start", True),
        ("containers: or for its sandbox, through a slip in the unit", False),
        ("containers: a limit that a rollout lowered", False),
        ("containers: the limit of before is more than a LimitRange allows", True),
        ("services: scaled to zero from a number that nothing tells", True),
        ("services: scaled down from 3 to 0", False),
        ("services: scaled down to 0 from 3", False),
        ("calls: unless DNS says that it has no such Service", True),
    ],
)
async def test_a_value_that_nothing_in_the_cluster_gives_needs_a_person(tmp_path, name, is_a_guess):
    ((_, remedy),) = await remedies_of(CASES[name], tmp_path / "dump")
    assert bool(remedy.doubt) == is_a_guess
