"""A relay whose published URL works only inside its own process is found through its Exposure."""

import httpx
import pytest
import yaml

from swcctl.controllers.relaystatus import CONTROLLER
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import COMPONENTS, EXPOSURE, RELAY, SERVICE
from swcctl.model.errors import Forbidden
from swcctl.runtime.controller import Retry
from swcctl.runtime.leader_election import LEASE
from swcctl.runtime.reads import Subject
from tests.support import rig
from tests.support.bodies import DELETING, condition, key_of, manifest, observation, relay, relay_status, save
from tests.support.kcp import PROVIDER, TEAM
from tests.support.relay import UpstreamRelay, relay_in_thread
from tests.support.waiting import eventually, until

INTERNAL = "http://main.relay.svc.kcp.local"
HIDDEN = relay(url=INTERNAL)
INGRESS, LOCAL = "https://relay.test", "http://localhost:1/relay"


def service(name="svc-relay-main", protocol="http", workspace="root", **target):
    spec = {"protocol": protocol, "targetRef": {"kind": "Relay", "name": "main", **target}}
    return manifest(SERVICE, name, spec, workspace=workspace)


def exposure(mode="ingress", of="svc-relay-main", metadata=None, **status):
    spec = {"serviceRef": f"Service/{of}", "mode": mode}
    return manifest(EXPOSURE, f"svc-relay-main-{mode}", spec, {"ready": True, **status}, **metadata or {})


def elsewhere(address):
    theirs = service(workspace="root:b")
    theirs["spec"]["targetRef"]["workspace"] = "root"
    return [theirs, exposure(address=address, metadata={"workspace": "root:b"})]


async def decide(*others, **options):
    """The world has no source, so nothing is contacted."""
    return await rig.decide(CONTROLLER, relay_status(), HIDDEN, *others, replay=True, **options)


@pytest.mark.parametrize(
    ("others", "url"),
    [
        ([exposure(address=f"{INGRESS}/")], INGRESS),
        ([exposure(url=INGRESS)], INGRESS),
        ([exposure(address=INGRESS, url=LOCAL)], INGRESS),
        ([exposure(address="relay.test:81")], "http://relay.test:81"),
        ([exposure("local", address=LOCAL), exposure("public", address=INGRESS)], INGRESS),
        ([exposure("local", address=LOCAL), exposure(address=INGRESS, ready=False)], LOCAL),
        ([exposure("local", address=LOCAL), exposure(address=[INGRESS])], LOCAL),
        ([exposure("local", address=LOCAL), exposure(address=INTERNAL)], LOCAL),
        ([exposure("local", address=LOCAL), *elsewhere(INGRESS)], LOCAL),
        (elsewhere(INGRESS), INGRESS),
        ([manifest(SERVICE, "odd", {"targetRef": 5}), exposure(address=INGRESS)], INGRESS),
    ],
)
async def test_which_address_is_observed(others, url):
    trace = await decide(service(), *others)
    assert [read.topic.name for read in trace.reads if isinstance(read.topic, Subject)] == [url]


@pytest.mark.parametrize(
    ("others", "at_fault"),
    [
        ([], HIDDEN),
        ([service()], HIDDEN),
        ([service(), exposure(of="another", address=INGRESS)], HIDDEN),
        *(
            ([unrelated, exposure(address=INGRESS)], HIDDEN)
            for unrelated in (service(kind="Pds"), service(group="other.example"), service(protocol=" TCP"))
        ),
        ([service(workspace="root:b"), elsewhere(INGRESS)[1]], HIDDEN),
        ([service(), exposure(address=INGRESS, ready=False)], exposure()),
        ([service(), exposure(address=INGRESS, metadata=DELETING)], exposure()),
        ([service(), exposure()], exposure()),
    ],
)
async def test_not_exposed(others, at_fault):
    decision = (await decide(*others)).decision
    assert (decision.verdict.health, condition(decision.status)["reason"]) == ("failed", "SourceError")
    assert "relay/main is not exposed" in condition(decision.status)["message"]
    assert [cause.key for cause in decision.verdict.causes] == [key_of(at_fault)]


async def test_unserved_is_not_exposed_and_forbidden_writes_nothing():
    assert "is not exposed" in (await decide(faults=rig.unserved(SERVICE, EXPOSURE))).decision.verdict.message
    decision = (await decide(service(), faults={EXPOSURE: Forbidden("no", "list")})).decision
    assert (decision.status, decision.then) == (None, Retry())


async def test_with_no_source_no_exposure_is_read():
    trace = await decide(settings=RelaySettings(relay_source="none"))
    assert [read.topic.kind for read in trace.reads] == [RELAY]


async def test_a_local_address_that_does_not_reply_says_where_it_is_good():
    silent = observation("relay", LOCAL, error="connection refused")
    verdict = (await decide(service(), exposure("local", address=LOCAL), silent)).decision.verdict
    assert "exposure/svc-relay-main-local is local" in verdict.message


async def test_an_internal_url_in_the_reference_asks_for_the_relay():
    verdict = (await rig.decide(CONTROLLER, relay_status(ref=INTERNAL), offline=True)).decision.verdict
    assert (verdict.reason, "works only inside" in verdict.message) == ("SourceError", True)


async def test_they_are_watched_once_needed_and_each_change_wakes():
    async def message_has(words):
        await run.settle()
        assert words in condition(world.status(relay_status()))["message"]

    async with UpstreamRelay() as server:
        world = rig.Memory(relay_status(), relay(url=server.url))
        async with rig.running(world, {CONTROLLER: RelaySettings(relay_source="health")}) as run:
            assert not {SERVICE, EXPOSURE} & {kind for kind, *_ in run.manager.engine.cache.parts()}
            world.put(HIDDEN, service())
            await eventually(lambda: run.reports[-1].verdict.reason == "SourceError")
            world.put(exposure(url=server.url))
            await message_has(f"{server.url} is healthy")
            world.put(exposure(url=f"{server.url}/moved"))
            await message_has("/moved answers its health check with HTTP 404")
            world.put(service(kind="Pds"))
            await message_has("is not exposed")


def test_explain_and_graph_show_the_way(cli, tmp_path):
    with relay_in_thread(50, double=UpstreamRelay) as server:
        file = save(tmp_path / "a.yaml", relay_status(), HIDDEN, service(), exposure(address=server.url))
        explained, graph = (cli(verb, "relaystatus/foo", "-f", file).out for verb in ("explain", "graph"))
    assert f"{server.url} is healthy" in explained
    assert "status.address of exposure/svc-relay-main-ingress" in " ".join(explained.split())
    assert "service/svc-relay-main " in graph and "exposure/svc-relay-main-ingress" in graph


def test_the_printed_roles_cover_the_reads(cli):
    def rules(what):
        documents = yaml.safe_load_all(cli("manifests", what, "--controller", "relaystatus").out)
        return [
            rule for each in documents if each and each["kind"] == "ClusterRole" for rule in each["rules"]
        ]

    read = ["get", "list", "watch"]
    assert {"apiGroups": [EXPOSURE.group], "resources": ["exposures", "services"], "verbs": read} in rules(
        "rbac"
    )
    assert [rule["verbs"] for rule in rules("kcp") if "exposures" in rule.get("resourceNames", ())] == [
        read
    ] * 2


def test_under_an_old_role_it_leads_and_is_ready_and_only_hidden_relays_wait(cluster, start):
    def reason(name):
        return condition(cluster.get(RELAY_STATUS, name).get("status")).get("reason")

    old_role = ["get", "list", "watch", "update", "patch", "create"], RELAY_STATUS, LEASE, *COMPONENTS
    cluster.grant("carol", *old_role)
    with relay_in_thread(50) as server:
        cluster.apply(relay("plain", server.url), relay_status("plain", "plain"))
        cluster.apply(HIDDEN, relay_status("hidden"), service(), exposure(address=server.url))
        on = ["--kubeconfig", cluster.kubeconfig_for("carol"), "--controller", "relaystatus"]
        run = start("run", *on, "--leader-elect", "--metrics-listen=0", "--log-format=json")
        until(lambda: reason("plain") == "Observed")
        probes = run.address("serving metrics")
        until(lambda: 'state="forbidden"} 1' in httpx.get(f"{probes}/metrics", trust_env=False).text)
        until(lambda: httpx.get(f"{probes}/readyz", trust_env=False).is_success)
        assert reason("hidden") is None

        cluster.grant("carol", *old_role, SERVICE, EXPOSURE)
        until(lambda: reason("hidden") == "Observed")


def test_on_kcp_under_the_printed_roles(kcp, start):
    def status():
        return kcp.stored(ours).get("status", {})

    ours = relay_status(workspace=TEAM)
    kcp.put(ours, relay(url=INTERNAL, workspace=TEAM))
    start("run", "--kubeconfig", kcp.kubeconfig(PROVIDER), "--controller", "relaystatus")
    until(lambda: "is not exposed" in condition(status()).get("message", ""))
    with relay_in_thread(events=9, double=UpstreamRelay) as server:
        kcp.put(service(workspace=TEAM), exposure(address=server.url, metadata={"workspace": TEAM}))
        until(lambda: status().get("cursor") == 9)
