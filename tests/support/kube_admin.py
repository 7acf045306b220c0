"""Arranging and inspecting objects on an API server, without the code under test."""

import json

from swcctl.model.kinds import Kind, split_api_version
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io"
CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", "v1")
TEST_LABEL = "swcctl.test/wipe"
"""`wipe` removes the built-in objects of these kinds that carry this label."""
WIPED = (
    Kind("", "Pod", "pods", "v1", namespaced=True),
    Kind("", "Service", "services", "v1", namespaced=True),
    Kind("", "Secret", "secrets", "v1", namespaced=True),
    Kind("", "ConfigMap", "configmaps", "v1", namespaced=True),
    Kind(RBAC, "ClusterRole", "clusterroles", "v1"),
    Kind(RBAC, "ClusterRoleBinding", "clusterrolebindings", "v1"),
)


class Admin:
    def __init__(self, http):
        self.http = http
        self._kinds = {}
        self._applied = set()

    def apply(self, *bodies, manager="kubectl"):
        """Create or update each object, and its status if it has one. Returns the last, as stored."""
        stored = None
        params = {"fieldManager": manager}
        for body in bodies:
            kind, name = self._kind_of(body), body["metadata"]["name"]
            namespace = body["metadata"].get("namespace", "default") if kind.namespaced else ""
            path = path_of(kind, name, namespace)
            stored = _checked(
                self.http.patch(
                    path,
                    params={**params, "force": "true"},
                    content=json.dumps(body, ensure_ascii=False),
                    headers={"Content-Type": "application/apply-patch+yaml"},
                )
            )
            if kind in WIPED:
                self._applied.add((kind, name, namespace))
            if "status" in body and kind != CRD and stored.get("status") != body["status"]:
                replace = [{"op": "add", "path": "/status", "value": body["status"]}]
                headers = {"Content-Type": "application/json-patch+json"}
                stored = _checked(
                    self.http.patch(f"{path}/status", params=params, json=replace, headers=headers)
                )
        return stored

    def get(self, kind, name, namespace=""):
        """The object's body, or None."""
        response = self.http.get(path_of(kind, name, namespace))
        return None if response.status_code == 404 else _checked(response)

    def list(self, kind, labels=""):
        return _checked(self.http.get(path_of(kind), params={"labelSelector": labels}))["items"]

    def patch(self, kind, name, patch, namespace=""):
        """Merge-patch. Returns the object, or None if there is none."""
        response = self.http.patch(
            path_of(kind, name, namespace),
            params={"fieldManager": "kubectl"},
            json=patch,
            headers={"Content-Type": "application/merge-patch+json"},
        )
        return None if response.status_code == 404 else _checked(response)

    def delete(self, kind, name, namespace=""):
        """Ask for deletion, with no grace period. Finalizers still hold the object."""
        response = self.http.delete(path_of(kind, name, namespace), params={"gracePeriodSeconds": 0})
        if response.status_code != 404:
            _checked(response)

    def install_crds(self, bodies):
        """Returns once each kind can be listed and discovered."""
        bodies = list(bodies)
        self.apply(*bodies)
        for kind in map(kind_of_crd, bodies):
            until(lambda kind=kind: self._is_served(kind))

    def remove_crd(self, kind):
        self.delete(CRD, kind.resource)
        until(lambda: self.get(CRD, kind.resource) is None)
        self._kinds.clear()

    def grant(self, user, verbs, *kinds):
        """Let `user` do exactly `verbs` to `kinds` and their statuses, in place of an earlier grant."""
        metadata = {"name": f"test-{user}"}
        rules = [
            {"apiGroups": [kind.group], "resources": [kind.plural, f"{kind.plural}/status"], "verbs": verbs}
            for kind in kinds
        ]
        self.apply(
            {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules},
            {
                "apiVersion": f"{RBAC}/v1",
                "kind": "ClusterRoleBinding",
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **metadata},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
            },
        )
        for kind in kinds:
            until(lambda kind=kind: all(self._may(user, verb, kind) for verb in verbs))

    def wipe(self):
        """Remove every custom object, and what was applied or is labelled of the kinds in WIPED."""
        custom = [kind_of_crd(crd) for crd in self.list(CRD)]
        doomed, self._applied = self._applied, set()
        for kind in (*custom, *WIPED):
            labels = "" if kind in custom else TEST_LABEL
            response = self.http.get(path_of(kind), params={"labelSelector": labels})
            for item in () if response.status_code == 404 else _checked(response)["items"]:
                doomed.add((kind, item["metadata"]["name"], item["metadata"].get("namespace", "")))
        for kind, name, namespace in doomed:
            self.delete(kind, name, namespace)
            self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)

    def _may(self, user, verb, kind, namespace=""):
        attributes = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace}
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        answer = self.http.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", json=review)
        return _checked(answer)["status"]["allowed"]

    def _is_served(self, kind):
        found = self._discover(kind.api_version)
        # The index of groups, where discovery starts, may lag behind the group's own page.
        is_indexed = kind.group in {group["name"] for group in self.http.get("/apis").json()["groups"]}
        return (
            is_indexed and kind.name in found and self.http.get(path_of(kind), params={"limit": 1}).is_success
        )

    def _kind_of(self, body):
        api_version, name = body["apiVersion"], body["kind"]
        known = self._kinds.get(api_version, {})
        return (known if name in known else self._discover(api_version))[name]

    def _discover(self, api_version):
        group, version = split_api_version(api_version)
        response = self.http.get(f"/apis/{api_version}" if group else f"/api/{version}")
        self._kinds[api_version] = {
            each["kind"]: Kind(group, each["kind"], each["name"], version, each["namespaced"])
            for each in (response.json()["resources"] if response.is_success else ())
            if "/" not in each["name"]
        }
        return self._kinds[api_version]


def path_of(kind, name="", namespace=""):
    """A named object of a namespaced kind is in `default` unless told."""
    path = f"/apis/{kind.api_version}" if kind.group else f"/api/{kind.version}"
    if kind.namespaced and (name or namespace):
        path += f"/namespaces/{namespace or 'default'}"
    return f"{path}/{kind.plural}/{name}".rstrip("/")


def kind_of_crd(crd):
    spec = crd["spec"]
    version = next(each["name"] for each in spec["versions"] if each["storage"])
    names = spec["names"]
    return Kind(spec["group"], names["kind"], names["plural"], version, spec["scope"] == "Namespaced")


def crd_for(kind, *, status=True):
    """A definition that accepts any fields."""
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": list(kind.short_names)},
            "versions": [version],
        },
    }


def _checked(response):
    assert response.is_success, f"{response.request.method} {response.url}: {response.text}"
    return response.json()
