import asyncio
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swcctl.model.errors import Forbidden, NotServed, Pending, Throttled, Unavailable
from swcctl.model.keys import PATH_ANNOTATION, Key
from swcctl.model.kinds import Kind
from swcctl.runtime.cache import Cache
from swcctl.runtime.store import Query
from swcctl.worlds.kubernetes.errors import Expired
from swcctl.worlds.kubernetes.watch import Timings, split_lines
from swcctl.worlds.world import Alive, Broken, Changed, Deleted, Listed, Selection
from tests.support.kube_admin import crd_for
from tests.support.kube_doubles import answer, both_transports
from tests.support.waiting import eventually
from tests.support.widgets import GROUP, WIDGET, widget

pytestmark = pytest.mark.slow

WIDGETS = Selection(WIDGET)


class Mirror:
    """What a cache would make of a watch's events."""

    def __init__(self, world, selection):
        self.events, self.objects = [], {}
        self.alive, self.error = False, None
        self.task = asyncio.create_task(world.watch(selection, self._take))

    def _take(self, event):
        self.events.append(event)
        match event:
            case Listed(objects):
                self.objects = {obj.key: obj for obj in objects}
            case Changed(obj):
                self.objects[obj.key] = obj
            case Deleted(obj):
                del self.objects[obj.key]
            case Alive():
                self.alive, self.error = True, None
            case Broken(error):
                self.alive, self.error = False, error

    def all(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    async def holds(self, *names):
        await eventually(lambda: self.alive and sorted(key.name for key in self.objects) == list(names))

    async def breaks(self, error_type):
        return await eventually(lambda: isinstance(self.error, error_type) and self.error)


@pytest.fixture
async def mirror(connect):
    mirrors = []

    def mirror(world, selection=WIDGETS):
        mirrors.append(Mirror(world, selection))
        return mirrors[-1]

    yield mirror
    for each in mirrors:
        each.task.cancel()
    for each in mirrors:
        with pytest.raises(asyncio.CancelledError):
            await each.task


def listed(version, *names):
    return answer({"metadata": {"resourceVersion": version}, "items": [widget(name) for name in names]})


def added(name, version):
    return {"type": "ADDED", "object": widget(name, resourceVersion=version)}


@both_transports
async def test_a_silent_link_is_reported_and_replaced(cluster, proxy, connect, mirror):
    config = cluster.kubeconfig_for("admin", proxy.url)
    watch = mirror(connect(config, shortest_stream=1, longest_stream=1, grace=0.5))
    await watch.holds()
    proxy.freeze()
    cluster.apply(widget("a"))
    await watch.holds("a")
    assert "no answer in time" in str(watch.all(Broken)[0].error)


def test_silence_is_noticed_within_ninety_seconds_by_default():
    timings = Timings()
    assert timings.longest_stream + timings.grace + 2 * timings.first_backoff < 90


async def test_a_quiet_watch_is_renewed_without_a_list_and_hears_bookmarks(cluster, connect, mirror):
    world = connect(cluster.kubeconfig, shortest_stream=3, longest_stream=3)
    watch = mirror(world)
    await watch.holds()
    cluster.apply(widget("a"))
    # Each stream is announced once when it opens, so any further announcement is a bookmark.
    await eventually(lambda: 1 < world.client.requests["GET", 200] - 1 < len(watch.all(Alive)))
    assert (len(watch.all(Listed)), len(watch.all(Changed))) == (1, 1)


@both_transports
async def test_a_cut_link_resumes_where_it_was(cluster, proxy, connect, mirror):
    cluster.apply(widget("a"))
    watch = mirror(connect(cluster.kubeconfig_for("admin", proxy.url)))
    await watch.holds("a")
    proxy.refuse()
    await watch.breaks(Unavailable)
    cluster.delete(WIDGET, "a")
    cluster.apply(widget("b"))
    proxy.restore()
    await watch.holds("b")
    assert len(watch.all(Listed)) == 1


async def test_watches_outlive_the_server_and_relist_what_it_forgot(cluster, proxy, connect, mirror):
    cluster.apply(widget("a"), widget("b"))
    direct = mirror(connect(cluster.kubeconfig))
    cut_off = mirror(connect(cluster.kubeconfig_for("admin", proxy.url)))
    await direct.holds("a", "b")
    await cut_off.holds("a", "b")
    proxy.refuse()
    cluster.delete(WIDGET, "a")

    cluster.stop()
    await direct.breaks(Unavailable)
    await asyncio.to_thread(cluster.start)
    cluster.install_crds([crd_for(WIDGET)])
    cluster.apply(widget("c"))
    await direct.holds("b", "c")

    # A restarted server has no history, so it answers the old version with a real 410.
    proxy.restore()
    await cut_off.holds("b", "c")
    assert len(cut_off.all(Listed)) > 1
    assert not cut_off.all(Deleted)


@both_transports
async def test_a_huge_event_with_unusual_line_breaks_arrives_whole(cluster, connect, mirror):
    watch = mirror(connect(cluster.kubeconfig))
    await watch.holds()
    text = "é\u2028\x85\n" + "x" * 900 * 1024
    cluster.apply(widget("a"))
    cluster.patch(WIDGET, "a", {"spec": {"text": text}})
    await eventually(lambda: len(watch.all(Changed)) == 2)
    assert watch.objects[Key(WIDGET, "a")].body()["spec"]["text"] == text


async def test_forbidden_verbs_are_named_and_nothing_is_lost_meanwhile(cluster, connect, mirror):
    cluster.apply(widget("a"))
    watch = mirror(connect(cluster.kubeconfig_for("bob")))
    assert (await watch.breaks(Forbidden)).verb == "list"
    cluster.grant("bob", ["list"], WIDGET)
    await eventually(lambda: getattr(watch.error, "verb", "") == "watch")
    assert f"cannot watch {WIDGET.resource}" in str(watch.error)
    cluster.delete(WIDGET, "a")
    cluster.apply(widget("b"))
    cluster.grant("bob", ["list", "watch"], WIDGET)
    await watch.holds("b")


@both_transports
async def test_many_watches_do_not_starve_a_write(cluster, connect, mirror):
    cluster.apply(widget("a"))
    world = connect(cluster.kubeconfig)
    watches = [mirror(world) for _ in range(110)]
    await eventually(lambda: all(watch.alive for watch in watches))
    await world.write_status(await world.get(Key(WIDGET, "a")), {"n": 1}, "test")
    await eventually(lambda: all(watch.objects[Key(WIDGET, "a")].status() for watch in watches))


async def test_a_kind_is_followed_as_it_comes_and_goes(cluster, connect, mirror):
    fickle = Kind(GROUP, "Fickle", "fickles")
    world = connect(cluster.kubeconfig)
    watch, other = mirror(world, Selection(fickle)), mirror(world)
    await watch.breaks(NotServed)
    for name in "ab":
        cluster.install_crds([crd_for(fickle)])
        cluster.apply(widget(name, fickle))
        await watch.holds(name)
        cluster.remove_crd(fickle)
        await watch.breaks(NotServed)
    cluster.apply(widget("c"))
    await other.holds("c")
    assert not any(isinstance(event.error, NotServed) for event in other.all(Broken))


async def test_a_move_between_workspaces_is_a_delete_and_a_create(cluster, connect, mirror):
    cluster.apply(widget("a"))
    world = connect(cluster.kubeconfig)
    everywhere, root, team = (mirror(world, Selection(WIDGET, path)) for path in (None, "root", "root:team"))
    await asyncio.gather(everywhere.holds("a"), root.holds("a"), team.holds())
    cluster.apply(widget("a", annotations={PATH_ANNOTATION: "root:team"}))
    await asyncio.gather(eventually(lambda: everywhere.all(Changed)), root.holds(), team.holds("a"))
    moves = [(type(event), event.object.key.workspace) for event in everywhere.all(Changed | Deleted)]
    assert moves == [(Deleted, "root"), (Changed, "root:team")]


async def test_an_object_that_leaves_the_selection_is_deleted(cluster, connect, mirror):
    cluster.apply(widget("a", labels={"pick": "yes"}), widget("b", labels={"pick": "yes"}))
    watch = mirror(connect(cluster.kubeconfig), Selection(WIDGET, labels="pick=yes", name="a"))
    await watch.holds("a")
    cluster.apply(widget("a", labels={"pick": "no"}))
    await watch.holds()


async def test_a_throttled_watch_waits_and_resumes_without_a_list(scripted, mirror):
    throttled = answer(b"slow down", code=429, Retry_After=1)
    server, world = scripted(listed("5"), throttled, throttled, answer(added("a", "6")))
    watch = mirror(world)
    await watch.breaks(Throttled)
    await watch.holds("a")
    assert all("resourceVersion=5" in seen.path for seen in server.seen[1:4])
    assert all(later.at - earlier.at >= 1 for earlier, later in pairwise(server.seen[1:4]))


@pytest.mark.parametrize(
    "status", [{"code": 410}, {"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}]
)
async def test_an_expiry_inside_a_stream_relists_quietly(scripted, mirror, status):
    stream = answer(added("b", "6"), {"type": "ERROR", "object": status})
    server, world = scripted(listed("5", "a"), stream, listed("9", "c"))
    watch = mirror(world)
    await watch.holds("c")
    assert "resourceVersion" not in server.seen[2].path
    assert not watch.all(Broken)


async def test_a_server_that_expires_its_own_list_is_not_hammered(scripted, mirror):
    refusal = [listed("5"), answer({"code": 410}, code=410)]
    server, world = scripted(*refusal, *refusal, first_backoff=9, longest_backoff=9)
    watch = mirror(world)
    await watch.breaks(Expired)
    assert (len(server.seen), len(watch.all(Broken))) == (4, 1)


async def test_failures_wait_longer_and_longer(scripted, mirror):
    internal = answer({"type": "ERROR", "object": {"code": 500, "message": "etcd is away"}})
    server, world = scripted(listed("5"), internal, answer(), internal, answer(), longest_backoff=9)
    watch = mirror(world)
    await eventually(lambda: len(server.seen) == 6)
    waits = [later.at - earlier.at for earlier, later in pairwise(server.seen[1:])]
    assert all(wait >= least for wait, least in zip(waits, (0.02, 0.04, 0.08, 0.16), strict=True))
    first, second, *_ = (str(event.error) for event in watch.all(Broken))
    assert "etcd is away" in first
    assert "ended at once" in second


async def test_an_unreadable_line_harms_no_other_and_a_bookmark_advances(scripted, mirror):
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "8"}}}
    bad = (b"{nonsense", b'{"type": "\xff"}', {"type": "ADDED", "object": {"metadata": 7}})
    server, world = scripted(listed("5"), answer(added("a", "6"), *bad, added("b", "7"), bookmark))
    await mirror(world).holds("a", "b")
    await eventually(lambda: len(server.seen) == 3)
    assert "resourceVersion=8" in server.seen[2].path


@given(st.lists(st.lists(st.sampled_from([b"\n", b"\r", b"a", "\u2028".encode()])).map(b"".join)))
def test_lines_do_not_depend_on_how_bytes_are_chunked(chunks):
    async def source():
        for chunk in chunks:
            yield chunk

    async def lines():
        return [line async for line in split_lines(source())]

    assert asyncio.run(lines()) == [line for line in b"".join(chunks).split(b"\n")[:-1] if line]


async def test_the_pages_of_a_list_that_is_refused_partway_are_dropped(scripted):
    page = answer({"metadata": {"continue": "more"}, "items": [widget("a")]})
    server, world = scripted(page, answer(code=403))
    cache = Cache(world)
    cache.watch([WIDGETS], by_page=True)
    try:
        await eventually(lambda: len(server.seen) == 3)
        assert list(cache.held(WIDGET)) == []
    finally:
        await cache.close()


@pytest.mark.parametrize(("by_page", "early"), [(True, ["a"]), (False, [])])
async def test_a_page_is_shown_before_the_list_is_whole_but_answers_no_read(scripted, by_page, early):
    page = answer({"metadata": {"continue": "more"}, "items": [widget("a")]})
    server, world = scripted(page)
    cache = Cache(world)
    cache.watch([WIDGETS], by_page=by_page)
    try:
        await eventually(lambda: len(server.seen) == 2)
        assert [obj.key.name for obj in cache.held(WIDGET)] == early
        assert not cache.is_current(WIDGET, None)
        with pytest.raises(Pending):
            cache.select(Query(WIDGET))
    finally:
        await cache.close()
