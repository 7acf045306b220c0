"""Controllers of kinds that are someone else's."""

import itertools

import pytest

from swcctl import sdk
from swcctl.runtime.crds import definitions
from swcctl.testing import Cluster
from tests.sdk.teams import Bucket, Team


class Certificate(sdk.Resource, api="cert-manager.io/v1"): ...


def test_it_gets_no_crd_no_status_and_no_finalizer():
    @sdk.controller(Certificate, name="alerts", when=lambda _: True)
    def reconcile(ctx, certificate):
        return sdk.failed("Expiring", "soon")

    with Cluster(reconcile) as cluster:
        body = cluster.apply(Certificate, "web", spec={"secretName": "tls"}).body
        assert (cluster.result(Certificate, "web").reason, cluster.writes) == ("Expiring", 0)
    assert (definitions([reconcile]), "status" in body, "finalizers" in body["metadata"]) == (
        {},
        False,
        False,
    )


def test_what_its_own_controller_made_is_no_child_of_ours():
    @sdk.controller(sdk.StatefulSet, name="debugger", owns=[sdk.Pod])
    def reconcile(ctx, server):
        ctx.own(sdk.Pod, f"{server.name}-debug")
        return sdk.ready(", ".join(each.name for each in ctx.children(sdk.Pod)))

    with Cluster(reconcile) as cluster:
        server = cluster.apply(sdk.StatefulSet, "db")
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": server.uid}
        cluster.apply(sdk.Pod, "db-0", metadata={"ownerReferences": [owner | {"controller": True}]})
        cluster.restart()
        assert (cluster.result(sdk.StatefulSet, "db").message, len(cluster.list(sdk.Pod))) == ("db-debug", 2)
        assert cluster.get(sdk.Pod, "db-debug").body["metadata"]["ownerReferences"] == [owner]


def test_a_patch_that_differs_on_every_pass_is_stopped():
    count = itertools.count()

    @sdk.controller(sdk.Deployment, name="restless", patches=[sdk.Deployment])
    def reconcile(ctx, deployment):
        ctx.patch(deployment, metadata={"labels": {"pass": str(next(count))}})
        return sdk.ready()

    with Cluster(reconcile) as cluster, pytest.raises(AssertionError, match="changes on every pass"):
        cluster.apply(sdk.Deployment, "web")


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        (Certificate, {}, "say whose it is"),
        (sdk.Deployment, {}, "needs name="),
        (sdk.Service, {"name": "dns", "external": [Bucket]}, "is someone else's"),
        (Team, {"when": bool}, "foreign=True"),
        (Team, {"rights": [{"verbs": ["get"]}]}, "apiGroups"),
        (Team, {"owns": [sdk.Pod], "reads": [sdk.Pod.labelled("a=b")]}, "declared twice"),
    ],
)
def test_a_declaration_that_cannot_be_safe_is_refused(kind, arguments, words):
    with pytest.raises(TypeError, match=words):
        sdk.controller(kind, **arguments)
