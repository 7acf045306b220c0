"""`triage`, `get --health` and the hints that lead to them, on files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.diagnose.cases import CASES, EARLIER, SECRET, SOUND, backup, job, widget
from tests.support.bodies import save
from tests.support.clusters import (
    CRASHING,
    NOW,
    RUNNING,
    deployment,
    ingress,
    names,
    obj,
    pod,
    ready,
    service,
)


@pytest.fixture
def triage(cli, tmp_path):
    return lambda bodies, *more: cli("triage", *more, "-f", save(tmp_path / "a.yaml", *bodies))


def test_the_cause_that_affects_most_comes_first(triage):
    bodies = [
        *deployment("few", CRASHING),
        *deployment("many", CRASHING, CRASHING),
        *deployment("fine", RUNNING),
    ]
    result = triage([*bodies, ingress("web", "gone")], "-o", "json")
    many, few = result.json["causes"]
    assert (result.code, result.json["summary"]) == (0, {"failed": 3, "progressing": 4, "ready": 4})
    assert names(many["affected"]) == ["Deployment/many", "Pod/many-1-0", "Pod/many-1-1", "ReplicaSet/many-1"]
    assert (many["count"], many["reason"], few["next"]) == (
        2,
        "CrashLoopBackOff",
        ["kubectl logs few-1-0 -c app --previous -n shop"],
    )
    (warning,) = result.json["warnings"]
    assert (warning["object"]["name"], warning["health"], warning["reason"]) == (
        "gone",
        "blocked",
        "NotFound",
    )
    assert (len(result.json["objects"]), result.json["unread"]) == (11, [])


@pytest.mark.parametrize(("bodies", "causes", "warnings"), CASES.values(), ids=CASES)
def test_it_finds_what_explain_finds(triage, bodies, causes, warnings):
    answer, first = triage(bodies, "-o", "json").json, names([bodies[0] | bodies[0]["metadata"]])[0]
    found = [
        names(each for each in answer[part] if first in names(each["affected"]))
        for part in ("causes", "warnings")
    ]
    assert found == [causes, warnings]


def test_a_sound_cluster_gets_one_line_whatever_its_history(triage):
    owner = widget(ready())
    history = [*job("run-1", False, owner, "2025-01-01T00:00:00Z"), *job("run-2", True, owner, NOW)]
    silent = obj("example.test/v1", "Route", "r", {"host": "a"})
    (line,) = triage([owner, *history, silent, *deployment("web", RUNNING), service("web")]).out.splitlines()
    assert line.startswith("Nothing is broken. 10 objects") and "2 left over" in line


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_cluster_gets_one_line_and_passes(triage, case):
    result = triage(SOUND[case], "--fail-on", "failed,blocked")
    (line,) = result.out.splitlines()
    assert (result.code, line.startswith("Nothing is broken."), "failed" in line) == (0, True, False)


def test_a_leftover_keeps_its_health_and_another_schedule_does_not_replace_it(triage):
    bodies = [
        *SOUND["a backup that failed before the last one passed"],
        backup("weekly-1", "Failed", EARLIER),
    ]
    answer = triage(bodies, "-o", "json").json
    assert (names(answer["causes"]), answer["summary"]) == (["Backup/weekly-1"], {"failed": 2, "ready": 1})


def test_a_cycle_is_one_cause_that_names_its_members(triage):
    (cause,) = triage(CASES["a cycle"][0], "-o", "json").json["causes"]
    assert cause["message"].endswith("kustomization/a → kustomization/b → kustomization/a")
    assert "fluxcd.io/a " in cause["next"][0]


def test_scope_narrows_what_is_judged_and_not_what_is_read(triage):
    bodies = [*deployment("web", CRASHING), pod("far", CRASHING, namespace="other")]
    for scope in (["deployments"], ["deploy,rs", "-n", "shop"], ["-n", "shop"], ["-l", "app=web"]):
        assert names(triage(bodies, *scope, "-o", "json").json["causes"]) == ["Pod/web-1-0"]


def test_fail_on(triage):
    bodies = deployment("web", CRASHING)
    assert [triage(bodies, "--fail-on", each).code for each in ("failed", "blocked", "broken")] == [1, 0, 2]


def test_a_dump_without_secrets_does_not_warn_of_each(triage):
    bodies = [
        each
        for n in "abc"
        for each in deployment(n, RUNNING, spec={"volumes": [{"secret": {"secretName": n}}]})
    ]
    answer = triage(bodies, "-o", "json").json
    assert (answer["warnings"], [(each["kind"], each["result"]) for each in answer["unread"]]) == (
        [],
        [("Secret", "omitted")],
    )
    assert len(triage([*bodies, obj("v1", "Secret", "other")], "-o", "json").json["warnings"]) == 3


def test_others_text_stays_text_and_a_step_stays_one_command(triage):
    hostile = "[red]\x1b[31m\n$(reboot)"
    broken = pod("p", CRASHING | {"name": hostile})
    out = triage([broken, widget(ready(False, "Error", hostile))]).out
    assert "\x1b" not in out and "[red]" in out and "-c '[red]" in out


def test_explain_with_no_object_points_to_it(cli):
    result = cli("explain")
    assert (result.code, "swcctl triage" in result.err) == (2, True)


def test_get_by_health(cli, tmp_path):
    on = ["-f", save(tmp_path / "a.yaml", *deployment("web", CRASHING, RUNNING)), "-o", "name"]
    assert cli("get", "pods", "--health", "failed,blocked", *on).out == "pod/web-1-0\n"
    assert "None of 2 objects" in cli("get", "po", "--health", "suspended", *on).err
    assert "-A shows them" in cli("get", "pods", "-n", "other", *on).err


def scrambled(value):
    """Any part of it may be replaced by a value of another type."""
    junk = st.sampled_from([None, 1, "x", [], {}, [1], [[]], {"name": 1}, [{"name": []}], True])
    if isinstance(value, dict):
        whole = st.fixed_dictionaries({name: scrambled(each) for name, each in value.items()})
    else:
        whole = st.tuples(*map(scrambled, value)).map(list) if isinstance(value, list) else st.just(value)
    return st.integers(0, 9).flatmap(lambda dice: junk if dice == 9 else whole)


@pytest.mark.slow
def test_fields_of_any_shape_never_crash_it(triage):
    @settings(max_examples=150)
    @given(st.data())
    def check(data):
        bodies = data.draw(
            st.sampled_from([case[0] for case in CASES.values()] + [deployment("a", CRASHING, spec=SECRET)])
        )
        parts = [
            {part: scrambled(body[part]) for part in body.keys() & {"spec", "status"}} for body in bodies
        ]
        bodies = [
            body | data.draw(st.fixed_dictionaries(dict(sorted(its.items()))))
            for body, its in zip(bodies, parts, strict=True)
        ]
        assert triage(bodies).code == 0

    check()


@pytest.mark.parametrize(
    ("annotations", "absent"), [({}, ["cluster-admin"]), ({"kcp.io/cluster": "root"}, [])]
)
def test_a_binding_on_kcp_may_name_a_role_that_no_workspace_lists(triage, annotations, absent):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    role = rbac | {"kind": "ClusterRole", "metadata": {"name": "other"}}
    binding = rbac | {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "admin", "annotations": annotations},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
    }
    warnings = triage([role, binding], "-o", "json").json["warnings"]
    assert [each["object"]["name"] for each in warnings] == absent
