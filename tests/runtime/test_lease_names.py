import pytest

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.workspacestatus.types import WORKSPACE
from swcctl.model.selectors import Scope
from swcctl.runtime.leader_election import choose_lease
from swcctl.runtime.options import ServiceSettings
from swcctl.session.session import chosen_kinds

EVERY = chosen_kinds(None)


def place(scope, chosen=EVERY, on_kcp=False):
    return choose_lease(ServiceSettings(), scope, chosen, EVERY, own_namespace="ours", on_kcp=on_kcp)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Scope(), Scope(("root:*",))),
        (Scope(namespace="a"), Scope(namespace="b")),
        (Scope(("root:a", "root:b")), Scope(("root:b", "root:a"))),
        (Scope(("root:a:*",)), Scope(("root:a", "root:a:*", "root:a:b:*"))),
        (Scope(labels="a=1,b in (x,y)"), Scope(labels="b in (x, y), a==1")),
    ],
)
def test_scopes_that_share_their_objects_share_a_lease(one, other):
    assert place(one) == place(other)


def test_whatever_narrows_has_its_own_lease():
    scopes = [Scope(), Scope(("root",)), Scope(("root:a",)), Scope(("root:a:*",)), Scope(labels="a")]
    assert len({place(scope, chosen) for scope in scopes for chosen in (EVERY, [RELAY_STATUS])}) == 10
    assert place(Scope(namespace="a"), [WORKSPACE]) != place(Scope(namespace="b"), [WORKSPACE])


def test_on_kcp_neither_the_context_nor_a_controller_that_is_off_counts():
    assert place(Scope()) == ("ours", "swcctl")
    assert place(Scope(), set(EVERY) - {WORKSPACE}, on_kcp=True) == ("default", "swcctl")
