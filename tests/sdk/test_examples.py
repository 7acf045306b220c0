"""The examples on a real control plane, under exactly the RBAC that `manifests rbac` prints."""

from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from threading import Thread

import pytest

from swcctl import sdk
from tests.sdk.accounts import account_for
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples" / "operators"


@pytest.fixture
def operator(start, on_a_cluster, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name):
        file = EXAMPLES / f"{name}.py"
        start("run", "--load", file, "--kubeconfig", account_for(on_a_cluster.plane, file))
        return import_module(name)

    return run


def test_the_cron_job_starts_a_job_that_is_due(operator, on_a_cluster):
    site, kind = on_a_cluster, operator("cronjob").CronJob
    pod = {"spec": {"containers": [{"name": "a", "image": "a"}], "restartPolicy": "Never"}}
    spec = {
        "schedule": "* * * * *",
        "jobTemplate": {"spec": {"template": pod}},
        "concurrencyPolicy": "Forbid",
    }
    site.put(kind, "tick", spec=spec | {"suspend": True})
    until(lambda: site.get(kind, "tick").get("status"))
    earlier = f"{datetime.now(UTC) - timedelta(minutes=2):%Y-%m-%dT%H:%M:00Z}"
    site.plane.patch_status(kind._kind, "tick", {"lastScheduleTime": earlier}, site.namespace)
    site.patch(kind, "tick", spec={"suspend": False})
    (name,) = until(lambda: site.get(kind, "tick")["status"]["active"])
    assert site.get(sdk.Job, name)["metadata"]["ownerReferences"][0]["name"] == "tick"
    until(lambda: f"started job/{name}" in site.plane.kubectl("get", "events", "-n", site.namespace))


def test_a_dns_record_stays_until_the_provider_has_removed_it(operator, on_a_cluster):
    site, kind = on_a_cluster, operator("dns_record").DnsRecord
    example = import_module("test_dns_record")
    with example.Provider() as provider:
        Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        site.put(sdk.Secret, "dns", stringData=provider.credentials)
        site.put(kind, "blog", spec=example.SPEC)
        until(lambda: site.get(kind, "blog").get("status", {}).get("recordId"))
        provider.is_down = True
        site.delete(kind, "blog")
        until(lambda: site.get(kind, "blog")["status"]["conditions"][0]["reason"] == "CleanupFailed")
        assert provider.published() == [("blog.example.com", "192.0.2.1")]
        provider.is_down = False
        until(lambda: site.get(kind, "blog") is None)
        provider.shutdown()
    assert provider.published() == []
