"""Permissions, credentials and kinds that change under a running swcctl, on a real API server."""

import json
import secrets

import httpx

from swcctl.controllers.childapplication.types import MARKET_NETWORK
from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.model import workspaces
from swcctl.registry import known_kinds
from swcctl.runtime.crds import definitions
from tests.controllers.exposurelocal.kit import exposure, service
from tests.faults.kit import reason, serving
from tests.support import apps
from tests.support.bodies import relay_status
from tests.support.kube import kubeconfig_body
from tests.support.waiting import eventually, until


def test_readyz_names_a_forbidden_watch_until_it_is_granted(cluster, start):
    def readyz():
        return httpx.get(f"{run.address('serving metrics')}/readyz", trust_env=False, timeout=30)

    cluster.grant("carol", ["get", "list", "update"], EXPOSURE, SERVICE)
    on = ["--kubeconfig", cluster.kubeconfig_for("carol"), "--controller", "exposurelocal"]
    run = start("run", *on, "--metrics-listen=0", "--log-format=json")
    until(lambda: all(f"cannot watch {kind.resource}" in readyz().text for kind in (EXPOSURE, SERVICE)))
    assert (readyz().status_code, f"{EXPOSURE.resource} is forbidden" in readyz().text) == (503, True)

    cluster.apply(exposure())
    cluster.grant("carol", ["get", "list", "update", "watch"], EXPOSURE, SERVICE)
    until(lambda: readyz().is_success)
    until(lambda: reason(cluster, exposure()) == "ServiceMissing")


async def test_a_crd_is_followed_as_it_comes_and_goes_and_others_carry_on(cluster, timings):
    async def others_carry_on(name):
        cluster.apply(relay_status(name))
        await eventually(lambda: reason(cluster, relay_status(name)))
        await run.is_ready()

    crd = definitions([CONTROLLER])[EXPOSURE]
    cluster.apply(service())
    cluster.remove_crd(EXPOSURE)
    try:
        async with serving(cluster.kubeconfig, "exposurelocal", "relaystatus") as run:
            for name in "ab":
                await others_carry_on(name)
                cluster.install_crds([crd])
                cluster.apply(exposure())
                await eventually(lambda: reason(cluster, exposure()) == "Ready")
                await run.routes("/web", 200)
                cluster.remove_crd(EXPOSURE)
                await run.routes("/web", 404)
    finally:
        cluster.install_crds([crd])


async def test_watches_and_writes_carry_on_with_a_new_token(cluster, timings, revive, tmp_path):
    def issue(token):
        cluster.tokens["bob"] = token
        (tmp_path / "token").write_text(token)
        answer.write_text(
            json.dumps({"apiVersion": v1, "kind": "ExecCredential", "status": {"token": token}})
        )

    def signed_in(name, user):
        server = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
        (tmp_path / name).write_text(json.dumps(kubeconfig_body(server, user)))
        return serving(tmp_path / name, "exposurelocal", selector=f"by={name}")

    v1, answer = "client.authentication.k8s.io/v1", tmp_path / "answer"
    issue(cluster.tokens["bob"])
    cluster.grant("bob", ["get", "list", "watch", "update"], EXPOSURE, SERVICE)
    async with (
        signed_in("file", {"tokenFile": "token"}) as by_file,
        signed_in(
            "plugin", {"exec": {"apiVersion": v1, "command": "cat", "args": [str(answer)]}}
        ) as by_plugin,
    ):
        # The server reads its tokens as it starts, so this ends the old one.
        cluster.stop()
        issue(secrets.token_hex(16))
        await revive()
        for name, run in (("file", by_file), ("plugin", by_plugin)):
            body = exposure(name, {"labels": {"by": name}}, path=f"/{name}")
            cluster.apply(body)
            await eventually(lambda body=body: reason(cluster, body))
            await run.is_ready()


def test_explain_gives_what_it_could_read_and_calls_the_rest_forbidden(cli, cluster):
    cluster.apply(apps.child(), apps.network(), apps.child_workspace())
    allowed = [kind for kind in known_kinds() if kind != workspaces.WORKSPACE]
    cluster.grant("alice", ["get", "list"], *allowed)
    explain = ["explain", "childapplication/shop", "--kubeconfig", cluster.kubeconfig_for("alice")]

    answer = cli(*explain, "-o", "json").json
    results = {read["kind"]: read["result"] for read in answer["reads"]}
    assert results == {MARKET_NETWORK.name: "found", workspaces.WORKSPACE.name: "forbidden"}
    rows = [line.split()[:2] for line in cli(*explain).out.splitlines()]
    assert ["found", "marketnetwork/net"] in rows
    assert ["forbidden", "workspace/shop:"] in rows
