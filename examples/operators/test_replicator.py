import pytest
from replicator import REPLICATE_TO, reconcile

from swcctl import sdk
from swcctl.testing import Cluster

KEYSTORE = b"\xfe\xed\xfe\xed binary"


@pytest.fixture
def cluster():
    with Cluster(reconcile) as cluster:
        for name in ("a", "b"):
            cluster.apply(sdk.Namespace, name)
        yield cluster


def replicate(cluster, to, **fields):
    metadata = {"annotations": {REPLICATE_TO: to, "note": "kept"}, "labels": {"team": "web"}}
    cluster.apply(sdk.Secret, "keys", metadata=metadata, **{"data": {"keystore": KEYSTORE}, **fields})


def places(cluster):
    return [each.namespace for each in cluster.list(sdk.Secret) if each.namespace != "default"]


def test_a_secret_is_copied_whole_and_its_copies_follow_it(cluster):
    replicate(cluster, "a, b", type="example.com/keystore")
    copy = cluster.get(sdk.Secret, "keys", namespace="b")
    assert (copy.type, copy.bytes("keystore")) == ("example.com/keystore", KEYSTORE)
    assert (copy.labels, copy.annotations["note"]) == ({"team": "web"}, "kept")
    cluster.patch(sdk.Secret, "keys", data={"keystore": None}, stringData={"token": "new-token"})
    assert dict(cluster.get(sdk.Secret, "keys", namespace="a")) == {"token": "new-token"}
    writes = cluster.writes
    cluster.restart()
    assert cluster.writes == writes


def test_a_namespace_that_appears_later_gets_its_copy(cluster):
    replicate(cluster, "a,later")
    cluster.apply(sdk.Namespace, "later")
    assert places(cluster) == ["a", "later"]


def test_the_copies_go_with_the_annotation(cluster):
    replicate(cluster, "a,b")
    cluster.patch(sdk.Secret, "keys", metadata={"annotations": {REPLICATE_TO: None}})
    assert places(cluster) == []


def test_the_copies_go_with_the_secret_even_while_the_operator_is_down(cluster):
    replicate(cluster, "a,b")
    with cluster.stopped():
        cluster.delete(sdk.Secret, "keys")
        assert places(cluster) == ["a", "b"]
    assert places(cluster) == []


def test_anothers_secret_is_left_alone_and_stops_nothing_else(cluster):
    cluster.apply(sdk.Secret, "keys", namespace="a", stringData={"mine": "theirs"})
    replicate(cluster, "a,b")
    assert cluster.result(sdk.Secret, "keys").reason == "NameTaken"
    assert places(cluster) == ["a", "b"]
    replicate(cluster, "a")
    assert places(cluster) == ["a"]
    cluster.delete(sdk.Secret, "keys")
    assert dict(cluster.get(sdk.Secret, "keys", namespace="a")) == {"mine": "theirs"}


def test_a_refused_copy_stops_no_other_and_is_tried_again(cluster):
    with cluster.refuse(sdk.Secret, namespace="a"):
        replicate(cluster, "a,b")
        assert (cluster.result(sdk.Secret, "keys").reason, places(cluster)) == ("ChildRefused", ["b"])
    cluster.advance(1)
    assert places(cluster) == ["a", "b"]
