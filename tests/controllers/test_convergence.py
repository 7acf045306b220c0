"""All five controllers together: a status depends on the objects, not on their history or their world."""

import asyncio
import random

import pytest

from swcctl.controllers.exposurelocal.settings import ExposureSettings, HandlerEntry
from swcctl.model.hosts import Listen
from swcctl.registry import all_controllers, known_kinds
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reconcile_once import reconcile_once
from swcctl.worlds.world import Selection
from tests.support.bodies import key_of, save, timeless
from tests.support.daemons import free_ports
from tests.support.rig import Memory, one_shot, running
from tests.support.servers import tool
from tests.support.shuffle import random_object
from tests.support.vault import Vault

pytestmark = pytest.mark.slow

OWNED = {controller.kind for controller in all_controllers()}
NAMES = [controller.name for controller in all_controllers()]


def settings():
    handlers = (HandlerEntry("Pds", "a", app="swcctl.demo.site:app"),)
    exposures = ExposureSettings(listen=Listen.parse(f"127.0.0.1:{free_ports(1)[0]}"), handlers=handlers)
    return {
        each: exposures if each.name == "exposurelocal" else each.settings() for each in all_controllers()
    }


@pytest.fixture
def vault(tmp_path):
    with Vault(tmp_path / "vault", tool) as server:
        yield server


def comparable(obj, reason):
    status = timeless(obj.status())
    if reason.startswith("Template"):
        return {"phase": status["phase"]}  # Under a bad Template, config and URLs stay as they were.
    return status


@pytest.mark.parametrize("seed", range(25))
async def test_a_running_manager_settles_where_a_fresh_run_does(seed):
    rng, world = random.Random(seed), Memory()
    async with running(world, settings(), offline=True) as rig:
        for _ in range(150):
            body = random_object(rng)
            (world.remove if rng.random() < 0.2 else world.put)(body)
            for _ in range(rng.choice((0, 0, 1, 5))):
                await asyncio.sleep(0)
        await rig.settle()
    final = {obj.key: obj for kind in known_kinds() for obj in (await world.list(Selection(kind))).objects}

    fresh = Memory(
        *(obj.body() | ({"status": {}} if key.kind in OWNED else {}) for key, obj in final.items())
    )
    async with one_shot(fresh, settings(), offline=True) as engine:
        reports = (await reconcile_once(engine, ManagerOptions(), OWNED)).reports
    assert reports.keys() == {key for key in final if key.kind in OWNED} != set()
    for key, report in reports.items():
        reason = report.verdict.reason
        assert report.error is None
        assert comparable(final[key], reason) == comparable(report.after, reason), key


@pytest.mark.parametrize("seed", range(3))
def test_files_and_a_real_server_give_the_same_statuses(cli, cluster, vault, tmp_path, seed):
    rng = random.Random(seed)
    bodies = {key_of(body): body for body in (random_object(rng) for _ in range(80))}
    bodies = list(bodies.values())
    for body in bodies:
        # Age breaks ties between Exposures and between Pods, and only a server can give it.
        body["metadata"]["creationTimestamp"] = cluster.apply(body)["metadata"]["creationTimestamp"]
    (tmp_path / "token").write_text(
        vault.token('path "*" { capabilities = ["create", "read", "update", "list"] }')
    )
    (tmp_path / "settings.toml").write_text(f'[[openbao]]\naddress = "{vault.url}"\ntoken_file = "token"')

    def statuses(*world):
        flags = [
            "--relay-source",
            "none",
            "--config",
            tmp_path / "settings.toml",
            "--controller",
            ",".join(NAMES),
        ]
        items = cli("reconcile-once", *world, *flags, "-o", "json").json["items"]
        return {key_of(item): timeless(item.get("status")) for item in items}

    on_files = statuses("-f", save(tmp_path / "objects.yaml", *bodies))
    assert {key.kind for key in on_files} == OWNED
    roles = vault.roles()
    vault.wipe()
    assert statuses("--kubeconfig", cluster.kubeconfig) == on_files
    assert vault.roles() == roles != set()
