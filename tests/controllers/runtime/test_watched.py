import pytest

from controllers.model.components import RELAY
from controllers.model.errors import Forbidden, NotServed, Unavailable
from controllers.runtime.outside import Pending
from controllers.runtime.watched import WatchedView
from controllers.worlds.world import Alive, Broken, Changed, Deleted, Listed, Parts, Selection, Whereabouts
from tests.support.bodies import as_object, key_of, relay
from tests.support.rig import Memory
from tests.support.waiting import eventually

KEY = key_of(relay())


def version(number, uid="one", name="main"):
    return as_object(relay(name, uid=uid, resourceVersion=str(number)))


class Scripted(Memory):
    emit = None

    async def watch(self, selection, emit):
        self.emit = emit


@pytest.fixture
async def view():
    view = WatchedView(Scripted())
    view.follow([Selection(RELAY)])
    await eventually(lambda: view.world.emit)
    return view


def send(view, *events):
    for event in events:
        view.world.emit(event)
    return [part.state for _, _, part in view.parts()]


async def test_an_unsynced_cache_never_says_absent(view):
    with pytest.raises(Pending):
        view.get(KEY)
    send(view, Listed([]))
    assert view.get(KEY) is None


async def test_a_late_event_does_not_undo_our_write(view):
    send(view, Listed([version(1)]))
    view.advance(version(1), version(3))
    send(view, Changed(version(2)))
    assert view.get(KEY).version == 3


async def test_a_late_write_result_does_not_revive_or_replace(view):
    send(view, Listed([version(1)]), Deleted(version(3)))
    view.advance(version(1), version(2))
    assert view.get(KEY) is None
    send(view, Changed(version(4, uid="two")))
    view.advance(version(1), None)
    assert view.get(KEY).meta.uid == "two"


async def test_a_relist_finds_a_missed_delete(view):
    send(view, Listed([version(1)]), Listed([version(2, name="other")]))
    assert view.get(KEY) is None


async def test_a_lost_connection_serves_the_last_objects_and_is_not_current(view):
    assert send(view, Listed([version(1)]), Broken(Unavailable("down"))) == ["stale"]
    assert (view.get(KEY), view.is_current(RELAY, "root")) == (version(1), False)
    assert send(view, Alive()) == ["live"]


async def test_forbidden_and_unserved_are_not_absent(view):
    assert send(view, Listed([version(1)]), Broken(Forbidden("no", "list"))) == ["forbidden"]
    with pytest.raises(Forbidden):
        view.get(KEY)
    assert send(view, Broken(NotServed("gone"))) == ["unserved"]
    with pytest.raises(NotServed):
        view.get(KEY)
    assert view.peek(KEY) is None


async def test_a_new_part_holds_back_only_what_it_might_have(view):
    send(view, Parts(frozenset("a")), Listed([version(1)], "a"), Parts(frozenset("ab")))
    assert view.get(KEY) == version(1)
    with pytest.raises(Pending):
        view.get(key_of(relay("other")))
    send(view, Listed([], "b"), Parts(frozenset("b")))
    assert view.get(KEY) is None


async def test_a_cache_that_may_not_be_watched_answers_nothing(view):
    assert send(view, Listed([version(1)]), Broken(Forbidden("no", "watch")), Listed([])) == ["forbidden"]
    with pytest.raises(Forbidden):
        view.get(KEY)
    send(view, Alive())
    assert view.get(KEY) is None


def only_root_in(part):
    return lambda workspace: Whereabouts([part], True) if workspace == "root" else Whereabouts("ab", False)


async def test_a_workspace_depends_only_on_its_own_part(view):
    send(
        view, Parts(frozenset("ab"), only_root_in("a")), Listed([], "a"), Broken(Forbidden("no", "list"), "b")
    )
    assert view.get(KEY) is None
    assert (view.is_current(RELAY, "root"), view.is_current(RELAY, None)) == (True, False)
    with pytest.raises(Forbidden):
        view.get(key_of(relay(workspace="root:other")))


async def test_a_workspace_that_no_part_reaches_is_never_current(view):
    send(view, Parts(frozenset("ab"), only_root_in("a")), Listed([], "a"), Broken(NotServed("no"), "b"))
    assert (view.is_current(RELAY, None), view.is_current(RELAY, "root:other")) == (True, False)


async def test_a_part_that_goes_leaves_what_another_now_has(view):
    send(view, Parts(frozenset("ab")), Listed([version(9)], "a"), Listed([version(1, uid="two")], "b"))
    send(view, Parts(frozenset("b")))
    assert view.get(KEY).meta.uid == "two"
