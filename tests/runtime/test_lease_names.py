from dataclasses import replace

import pytest

from swcctl.model.kinds import Kind
from swcctl.model.selectors import Scope
from swcctl.registry import all_controllers
from swcctl.runtime.leader_election import choose_lease
from swcctl.runtime.options import ServiceSettings

EVERY = all_controllers()
RELAY_STATUS, *_, WORKSPACE = EVERY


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


def loaded(kind="Website", group="example.com", name="website"):
    return replace(RELAY_STATUS, name=name, kind=Kind(group, kind, f"{kind.lower()}s", namespaced=True))


def test_one_loaded_controller_has_a_readable_lease():
    assert place(Scope(), [loaded()]).name == "swcctl-website.example.com"
    assert place(Scope(namespace="a"), [loaded()]).name.startswith("swcctl-website-")


@pytest.mark.parametrize("on_kcp", [False, True])
def test_different_sets_of_controllers_never_share_a_lease(on_kcp):
    site, blog = loaded(), loaded("Blog", name="blog")
    namesakes = [loaded(group="example.org"), loaded(name="other"), loaded("Blog"), loaded(name="Odd Name")]
    sets = [EVERY, [*EVERY, site], [RELAY_STATUS], [RELAY_STATUS, site], [site, blog]]
    sets += [[each] for each in (site, blog, *namesakes)]
    names = {place(Scope(), chosen, on_kcp).name for chosen in sets}
    assert len(names) == len(sets)
    for name in names:
        ServiceSettings(lease_name=name)  # Raises for a name that the server would refuse.


def test_each_set_of_shards_has_its_own_lease():
    sets = [(), ("a",), ("b",), ("a", "b")]
    assert len({place(Scope(shards=shards), on_kcp=True) for shards in sets}) == 4
    assert place(Scope(shards=("a", "b")), on_kcp=True) == place(Scope(shards=("b", "a", "b")), on_kcp=True)
