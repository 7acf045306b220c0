"""Two shards behind a front proxy, real or on the double, so that one test serves for both."""

import pytest

from swcctl.registry import known_kinds
from swcctl.worlds.kcp.publishing import export_names
from tests.support.bodies import condition, key_of
from tests.support.kcp import PROVIDER, TEAM
from tests.support.sharded_kcp import BETA, FAR

NEAR = TEAM
RECOVERY = 150
"""A watch may wait a minute between tries."""


class _Real:
    near, far = "root", BETA

    def __init__(self, kcp):
        self.put, self.stored, self.remove = kcp.put, kcp.stored, kcp.remove
        self.kubeconfig, self._shard = kcp.kubeconfig(PROVIDER), kcp.shards[BETA]
        self.far_address = self._shard.url.removeprefix("https://")

    def far_down(self, *, silently=False):
        return self._shard.frozen() if silently else self._shard.stopped()


class _Double:
    near, far = "a", "b"

    def __init__(self, double):
        self._double, self.put, self.remove, self.kubeconfig = (
            double,
            double.put,
            double.remove,
            double.kubeconfig,
        )
        self.far_address = double.address("b")
        double.bind(NEAR, "a")
        double.bind(FAR, "b")
        double.register("a", "b")
        for export in export_names(known_kinds()):
            double.advertise("a", "b", export=export)

    def stored(self, body):
        key = key_of(body)
        return self._double.cluster.get(key.kind, key.name)

    def far_down(self, *, silently=False):
        return self._double.down("b", silently=silently)


@pytest.fixture(params=["double", "real"])
def shards(request):
    """NEAR is on the shard `near`, with the exports, and FAR is on `far`. No two objects may share a name."""
    if request.param == "real":
        return _Real(request.getfixturevalue("sharded_kcp"))
    return _Double(request.getfixturevalue("kcp_double"))


def ready(shards, body):
    return condition(shards.stored(body).get("status"))


on_the_double = pytest.mark.parametrize("shards", ["double"], indirect=True)
