"""Every broken object of the sample world: its root cause, and that its advice is good."""

import shlex

import pytest

from swcctl.diagnose.explain import explain
from swcctl.model.objects import merge_patch
from swcctl.model.verdicts import Edit
from swcctl.session.flags import Flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from tests.support.bodies import as_object

# For each: its reason, the object at fault, and whether the advice is an edit.
BROKEN = {
    "childapplication/social": ("ComponentFailed", "plc/directory", False),
    "childapplication/staging": ("Stopped", "marketnetwork/network", False),
    "exposure/admin": ("AuthUnsupported", "exposure/admin", True),
    "exposure/blog": ("ServiceMissing", "service/blog", False),
    "exposure/firehose": ("HandlerMissing", "service/firehose", False),
    "exposure/preview": ("Suspended", "exposure/preview", True),
    "exposure/web-next": ("RouteConflict", "exposure/web", True),
    "guestidentitygrant/builder-registry": ("Pending", "guestidentitygrant/builder-registry", False),
    "guestidentitygrant/builder-release": ("RoleConflict", "guestidentitygrant/builder-registry", False),
    "guestidentitygrant/indexer-search": ("InvalidGrant", "guestidentitygrant/indexer-search", True),
    "relaystatus/archive": ("Observed", "relay/archive", False),
    "relaystatus/foo": ("SourceError", "relay/eu-west", False),
    "relaystatus/partner": ("SourceError", "relaystatus/partner", False),
    "relaystatus/typo": ("SourceError", "relay/mian", True),
    "workspace/nightly": ("ImagePullBackOff", "pod/nightly-editor-0", False),
}


def test_the_table_has_every_object_that_is_not_ready(cli):
    rows = [line.split() for line in cli("get").out.splitlines()[1:]]
    assert {row[1] for row in rows if row[2] != "ready"} == set(BROKEN)


@pytest.mark.parametrize("name", BROKEN)
async def test_root_cause_and_advice(name):
    reason, at_fault, is_edit = BROKEN[name]
    async with open_session(Flags(), sample=True) as session:
        before = await explain(session.engine, await Finder(session).one([name]))
        assert (before.diagnosis.verdict.reason, [str(root.key) for root in before.root_causes]) == (
            reason,
            [at_fault],
        )
        edit = before.advice[0].action
        assert isinstance(edit, Edit) == is_edit
        if not is_edit:
            return
        session.sample.apply(as_object(merge_patch((await session.world.get(edit.key)).body(), edit.patch)))
        async with session.afresh() as fresh:
            after = (await explain(fresh.engine, await Finder(fresh).one([name]))).diagnosis.verdict
    # With no OpenBao in the sample, Pending is as far as a grant gets.
    assert after.health == "ready" or (after.reason, name.startswith("guest")) == ("Pending", True)


@pytest.mark.parametrize("name", BROKEN)
def test_advised_commands_run_and_none_deletes(cli, name):
    for step in cli("explain", name, "-o", "json").json["steps"]:
        argv = shlex.split(step.get("command", ""))
        assert "delete" not in argv
        assert argv[:1] != ["swcctl"] or cli(*argv[1:]).code == 0
