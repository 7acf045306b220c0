"""The commands against a real kcp."""

import httpx
import yaml

from swcctl.controllers.childapplication.types import FINALIZER
from swcctl.model.kinds import Kind
from swcctl.runtime.leader_election import LEASE
from tests.support.apps import child, component, core, network
from tests.support.bodies import condition, relay, relay_status
from tests.support.daemons import free_ports
from tests.support.kcp import EXPORTS, INNER, PROVIDER, TEAM, TENANT
from tests.support.waiting import until

EVENT = Kind("events.k8s.io", "Event", "events", "v1", namespaced=True)


def reaches(kcp, body, reason):
    until(lambda: condition(kcp.stored(body).get("status")).get("reason") == reason)


def test_an_app_across_workspaces_under_exactly_the_printed_roles(kcp, start):
    ours, namesake = child(workspace=TEAM), child()
    kcp.put(ours, namesake)
    probes, exposures = (f"127.0.0.1:{port}" for port in free_ports(2))
    flags = ["--leader-elect", "--metrics-listen", probes, "--listen", exposures]
    run = start("run", "--kubeconfig", kcp.kubeconfig(PROVIDER), *flags)
    reaches(kcp, ours, "NetworkMissing")
    until(lambda: httpx.get(f"http://{probes}/readyz", trust_env=False).is_success)

    kcp.put(network(workspace=TEAM, instance="one"))
    reaches(kcp, ours, "WaitingForWorkspace")
    kcp.make(f"{TEAM}:shop", bound=False)
    reaches(kcp, ours, "WaitingForCore")
    kcp.make("root:dev", bound=False)
    kcp.make("root:dev:one")
    kcp.put(core())
    reaches(kcp, ours, "WaitingForComponents")
    kcp.make(f"{TEAM}:shop:app")
    pds = component(workspace=f"{TEAM}:shop:app")
    kcp.put(pds)
    reaches(kcp, ours, "Ready")
    reaches(kcp, namesake, "NetworkMissing")

    stored = kcp.stored(ours)
    assert stored["metadata"]["finalizers"] == [FINALIZER]
    assert "swcctl/childapplication" in {each["manager"] for each in stored["metadata"]["managedFields"]}
    assert [each["name"] for each in stored["status"]["components"]] == ["a"]
    until(lambda: "Ready" in {each["reason"] for each in kcp.at(TEAM).list(EVENT)})
    assert [each["spec"]["holderIdentity"] != "" for each in kcp.at(EXPORTS).list(LEASE)] == [True]

    kcp.remove(pds)
    reaches(kcp, ours, "WaitingForComponents")
    assert "components" not in kcp.stored(ours)["status"]
    kcp.unmake(f"{TEAM}:shop")
    reaches(kcp, ours, "WorkspaceDeleting")
    kcp.remove(namesake)
    until(lambda: kcp.stored(namesake) is None)

    assert run.stop() == 0
    assert run.log.count("workspacestatus is off") == 1
    assert "forbidden" not in run.log


def test_doctor_passes_a_provider_and_fails_a_tenant(kcp, cli):
    results = [
        cli("doctor", "--kubeconfig", kcp.kubeconfig(*who), "--leader-elect")
        for who in ([PROVIDER], [TENANT, TEAM])
    ]
    assert [result.code for result in results] == [0, 1], results
    assert f"--for lease --lease-name swcctl --export-workspace {EXPORTS}" in results[1].out
    assert f"--clusterrole=swcctl-lease --user={TENANT}" in results[1].out


def test_doctor_fails_a_mistyped_workspace(kcp, cli):
    result = cli(
        "doctor", "--kubeconfig", kcp.kubeconfig(PROVIDER), "--workspace", "root:taem:*", "-o", "json"
    )
    failed = [check["name"] for check in result.json["checks"] if check["state"] == "failed"]
    assert (result.code, failed) == (1, ["workspace root:taem"])


def test_a_scoped_tenant_leads_in_its_own_workspace_and_is_ready(kcp, start):
    probes, exposures = (f"127.0.0.1:{port}" for port in free_ports(2))
    flags = ["--workspace", f"{TEAM}:*", "--leader-elect", "--metrics-listen", probes, "--listen", exposures]
    run = start(
        "run", "--kubeconfig", kcp.kubeconfig(TENANT, INNER), *flags, env={"SWCCTL_LEASE_WORKSPACE": TEAM}
    )
    kcp.put(body := child(workspace=TEAM))
    reaches(kcp, body, "NetworkMissing")
    until(lambda: httpx.get(f"http://{probes}/readyz", trust_env=False).is_success)
    assert (len(kcp.at(TEAM).list(LEASE)), run.stop()) == (1, 0)


def test_the_role_may_change_only_its_own_lease(cli):
    (role,) = yaml.safe_load_all(cli("manifests", "kcp", "--for", "role", "--lease-name", "ours").out)
    rules = [rule for rule in role["rules"] if rule.get("resources") == ["leases"]]
    assert [(rule["verbs"][-1], rule.get("resourceNames")) for rule in rules] == [
        ("create", None),
        ("update", ["ours"]),
    ]


def test_a_tenant_gets_explains_and_reconciles_what_it_can_see(kcp, cli):
    near = relay_status("near", {"name": "gone"}, workspace=INNER)
    far = relay_status("far", {"name": "main", "workspace": "root"}, workspace=TEAM)
    kcp.put(near, far, relay(), relay_status("closed"))
    on = ["--kubeconfig", kcp.kubeconfig(TENANT, TEAM), "--offline"]

    listed = cli("get", *on, "-o", "json")
    assert [each["metadata"]["name"] for each in listed.json["items"]] == ["far", "near"]
    assert listed.err.count("listing is forbidden") == 1
    for name, result in [("near", "missing"), ("far", "forbidden")]:
        assert cli("explain", f"relaystatus/{name}", *on, "-o", "json").json["reads"][0]["result"] == result
    closed = cli("explain", "relaystatus/closed", *on)
    assert (closed.code, "forbidden in root" in closed.err) == (3, True)
    assert cli("explain", "relaystatus/closed", *on, "--workspace", TEAM).code == 2

    assert cli("reconcile-once", *on, "--workspace", INNER).code == 1
    assert condition(kcp.stored(near)["status"])["reason"] == "SourceError"
    assert cli("reconcile-once", *on, "--workspace", "root").code == 3


def test_the_manifests_warn_first_and_bind_to_the_chosen_workspace(cli):
    assert "would replace them" in "".join(cli("manifests", "kcp").out.splitlines()[:2])
    flags = ["--for", "consumer", "--export-workspace", "root:apis", "--controller", "exposurelocal"]
    (binding,) = yaml.safe_load_all(cli("manifests", "kcp", *flags).out)
    assert binding["spec"]["reference"] == {"export": {"path": "root:apis", "name": "exposures"}}
    assert cli("manifests", "kcp", "--controller", "workspacestatus").code == 2
    assert cli("manifests", "kcp", "--export-workspace", "Not/a:path").code == 2
