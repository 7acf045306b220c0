"""swcctl.testing, beyond what the examples' own tests show."""

import gc
import itertools
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from dns_record import DnsRecord
from dns_record import reconcile as reconcile_dns
from test_dns_record import SPEC, provider  # noqa: F401
from website import Website
from website import reconcile as reconcile_website

from swcctl import sdk
from swcctl.testing import Cluster
from tests.support.bodies import save

EXAMPLES = Path(__file__).parents[1] / "examples" / "operators"


class Thing(sdk.Resource, api="example.com/v1"): ...


def running(function, **options):
    return Cluster(sdk.controller(Thing, owns=[sdk.ConfigMap])(function), **options)


def test_the_functions_exception_is_raised_with_its_traceback_and_the_cluster_goes_on():
    def divide(ctx, thing):
        return sdk.ready(f"{1 / int(thing.labels['by'])}")

    cluster = running(divide)
    with pytest.raises(ZeroDivisionError) as raised:
        cluster.apply(Thing, "a", metadata={"labels": {"by": "0"}})
    assert raised.traceback[-1].name == "divide"
    assert cluster.apply(Thing, "a", metadata={"labels": {"by": "1"}}).is_ready


def test_a_function_that_returns_nothing_fails_the_call():
    with pytest.raises(AssertionError, match="returned nothing"):
        running(lambda ctx, thing: None).apply(Thing, "a")


@pytest.mark.parametrize("name", ["same", "new-{}"])
def test_a_controller_that_never_settles_fails_the_call(name):
    numbers = itertools.count()

    def restless(ctx, thing):
        ctx.own(sdk.ConfigMap, name.format(number := next(numbers)), data={"number": str(number)})
        return sdk.ready()

    with pytest.raises(AssertionError, match="thing/a never settles"):
        running(restless).apply(Thing, "a")


def test_requeues_run_in_order_each_at_its_own_time():
    start, passes = datetime(2030, 5, 6, tzinfo=UTC), []

    def tick(ctx, thing):
        passes.append((thing.name, (ctx.now() - start) / timedelta(days=1)))
        ctx.requeue_after(timedelta(days=int(thing.name)))
        return sdk.ready()

    cluster = running(tick, now=start)
    cluster.apply(Thing, "3")
    cluster.apply(Thing, "2")
    passes.clear()
    writes = cluster.writes
    cluster.advance(timedelta(days=5))
    assert passes == [("2", 2), ("3", 3), ("2", 4)]
    assert cluster.now == start + timedelta(days=5)
    assert cluster.writes == writes > 0


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"spec": {}}, "missing required field image"),
        ({"spec": {"image": "a", "replicas": -1}}, "spec.replicas"),
        ({"spec": {"image": "a", "replica": 2}}, "no field spec.replica.*replicas"),
        ({"spec": {"image": "a"}, "staus": {}}, "no field staus"),
    ],
)
def test_an_object_that_does_not_fit_its_type_is_refused(fields, words):
    cluster = Cluster(reconcile_website)
    with pytest.raises(ValueError, match=words):
        cluster.apply(Website, "blog", **fields)
    assert cluster.list(Website) == []


def test_an_absent_object_is_told_with_those_that_exist():
    cluster = Cluster(reconcile_website)
    cluster.apply(Website, "blog", namespace="shop", spec={"image": "nginx"})
    with pytest.raises(
        AssertionError, match="does not exist; the cluster has deployment/blog in namespace shop"
    ):
        cluster.get(sdk.Deployment, "blog")


def test_a_status_that_the_test_spoils_is_put_right():
    cluster = Cluster(reconcile_website)
    cluster.apply(Website, "blog", spec={"image": "nginx"})
    cluster.patch(Website, "blog", status={"conditions": None})
    assert cluster.get(Website, "blog").condition("Ready").reason == "Waiting"


@pytest.mark.parametrize(
    "kind",
    [
        sdk.Deployment,
        sdk.StatefulSet,
        sdk.DaemonSet,
        sdk.Job,
        sdk.Pod,
        sdk.PersistentVolumeClaim,
        sdk.Ingress,
        Thing,
    ],
)
def test_make_ready_satisfies_each_kinds_rule(kind):
    cluster = Cluster()
    assert not cluster.apply(kind, "a", spec={"replicas": 3, "containers": [{"name": "web"}]}).is_ready
    cluster.make_ready(kind, "a")
    assert cluster.get(kind, "a").is_ready


def test_a_replay_calls_no_hook(provider, tmp_path):  # noqa: F811
    metadata = {"name": "dns", "namespace": "default"}
    dump = save(
        tmp_path / "dump.yaml",
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": provider.credentials},
        {"apiVersion": "dns.example.com/v1", "kind": "DnsRecord", "metadata": metadata, "spec": SPEC},
    )
    assert Cluster.replay(dump, reconcile_dns).get(DnsRecord, "dns").condition("Ready").reason == "Applying"
    assert provider.published() == []


async def test_it_works_within_an_async_test():
    with running(lambda ctx, thing: sdk.ready()) as cluster:
        assert cluster.apply(Thing, "a").is_ready


def test_one_that_was_dropped_is_closed_when_the_next_is_made():
    loop = Cluster(reconcile_website)._loop
    gc.collect()
    Cluster()
    assert loop.is_closed()


@pytest.mark.slow
def test_the_examples_pass_when_copied_elsewhere_with_no_plugin_and_no_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # It may name a plugin's flags.
    copy = shutil.copytree(EXAMPLES, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    argv = [sys.executable, "-m", "pytest", "-q", "-W", "error"]
    done = subprocess.run(argv, cwd=copy, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
