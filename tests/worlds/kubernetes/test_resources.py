import pytest

from swcctl.model.errors import Conflict, NotServed, Rejected
from swcctl.model.keys import PATH_ANNOTATION, Key
from swcctl.model.kinds import Kind
from swcctl.worlds.kubernetes import resources
from swcctl.worlds.kubernetes.client import JSON
from swcctl.worlds.kubernetes.discovery import discover
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.world import Selection
from tests.support.kube_admin import crd_for
from tests.support.kube_doubles import answer
from tests.support.widgets import GADGET, GROUP, WIDGET, widget

KEY = Key(WIDGET, "a")


@pytest.fixture
def world(cluster, connect):
    return connect(cluster.kubeconfig)


def names(listing):
    return [obj.key.name for obj in listing.objects]


async def test_an_absent_object_differs_from_an_unserved_kind(world):
    assert await world.get(KEY) is None
    assert await world.get(Key(GADGET, "a", namespace="nowhere")) is None
    for kind in (Kind(GROUP, "Nope", "nopes"), Kind("no.test", "Nope", "nopes"), Kind("", "No", "nos", "v1")):
        with pytest.raises(NotServed, match=kind.resource):
            await world.get(Key(kind, "a"))


async def test_a_name_cannot_change_the_url(cluster, world):
    cluster.apply(widget("a"), widget("a", GADGET))
    for name in (
        "",
        ".",
        "..",
        "b/../a",
        "a/status",
        "a?x",
        "a#x",
        "%61",
        "a ",
        "é\n\0",
        "a,b=c\\",
        "a" * 9999,
    ):
        assert await world.get(Key(WIDGET, name)) is None
        assert await world.get(Key(GADGET, "a", namespace=name)) is None
        assert names(await world.list(Selection(GADGET, name=name))) == []
        assert names(await world.list(Selection(GADGET, namespace=name))) == []


async def test_an_object_is_only_in_its_annotated_workspace(cluster, world):
    cluster.apply(widget("a", annotations={PATH_ANNOTATION: "root:team"}), widget("b"))
    assert await world.get(KEY) is None
    assert await world.get(Key(WIDGET, "a", "root:team"))
    assert names(await world.list(Selection(WIDGET, "root"))) == ["b"]


async def test_a_list_comes_in_pages_of_what_the_server_selected(cluster, world):
    cluster.apply(*(widget(name, GADGET, labels={"pick": "yes"}) for name in "abcde"))
    cluster.apply(widget("f", GADGET), widget("g", GADGET, namespace="kube-system", labels={"pick": "yes"}))
    selection = Selection(GADGET, namespace="default", labels="pick=yes")
    assert names(await Resources(world.client, page_size=2).list(selection)) == list("abcde")
    assert world.client.requests["GET", 200] >= 3


async def test_large_objects_come_in_smaller_pages(cluster, world, monkeypatch):
    monkeypatch.setattr(resources, "FIRST_PAGE_SIZE", 2)
    monkeypatch.setattr(resources, "PAGE_BYTES", 350_000)
    cluster.apply(*(widget(name, spec={"text": "x" * 100_000}) for name in "abcdefghi"))
    cluster.apply(*(widget(name, GADGET) for name in "abcdefghi"))
    for kind, pages in ((WIDGET, 4), (GADGET, 2)):
        world.client.requests.clear()
        assert names(await world.list(Selection(kind))) == list("abcdefghi")
        assert world.client.requests["GET", 200] == pages


async def test_a_named_list_needs_only_get(cluster, connect):
    cluster.apply(widget("a"), widget("b"))
    cluster.grant("alice", ["get"], WIDGET)
    assert names(await connect(cluster.kubeconfig_for("alice")).list(Selection(WIDGET, name="b"))) == ["b"]


async def test_expired_pages_are_dropped_for_one_whole_list(scripted):
    server, world = scripted(
        answer({"metadata": {"continue": "next"}, "items": [widget("gone")]}),
        answer({"code": 410}, code=410),
        answer({"metadata": {}, "items": [widget("a"), {"metadata": 7}, widget("b")]}),
    )
    assert names(await world.list(Selection(WIDGET))) == ["a", "b"]
    assert [seen.path.partition("?")[2] for seen in server.seen] == [
        "limit=100",
        "limit=500&continue=next",
        "",
    ]


async def test_a_status_is_replaced_under_the_managers_name(cluster, world):
    cluster.apply(widget("a") | {"status": {"old": 1}})
    written = await world.write_status(await world.get(KEY), {"new": 2}, "swcctl/test")
    stored = cluster.get(WIDGET, "a")
    assert written.status() == stored["status"] == {"new": 2}
    assert "swcctl/test" in [entry["manager"] for entry in stored["metadata"]["managedFields"]]


@pytest.mark.parametrize("fate", ["changed", "gone", "recreated"])
async def test_a_write_lands_only_on_the_object_that_was_read(cluster, world, fate):
    cluster.apply(widget("a"))
    obj = await world.get(KEY)
    if fate != "changed":
        cluster.delete(WIDGET, "a")
    stored = None if fate == "gone" else cluster.apply(widget("a", spec={"n": 2}))
    with pytest.raises(Conflict):
        await world.write_status(obj, {"n": 1}, "test")
    with pytest.raises(Conflict):
        await world.patch(obj, {"metadata": {"finalizers": ["swcctl.test/hold"]}}, "test")
    assert cluster.get(WIDGET, "a") == stored


async def test_a_kind_without_a_status_is_not_an_endless_conflict(cluster, world):
    plain = Kind(GROUP, "Plain", "plains")
    cluster.install_crds([crd_for(plain, status=False)])
    cluster.apply(widget("a", plain))
    with pytest.raises(Rejected, match="no status subresource"):
        await world.write_status(await world.get(Key(plain, "a")), {}, "test")
    cluster.remove_crd(plain)


async def test_an_object_goes_with_its_last_finalizer(cluster, world):
    cluster.apply(widget("a", finalizers=["swcctl.test/one", "swcctl.test/two"]))
    cluster.delete(WIDGET, "a")
    held = await world.patch(await world.get(KEY), {"metadata": {"finalizers": ["swcctl.test/two"]}}, "test")
    assert held.deleting
    assert await world.patch(held, {"metadata": {"finalizers": None}}, "test") is None
    assert cluster.get(WIDGET, "a") is None


async def test_an_invalid_patch_is_rejected(cluster, world):
    cluster.apply(widget("a"))
    with pytest.raises(Rejected, match=r"metadata\.labels"):
        await world.patch(await world.get(KEY), {"metadata": {"labels": {"a b": "c"}}}, "test")


@pytest.mark.parametrize("aggregated", [True, False])
async def test_discovery_finds_listable_kinds_in_their_preferred_version(world, aggregated):
    kinds = await world.kinds() if aggregated else (await discover(Resources(world.client), JSON)).kinds
    assert not world.undiscovered
    found = {kind.resource: (kind.name, kind.version, kind.namespaced, kind.short_names) for kind in kinds}
    assert len(found) == len(kinds)
    assert found["pods"] == ("Pod", "v1", True, ("po",))
    assert found[WIDGET.resource] == ("Widget", "v1alpha1", False, ("wdg",))
    assert found["horizontalpodautoscalers.autoscaling"][1] == "v2"
    assert not {"bindings", "pods/status"} & found.keys()
