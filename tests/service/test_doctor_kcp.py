"""Each finding's remedy is run as printed, on a real kcp, and must mend it."""

import os
import subprocess
import sys
from pathlib import Path

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.verdicts import Check
from swcctl.model.workspaces import WORKSPACE
from swcctl.runtime.rbac import lease_needs, refusals
from swcctl.service.doctor_kcp import check_kcp, lease_remedy
from tests.support.kcp import ADMIN, EXPORTS, NEWCOMER, PROVIDER, TENANT, world_at
from tests.support.servers import tool
from tests.support.waiting import eventually


async def findings(kcp, user, exports=EXPORTS):
    async with world_at(kcp.kubeconfig(user), exports) as world:
        checks = await check_kcp(world, [RELAY_STATUS], [RELAY, WORKSPACE])
    assert checks
    return [check for check in checks if check.state != "ok"]


def mend(kcp, check, workspace="root"):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(Path(tool("kubectl")).parent), os.defpath])
    env = {**os.environ, "PATH": path, "KUBECONFIG": str(kcp.kubeconfig(ADMIN, workspace))}
    done = subprocess.run(check.remedy, shell=True, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


async def only_finding(kcp, user, exports, words):
    async def found():
        checks = await findings(kcp, user, exports)
        return len(checks) == 1 and words in checks[0].detail and checks[0]

    return await eventually(found)


async def test_the_printed_roles_lack_nothing(kcp):
    assert await findings(kcp, PROVIDER) == []


async def test_a_tenant_is_only_warned(kcp):
    assert [(check.name, check.state) for check in await findings(kcp, TENANT)] == [
        ("Workspaces", "warning"),
        ("exports", "warning"),
    ]


async def test_remedies_lead_from_nothing_to_a_working_provider(kcp):
    exports, consumer = "root:second-provider", "root:second-consumer"
    mend(kcp, await only_finding(kcp, ADMIN, exports, "does not exist"))
    kcp.make(exports, bound=False)
    mend(kcp, await only_finding(kcp, ADMIN, exports, "lacks it"))
    kcp.make(consumer, bound=False)
    mend(kcp, await only_finding(kcp, ADMIN, exports, "no workspace binds it"), consumer)

    closed = await findings(kcp, NEWCOMER, exports)
    assert [(check.name, check.state) for check in closed] == [
        ("Workspaces", "warning"),
        ("exports", "failed"),
    ]
    for check in closed:
        mend(kcp, check)

    async def mended():
        return not await findings(kcp, NEWCOMER, exports)

    await eventually(mended)

    async with world_at(kcp.kubeconfig(NEWCOMER), exports) as world:
        home = await world.home()
        assert await refusals(home, lease_needs("default", "other"))
        mend(kcp, Check("Lease", "failed", "", await lease_remedy(world, "other", ["kubectl"])))

        async def may_hold_it():
            return not await refusals(home, lease_needs("default", "other"))

        await eventually(may_hold_it)
