"""Each background task is made to raise. It restarts, and meanwhile nothing is trusted on its word."""

import re
from pathlib import Path

import pytest

import swcctl
from swcctl import controllers
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.model import tasks
from swcctl.runtime.manager import Manager
from swcctl.runtime.reconcile_loop import ReconcileLoop
from swcctl.service.service import Service
from swcctl.session.flags import Flags
from swcctl.session.session import open_session
from swcctl.worlds.files.manifests import Manifests
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.kubernetes.watch import Watch
from tests.faults.kit import reason, serving
from tests.support.bodies import key_of, relay, relay_status, save
from tests.support.rig import running
from tests.support.toy import controller, toy
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


class Fault:
    """Makes a method raise for as long as `on` is set."""

    def __init__(self, monkeypatch, owner, name):
        self.on, self.raised, sound = False, 0, getattr(owner, name)

        def faulty(*args, **more):
            if self.on:
                self.raised += 1
                raise ZeroDivisionError("planted")
            return sound(*args, **more)

        monkeypatch.setattr(owner, name, faulty)


@pytest.fixture(autouse=True)
def quick_restarts(monkeypatch):
    monkeypatch.setattr(tasks, "FIRST_RESTART", 0.05)
    monkeypatch.setattr(tasks, "LONGEST_RESTART", 0.2)


@pytest.mark.parametrize(
    ("owner", "method", "named"),
    [
        (Watch, "_deliver", "watch of relaystatuses"),
        (ReconcileLoop, "_reconcile", "worker of relaystatus"),
        (ReconcileLoop, "on_change", "delivery of a change"),
        (Manager, "_review", "review of long waits and outside effects"),
    ],
)
async def test_run_is_not_ready_while_a_task_is_down_and_then_catches_up(
    cluster, monkeypatch, caplog, owner, method, named
):
    fault = Fault(monkeypatch, owner, method)
    async with serving(cluster.kubeconfig, "relaystatus") as run:
        fault.on = True
        cluster.apply(relay_status())
        await run.wait_for_log(f"the {named}")
        fault.on = False
        await eventually(lambda: reason(cluster, relay_status()) == "SourceError")
        await run.is_ready()
    assert "planted" in caplog.text


@pytest.mark.parametrize(
    ("owner", "method"), [(Watch, "_deliver"), (ReconcileLoop, "_reconcile"), (ReconcileLoop, "on_change")]
)
async def test_nothing_is_pruned_on_the_word_of_a_task_that_is_down(
    cluster, cluster_world, monkeypatch, owner, method
):
    fault = Fault(monkeypatch, owner, method)
    monkeypatch.setattr(tasks, "FIRST_RESTART", 1)
    monkeypatch.setattr(tasks, "LONGEST_RESTART", 1)
    async with running(cluster_world, controller()) as run:
        effects = run.manager.loops[RELAY_STATUS].effects
        await eventually(lambda: effects.complete("root"))
        fault.on = True
        cluster.apply(toy())
        await eventually(lambda: fault.raised)
        assert not effects.complete("root")
        fault.on = False
        await eventually(lambda: effects.complete("root") and run.passes(toy()))


async def test_every_worlds_watch_is_restarted(any_stage, monkeypatch):
    fault = Fault(
        monkeypatch, *((MemoryWorld, "list") if any_stage.world.has_manifests else (Watch, "_step"))
    )
    fault.on, body = True, toy(metadata={"workspace": any_stage.home})
    await any_stage.put(body)
    monkeypatch.setattr("tests.support.rig.Rig.settle", lambda _: eventually(tasks.broken))
    async with running(any_stage.world, controller()) as run:
        assert not run.manager.loops[RELAY_STATUS].effects.complete(any_stage.home)
        fault.on = False
        await run.reaches(body, "Copied")
        await eventually(lambda: not tasks.broken())


async def test_the_watch_of_the_manifests_is_restarted(tmp_path, monkeypatch):
    fault, file = Fault(monkeypatch, Manifests, "read"), save(tmp_path / "a.yaml", relay_status())
    flags = Flags(filename=[str(file)], controller=["relaystatus"], offline=True)
    async with open_session(flags, watch=True) as session:
        service, background = Service(session, session.manager_options()), tasks.Tasks()
        background.keep("service", service.run)
        fault.on = True
        await eventually(lambda: any("watch of the manifests" in line for line in service.obstacles()))
        assert session.world.why_incomplete(RELAY_STATUS)
        save(file, relay_status(), relay())
        fault.on = False
        await eventually(lambda: session.engine.cache.peek(key_of(relay())) and not service.obstacles())
        await background.cancel()


@pytest.mark.parametrize(("owner", "method"), [(ReconcileLoop, "_reconcile"), (MemoryWorld, "get")])
def test_a_command_whose_task_raises_fails_and_does_not_hang(cli, tmp_path, monkeypatch, owner, method):
    Fault(monkeypatch, owner, method).on = True
    file = save(tmp_path / "a.yaml", relay_status(), relay())
    result = cli("reconcile-once", "relaystatus/foo", "-f", file, "--offline")
    assert (result.code, "failed with ZeroDivisionError" in result.err) == (3, True)


def test_no_task_is_started_without_supervision():
    """Those listed are awaited by whoever starts them, who therefore gets what they raise."""
    awaited = {
        "tasks.py",
        "operator.py",
        "extensions.py",
        "shards.py",
        "shared_informers.py",
        "stopping.py",
        "progress.py",
        "upstream.py",
        "live.py",
        "relay.py",
        "on_demand.py",
        "wait.py",
        "app.py",
        "hooks.py",
        "world.py",
        "explain.py",  # It only imports early what is imported again where it is used.
    }
    sources = [path for package in (swcctl, controllers) for path in Path(package.__path__[0]).rglob("*.py")]
    starting = {
        path.name for path in sources if re.search(r"asyncio\.(create_task|ensure_future)", path.read_text())
    }
    assert starting - awaited == set()
