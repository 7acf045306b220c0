"""What may be taken from a real server, and what may not."""

import asyncio
import itertools
import json
import random

import pytest

from swcctl.controllers.guestidentitygrant import applier
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.model.annotations import PAUSED
from swcctl.model.errors import Forbidden
from swcctl.model.selectors import Scope
from swcctl.runtime.options import ManagerOptions
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, line, role_name
from tests.support.bodies import DELETING, held_by, key_of
from tests.support.rig import Memory, unserved
from tests.support.vault import KEYS, POLICIES, ROLES
from tests.support.waiting import eventually

WEB, SIBLING, DB = grant(metadata={"labels": {"a": "b"}}), grant("sibling", api="relay"), grant("db", "db")
ALL = (WEB, SIBLING, DB)
SECRETS = 'path "secret/*" { capabilities = ["read"] }\n'
THEIRS = grant("theirs", "theirs", metadata=held_by("go-controller"), status={"conditions": []})


@pytest.fixture
async def granted(vault, applying):
    """An earlier run applied every grant."""
    async with applying(Memory(*ALL)):
        assert vault.roles() == set(map(role_name, ALL))
    vault.requests()


def holdings(vault):
    return vault.roles(), vault.policy("guest-web"), vault.policy("guest-db")


ONLY_WEB = ({role_name(WEB)}, line(WEB), None)


@pytest.mark.parametrize("how", [{}, {"from_files": True, "prune": True}])
async def test_grants_deleted_while_swcctl_was_stopped(vault, applying, granted, how):
    async with applying(Memory(WEB), **how):
        assert holdings(vault) == ONLY_WEB


async def test_settling_includes_revoking_when_writes_began_first(vault, applying, granted):
    new = [grant(f"g{number}", f"vm{number}") for number in range(70)]
    async with applying(Memory(*new)):
        assert vault.roles() == set(map(role_name, new))


async def test_the_last_grant_is_revoked_too(vault, applying, granted):
    async with applying(Memory()):
        assert holdings(vault) == (set(), None, None)


async def test_a_grant_that_turns_invalid_or_is_being_deleted(vault, applying):
    world = Memory(*ALL)
    async with applying(world) as run:
        world.put(
            grant("sibling", api="relay", claims={"sub": "x"}),
            grant("db", "db", metadata={**DELETING, "finalizers": ["x"]}),
        )
        await run.settle()
        assert holdings(vault) == ONLY_WEB


@pytest.mark.parametrize("pause", [None, 0, 0.002])
async def test_a_role_that_changes_hands_is_never_revoked(vault, applying, pause):
    *leaving, last = competing = [grant(name, claims={"who": name}) for name in "abc"]
    world = Memory(*competing)
    async with applying(world) as run:
        for owner in leaving:
            world.remove(owner)
            await (run.settle() if pause is None else asyncio.sleep(pause))
        await run.settle()
        assert [request for request in vault.writes() if request[0] == "delete"] == []
        assert vault.mint(vault.log_in("guest-web"), role_name(last))["who"] == "c"
        world.remove(last)
        await run.settle()
        assert holdings(vault) == (set(), None, None)


async def test_a_role_goes_with_its_grant_and_those_waiting_for_it(vault, applying):
    world = Memory(WEB, grant("z"))
    async with applying(world, resync=3600) as run:
        world.remove(WEB, grant("z"))
        await run.settle()
        assert holdings(vault) == (set(), None, None)


async def test_constant_edits_to_one_grant_do_not_keep_anothers_role_alive(vault, applying):
    async def churn():
        for step in itertools.count():
            world.put(grant(api=f"api{step}"))
            await asyncio.sleep(0.002)

    world = Memory(WEB, DB)
    async with applying(world):
        churning = asyncio.create_task(churn())
        try:
            await asyncio.sleep(0)
            world.remove(DB)
            await eventually(lambda: role_name(DB) not in vault.roles())
        finally:
            churning.cancel()


async def test_roles_and_policies_that_are_not_ours_stay(vault, applying, granted):
    other_key = grant(api="elsewhere")
    strangers = {role_name(other_key): "default", "guest-web": "guest", "ci-0123456789abcdef": "guest"}
    for name, key in strangers.items():
        vault.write(f"{ROLES}/{name}", key=key)
    vault.write(f"{POLICIES}/guest-web", policy=line(WEB) + line(SIBLING) + line(other_key))
    vault.write(f"{POLICIES}/guest-db", policy=SECRETS + line(DB))
    vault.write(f"{POLICIES}/guest-lounge", policy=SECRETS)
    async with applying(Memory(WEB)):
        assert vault.roles() == {role_name(WEB), *strangers}
        assert vault.policy("guest-web") == line(WEB)
        assert vault.policy("guest-db") == vault.policy("guest-lounge") == SECRETS


PARTIAL = {
    "labels": ([*ALL], {"policy": ManagerOptions(Scope(labels="a=b"))}, None),
    "named": ([*ALL], {"policy": ManagerOptions(only=frozenset({key_of(WEB)}))}, None),
    "another workspace": ([], {"policy": ManagerOptions(Scope(("root:team",)))}, None),
    "forbidden": ([], {}, {GRANT: Forbidden("no", "list")}),
    "unserved": ([], {}, unserved(GRANT)),
    "undecodable": ([WEB, grant("db", "db", api=7)], {}, None),
    "paused": ([WEB, grant("db", "db", metadata={"annotations": {PAUSED: ""}})], {}, None),
    "another writer": ([WEB, THEIRS], {}, None),
    "manifests": ([WEB, grant("db", "db", entity="invalid")], {"from_files": True}, None),
}


@pytest.mark.parametrize(("bodies", "how", "faults"), PARTIAL.values(), ids=PARTIAL)
async def test_a_partial_view_revokes_nothing(vault, applying, granted, bodies, how, faults):
    before, world = holdings(vault), Memory(*bodies, faults=faults)
    async with applying(world, **how) as run:
        world.remove(WEB)
        await run.settle()
    assert (holdings(vault), vault.writes()) == (before, [])


async def test_revoking_resumes_when_the_view_is_whole_and_says_why_it_waited(
    vault, applying, caplog, monkeypatch
):
    monkeypatch.setattr(applier, "PATIENCE", 0)
    broken = grant("broken", api=7)
    world = Memory(WEB, DB, broken)
    async with applying(world) as run:
        world.remove(DB)
        await eventually(lambda: f"role {role_name(DB)} is not revoked" in caplog.text)
        world.remove(broken)
        await run.settle()
        assert holdings(vault) == ONLY_WEB


async def test_one_grant_of_another_writer_stops_every_write_until_taken_over(vault, applying):
    world = Memory(WEB, THEIRS)
    async with applying(world):
        assert vault.writes() == []
        assert "another controller" in world.status(WEB)["lastError"]
    async with applying(world, ManagerOptions(take_over=True)):
        assert vault.roles() == {role_name(WEB), role_name(THEIRS)}


SIBLING_PATH = f"identity/oidc/token/{role_name(SIBLING)}"


@pytest.mark.parametrize(
    "text",
    [
        f'# managed elsewhere\npath "{SIBLING_PATH}" {{\n  capabilities = [\n    "read",\n  ]\n}}\n',
        json.dumps({"path": {SIBLING_PATH: {"capabilities": ["read"]}}}),
    ],
)
async def test_adding_a_line_keeps_those_of_unseen_grants_however_spelled(vault, applying, granted, text):
    vault.write(f"{POLICIES}/guest-web", policy=text)
    async with applying(Memory(*ALL), ManagerOptions(Scope(labels="a=b"))):
        guest = vault.log_in("guest-web")
        assert vault.mint(guest, role_name(WEB))
        assert vault.mint(guest, role_name(SIBLING))


@pytest.mark.parametrize("text", [SECRETS, json.dumps({"path": {"secret/*": {"capabilities": ["read"]}}})])
async def test_manifests_take_no_rule_without_prune(vault, applying, text):
    vault.write(f"{POLICIES}/guest-web", policy=text)
    world = Memory(WEB)
    async with applying(world, from_files=True) as run:
        assert "--prune" in (await run.reaches(WEB, "Pending")).verdict.causes[0].advice[0].text
        assert "secret/*" in vault.policy("guest-web")
        assert vault.mint(vault.log_in("guest-web"), role_name(WEB))
    async with applying(world, from_files=True, prune=True):
        assert holdings(vault) == ONLY_WEB


async def test_a_role_is_revoked_even_if_its_line_cannot_be(vault, applying, granted, caplog):
    locked = f'path "{POLICIES}/guest-db" {{ capabilities = ["read"] }}'
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY + locked)
    async with applying(Memory(WEB)):
        assert vault.roles() == {role_name(WEB)}
        assert f"cannot revoke role {role_name(DB)}" in caplog.text
        vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY)
        await eventually(lambda: holdings(vault) == ONLY_WEB)


async def test_a_line_that_outlived_its_role_goes_after_a_restart(vault, applying, granted):
    locked = f'path "{POLICIES}/guest-db" {{ capabilities = ["read"] }}'
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY + locked)
    async with applying(Memory(WEB)):
        assert (vault.roles(), vault.policy("guest-db")) == ({role_name(WEB)}, line(DB))
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY)
    async with applying(Memory(WEB)):
        assert holdings(vault) == ONLY_WEB


async def test_roles_are_revoked_even_if_policies_cannot_be_listed(vault, applying, granted, caplog):
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY.replace(f'"{POLICIES}/"', '"elsewhere"'))
    async with applying(Memory(WEB)):
        assert holdings(vault) == ONLY_WEB
    assert f"refuses GET {POLICIES}?list=true" in caplog.text


@pytest.mark.parametrize("while_stopped", [False, True])
async def test_a_gone_grant_cannot_mint_with_a_role_that_drifted_to_another_key(
    vault, applying, granted, while_stopped
):
    world, guest = Memory(WEB) if while_stopped else Memory(WEB, DB), vault.log_in("guest-db")

    def drift():
        vault.write(f"{KEYS}/other", allowed_client_ids=["*"])
        vault.write(f"{ROLES}/{role_name(DB)}", key="other")
        assert vault.mint(guest, role_name(DB))

    if while_stopped:
        drift()
    async with applying(world, resync=3600) as run:
        if not while_stopped:
            drift()
            world.remove(DB)
            await run.settle()
    assert (role_name(DB) in vault.roles(), vault.mint(guest, role_name(DB))) == (True, None)


@pytest.mark.parametrize("seed", range(4))
async def test_after_any_edits_the_server_holds_exactly_the_applied_grants(vault, applying, seed):
    pick, world, bodies = random.Random(seed), Memory(), {}
    async with applying(world, resync=3600) as run:
        for step in range(80):
            name = pick.choice("abcdef")
            if name in bodies and pick.random() < 0.3:
                world.remove(bodies.pop(name))
            else:
                vm, api = pick.choice(["web", "Web", "db"]), pick.choice(["x", "y", "y", ""])
                bodies[name] = grant(name, vm, {"step": str(step)}, api=api)
                world.put(bodies[name])
            # Edits land at every stage of a round of writes.
            await asyncio.sleep(pick.random() / 100)
        await run.settle()
    reasons = {name: world.status(body)["conditions"][0]["reason"] for name, body in bodies.items()}
    assert set(reasons.values()) <= {"Applied", "InvalidGrant", "RoleConflict"}
    applied = [body for name, body in bodies.items() if reasons[name] == "Applied"]
    assert vault.roles() == set(map(role_name, applied))
    lines = "".join(vault.policy(name) or "" for name in ("guest-web", "guest-db"))
    assert sorted(lines.splitlines(True)) == sorted(map(line, applied))
    for body in applied:
        template = json.loads(vault.read(f"{ROLES}/{role_name(body)}")["template"])
        assert template["step"] == body["spec"]["claims"][0]["value"]
