"""How a real API server refuses an apply. None of it may pass for an outage."""

import asyncio

import pytest

from swcctl.model.errors import Forbidden, Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET
from tests.support.kube_admin import TEST_LABEL
from tests.worlds.test_children import CONFIG_MAP, VALUE

POD = Kind("", "Pod", "pods", "v1", namespaced=True)
JOB = Kind("batch", "Job", "jobs", "v1", namespaced=True)
ADMISSION = "admissionregistration.k8s.io"
POLICY = Kind(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", "v1")
POLICY_BINDING = Kind(ADMISSION, f"{POLICY.name}Binding", "validatingadmissionpolicybindings", "v1")


def apply(world, kind, existing=None, name="child", namespace="default", **fields):
    metadata = {"name": name, "namespace": namespace, "labels": {TEST_LABEL: ""}}
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
    return world.apply_child(Key(kind, name, namespace=namespace), body, "test", existing)


def pod(**container):
    return {"containers": [{"name": "app", "image": "app:1", **container}], "restartPolicy": "Never"}


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        (CONFIG_MAP, {"daat": {}}, "daat: field not declared"),
        (CONFIG_MAP, {"data": {"a": 1}}, "expected string"),
        (CONFIG_MAP, {"name": "Child"}, "RFC 1123"),
        (CONFIG_MAP, {"name": "a/b"}, "not a valid name"),
        (CONFIG_MAP, {"namespace": "nowhere"}, '"nowhere" not found'),
        (CONFIG_MAP, {"binaryData": {"a": "?"}}, "base64"),
        (POD, {"spec": pod(resources={"limits": {"cpu": "lots"}})}, "quantities must match"),
        (POD, {"spec": pod(env=[{"name": "A"}, {"name": "A"}])}, "duplicate entries"),
        (POD, {"spec": pod(ports=[{"containerPort": 1.5}])}, "containerPort|float"),
        (SECRET, {"type": "kubernetes.io/tls", "stringData": {"a": VALUE}}, "tls.crt"),
        (SECRET, {"stringData": {"a b": VALUE}}, "a valid config key"),
        (
            SECRET,
            {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": VALUE}},
            "Inv",
        ),
    ],
)
async def test_an_invalid_child_is_rejected_in_the_servers_words(cluster_world, kind, fields, words):
    with pytest.raises(Rejected, match=words) as refusal:
        await apply(cluster_world, kind, **fields)
    assert VALUE not in str(refusal.value)


async def test_an_immutable_field_is_named_however_long_its_value(cluster_world):
    job = await apply(cluster_world, JOB, spec={"template": {"spec": pod()}})
    try:
        with pytest.raises(Rejected, match=r"spec\.template.*field is immutable"):
            await apply(cluster_world, JOB, job, spec={"template": {"spec": pod(image="app:2")}})
    finally:
        await cluster_world.delete_child(job)


async def test_creating_takes_the_right_to_create(cluster, connect):
    cluster.grant("carol", ["patch"], CONFIG_MAP)
    with pytest.raises(Forbidden, match="configmaps"):
        await apply(connect(cluster.kubeconfig_for("carol")), CONFIG_MAP)


async def test_a_policy_that_quotes_a_secret_is_not_repeated(cluster, cluster_world):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "ours", "expression": "object.metadata.name.startsWith('policed')"}],
        "validations": [{"expression": "false", "messageExpression": "'too weak: ' + object.data.a"}],
    }
    binding = {"policyName": "quoting", "validationActions": ["Deny"]}
    for kind, spec in ((POLICY, policy), (POLICY_BINDING, binding)):
        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "quoting"}}
        cluster.apply(head | {"spec": spec})
    try:
        with pytest.raises(Rejected, match="too weak: <redacted>"):
            for attempt in range(100):  # A policy takes a moment to come into force.
                await apply(cluster_world, SECRET, name=f"policed-{attempt}", stringData={"a": VALUE})
                await asyncio.sleep(0.1)
    finally:
        for kind in (POLICY_BINDING, POLICY):
            cluster.delete(kind, "quoting")
