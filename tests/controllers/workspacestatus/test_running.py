"""Wake-ups under a running manager, and cosmo's own CRDs and samples."""

import pytest
import yaml

from swcctl.controllers.workspacestatus import CONTROLLER
from swcctl.controllers.workspacestatus.types import INSTANCE, SERVICE, WORKSPACE
from swcctl.model.pods import POD
from swcctl.runtime.crds import definitions
from tests.support.apps import cosmo_workspace, pod, service, template
from tests.support.bodies import key_of, manifest
from tests.support.corpus import corpus
from tests.support.rig import running
from tests.support.waiting import eventually

SETTINGS = {CONTROLLER: CONTROLLER.settings()}


async def test_each_thing_that_is_read_wakes_it(stage):
    dev = cosmo_workspace(rules=[{"portName": "http"}], replicas=-1)

    async def has_urls(expected):
        await eventually(lambda: rig.passes(dev)[-1].after.status().get("urls") == expected)

    await stage.put(dev)
    async with running(stage.world, SETTINGS) as rig:
        await stage.put(template())
        await rig.reaches(dev, "Stopped")
        await stage.put(pod("dev"))
        await rig.reaches(dev, "Running")
        await stage.put(service("dev"))
        await has_urls({"http": "https://http.test/"})
        await stage.put(template("http://new"))
        await has_urls({"http": "http://new/"})
        await stage.remove(service("dev"))
        await has_urls(None)
        await stage.remove(pod("dev"))
        await rig.reaches(dev, "Stopped")
        await stage.put(manifest(INSTANCE, "dev"))
        await eventually(lambda: rig.passes(dev)[-1].woke == "instance/dev created")


async def test_a_relabelled_pod_wakes_its_old_workspace_and_its_new_one(stage):
    old, new = cosmo_workspace("old", replicas=-1), cosmo_workspace("new", replicas=-1)
    await stage.put(old, new, template(), pod(of="old"))
    async with running(stage.world, SETTINGS) as rig:
        await rig.reaches(old, "Running")
        await stage.put(pod(of="new"))
        await rig.reaches(old, "Stopped")
        await rig.reaches(new, "Running")


async def test_only_labelled_pods_and_services_are_held(cluster, cluster_world):
    plain = pod("plain")
    del plain["metadata"]["labels"]
    cluster.apply(cosmo_workspace(), template(), plain, pod(), service())
    async with running(cluster_world, SETTINGS) as rig:
        cache = rig.manager.engine.cache
        assert [obj.key for kind in (POD, SERVICE) for obj in cache.held(kind)] == [
            key_of(pod()),
            key_of(service()),
        ]


@pytest.fixture
def cosmo(cluster):
    """cosmo's CRDs, which prune unknown fields, in place of ours."""
    theirs = [yaml.safe_load(path.read_text()) for path in corpus("cosmo").glob("*.yaml")]
    ours = definitions([CONTROLLER])

    def install(crds):
        for kind in ours:
            cluster.remove_crd(kind)
        cluster.install_crds(
            {name: crd[name] for name in ("apiVersion", "kind", "metadata", "spec")} for crd in crds
        )

    install(theirs)
    yield cluster
    cluster.wipe()
    install(ours.values())


def test_on_cosmos_own_crds_and_samples(cli, cosmo):
    samples = corpus("cosmo/samples")
    cosmo.kubectl("apply", "-f", samples)
    rule = {"portName": "http", "portNumber": 8080, "httpPath": "/", "public": False}
    for name, base in (("lb", "loadbalancer"), ("ing", "ingress")):
        body = cosmo_workspace(name, [rule], {"instance": {"name": "theirs"}})
        body["spec"]["template"]["name"] = f"code-server-{base}-no-storage"
        cosmo.apply(body, pod(name, of=name), service(f"{name}-code-server", name, [{"ip": "192.0.2.1"}]))
    on = ["--kubeconfig", cosmo.kubeconfig, "--controller", "workspacestatus"]

    assert cli("reconcile-once", *on).code == 1
    assert cosmo.get(WORKSPACE, "my-workspace")["status"] == {"phase": "Starting"}
    assert cosmo.get(WORKSPACE, "lb")["status"] == {
        "phase": "Running",
        "instance": {"name": "theirs"},
        "urls": {"http": "http://192.0.2.1:8080/"},
        "config": {
            "deploymentName": "code-server",
            "serviceName": "code-server",
            "mainServicePortName": "http",
            "urlbase": "http://{{LOAD_BALANCER}}:{{PORT_NUMBER}}",
        },
    }
    assert cosmo.get(WORKSPACE, "ing")["status"]["urls"] == {
        "http": "http://http-ing-default.cosmo.example.com/"
    }
    assert "0 changed" in cli("reconcile-once", *on).out
    for world in (on, ["-f", samples]):
        (root,) = cli("explain", "ws/my-workspace", *world, "-o", "json").json["rootCauses"]
        assert (root["kind"], root["name"], root["state"]) == ("Template", "example-cs", "absent")
