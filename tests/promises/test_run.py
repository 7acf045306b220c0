"""A running swcctl: its probes, metrics, log and default Lease."""

import pytest
import yaml

from tests.promises.kit import OFFLINE, all_reconciled, fetch, keys, metrics, samples, still_holds
from tests.support.waiting import until

OBSERVED = ("--metrics-listen", "127.0.0.1:0", "--log-format", "json")


def probes_of(service):
    probes = service.address("metrics")
    until(lambda: fetch(f"{probes}/readyz").status_code == 200)
    assert fetch(f"{probes}/healthz").status_code == 200
    return probes


def series(probes):
    """Lines such as `gauge swcctl_objects{controller,health}`. The client library's own are left out."""
    return {
        f"{family.type} {sample.name}{{{','.join(sorted(sample.labels))}}}"
        for family in metrics(probes)
        for sample in family.samples
        if not sample.name.startswith(("python_", "process_")) and not sample.name.endswith("_created")
    }


def test_on_files(start):
    service = start("run", *OFFLINE, "--metrics-listen", "127.0.0.1:0", env={"SWCCTL_LOG_FORMAT": "json"})
    probes = probes_of(service)
    until(lambda: all_reconciled(probes, ready=2))
    still_holds("metrics/files", series(probes))
    labels = (each.labels for each in samples(probes, "swcctl_objects"))
    still_holds("metrics/object-labels", (f"{each['controller']} {each['health']}" for each in labels))
    assert service.stop() == 0
    still_holds("keys/log-on-files", keys(*service.records()))


def test_on_the_sample_world_whose_relays_stream(start):
    probes = probes_of(start("run", *OBSERVED))
    until(lambda: samples(probes, "swcctl_relay_last_event_age_seconds"))
    still_holds("metrics/relays", (line for line in series(probes) if "swcctl_relay" in line))


def test_as_the_leader_on_a_cluster(start, world):
    service = start("run", "--offline", "--leader-elect", *OBSERVED)
    probes = probes_of(service)
    until(lambda: all_reconciled(probes, ready=2))
    still_holds("metrics/cluster", series(probes))
    lease = world.http.get("/apis/coordination.k8s.io/v1/namespaces/default/leases/swcctl").json()
    assert lease["spec"]["leaseDurationSeconds"] == 15
    assert service.stop() == 0
    still_holds("keys/log-on-a-cluster", keys(*service.records()))


def test_a_process_that_may_not_watch_is_alive_but_not_ready(start, cluster):
    kubeconfig = cluster.kubeconfig_for("carol")
    service = start("run", "--kubeconfig", kubeconfig, "--controller", "relaystatus", *OBSERVED)
    probes = service.address("metrics")
    assert [fetch(probes + route).status_code for route in ("/healthz", "/readyz")] == [200, 503]


@pytest.mark.parametrize(
    ("name", "selection"),
    [
        ("everything", ""),
        ("controllers", "--controller relaystatus --controller exposurelocal"),
        ("workspaces", "--workspace root:eu:* --workspace root:us"),
        ("labels", "-l team=shop"),
        ("namespace", "--controller workspacestatus --run-namespace team"),
    ],
)
def test_a_selection_names_the_same_lease(cli, name, selection):
    """Otherwise an old replica and a new one would both lead during an upgrade."""
    roles = yaml.safe_load_all(cli("manifests", "rbac", *selection.split()).out)
    rules = (rule for role in roles for rule in role.get("rules", ()) if "leases" in rule["resources"])
    still_holds(f"leases/{name}", (lease for rule in rules for lease in rule.get("resourceNames", ())))
