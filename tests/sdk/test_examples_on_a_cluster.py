"""The CronJob and DnsRecord examples on a real API server, under the RBAC that `manifests rbac` prints."""

from pathlib import Path

import cronjob
import dns_record
import pytest
import yaml
from test_cronjob import TEMPLATE
from test_dns_record import SPEC, TOKEN, provider  # noqa: F401

from swcctl import sdk
from tests.support.command import swcctl
from tests.support.waiting import until


@pytest.fixture
def deploy(cluster, start):
    kinds = []

    def run(example, *objects):
        load = "--load", Path(example.__file__)
        cluster.install_crds(yaml.safe_load_all(swcctl("manifests", "crds", *load).out))
        kinds.append(example.reconcile.kind)
        account, *rights = yaml.safe_load_all(swcctl("manifests", "rbac", *load).out)
        cluster.apply(account, *rights, *objects)
        name = account["metadata"]["name"]
        cluster.tokens[name] = cluster.kubectl("create", "token", name, "-n", "default").strip()
        return start("run", *load, "--kubeconfig", cluster.kubeconfig_for(name))

    yield run
    cluster.wipe()
    for kind in kinds:
        cluster.remove_crd(kind)


def body(kind, name, **fields):
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, **fields}


def test_a_cron_job_takes_a_missed_turn_and_trims_its_history(cluster, deploy):
    kind, job_kind = cronjob.reconcile.kind, sdk.Job._kind
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": TEMPLATE, "failedJobsHistoryLimit": 0}
    last_ran = {"lastScheduleTime": "2020-01-01T00:00:00Z"}
    service = deploy(cronjob, body(kind, "yearly", spec=spec, status=last_ran))

    (name,) = until(lambda: cluster.get(kind, "yearly")["status"].get("active"))
    assert cluster.get(job_kind, name)["metadata"]["labels"]["team"] == "data"

    conditions = [{"type": each, "status": "True"} for each in ("FailureTarget", "Failed")]
    failed = {"status": {"startTime": "2026-01-01T00:00:00Z", "conditions": conditions}}
    path = f"/apis/batch/v1/namespaces/default/jobs/{name}/status"
    headers = {"Content-Type": "application/merge-patch+json"}
    cluster.http.patch(path, json=failed, headers=headers).raise_for_status()
    until(lambda: cluster.get(job_kind, name) is None and not cluster.get(kind, "yearly")["status"]["active"])
    assert "forbidden" not in service.log.lower()


def test_a_dns_record_is_published_and_held_until_it_is_removed(cluster, deploy, provider):  # noqa: F811
    kind, service = dns_record.reconcile.kind, deploy(dns_record)
    cluster.apply(
        body(kind, "blog", spec=SPEC), body(sdk.Secret._kind, "dns", stringData=provider.credentials)
    )
    until(lambda: cluster.get(kind, "blog").get("status", {}).get("recordId"))
    assert provider.published() == [("blog.example.com", "192.0.2.1")]

    provider.is_down = True
    cluster.delete(kind, "blog")
    until(lambda: cluster.get(kind, "blog")["status"]["conditions"][0]["reason"] == "CleanupFailed")
    provider.is_down = False
    until(lambda: cluster.get(kind, "blog") is None)
    assert provider.published() == []
    assert TOKEN not in service.log and "forbidden" not in service.log.lower()
