"""An Exposure on a shard that is down may hold a path, or protect one."""

import httpx
import pytest

from tests.controllers.exposurelocal.kit import exposure, saying, service
from tests.support.command import swcctl
from tests.support.daemons import free_ports
from tests.support.sharded_kcp import FAR
from tests.support.two_shards import NEAR, RECOVERY, ready
from tests.support.waiting import until

APP = saying("hello")
WEB, SERVICE = exposure(meta={"workspace": NEAR}), service(meta={"workspace": NEAR})
ADMIN = exposure("admin", {"workspace": FAR}, path="/web/admin", auth={"required": True})


@pytest.fixture
def serve(shards, run, tmp_path):
    """Starts a replica for the near shard."""
    (port,), config = free_ports(1), tmp_path / "swcctl.toml"
    origin = f"http://127.0.0.1:{port}"
    config.write_text(
        f'origin = "{origin}"\n'
        f'handlers = [{{workspace = "{NEAR}", kind = "Pds", name = "main", app = "{__name__}:APP"}}]'
    )

    def start_one():
        process = run("--controller", "exposurelocal", "--shard", shards.near, "--config", config)
        process.logs("serving Exposures")
        process.get = lambda path: httpx.get(origin + path, trust_env=False, timeout=60).status_code
        return process

    return start_one


def once(shards, *words):
    return swcctl(*words, "--workspace", NEAR, "--kubeconfig", shards.kubeconfig)


def reconcile(shards):
    return once(shards, "reconcile-once", "--controller", "exposurelocal")


def test_a_replica_with_nothing_to_serve_yet_knows_what_a_lost_shard_protects(shards, serve):
    shards.put(ADMIN)
    process = serve()

    def follows_the_far_shard():
        lines = process.probe("metrics").text.splitlines()
        words = ("exposures.", '"http', shards.far_address, '"live"')
        return any(all(word in line for word in words) and line.endswith(" 1.0") for line in lines)

    until(follows_the_far_shard)
    with shards.far_down():
        process.logs(f"shard {shards.far} is unavailable")
        shards.put(SERVICE, WEB)
        until(lambda: process.get("/web") == 200)
        assert process.get("/web/admin") == 404


def test_a_process_that_never_saw_a_shard_keeps_routes_open_but_opens_none(shards, serve):
    old = exposure("old", {"workspace": NEAR}, path="/old")
    shards.put(ADMIN, SERVICE, old)
    assert reconcile(shards).code == 0
    shards.put(WEB)
    with shards.far_down():
        process = serve()
        until(lambda: process.get("/old") == 200)
        process.logs(f"path=/web failed: shard {shards.far} is unavailable")
        assert (process.get("/web"), process.get("/web/admin"), ready(shards, WEB)) == (404, 404, {})
        assert f"are unknown: shard {shards.far}" in " ".join(
            once(shards, "explain", "exposure/old").out.split()
        )
    until(lambda: process.get("/web") == 200, RECOVERY)
    assert process.get("/web/admin") == 404


@pytest.mark.parametrize(
    ("rival", "message"),
    [({}, "is held by"), ({"mode": "ingress", "auth": {"required": True}}, "its path is closed")],
    ids=["held", "closed"],
)
def test_reconcile_once_does_not_give_away_a_path_of_a_lost_shard(shards, rival, message):
    assert FAR < NEAR  # So it wins even within one second.
    shards.put(exposure("first", {"workspace": FAR}, **rival), SERVICE, WEB)
    reconcile(shards)
    assert message in (before := ready(shards, WEB))["message"]
    with shards.far_down():
        result = reconcile(shards)
    assert (result.code, f"shard {shards.far} is unavailable" in result.err) == (3, True), result.err
    assert ready(shards, WEB) == before
