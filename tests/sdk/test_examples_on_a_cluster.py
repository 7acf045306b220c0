"""The examples on a real API server, under the RBAC that `manifests rbac` prints."""

import itertools
import socketserver
import threading
from base64 import b64decode, b64encode
from pathlib import Path

import cronjob
import database
import dns_record
import pytest
import reloader
import replicator
import yaml
from test_cronjob import TEMPLATE
from test_dns_record import SPEC, TOKEN, provider  # noqa: F401

from swcctl import sdk
from tests.sdk.conftest import OnACluster
from tests.sdk.deployed import Deployed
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


def test_under_a_role_a_secret_is_held_for_the_clean_up(control_plane, start, provider):  # noqa: F811
    site, kind = OnACluster(control_plane), dns_record.DnsRecord
    operator = Deployed(control_plane, start, dns_record.__file__, site.namespace, namespaced=True)
    assert {each["kind"] for each in operator.roles} == {"Role", "RoleBinding"}
    site.put(sdk.Secret, "dns", stringData=provider.credentials)
    site.put(kind, "blog", spec=SPEC)
    service = operator.run()
    until(lambda: provider.published() and site.get(sdk.Secret, "dns")["metadata"].get("finalizers"))
    assert {each["state"] for each in operator.command("doctor", "-o", "json").json["checks"]} == {"ok"}
    site.delete(sdk.Secret, "dns")
    until(lambda: site.get(sdk.Secret, "dns") is None)
    site.delete(kind, "blog")
    until(lambda: site.get(kind, "blog") is None)
    assert (provider.published(), "forbidden" in service.log.lower()) == ([], False)


def touching(site, kind, name):
    numbers = itertools.count()
    return lambda: site.patch(kind, name, metadata={"labels": {"touch": str(next(numbers))}})


def test_the_reloader_rolls_a_deployment_when_what_it_uses_changes(control_plane, start):
    site = OnACluster(control_plane)
    operator = Deployed(control_plane, start, reloader.__file__, site.namespace)
    sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "password"}}]
    pod = {"containers": [{"name": "web", "image": "web:1", "envFrom": sources}]}
    labels = {"app": "web"}
    spec = {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    site.put(sdk.ConfigMap, "settings", data={"a": "1"})
    site.put(sdk.Secret, "password", stringData={"a": "hunter2"})
    site.put(sdk.Deployment, "web", spec=spec, metadata={"annotations": {reloader.RELOAD: "true"}})
    site.put(sdk.Deployment, "other", spec=spec)

    def digest(name="web"):
        template = site.get(sdk.Deployment, name)["spec"]["template"]
        return template["metadata"].get("annotations", {}).get(reloader.DIGEST)

    service = operator.run()
    digests = [until(digest)]
    for kind, name, patch in (
        (sdk.ConfigMap, "settings", {"data": {"a": "2"}}),
        (sdk.Secret, "password", {"stringData": {"a": "hunter3"}}),
    ):
        site.patch(kind, name, **patch)
        digests.append(until(lambda: (found := digest()) not in digests and found))
    until(lambda: len(operator.events("web")) == 3)
    assert (
        operator.events("web")[0]
        == "Ready: its Pods follow the ConfigMaps and Secrets that they use (patched deployment/web)"
    )
    assert (digest("other"), operator.events("other")) == (None, [])
    assert (
        "its Pods follow the ConfigMaps and Secrets that they use"
        in operator.command("explain", "deployment/web").out
    )
    assert "forbidden" not in service.log.lower() and "hunter" not in service.log
    operator.assert_quiet("deployment/web", touching(site, sdk.ConfigMap, "settings"))

    operator.run()
    site.patch(sdk.Deployment, "web", metadata={"annotations": {reloader.RELOAD: None}})
    until(lambda: digest() is None)


def test_the_replicator_copies_a_secret_and_takes_the_copies_back(control_plane, start):
    home, first, taken = (OnACluster(control_plane) for _ in range(3))
    later = f"{home.namespace}-later"
    operator = Deployed(control_plane, start, replicator.__file__, home.namespace)
    wanted = {replicator.REPLICATE_TO: f"{taken.namespace},{first.namespace},{later}"}
    data = {"key": b64encode(b"\xff\x00hunter2").decode()}
    taken.put(sdk.Secret, "registry", stringData={"key": "theirs"})
    theirs = taken.get(sdk.Secret, "registry")
    home.put(sdk.Secret, "registry", type="example.com/key", data=data, metadata={"annotations": wanted})

    def copy_in(namespace):
        found = control_plane.get(sdk.Secret._kind, "registry", namespace)
        return found and (found["type"], found["data"])

    service = operator.run()
    assert until(lambda: copy_in(first.namespace)) == ("example.com/key", data)
    control_plane.add_namespace(later)
    assert until(lambda: copy_in(later)) == ("example.com/key", data)
    data = {"other": b64encode(b"hunter3").decode()}
    home.put(sdk.Secret, "registry", type="example.com/key", data=data, metadata={"annotations": wanted})
    until(lambda: copy_in(first.namespace) == copy_in(later) == ("example.com/key", data))
    first.delete(sdk.Secret, "registry")
    until(lambda: copy_in(first.namespace))

    until(lambda: any(each.startswith("NameTaken") for each in operator.events("registry")))
    explained = operator.command("explain", "secret/registry").out
    assert "already exists, and has no owner" in " ".join(explained.split())
    assert "forbidden" not in service.log.lower() and "hunter" not in service.log + explained
    operator.assert_quiet("secret/registry", touching(first, sdk.Secret, "registry"))

    home.delete(sdk.Secret, "registry")  # While nothing runs.
    operator.run()
    until(lambda: not (copy_in(first.namespace) or copy_in(later)))
    assert taken.get(sdk.Secret, "registry") == theirs


@pytest.fixture
def postgres_port():
    """It answers a login as PostgreSQL does when it wants a password."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1024)
            self.request.sendall(b"R\0\0\0\x08\0\0\0\x03")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize("namespaced", [False, True], ids=["ClusterRole", "Role"])
def test_a_database_keeps_its_password_and_migrates_once(control_plane, start, postgres_port, namespaced):
    plane, site, kind = control_plane, OnACluster(control_plane), database.Database
    env = {"SWCCTL_DATABASE_HOST": "127.0.0.1", "SWCCTL_DATABASE_PORT": str(postgres_port)}
    operator = Deployed(plane, start, database.__file__, site.namespace, namespaced=namespaced, env=env)
    assert ("ClusterRole" in {each["kind"] for each in operator.roles}) != namespaced
    electing = ["--leader-elect"] if namespaced else []

    def status():
        return site.get(kind, "shop").get("status", {})

    def reason():
        return next(
            (each["reason"] for each in status().get("conditions", ()) if each["type"] == "Ready"), ""
        )

    def migrate(version):
        site.put(kind, "shop", spec={"migrations": {"image": "migrate:1", "version": version}})
        job = f"job-name=shop-migrate-{version}"
        if version == "1":
            plane.run_pod(*plane.pods(site.namespace, "db.example.com/database", scheduled=False))
        (pod,) = plane.pods(site.namespace, job, scheduled=False)
        plane.run_pod(pod, phase="Succeeded", state={"terminated": {"exitCode": 0}})
        until(lambda: (status().get("version"), reason()) == (version, "Ready"))

    service = operator.run(*electing)
    migrate("1")
    password = site.get(sdk.Secret, "shop")["data"]
    assert status()["state"] == "Accepting" and "database_reachable" in operator.fetch("/metrics").text
    plane.kubectl("delete", "job", "shop-migrate-1", "-n", site.namespace, "--wait=false")
    migrate("2")
    assert site.get(sdk.Job, "shop-migrate-1") is None
    assert site.get(sdk.Secret, "shop")["data"] == password

    until(lambda: any(each.startswith("Ready: it serves at") for each in operator.events("shop")))
    explained = operator.command("explain", "database/shop")
    assert (explained.code, "it serves at" in explained.out) == (0, True), explained
    checked = operator.command("doctor", *electing)
    assert checked.code == 0, checked
    once = operator.command("reconcile-once")
    assert once.code == 0, once
    said = service.log + explained.out + once.out + once.err
    assert "forbidden" not in said.lower() and b64decode(password["password"]).decode() not in said
    operator.assert_quiet("database/shop", touching(site, sdk.Service, "shop"))

    operator.run()
    site.delete(kind, "shop")
    until(lambda: site.get(sdk.StatefulSet, "shop") is None and site.get(kind, "shop") is None)
    assert "deletionTimestamp" not in site.get(sdk.PersistentVolumeClaim, "data-shop-0")["metadata"]
    site.put(kind, "shop", spec={})
    until(lambda: site.get(sdk.StatefulSet, "shop"))
    assert site.get(sdk.Secret, "shop")["data"] == password

    site.delete(sdk.Secret, "shop")
    until(lambda: reason() == "PasswordGone")
    until(lambda: any(each.startswith("PasswordGone") for each in operator.events("shop")))
    assert "Restore secret/shop from a backup" in operator.command("explain", "database/shop").out
    assert site.get(sdk.Secret, "shop") is None
    site.delete(kind, "shop")
