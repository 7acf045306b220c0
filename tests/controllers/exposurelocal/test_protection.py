"""A path that asks for authentication is never served through another route."""

import pytest

from swcctl import handlers
from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.types import SERVICE
from swcctl.model.annotations import PAUSED
from swcctl.model.errors import Forbidden
from swcctl.model.selectors import Scope
from swcctl.runtime.cache import Cache
from swcctl.runtime.options import ManagerOptions
from swcctl.worlds.world import Broken
from tests.controllers.exposurelocal.kit import PDS, born, exposure, saying, service, serving
from tests.support.bodies import condition, key_of
from tests.support.rig import decide
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

AUTH = {"required": True}
OPEN = exposure(meta=born(1, labels={"ours": "yes"})), service()


@pytest.fixture(autouse=True)
def handler():
    handlers.register(saying("open"), **PDS)


def admin(**spec):
    return exposure("admin", **{"path": "/web/admin", "serviceRef": "admin"} | spec)


async def statuses(site, *paths):
    await site.rig.settle()
    return [(await site.raw(path))[0] for path in paths or ("/web/admin/x", "/web/administer")]


@pytest.mark.parametrize("asker", ["exposure", "service"])
@pytest.mark.parametrize(
    ("its", "services"),
    [
        ({}, {}),
        ({"suspend": True}, {}),
        ({"suspend": "true"}, {}),
        ({"mode": "ingress"}, {}),
        ({"mode": ""}, {}),
        ({"meta": {"annotations": {PAUSED: ""}}}, {}),
        ({}, {"suspend": True}),
        ({}, {"targetRef": {}}),
        ({}, {"handler": 7}),
        ({}, {"protocol": "htp"}),
    ],
    ids=str,
)
async def test_whichever_row_decides(asker, its, services):
    its, services = (
        (its | {"auth": AUTH}, services) if asker == "exposure" else (its, services | {"auth": AUTH})
    )
    async with serving(*OPEN, admin(**its), service("admin", **services)) as site:
        assert await statuses(site) == [404, 200]


@pytest.mark.parametrize(
    ("bodies", "status"),
    [
        ([admin(auth={"allowedDIDs": ["did:plc:me"]})], 404),
        ([admin(auth="yes")], 404),
        ([admin(auth={"requird": True}), service("admin")], 404),
        ([admin(), service("admin", auth={"allowedDIDs": ["me"]})], 404),
        ([admin(), service("admin", auth={"allowedSubjects": "me"})], 404),
        ([admin(auth=AUTH), service("admin", protocol="ssh")], 200),
        ([admin(suspend=True), service("admin")], 200),
        ([admin(suspend="true"), service("admin")], 200),
        ([admin()], 200),
    ],
)
async def test_what_asks_and_what_falls_to_the_shorter_route(bodies, status):
    async with serving(*OPEN, *bodies) as site:
        assert await statuses(site) == [status, 200]


@pytest.mark.parametrize(
    "bodies",
    [
        *([admin(**{name: AUTH}), service("admin")] for name in ("Auth", "auht", "authentication")),
        [admin(required=True), service("admin")],
        [admin() | {"auth": AUTH}, service("admin")],
        [admin() | {"metadata": admin()["metadata"] | {"auth": AUTH}}, service("admin")],
        [admin(), service("admin") | {"metadata": service("admin")["metadata"] | {"auth": AUTH}}],
        [admin(), service("admin", Auth=AUTH)],
        [admin(), service("admin") | {"auth": AUTH}],
        [admin(path=None, Path="/web/admin", auth=AUTH), service("admin", handler="none")],
        [admin(path=None, auth=AUTH) | {"path": "/web/admin"}, service("admin")],
        [admin() | {"spec": None, "Spec": admin(auth=AUTH)["spec"]}, service("admin")],
    ],
)
async def test_a_field_that_is_misspelt_or_misplaced_opens_nothing(bodies):
    async with serving(*OPEN, *bodies) as site:
        assert await statuses(site) == [404, 200]
        assert site.world.status(admin())["phase"] == "Failed"


async def test_a_stored_field_that_is_not_like_auth_is_passed_over():
    async with serving(exposure(author="me", weight=2, pathType="Prefix"), service(timeout="5s")) as site:
        assert await statuses(site, "/web") == [200]


async def test_however_it_is_spelled_but_not_a_longer_route():
    spellings = "/admin //admin/ /%61dmin %2Fadmin /x/../admin /ADMIN /admin;a /admin%5Cx"
    async with serving(*OPEN, admin(auth=AUTH), exposure("docs", path="/web/admin/docs")) as site:
        assert set(await statuses(site, *(f"/web{each}" for each in spellings.split()))) == {404}
        assert await statuses(site, "/web/admin/docs/a") == [200]


async def test_one_that_is_not_selected_and_so_is_never_decided():
    async with serving(*OPEN, admin(auth=AUTH), options=ManagerOptions(Scope(labels="ours"))) as site:
        assert (await statuses(site), site.world.status(admin())) == ([404, 200], {})


async def test_it_follows_the_objects_with_no_reconcile_at_all():
    async with serving(*OPEN, admin(), service("admin", handler="none")) as site:
        await site.rig.manager._workers.cancel()

        async def after(change, *bodies):
            change(*bodies)
            return (await site.raw("/web/admin"))[0]

        put, remove = site.world.put, site.world.remove
        assert await after(put, service("admin", auth=AUTH)) == 404
        assert await after(put, admin(path=7)) == 404
        assert await after(put, admin(path="/moved")) == 200
        assert await after(put, admin()) == 404
        assert await after(remove, admin()) == 200


async def test_a_service_that_cannot_be_read_may_be_asking():
    async with serving(*OPEN) as site:
        cache: Cache = site.rig.manager.engine.cache
        cache._watches[SERVICE].first.on_event(Broken(Forbidden("no")))
        site.world.put(admin())
        assert await statuses(site) == [404, 200]


async def test_the_younger_side_of_a_conflict_closes_the_path_and_the_older_says_so():
    younger = admin(path="/web", meta=born(2), auth=AUTH)
    async with serving(*OPEN, younger, service("admin")) as site:
        assert await statuses(site, "/web") == [404]
        stored = site.world.status(OPEN[0])
        assert condition(stored)["reason"] == "Ready"
        judged = await decide(CONTROLLER, exposure(status=stored), service(), function="stored_verdict")
        assert str(key_of(younger)) in judged.decision.verdict.warnings[0].message
        site.world.remove(younger)
        assert await statuses(site, "/web") == [200]
        assert "closed" not in condition(site.world.status(OPEN[0]))["message"]


@pytest.mark.parametrize("edit", [{"serviceRef": "unwritten"}, {"serviceRef": "web"}, {"path": "/web/ad"}])
async def test_no_path_opens_while_the_objects_are_in_doubt(edit, caplog):
    caplog.set_level("INFO")
    async with serving(*OPEN, admin(), service("admin", auth=AUTH)) as site:
        site.world.why_incomplete = lambda kind: "the manifests are still changing"
        site.world.put(admin(**edit))
        assert await statuses(site) == [404, 200]
        assert "/web/admin stays closed while the manifests are still changing" in caplog.text
        del site.world.why_incomplete
        await eventually(lambda: "/web/admin is no longer" in caplog.text)
        assert await statuses(site) == [200, 200]
