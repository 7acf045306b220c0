import socketserver
import threading

import pytest
from database import Database, ServerState, Settings, reconcile

from swcctl import sdk
from swcctl.testing import Cluster


def spec(version):
    return {"migrations": {"image": "shop/migrations", "version": version}}


@pytest.fixture
def cluster():
    with Cluster(reconcile) as cluster:
        cluster.server = cluster.fake(ServerState, returns="Accepting")
        cluster.apply(Database, "shop", spec=spec("1"))
        cluster.make_ready(sdk.StatefulSet, "shop")
        cluster.make_ready(sdk.Job, "shop-migrate-1")
        yield cluster


def reason(cluster):
    return cluster.get(Database, "shop").condition("Ready").reason


def test_once_it_is_ready_nothing_is_written_even_after_a_restart(cluster):
    db, writes = cluster.get(Database, "shop"), cluster.writes
    assert (db.is_ready, db.status.version, db.status.state) == (True, "1", "Accepting")
    cluster.advance(300)
    cluster.restart()
    assert cluster.writes == writes


def test_a_lost_password_is_not_made_again(cluster):
    password = cluster.get(sdk.Secret, "shop")["password"]
    cluster.delete(sdk.Secret, "shop")
    assert (reason(cluster), cluster.list(sdk.Secret)) == ("Gone", [])
    cluster.apply(sdk.Secret, "shop", stringData={"password": password})
    assert reason(cluster) == "Ready"


def test_a_database_that_is_deleted_by_mistake_comes_back_with_its_password(cluster):
    password = cluster.get(sdk.Secret, "shop")["password"]
    cluster.delete(Database, "shop")
    assert cluster.list(sdk.StatefulSet) == []
    cluster.apply(Database, "shop")
    assert cluster.get(sdk.Secret, "shop")["password"] == password


def test_a_database_that_comes_back_is_not_migrated_again(cluster):
    job = cluster.get(sdk.Job, "shop-migrate-1")
    cluster.delete(Database, "shop")
    cluster.apply(Database, "shop", spec=spec("1"))
    cluster.make_ready(sdk.StatefulSet, "shop")
    assert (reason(cluster), cluster.get(sdk.Job, job.name).uid) == ("Ready", job.uid)


def test_old_data_gets_no_new_password(cluster):
    cluster.apply(sdk.PersistentVolumeClaim, "data-old-0")
    assert cluster.apply(Database, "old").condition("Ready").reason == "PasswordGone"


def test_each_version_is_migrated_to_once(cluster):
    cluster.delete(sdk.Job, "shop-migrate-1")
    assert (reason(cluster), cluster.list(sdk.Job)) == ("Ready", [])
    assert cluster.apply(Database, "shop", spec=spec("2")).status.version == "1"
    cluster.make_ready(sdk.Job, "shop-migrate-2")
    assert cluster.get(Database, "shop").status.version == "2"
    assert cluster.apply(Database, "shop", spec=spec("1")).is_ready
    assert [each.name for each in cluster.list(sdk.Job)] == ["shop-migrate-2"]


def test_a_migration_that_is_deleted_half_way_is_not_run_again(cluster):
    cluster.apply(Database, "shop", spec=spec("2"))
    cluster.delete(sdk.Job, "shop-migrate-2")
    assert reason(cluster) == "Gone"


def test_the_servers_state_is_followed(cluster):
    cluster.server.returns = "Rejecting"
    cluster.advance(30)
    assert cluster.get(Database, "shop").condition("Reachable").reason == "Rejecting"
    assert cluster.gauge("database_reachable", name="shop") == 0


@pytest.mark.parametrize(
    ("answer", "state"), [(b"R\0\0\0\x08\0\0\0\x0a", "Accepting"), (b"E\0\0\0\x0cC57P03\0\0", "Rejecting")]
)
def test_the_probe_reads_a_servers_first_answer(answer, state):
    class Postgres(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1024)
            self.request.sendall(answer)

    with socketserver.TCPServer(("127.0.0.1", 0), Postgres) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        settings = Settings(database_host="127.0.0.1", database_port=server.server_address[1])
        with Cluster(reconcile, settings=[settings]) as cluster:
            cluster.apply(Database, "shop")
            cluster.make_ready(sdk.StatefulSet, "shop")
            assert cluster.get(Database, "shop").status.state == state
