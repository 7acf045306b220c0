import pytest
from reloader import DIGEST, RELOAD, reconcile

from swcctl import sdk
from swcctl.testing import Cluster

POD = {
    "containers": [{"name": "web", "image": "nginx", "envFrom": [{"configMapRef": {"name": "settings"}}]}],
    "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
}
SPEC = {
    "selector": {"matchLabels": {"app": "web"}},
    "template": {"metadata": {"labels": {"app": "web"}, "annotations": {"theirs": "kept"}}, "spec": POD},
}


@pytest.fixture
def cluster():
    with Cluster(reconcile) as cluster:
        cluster.apply(sdk.ConfigMap, "settings", data={"colour": "red"})
        cluster.apply(sdk.Secret, "tls", stringData={"key": "first"})
        cluster.apply(sdk.Deployment, "web", metadata={"annotations": {RELOAD: "true"}}, spec=SPEC)
        yield cluster


def digest(cluster):
    return cluster.get(sdk.Deployment, "web").spec["template"]["metadata"]["annotations"].get(DIGEST)


def test_the_pods_restart_when_what_they_use_changes(cluster):
    digests = [digest(cluster)]
    cluster.patch(sdk.ConfigMap, "settings", data={"colour": "blue"})
    digests.append(digest(cluster))
    cluster.patch(sdk.Secret, "tls", data={"key": b"\xff\xfe binary"})
    digests.append(digest(cluster))
    cluster.delete(sdk.ConfigMap, "settings")
    assert len({None, *digests, digest(cluster)}) == 5


def test_nothing_else_restarts_them(cluster):
    writes = cluster.writes
    cluster.patch(sdk.ConfigMap, "settings", metadata={"labels": {"team": "web"}})
    cluster.apply(sdk.ConfigMap, "unused", data={"a": "b"})
    cluster.make_ready(sdk.Deployment, "web")
    cluster.restart()
    assert cluster.writes == writes


def test_a_change_while_the_operator_is_down_is_not_missed(cluster):
    before = digest(cluster)
    with cluster.stopped():
        cluster.patch(sdk.Secret, "tls", stringData={"key": "second"})
    assert digest(cluster) != before


def test_a_deployment_that_opts_out_is_left_as_it_was(cluster):
    cluster.patch(sdk.Deployment, "web", metadata={"annotations": {RELOAD: None}})
    web = cluster.get(sdk.Deployment, "web")
    assert (web.spec, web.annotations, web.status) == (SPEC, {}, {})
    assert cluster.result(sdk.Deployment, "web") is None
