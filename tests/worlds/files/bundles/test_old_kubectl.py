"""A `cluster-info dump` that has Go's internal types."""

import pytest

from swcctl.worlds.files.bundles.old_kubectl import in_api_form
from tests.worlds.files.bundles.forms import BEFORE, POD, as_json, packed, section


def listed(path, *items):
    return as_json({"selfLink": path, "resourceVersion": "9", "Items": list(items)})


def item(name, **fields):
    return {"name": name, "namespace": "shop", "uid": name, "resourceVersion": "7", **fields}


SPEC = {"Containers": [{"Name": "app", "Image": "app:1", "Env": None}], "RestartPolicy": "Always"}
CRASHING = {
    "Name": "app",
    "State": {"Waiting": {"Reason": "CrashLoopBackOff"}, "Running": None, "Terminated": None},
    "LastTerminationState": {"Terminated": {"ExitCode": 3, "Reason": "Error"}},
    "RestartCount": 5,
}
OWNER = {"apiVersion": "extensions/v1beta1", "kind": "ReplicaSet", "name": "web-1", "uid": "web-1"}
FILES = {
    "nodes.json": listed("/api/v1/nodes"),
    "shop/replicasets.json": listed(
        "/apis/extensions/v1beta1/namespaces/shop/replicasets",
        item("web-1", Spec={"Replicas": 1, "Template": {"Spec": SPEC}}, Status={"Replicas": 1}),
    ),
    "shop/pods.json": listed(
        "/api/v1/namespaces/shop/pods",
        item(
            POD,
            ownerReferences=[OWNER | {"controller": True}],
            Spec=SPEC,
            Status={"Phase": "Running", "ContainerStatuses": [CRASHING]},
        ),
    ),
    f"shop/{POD}/logs.txt": section(BEFORE),
}


@pytest.mark.parametrize("name", ["dump", "dump.tar.gz", "stream.json", "stream.txt", "pods.json"])
def test_a_crash_is_found(cli, tmp_path, name):
    path, is_whole = tmp_path / name, name != "pods.json"
    if name.startswith("dump"):
        packed(FILES, path)
    else:
        path.write_text("".join(FILES.values()) if is_whole else FILES["shop/pods.json"])
    result = cli("triage", "-f", path, "-o", "json")
    (cause,) = result.json["causes"]
    assert (cause["code"], result.err) == ("container/crash", "")
    assert "code 3" in cause["message"]
    assert ("the licence has run out" in cause["message"]) is is_whole
    assert ("ReplicaSet" in [each["kind"] for each in cause["affected"]]) is is_whole


def test_fields_get_the_names_and_places_that_the_api_has():
    probe = {"HTTPGet": {"Path": "/", "Host": ""}, "TCPSocket": None}
    spec = {
        "DNSPolicy": "Default",
        "NodeSelector": {"Tier": "Web"},
        "SecurityContext": {"HostNetwork": True, "RunAsUser": 0},
        "Containers": [{"TTY": True, "LivenessProbe": probe, "Ports": [{"HostIP": "::", "HostPort": 0}]}],
    }
    template = {"labels": {"App": ""}, "Spec": spec}
    assert in_api_form({"name": "web", "Spec": {"Replicas": 0, "Template": template}}) == {
        "metadata": {"name": "web"},
        "spec": {
            "replicas": 0,
            "template": {
                "metadata": {"labels": {"App": ""}},
                "spec": {
                    "dnsPolicy": "Default",
                    "nodeSelector": {"Tier": "Web"},
                    "hostNetwork": True,
                    "securityContext": {"runAsUser": 0},
                    "containers": [
                        {
                            "tty": True,
                            "livenessProbe": {"httpGet": {"path": "/"}},
                            "ports": [{"hostIP": "::"}],
                        }
                    ],
                },
            },
        },
    }
