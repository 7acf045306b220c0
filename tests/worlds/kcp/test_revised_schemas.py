"""kcp lets a watch resume across a revision of its kind's schema, which would hide what that prunes."""

from swcctl.controllers.socialweb import RELAY
from swcctl.worlds.kcp.server import BINDING
from tests.support.kcp import cache_of, world_at
from tests.support.kcp_double import id_of
from tests.support.waiting import eventually


async def test_a_kind_is_listed_again_when_its_bound_schema_changes(kcp_double):
    def bind(schema):
        binding = kcp_double.cluster.get(BINDING, id_of("root:one"))
        binding["status"]["boundResources"][0]["schema"] = {"name": schema}
        del binding["metadata"]["managedFields"]
        kcp_double.cluster.apply(binding)

    def watches():
        return sum(path.endswith("/relays") for path in kcp_double.watched)

    kcp_double.bind("root:one")
    bind("first")
    kcp_double.advertise("a")
    async with world_at(kcp_double.kubeconfig) as world, cache_of(world, RELAY):
        await eventually(lambda: watches() == 1)
        bind("second")
        await eventually(lambda: watches() == 2)
