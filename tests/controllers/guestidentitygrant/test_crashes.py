"""Each background task is made to raise: that shows, nothing is revoked on its word, and it recovers."""

import asyncio

import pytest

from swcctl.controllers.guestidentitygrant import CONTROLLER
from swcctl.controllers.guestidentitygrant.applier import Applier
from swcctl.controllers.guestidentitygrant.mirror import Mirror, ServerIdentities
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.model import tasks
from swcctl.model.annotations import HANDLED, REQUESTED
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.support.bodies import save
from tests.support.openbao import bao_or_vault
from tests.support.rig import Memory, running
from tests.support.vault import Vault
from tests.support.waiting import eventually

WEB, DB = grant(), grant("db", "db")


@pytest.fixture
def crash(monkeypatch):
    """Makes a method raise, until what it returns is called."""
    monkeypatch.setattr(tasks, "FIRST_RESTART", 0.05)
    monkeypatch.setattr(tasks, "LONGEST_RESTART", 0.1)
    monkeypatch.setattr(tasks, "PROBATION", 0.3)

    def break_(owner, name):
        real, mended = getattr(owner, name), []

        async def faulty(*args):
            if not mended:
                raise RuntimeError("a bug")
            return await real(*args)

        monkeypatch.setattr(owner, name, faulty)
        return lambda: mended.append(True)

    return break_


async def is_broken(job):
    await eventually(lambda: any(f"OpenBao {job} of root failed" in line for line in tasks.broken()))


async def stays(vault, *bodies):
    await asyncio.sleep(0.6)  # Two reviews.
    assert vault.roles() >= set(map(role_name, bodies))


@pytest.mark.parametrize(("owner", "name", "job"), [(Mirror, "read", "read"), (Applier, "_write", "writer")])
async def test_the_first_read_and_the_writer(applying, crash, owner, name, job):
    mend = crash(owner, name)
    async with applying(Memory(WEB)) as rig:
        await is_broken(job)
        assert "failed with RuntimeError" in (await rig.reaches(WEB, "SyncFailed")).verdict.message
        mend()
        await rig.reaches(WEB, "Applied")
        await eventually(lambda: not tasks.broken())


async def test_the_resync_and_then_the_retry(applying, vault, crash):
    async with applying(world := Memory(WEB, DB), resync=0.05) as rig:
        await rig.reaches(DB, "Applied")
        mend = crash(Mirror, "read")
        await is_broken("resync")
        await is_broken("read")
        await rig.reaches(WEB, "SyncFailed")
        world.remove(DB)
        await stays(vault, DB)
        mend()
        await rig.reaches(WEB, "Applied")
        await eventually(lambda: vault.roles() == {role_name(WEB)} and not tasks.broken())


async def test_a_refresh(applying, crash):
    async with applying(world := Memory(WEB)) as rig:
        await rig.reaches(WEB, "Applied")
        mend = crash(Mirror, "read")
        world.put(grant(metadata={"annotations": {REQUESTED: "now"}}))
        await is_broken("refresh")
        await eventually(lambda: HANDLED in world.stored(WEB).meta.annotations)
        await rig.reaches(WEB, "SyncFailed")
        mend()
        await rig.reaches(WEB, "Applied")


async def test_the_identity_check(settings, vault, crash, tmp_path):
    with Vault(tmp_path / "other", bao_or_vault) as other:
        (tmp_path / "other-token").write_text(other.token(LEAST_POLICY))
        second = Server(other.url, "root:other", tmp_path / "other-token", timeout=40)
        both = GrantSettings((*settings(resync=0.1).openbao, second))
        async with running(world := Memory(WEB, DB), {CONTROLLER: both}, from_files=False) as rig:
            await rig.reaches(DB, "Applied")
            mend = crash(ServerIdentities, "_ask")
            await is_broken("identity check")
            world.remove(DB)
            await stays(vault, DB)
            mend()
            await eventually(lambda: vault.roles() == {role_name(WEB)} and not tasks.broken())


@pytest.mark.parametrize(("owner", "name"), [(Mirror, "read"), (Applier, "_write"), (Applier, "_sweep")])
def test_a_one_shot_command_ends_and_fails(cli, config, crash, tmp_path, owner, name):
    crash(owner, name)
    result = cli("reconcile-once", "-f", save(tmp_path / "grant.yaml", WEB), *config(), "--prune")
    assert (result.code, "failed with RuntimeError" in result.err) == (3, True)
