"""`swcctl run` and `explain` as a user has them, on files and on a real API server."""

import socket

import httpx
import pytest
from websockets.sync.client import connect

from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.demo.sample import FOLDER
from tests.controllers.exposurelocal.kit import exposure, free_port, service
from tests.support.bodies import condition, save
from tests.support.waiting import until


@pytest.fixture
def origin():
    return f"http://localhost:{free_port()}"


@pytest.fixture
def config(tmp_path, origin):
    path = tmp_path / "swcctl.toml"
    path.write_text(
        f'origin = "{origin}"\n[[handlers]]\nkind = "Pds"\nname = "main"\napp = "swcctl.demo.site:app"'
    )
    return ["--config", path, "--controller", "exposurelocal"]


def get(url):
    return httpx.get(url, trust_env=False, timeout=45)


def test_on_files(start, tmp_path, origin, config):
    file = save(tmp_path / "web.yaml", exposure(), service())
    run = start("run", "-f", file, *config)
    run.logs("exposure/web ready")
    assert "listen=127.0.0.1:" in run.log
    assert "Pds/main in root" in get(f"{origin}/web/a").text
    with connect(f"{origin.replace('http', 'ws')}/web", proxy=None) as client:
        client.send("ping")
        assert client.recv() == "ping"
        save(file, exposure(suspend=True), service())
        until(lambda: get(f"{origin}/web").status_code == 404)
        assert run.stop() == 0
    assert "Traceback" not in run.log


def test_on_a_cluster(cli, start, cluster, origin, config):
    def status():
        return cluster.get(EXPOSURE, "web").get("status", {})

    def explain(*flags):
        return cli("explain", "exposure/web", "--kubeconfig", cluster.kubeconfig, "-o", "json", *flags).json

    cluster.apply(exposure())
    run = start("run", "--kubeconfig", cluster.kubeconfig, *config)
    until(lambda: condition(status()).get("reason") == "ServiceMissing")
    assert [(root["kind"], root["name"]) for root in explain()["rootCauses"]] == [("Service", "web")]

    cluster.apply(service())
    assert until(lambda: status().get("address")) == f"{origin}/web"
    assert get(f"{origin}/web").status_code == 200
    assert explain("--origin", origin)["changed"] is False
    assert f"{origin}/web" in cluster.kubectl("get", "exposures")

    cluster.apply(service(handler="other"))
    until(lambda: condition(status()).get("reason") == "HandlerMissing")
    assert (set(status()), get(f"{origin}/web").status_code) == ({"phase", "conditions"}, 404)
    # It has no handlers to check, so it believes the running controller.
    assert (explain()["reason"], explain()["rootCauses"][0]["kind"]) == ("HandlerMissing", "Service")
    assert run.stop() == 0


def test_leader_and_standby_close_a_protected_path_of_another_controller(start, cluster, config):
    theirs = {"conditions": [{"type": "Ready", "status": "True", "reason": "Theirs", "message": ""}]}
    cluster.apply(exposure(), service())
    cluster.apply(exposure("admin", status=theirs, path="/web/admin", auth={"required": True}), manager="go")
    flags = ["--kubeconfig", cluster.kubeconfig, "--leader-elect", "--lease-name", f"test-{free_port()}"]
    for _ in ("leader", "standby"):
        origin = f"http://localhost:{free_port()}"
        start("run", *flags, *config, "--origin", origin).logs("serving Exposures")
        until(lambda origin=origin: get(f"{origin}/web").is_success)
        assert get(f"{origin}/web/admin").status_code == 404
        until(lambda: cluster.get(EXPOSURE, "web").get("status"))
    assert condition(cluster.get(EXPOSURE, "admin")["status"])["reason"] == "Theirs"


def test_a_dead_upstream_is_a_warning_to_commands_that_have_no_config(cli, start, cluster, origin, tmp_path):
    on, config = ["--kubeconfig", cluster.kubeconfig], tmp_path / "swcctl.toml"
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        config.write_text(f'origin = "{origin}"\nhandlers = [{{kind = "Pds", name = "main", url = "{url}"}}]')
        cluster.apply(exposure(), service())
        start("run", *on, "--config", config, "--controller", "exposurelocal")
        until(lambda: "warning: its upstream cannot be reached" in cli("get", "exposures", *on).out)
        answer = cli("explain", "exposure/web", *on, "--origin", origin, "-o", "json").json
    assert (answer["reason"], answer["changed"]) == ("Ready", False)
    assert "Connection refused" in str(answer["warnings"])


def test_the_samples_show_what_their_comments_say(cli, config):
    items = cli("get", "exposures", "-f", FOLDER / "exposures.yaml", *config, "-o", "json").json["items"]
    assert {item["metadata"]["name"]: condition(item["status"])["reason"] for item in items} == {
        "web": "Ready",
        "web-next": "RouteConflict",
        "blog": "ServiceMissing",
        "firehose": "HandlerMissing",
        "admin": "AuthUnsupported",
        "preview": "Suspended",
    }
