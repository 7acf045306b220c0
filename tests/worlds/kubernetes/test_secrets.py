"""What a real API server sends of a Secret, seen on the wire."""

import asyncio
from base64 import b64encode

import pytest

from swcctl.model.keys import Key
from swcctl.model.objects import SECRET
from swcctl.worlds.kcp.server import Server
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.world import Changed, Listed, Selection
from tests.support.kube_doubles import both_transports
from tests.support.waiting import eventually
from tests.support.wiretap import wiretap

VALUE = "hunter2-hunter2"
KEY = Key(SECRET, "login", namespace="default")


def holder(kind, name="login", **labels):
    value = b64encode(VALUE.encode()).decode()
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"password": value}}


@both_transports
@pytest.mark.parametrize("as_kcp", [False, True], ids=["kubernetes", "kcp's world"])
async def test_no_value_crosses_the_wire(cluster, connect, as_kcp):
    cluster.apply(holder("Secret", app="shop"), holder("ConfigMap"))
    encoded, events = b64encode(VALUE.encode()), []
    async with wiretap(cluster) as (kubeconfig, sent):
        world = connect(kubeconfig)
        if as_kcp:
            world = KcpWorld(Server(world.client), "root:exports", [])
        watch = asyncio.create_task(world.watch(Selection(SECRET, "root"), events.append))
        await eventually(lambda: any(isinstance(each, Listed) for each in events))
        cluster.apply(holder("Secret", "second"))
        changed = await eventually(lambda: [each.object for each in events if isinstance(each, Changed)])
        watch.cancel()
        got = await world.get(KEY)
        listed = (await world.list(Selection(SECRET, "root", labels="app=shop"))).objects
        patched = await world.patch(got, {"metadata": {"labels": {"a": "b"}}}, "test")
        assert await world.get(Key(SECRET, "absent", namespace="default")) is None

        for obj in (got, *listed, *changed, patched):
            assert obj.body() | {"metadata": 0} == {"apiVersion": "v1", "kind": "Secret", "metadata": 0}
        assert [each.meta.labels for each in (got, *listed)] == [{"app": "shop"}] * 2
        assert b'"second"' in sent
        assert encoded not in sent
        # The tap does see a value where there is one.
        await world.client.request("GET", "/api/v1/namespaces/default/configmaps/login", ("get", "one"))
        assert encoded in sent
