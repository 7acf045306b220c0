import msgspec
import pytest

from swcctl.model.errors import Forbidden, Pending
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, parse_object
from swcctl.runtime.cache import Cache
from swcctl.runtime.kind_watch import MOST_NAMESPACES
from swcctl.runtime.store import Change, Query
from swcctl.worlds.files.memory import MemoryWorld
from swcctl.worlds.world import Broken, Selection
from tests.support.waiting import eventually

NAMESPACES = [f"n{number}" for number in range(MOST_NAMESPACES + 2)]


class Recorded(MemoryWorld):
    def __init__(self, refused):
        bodies = ({"metadata": {"name": "a", "namespace": each}} for each in NAMESPACES)
        super().__init__(())
        for body in bodies:
            self.apply(parse_object(SECRET, msgspec.json.encode(body)))
        self.watched, self._refused = [], refused

    async def watch(self, selection, emit):
        self.watched.append(selection.namespace)
        if selection.namespace in self._refused:
            emit(Broken(Forbidden("no")))
        else:
            await super().watch(selection, emit)


@pytest.fixture
async def confined():
    caches = []

    def to_the_first(refused=()):
        caches.append(Cache(Recorded(refused)))
        caches[-1].watch([Selection(SECRET, namespace=NAMESPACES[0])], widens=True)
        return caches[-1]

    yield to_the_first
    for cache in caches:
        await cache.close()


async def answer(read, topic):
    def tried():
        try:
            return [read(topic)]
        except Pending:
            return None

    return (await eventually(tried))[0]


def key_in(namespace):
    return Key(SECRET, "a", namespace=namespace)


async def test_reads_in_many_namespaces_end_in_one_watch_of_the_rest(confined):
    cache, heard = confined(), []
    for namespace in NAMESPACES:
        assert await answer(cache.get, key_in(namespace))
    assert cache.world.watched == [*NAMESPACES[:MOST_NAMESPACES], None]
    assert len(await answer(cache.select, Query(SECRET))) == len(NAMESPACES)
    assert [len(part.keys) for *_, part in cache.parts()] == [1] * MOST_NAMESPACES + [2]
    assert [part.incidental for *_, part in cache.parts()] == [False] + [True] * MOST_NAMESPACES

    cache.subscribe(heard.append)
    for namespace in NAMESPACES:
        cache.world.delete(key_in(namespace))
    await eventually(lambda: not list(cache.held(SECRET)))
    assert [each.key.namespace for each in heard if isinstance(each, Change)] == NAMESPACES


async def test_a_refused_list_of_the_cluster_closes_no_namespace(confined):
    cache = confined(refused=[None])
    with pytest.raises(Forbidden):
        await answer(cache.select, Query(SECRET))
    for namespace in NAMESPACES:
        assert await answer(cache.get, key_in(namespace))


async def test_a_name_that_no_namespace_can_have_is_put_in_no_request(confined):
    cache = confined()
    assert await answer(cache.get, key_in("../x")) is None
    assert cache.world.watched == [NAMESPACES[0], None]
