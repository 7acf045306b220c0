"""An API server with the real kube-controller-manager and kube-scheduler, all on loopback.

No kubelet runs, so a test adds Nodes and writes the statuses of Pods. From a script:

    with ControlPlane(folder) as plane:
        plane.add_node("one")
        plane.add_namespace("shop")
        plane.apply(deployment)
        for pod in plane.pods("shop", count=2):
            plane.run_pod(pod)
"""

import json
from base64 import b64encode

import pytest

from swcctl.model.kinds import Kind
from swcctl.model.times import format_time, utc_now
from tests.support.daemons import Daemon
from tests.support.kube import ApiServer, kubeconfig_body
from tests.support.kube_admin import RBAC, path_of
from tests.support.servers import tool
from tests.support.waiting import until

POD = Kind("", "Pod", "pods", "v1", namespaced=True)
NODE = Kind("", "Node", "nodes", "v1")
SERVICE_ACCOUNT = Kind("", "ServiceAccount", "serviceaccounts", "v1", namespaced=True)


class ControlPlane(ApiServer):
    admission = ()
    _components = ()

    def start(self):
        super().start()
        if self._components:
            return
        shared = [
            f"--kubeconfig={self.kubeconfig}",
            "--bind-address=127.0.0.1",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]
        flags = {
            "kube-controller-manager": [
                f"--root-ca-file={self.ca_file}",
                f"--service-account-private-key-file={self.folder / 'server.key'}",
                # No Node sends heartbeats, so each stays as a test wrote it.
                "--node-monitor-grace-period=24h",
                "--node-startup-grace-period=24h",
            ],
            "kube-scheduler": [],
        }
        for name, own in flags.items():
            self._components += (Daemon([self._tool(name), *shared, *own], self.folder / f"{name}.log"),)
        for component in self._components:
            component.wait_until(lambda: self.get(SERVICE_ACCOUNT, "default", "default"))

    @property
    def audit_log(self):
        """Each request that a ServiceAccount has made, as a line of JSON."""
        return self.folder / "audit.log"

    def _server_argv(self):
        rule = {"level": "Metadata", "userGroups": ["system:serviceaccounts"]}
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
        policy["omitStages"] = ["ResponseStarted", "ResponseComplete"]
        file = self._write("audit-policy.json", json.dumps(policy))
        return [*super()._server_argv(), f"--audit-policy-file={file}", f"--audit-log-path={self.audit_log}"]

    def close(self):
        for component in self._components:
            component.stop()
        self._components = ()
        super().close()

    def add_namespace(self, name):
        """Returns once Pods can be created in it."""
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        until(lambda: self.get(SERVICE_ACCOUNT, "default", name))

    def add_node(self, name, *, labels=None, kubelet=None, **capacity):
        """Returns once it is Ready and untainted. Only with a `kubelet` has it an address, on loopback."""
        capacity = {"cpu": "4", "memory": "8Gi", "pods": "110", **capacity}
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})}
        self.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
        ready = _condition("Ready", reason="KubeletReady", message="kubelet is posting ready status")
        status = {"capacity": capacity, "allocatable": capacity, "conditions": [ready]}
        if kubelet:
            status["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
            status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": kubelet.port}}
        self.patch_status(NODE, name, status)
        until(lambda: not self.get(NODE, name)["spec"].get("taints"))

    def patch_status(self, kind, name, status, namespace=""):
        """As a kubelet does it: a built-in kind's conditions are merged by type. Returns the object."""
        built_in = "." not in kind.group or kind.group.endswith(".k8s.io")
        for strategy in ("strategic-merge", "merge") if built_in else ("merge",):
            response = self.http.patch(
                f"{path_of(kind, name, namespace)}/status",
                params={"fieldManager": "kubelet"},
                json={"status": status},
                headers={"Content-Type": f"application/{strategy}-patch+json"},
            )
            if response.status_code != 415:
                break
        assert response.is_success, response.text
        return response.json()

    def pods(self, namespace, labels="", *, count=1, scheduled=True):
        """Waits for at least `count` Pods, each on a Node unless told otherwise."""

        def enough():
            found = [pod for pod in self.list(POD, labels) if pod["metadata"]["namespace"] == namespace]
            found = [pod for pod in found if not scheduled or pod["spec"].get("nodeName")]
            return found if len(found) >= count else None

        return until(enough)

    def run_pod(self, pod, *, phase="Running", **container):
        """Report it as running and ready, or with `container` over each container's status, as in
        `run_pod(pod, state={"waiting": {"reason": "CrashLoopBackOff"}}, restartCount=5)`.
        """
        now = format_time(utc_now())
        state = container.get("state", {"running": {"startedAt": now}})
        running = "running" in state
        ready = container.get("ready", running)
        usual = {"state": state, "ready": ready, "started": running, "restartCount": 0, "imageID": ""}
        statuses = [
            {"name": each["name"], "image": each["image"], **usual, **container}
            for each in pod["spec"]["containers"]
        ]
        names = " ".join(each["name"] for each in statuses)
        unready = {"reason": "ContainersNotReady", "message": f"containers with unready status: [{names}]"}
        why = dict.fromkeys(unready) if ready else unready
        conditions = [_condition(name, ready, **why) for name in ("Ready", "ContainersReady")]
        status = {
            "phase": phase,
            "startTime": now,
            # An address for documentation. Without one, a Pod is in no EndpointSlice.
            "podIP": "192.0.2.1",
            "conditions": [_condition("Initialized"), *conditions],
            "containerStatuses": statuses,
        }
        return self.patch_status(POD, pod["metadata"]["name"], status, pod["metadata"]["namespace"])

    def kubeconfig_in(self, namespace, role="view"):
        """For a user who has one ClusterRole in one namespace, which is the context's, and nothing else."""
        user = f"{role}-in-{namespace}"
        self.apply(
            {
                "apiVersion": f"{RBAC}/v1",
                "kind": "RoleBinding",
                "metadata": {"name": user, "namespace": namespace},
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
            }
        )
        until(lambda: self._may(user, "list", POD, namespace))
        certificate, key = (b64encode(pem.encode()).decode() for pem in self.authority.client(user))
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        proof = {"client-certificate-data": certificate, "client-key-data": key}
        return self._write(
            f"{user}.kubeconfig", json.dumps(kubeconfig_body(cluster, proof, namespace=namespace))
        )


def _condition(name, holds=True, **rest):
    return {"type": name, "status": str(holds), "lastTransitionTime": format_time(utc_now()), **rest}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """Nothing is wiped between a module's tests, so each should have a namespace of its own."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane"), tool) as plane:
        yield plane
