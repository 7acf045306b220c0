"""A change to anything that was read reconciles its readers, and no others."""

import pytest

from swcctl import handlers
from tests.controllers.exposurelocal.kit import PDS, born, exposure, saying, service, serving
from tests.support.bodies import condition

WEB = exposure(meta=born(5))
BYSTANDER = [exposure("by", path="/by", serviceRef="by"), service("by", targetRef=PDS | {"name": "by"})]


async def state(site):
    await site.rig.settle()
    assert len(site.rig.passes(BYSTANDER[0])) == 1
    response = await site.http.get("/web")
    return condition(site.world.status(WEB)).get("reason"), response.status_code == 200 and response.text


async def test_the_service_the_handler_and_the_exposure_itself():
    async with serving(WEB, *BYSTANDER) as site:
        assert await state(site) == ("ServiceMissing", False)
        site.world.put(service())
        assert await state(site) == ("HandlerMissing", False)
        handlers.register(saying("hello"), **PDS)
        await site.rig.reaches(WEB, "Ready")
        assert await state(site) == ("Ready", "hello")
        site.world.put(service(auth={"required": True}))
        assert await state(site) == ("AuthUnsupported", False)
        site.world.put(service(), exposure(meta=born(5), path="/moved"))
        assert await state(site) == ("Ready", False)
        assert (await site.http.get("/moved")).text == "hello"
        handlers.remove(**PDS)
        await site.rig.reaches(WEB, "HandlerMissing")
        assert (await site.http.get("/moved")).status_code == 404
        site.world.remove(service())
        assert await state(site) == ("ServiceMissing", False)


OLDER, ITS_SERVICE = exposure("older", born(1), serviceRef="s"), service("s", handler="older")


@pytest.mark.parametrize(
    "lets_go",
    [
        lambda world: world.remove(OLDER),
        lambda world: world.put(exposure("older", born(1), serviceRef="s", suspend=True)),
        lambda world: world.put(exposure("older", born(1), serviceRef="s", path="/elsewhere")),
        lambda world: world.put(service("s", protocol="tcp")),
    ],
)
async def test_an_older_exposure_and_its_service(lets_go):
    handlers.register(saying("younger"), **PDS)
    handlers.register(saying("older"), **PDS, handler="older")
    async with serving(WEB, service(), ITS_SERVICE, *BYSTANDER) as site:
        assert await state(site) == ("Ready", "younger")
        site.world.put(OLDER)
        assert await state(site) == ("RouteConflict", "older")
        lets_go(site.world)
        assert await state(site) == ("Ready", "younger")


async def test_being_deleted_withdraws_the_route_and_leaves_the_status():
    handlers.register(saying("hello"), **PDS)
    held = exposure(meta={"finalizers": ["example.test/hold"]})
    async with serving(held, service(), *BYSTANDER) as site:
        assert await state(site) == ("Ready", "hello")
        site.world.remove(held)
        assert await state(site) == ("Ready", False)


@pytest.mark.parametrize(
    "mistyped",
    [
        exposure(meta=born(5), auth={"required": True, "allowedDIDs": "did:plc:me"}),
        exposure(meta=born(5), suspend="true"),
        service(auth={"required": "yes"}),
    ],
)
async def test_a_mistyped_field_closes_the_route_until_it_is_mended(mistyped):
    handlers.register(saying("hello"), **PDS)
    async with serving(WEB, service(), *BYSTANDER) as site:
        site.world.put(mistyped)
        assert await state(site) == ("Undecodable", False)
        assert site.world.status(WEB).keys() == {"phase", "conditions"}
        site.world.put(WEB, service())
        assert await state(site) == ("Ready", "hello")
