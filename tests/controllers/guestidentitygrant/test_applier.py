"""Granting, drift and a server's faults, against a real server."""

import random

import pytest

from swcctl.controllers.guestidentitygrant.client import REQUESTS_AT_ONCE
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.model.verdicts import Run
from swcctl.runtime.options import ManagerOptions
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, line, role_name
from tests.support.bodies import condition
from tests.support.rig import Memory
from tests.support.vault import KEYS, POLICIES, ROLES
from tests.support.waiting import eventually

WEB, DB = grant(), grant("db", "db")
ROLE = role_name(WEB)


def reason(world, body):
    return condition(world.status(body), "Applied").get("reason")


async def test_a_guest_mints_a_token_until_its_grant_is_deleted(vault, applying):
    body = grant(claims=[("tier", "old"), ("tier", "gold")])
    world = Memory(body, DB)
    async with applying(world) as run:
        guest = vault.log_in("guest-web")
        claims = vault.mint(guest, world.status(body)["role"])
        assert claims["aud"] == world.status(body)["audience"] == "api://pds?actx=abc"
        assert claims.items() >= {"computevm": "web", "api": "pds", "actx": "abc", "tier": "gold"}.items()
        assert claims["exp"] - claims["iat"] == 300
        assert vault.mint(guest, role_name(DB)) is None
        assert vault.read(f"{KEYS}/guest") == {
            "algorithm": "RS256",
            "rotation_period": 86400,
            "verification_ttl": 172800,
            "allowed_client_ids": ["*"],
        }

        world.remove(body)
        await run.settle()
        assert vault.mint(guest, ROLE) is None
        assert (vault.roles(), vault.policy("guest-web")) == ({role_name(DB)}, None)


async def test_claim_values_reach_the_token_as_they_are(vault, applying):
    pieces = ["}}", "{ ", "}", '"', "\\", "\\u007b", "%s", "\n", "é", "😀", "<&>", '","sub":"x', "\0"]
    pick = random.Random(1)
    values = {f"c{number}": "".join(pick.choices(pieces, k=number % 5)) for number in range(60)}
    body = grant(vm="Web.1", actx="did:plc:é\\/?", claims=values)
    world = Memory(body)
    async with applying(world):
        assert reason(world, body) == "Applied"
        claims = vault.mint(vault.log_in("guest-Web.1"), role_name(body))
        assert claims.items() >= {**values, "aud": "api://pds?actx=did:plc:é\\/?"}.items()


TAMPERING = {
    "template": lambda vault: vault.write(f"{ROLES}/{ROLE}", template='{"computevm": "db"}'),
    "audience": lambda vault: vault.write(f"{ROLES}/{ROLE}", client_id="other"),
    "role's key": lambda vault: vault.write(f"{ROLES}/{ROLE}", key="default"),
    "role deleted": lambda vault: vault.delete(f"{ROLES}/{ROLE}"),
    "key": lambda vault: vault.write(f"{KEYS}/guest", allowed_client_ids=["other"]),
    "policy deleted": lambda vault: vault.delete(f"{POLICIES}/guest-web"),
    "policy widened": lambda vault: vault.write(f"{POLICIES}/guest-web", policy=line(WEB) + line(DB)),
    "line in a comment": lambda vault: vault.write(f"{POLICIES}/guest-web", policy=f"# {line(WEB)}"),
    "orphaned line": lambda vault: vault.write(
        f"{POLICIES}/guest-web", policy=line(WEB) + line(grant(api="x"))
    ),
}


@pytest.mark.parametrize("what", TAMPERING)
async def test_drift_is_written_back(vault, applying, what):
    def state():
        return vault.read(f"{KEYS}/guest"), vault.read(f"{ROLES}/{ROLE}"), vault.policy("guest-web")

    async with applying(Memory(WEB), resync=0.1) as run:
        await run.reaches(WEB, "Applied")
        before = state()
        run.reports.clear()
        TAMPERING[what](vault)
        await eventually(lambda: state() == before)
        if what != "orphaned line":
            await run.reaches(WEB, "Applied")
            assert condition(run.reports[0].after.status(), "Drifted")["reason"] == "CorrectiveWrite"


async def test_a_settled_server_and_grant_get_no_writes_even_after_a_restart(vault, applying):
    world = Memory(WEB, grant("second", api="relay"))
    async with applying(world):
        assert vault.writes()
    world.writes.clear()
    requests = []
    async with applying(world, resync=0.05):
        await eventually(
            lambda: requests.extend(vault.requests()) or requests.count(("read", f"{ROLES}/{ROLE}")) > 3
        )
    assert {operation for operation, _ in requests} == {"read", "list"}
    assert world.writes == []


async def test_shorter_lifetimes_are_applied_in_the_order_that_the_server_demands(vault, applying):
    world = Memory(WEB, DB)
    for lifetime in (3600, 120, 7200):
        async with applying(world, role_ttl=lifetime, verification_ttl=lifetime, algorithm="ES256") as run:
            await run.reaches(WEB, "Applied")
            await run.reaches(DB, "Applied")
        assert (
            vault.read(f"{KEYS}/guest")["verification_ttl"]
            == vault.read(f"{ROLES}/{ROLE}")["ttl"]
            == lifetime
        )


async def test_a_sealed_server_fails_and_catches_up_once_unsealed(vault, applying):
    world = Memory(WEB, DB)
    async with applying(world, resync=0.1) as run:
        await run.reaches(DB, "Applied")
        vault.seal()
        world.remove(DB)
        await eventually(lambda: world.status(WEB).get("lastError") == f"{vault.url} is sealed")
        assert "appliedAt" not in world.status(WEB)
        advice = (await run.reaches(WEB, "SyncFailed")).verdict.causes[0].advice[0]
        assert advice.action == Run(("bao", "operator", "unseal", f"-address={vault.url}"))
        vault.unseal()
        await run.reaches(WEB, "Applied")
        await eventually(lambda: vault.roles() == {ROLE})


@pytest.mark.parametrize(
    ("token", "words"), [("hunter2", "refuses the token"), ("hunter2\nmore", "no token"), ("", "no token")]
)
async def test_a_refused_token_is_never_shown_and_can_be_replaced(applying, token_file, caplog, token, words):
    good = token_file.read_text()
    token_file.write_text(token)
    world = Memory(WEB)
    async with applying(world, resync=3600) as run:
        assert reason(world, WEB) == "SyncFailed"
        assert words in world.status(WEB)["lastError"]
        assert "hunter2" not in f"{world.status(WEB)} {caplog.text} {run.reports}"
        token_file.write_text(good)
        await run.reaches(WEB, "Applied")


def read_only(vault, path):
    vault.write(f"{POLICIES}/swcctl", policy=f'{LEAST_POLICY}path "{path}" {{ capabilities = ["read"] }}')


@pytest.mark.parametrize("path", [f"{ROLES}/{ROLE}", f"{POLICIES}/guest-web"])
async def test_a_refused_grant_holds_up_no_other_and_is_retried(vault, applying, path):
    read_only(vault, path)
    world = Memory(WEB, DB)
    async with applying(world, resync=3600) as run:
        assert (reason(world, WEB), reason(world, DB)) == ("SyncFailed", "Applied")
        assert f"{path} with HTTP 403" in world.status(WEB)["lastError"]
        vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY)
        await run.reaches(WEB, "Applied")


@pytest.mark.parametrize("refused", [True, False])
async def test_a_recreated_grant_inherits_no_outcome(vault, applying, refused):
    if refused:
        read_only(vault, f"{ROLES}/{ROLE}")
    world = Memory(WEB)
    async with applying(world) as run:
        assert reason(world, WEB) == ("SyncFailed" if refused else "Applied")
        run.reports.clear()
        world.remove(WEB)
        world.put(WEB if refused else grant(claims={"new": "yes"}))
        await run.reaches(WEB, "SyncFailed" if refused else "Applied")
        assert run.reports[0].verdict.reason == "Pending"


async def test_a_role_passes_to_the_next_grant(vault, applying):
    first, second = grant("a", claims={"who": "a"}), grant("b", claims={"who": "b"})
    world = Memory(second)
    async with applying(world) as run:
        guest = vault.log_in("guest-web")
        for change, owner in ((world.put, first), (world.remove, second)):
            change(first)
            await run.reaches(owner, "Applied")
            await run.settle()
            assert vault.mint(guest, ROLE)["who"] == owner["metadata"]["name"]


@pytest.mark.parametrize(("change", "cost"), [({"claims": {"a": "b"}}, 7), ({"api": "moved"}, 16)])
async def test_one_change_costs_the_same_among_few_grants_and_many(vault, applying, change, cost):
    for count in (1, 70):
        others = [grant(f"g{n}", "web" if n % 2 == 0 else f"vm{n}", api=f"api{n}") for n in range(count)]
        world = Memory(WEB, *others)
        async with applying(world, resync=3600) as run:
            assert {reason(world, body) for body in (WEB, *others)} == {"Applied"}
            vault.requests()
            world.put(grant(**change))
            await run.settle()
            assert (reason(world, WEB), world.status(WEB)["observedGeneration"]) == ("Applied", 2)
            assert 0 < len(vault.requests()) <= cost


async def test_a_dry_run_reads_and_never_writes(vault, applying):
    async with applying(Memory(DB)):
        vault.requests()
    async with applying(Memory(WEB), ManagerOptions(dry_run=True)) as run:
        assert f"role {ROLE} is absent" in (await run.reaches(WEB, "Pending")).verdict.message
    assert {operation for operation, _ in vault.requests()} == {"read"}


async def test_once_stopped_it_starts_no_write(vault, applying):
    world, many = Memory(), [grant(f"g{n}", f"vm{n}") for n in range(200)]
    async with applying(world) as run:
        world.put(*many)
        await eventually(vault.roles)
        await run.manager.stop()
        vault.requests()
        # The source goes on reading, which gives a sink that had not stopped its time and its cue.
        reconciler = run.manager.engine.reconcilers[GRANT]
        await reconciler.source.mirror(reconciler.settings.openbao[0]).read(map(role_name, many))
        assert len(vault.writes()) <= REQUESTS_AT_ONCE, "more than can have been on their way"
        assert len(vault.roles()) < len(many)
