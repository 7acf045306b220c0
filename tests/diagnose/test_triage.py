"""`triage`, `get --health` and the hints that lead to them, on files."""

import pytest

from tests.diagnose.checks.children import BACKUPS, backup
from tests.support.bodies import save
from tests.support.clusters import (
    CRASHING,
    EARLIER,
    NOW,
    RUNNING,
    deployment,
    ingress,
    job,
    names,
    node,
    obj,
    pod,
    ready,
    service,
    widget,
)


def test_the_cause_that_affects_most_comes_first(triage):
    bodies = [
        *deployment("few", CRASHING),
        *deployment("many", CRASHING, CRASHING),
        *deployment("fine", RUNNING),
    ]
    result = triage([*bodies, ingress("web", "gone"), service("fine")], "-o", "json")
    many, few = result.json["causes"]
    assert (result.code, result.json["summary"]) == (0, {"failed": 3, "progressing": 4, "ready": 5})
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
    assert (len(result.json["objects"]), [each["kind"] for each in result.json["unread"]]) == (12, ["Log"])


def test_a_sound_cluster_gets_one_line_whatever_its_history(triage):
    owner = widget(ready())
    history = [*job("run-1", False, owner, "2025-01-01T00:00:00Z"), *job("run-2", True, owner, NOW)]
    silent = obj("example.test/v1", "Route", "r", {"host": "a"})
    (line,) = triage([owner, *history, silent, *deployment("web", RUNNING), service("web")]).out.splitlines()
    assert line.startswith("Nothing is broken. 10 objects") and "2 left over" in line


def test_a_leftover_keeps_its_health_and_another_schedule_does_not_replace_it(triage):
    bodies = [
        *BACKUPS,
        backup("weekly-1", "Failed", EARLIER),
    ]
    answer = triage(bodies, "-o", "json").json
    assert (names(answer["causes"]), answer["summary"]) == (["Backup/weekly-1"], {"failed": 2, "ready": 1})


def test_scope_narrows_what_is_judged_and_not_what_is_read(triage):
    bodies = [*deployment("web", CRASHING), pod("far", CRASHING, namespace="other")]
    for scope in (["deployments"], ["deploy,rs", "-n", "shop"], ["-n", "shop"], ["-l", "app=web"]):
        assert names(triage(bodies, *scope, "-o", "json").json["causes"]) == ["Pod/web-1-0"]


def test_json_counts_what_the_text_counts(triage):
    cordoned = node() | {"spec": {"unschedulable": True}}
    bodies = [*deployment("web", CRASHING), service("web"), ingress("web", "web"), cordoned]
    answer = triage(bodies, "-o", "json").json
    assert triage(bodies).out.startswith("1 root cause in 6 objects")
    assert [names(answer[part]) for part in ("causes", "warnings", "minor")] == [
        ["Pod/web-1-0"],
        [],
        ["Node/one"],
    ]
    assert names(answer["causes"][0]["neededBy"]) == ["Ingress/web", "Service/web"]


def test_an_outage_comes_before_a_workload_that_still_serves(triage):
    bodies = [*deployment("many", RUNNING, CRASHING, CRASHING, CRASHING), *deployment("one", CRASHING)]
    first, second = triage(bodies, "-o", "json").json["causes"]
    assert (first["object"]["name"], second["object"]["name"]) == ("one-1-0", "many-1-1")


def test_a_gate_counts_a_cause_outside_its_scope(triage):
    assert triage(deployment("web", CRASHING), "deployments", "--fail-on", "failed").code == 1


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


@pytest.mark.parametrize(("annotations", "absent"), [({}, ["auditor"]), ({"kcp.io/cluster": "root"}, [])])
def test_a_binding_on_kcp_may_name_a_role_that_no_workspace_lists(triage, annotations, absent):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    role = rbac | {"kind": "ClusterRole", "metadata": {"name": "other"}}
    binding = rbac | {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "admin", "annotations": annotations},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "auditor"},
    }
    warnings = triage([role, binding], "-o", "json").json["warnings"]
    assert [each["object"]["name"] for each in warnings] == absent
