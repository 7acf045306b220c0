"""The statuses that the real API server, controller manager and scheduler write."""

import json

import pytest

from swcctl.model.kinds import Kind
from tests.diagnose.rules.examples import judge
from tests.support.waiting import until

pytestmark = pytest.mark.slow

DEPLOYMENT = Kind("apps", "Deployment", "deployments", "v1", namespaced=True)
NAMESPACE = Kind("", "Namespace", "namespaces", "v1")


def manifest(api_version, kind, namespace, spec=None, **metadata):
    head = {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "web", "namespace": namespace, **metadata},
    }
    return head | ({"spec": spec} if spec else {})


def workload(kind, namespace, **pod):
    labels = {"app": kind.lower()}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "web", "image": "web"}], **pod},
    }
    return manifest("apps/v1", kind, namespace, {"selector": {"matchLabels": labels}, "template": template})


def test_every_object_of_a_sound_cluster_is_ready(control_plane):
    plane = control_plane
    plane.add_node("one")
    plane.add_namespace("sound")
    plane.apply(
        *(workload(kind, "sound") for kind in ("Deployment", "StatefulSet", "DaemonSet")),
        manifest("v1", "Service", "sound", {"selector": {"app": "deployment"}, "ports": [{"port": 80}]}),
        manifest("v1", "ResourceQuota", "sound", {"hard": {"pods": "3"}}),
        manifest("policy/v1", "PodDisruptionBudget", "sound", {"selector": {}, "minAvailable": 1}),
    )
    for pod in plane.pods("sound", count=3):
        plane.run_pod(pod)
    names = plane.kubectl("api-resources", "--verbs=list", "-o", "name").split()

    def unready():
        objects = json.loads(plane.kubectl("get", ",".join(names), "-A", "-o", "json"))["items"]
        assert len({each["kind"] for each in objects}) > 20
        return [(each["kind"], verdict) for each in objects if (verdict := judge(each)).health != "ready"]

    until(lambda: not unready())


def test_a_quota_fails_a_deployment(control_plane):
    control_plane.add_namespace("tight")
    control_plane.apply(manifest("v1", "ResourceQuota", "tight", {"hard": {"pods": "0"}}))
    until(lambda: "0/0" in control_plane.kubectl("get", "quota", "-n", "tight"))
    control_plane.apply(workload("Deployment", "tight"))
    until(lambda: judge(control_plane.get(DEPLOYMENT, "web", "tight")).health == "failed")
    assert "exceeded quota" in judge(control_plane.get(DEPLOYMENT, "web", "tight")).message


def test_a_pod_that_no_node_fits_is_blocked(control_plane):
    control_plane.add_node("two")
    control_plane.add_namespace("picky")
    control_plane.apply(workload("Deployment", "picky", nodeSelector={"disk": "none"}))

    def verdict():
        (pod,) = control_plane.pods("picky", scheduled=False)
        return judge({"apiVersion": "v1", "kind": "Pod", **pod})

    until(lambda: "didn't match" in verdict().message)
    assert (verdict().health, verdict().reason) == ("blocked", "Unschedulable")


def test_a_namespace_says_what_holds_its_deletion(control_plane):
    control_plane.add_namespace("stuck")
    control_plane.apply(manifest("v1", "ConfigMap", "stuck", finalizers=["example.com/keep"]))
    control_plane.kubectl("delete", "namespace", "stuck", "--wait=false")
    until(lambda: "example.com/keep" in judge(control_plane.get(NAMESPACE, "stuck")).message)
    verdict = judge(control_plane.get(NAMESPACE, "stuck"))
    assert (verdict.health, verdict.reason) == ("progressing", "Deleting")
    assert "configmaps" in verdict.message
