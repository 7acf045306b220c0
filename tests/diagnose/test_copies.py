"""Copies of one fault are one finding with a count, and what is over is none."""

import pytest

from tests.diagnose.checks.olm import version
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    EARLIER,
    NOW,
    app,
    deployment,
    exited,
    job,
    lease,
    moved,
    node,
    obj,
    pod,
    ready,
    service,
    widget,
)


@pytest.fixture
def triage(triage):
    """Of a dump whose time is known."""
    return lambda bodies, *more: triage([*bodies, lease()], *more)


def failed(name, at, owner=None):
    bodies = job(name, False, owner)
    bodies[0]["status"]["conditions"][0]["lastTransitionTime"] = at
    return bodies


def run(name, passed, made, **more):
    container, phase = (exited(0, "Completed"), "Succeeded") if passed else (exited(1), "Failed")
    return pod(name, container, {"restartPolicy": "Never"}, phase=phase, creationTimestamp=made, **more)


def static(name):
    return [node(name), pod(f"etcd-{name}", CRASHING, {"nodeName": name}, owner=node(name))]


def balanced(name):
    return obj(
        "v1", "Service", name, {"type": "LoadBalancer"}, {"loadBalancer": {}}, creationTimestamp=EARLIER
    )


def deadlocked(name):
    return node(name, {"conditions": [*ready()["conditions"], {"type": "KernelDeadlock", "status": "True"}]})


WEB, NIGHTLY = deployment("web", CRASHING), obj("batch/v1", "CronJob", "nightly", {"schedule": "@yearly"})
WITH_A_PROXY = {"containers": [*app()["containers"], {"name": "proxy", "image": "proxy:1"}]}
COUNTS = {
    "one workload in two namespaces": ([*WEB, *moved(WEB, "far")], [2]),
    "two workloads that end alike": ([*WEB, *deployment("api", CRASHING)], [1, 1]),
    "two Pods of one owner that do not": (
        deployment("web", CRASHING, CRASHING | {"lastState": exited(139)["state"]}),
        [1, 1],
    ),
    "two programs of one name": (
        [*WEB, *moved(deployment("web", CRASHING, spec=app(image="other:1")), "far")],
        [1, 1],
    ),
    "one program beside two others": (
        [*WEB, *moved(deployment("web", CRASHING, spec=WITH_A_PROXY), "far")],
        [2],
    ),
    "a static Pod on each Node": ([*static("a"), *static("b")], [2]),
    "load balancers that nothing makes": ([*map(balanced, "ab")], [2]),
    "two workloads at zero": ([service("a"), *deployment("a"), service("b"), *deployment("b")], [1, 1]),
    "what one finalizer holds": (
        [
            obj("v1", "ConfigMap", n, deletionTimestamp=EARLIER, finalizers=["example.test/keep"])
            for n in "ab"
        ],
        [2],
    ),
    "what a reboot ended": ([pod(n, exited(255, "Unknown"), phase="Running") for n in "ab"], [2]),
    "three Nodes": ([*map(deadlocked, "abc")], [3]),
    "objects that say the same": ([widget(ready(False, "Error", f"{n}: no login"), n) for n in "pq"], [2]),
    "objects that do not": ([widget(ready(False, "Error", f"no {n}{n}"), n) for n in "pq"], [1, 1]),
    "copies of an operator that was not collected": ([version("Failed", each) for each in "abc"], [3]),
    "Jobs that failed long ago": (
        [*failed("scan", EARLIER), *moved(failed("load", EARLIER)[:1], "far"), *failed("new", A_MINUTE_AGO)],
        [1, 2],
    ),
    "a schedule's last run": (
        [*failed("scan", EARLIER), NIGHTLY, *failed("nightly-1", EARLIER, NIGHTLY)],
        [1, 1],
    ),
    "Jobs of one series": ([*failed("scan-5d58", NOW), *failed("scan-7cf4", NOW)], [2]),
    "an attempt of a Job that was not collected": (
        [run(f"j-{n}", n, at, owner=job("j", True)[0]) for n, at in enumerate((EARLIER, NOW))],
        [],
    ),
    "its last attempt": (
        [run(f"j-{n}", n, at, owner=job("j", True)[0]) for n, at in enumerate((NOW, EARLIER))],
        [1],
    ),
    "a Pod that such a ReplicaSet has replaced": ([run("web-1-x", False, NOW, owner=WEB[1])], []),
    "a numbered Pod of a Node": ([run("setup-2-one", False, EARLIER), run("setup-3-one", True, NOW)], []),
    "another bare Pod": ([run("setup", False, EARLIER), run("check", True, NOW)], [1]),
    "a Pod within its grace period": ([pod("p", deletionTimestamp="2026-01-01T00:00:20Z")], []),
    "a namespace that was just deleted": (
        [obj("v1", "Namespace", "old", {}, {"phase": "Terminating"}, namespace=None, deletionTimestamp=NOW)],
        [],
    ),
    "a Pod long past its grace period": ([pod("p", deletionTimestamp=EARLIER)], [1]),
}


@pytest.mark.parametrize(("bodies", "counts"), COUNTS.values(), ids=COUNTS)
def test_the_count_of_each_finding(triage, bodies, counts):
    answer = triage(bodies, "-o", "json").json
    assert sorted(each["count"] for each in answer["causes"] + answer["warnings"]) == counts


def test_the_copies_are_named(triage):
    assert "Like it node/b, node/c" in triage(map(deadlocked, "abc")).out


def test_the_copies_of_an_operator_are_counted_and_not_listed(triage):
    shown = triage([version("Failed", each) for each in ("shop", *"abcde")]).out
    assert "Affects clusterserviceversion/cache.v1 in namespace a and 4 more" in shown
