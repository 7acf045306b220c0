"""What `manifests rbac` prints. tests/sdk/test_tenants.py runs operators under it."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from swcctl.runtime.rbac import needs_in

EXAMPLES = Path(__file__).parents[2] / "examples" / "operators"
READ, WRITE = "get list watch", "create patch delete"


@pytest.fixture
def operator(tmp_path):
    def written(declaration, kind="sdk.Deployment", name="probe"):
        file = tmp_path / f"{tmp_path.name}_{name}.py"
        file.write_text(
            "from swcctl import sdk\n"
            "class Site(sdk.Resource, api='example.com/v1'): pass\n"
            "class Zone(sdk.Resource, api='example.com/v1', namespaced=False): pass\n"
            "class Bucket(sdk.External):\n"
            "    async def apply(self, ctx): pass\n"
            "    async def delete(self, ctx): pass\n"
            f"@sdk.controller({kind}, name={name!r}, {declaration})\n"
            "def reconcile(ctx, obj): return sdk.ready()\n"
        )
        return file

    return written


def granted(result):
    """The verbs on each resource, by the namespace of the role. None may be granted twice."""
    assert result.code == 0, result.err
    grants = Counter(
        (need.namespace, need.resource + (f" {need.name}" if need.name else ""), verb)
        for role in yaml.safe_load_all(result.out)
        for rule in role.get("rules", ())
        for need in needs_in(rule, role["metadata"].get("namespace", ""))
        for verb in need.verbs
        if need.resource not in ("leases", "events")
    )
    assert set(grants.values()) == {1}
    found = {}
    for namespace, resource, verb in grants:
        verbs = found.setdefault(namespace, {})
        verbs[resource] = f"{verbs.get(resource, '')} {verb}".lstrip()
    return found


@pytest.mark.parametrize(
    ("example", "wanted"),
    [
        ("reloader", {"deployments": f"{READ} patch", "configmaps": READ, "secrets": READ}),
        ("replicator", {"secrets": f"{READ} {WRITE}", "namespaces": READ}),
    ],
)
def test_a_kind_that_is_someone_elses_gets_no_status_and_no_finalizers(cli, example, wanted):
    assert granted(cli("manifests", "rbac", "--load", EXAMPLES / f"{example}.py")) == {"": wanted}


def test_rights_add_only_what_is_not_implied(cli, operator):
    rule = {"apiGroups": [""], "resources": ["pods", "pods/exec"], "verbs": ["get", "create"]}
    named = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["a"]}
    file = operator(f"owns=[sdk.Pod], patches=[sdk.Pod], rights=[{rule}, {rule}, {named}]")
    assert granted(cli("manifests", "rbac", "--load", file)) == {
        "": {"deployments": READ, "pods": f"{READ} {WRITE}", "pods/exec": "get create", "secrets a": "get"}
    }


def test_the_output_says_how_far_it_reaches_and_how_to_get_the_other(cli):
    flags = ["manifests", "rbac", "--load", EXAMPLES / "database.py", "-n", "ops"]
    for wide in (cli(*flags), cli(*flags, "--run-namespace", "shop")):
        assert (list(granted(wide)), "add --namespaced" in wide.out) == ([""], True)
    narrow = cli(*flags, "--namespaced")
    assert (list(granted(narrow)), "ClusterRole" in narrow.out) == (["ops"], False)
    assert "`swcctl run -n ops`" in narrow.out and "leave out --namespaced" in narrow.out
    assert list(granted(cli(*flags, "--namespaced", "--run-namespace", "shop"))) == ["shop"]


def test_a_tenants_cluster_role_has_only_what_no_role_can_grant(cli, operator):
    rule = {"apiGroups": [""], "resources": ["nodes/proxy", "pods/log"], "verbs": ["get"]}
    file = operator(f"reads=[Zone, sdk.Secret], external=[Bucket], rights=[{rule}]", "Site")
    result = cli("manifests", "rbac", "--load", file, "-n", "shop", "--namespaced")
    found = granted(result)
    assert found[""] == {"zones": READ, "nodes/proxy": "get"}
    assert (found["shop"]["namespaces"], found["shop"]["pods/log"]) == ("get", "get")
    assert "No Role can grant get/list/watch zones.example.com, get nodes/proxy" in result.out


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["rbac", "--load", EXAMPLES / "replicator.py"], "replicator has across_namespaces=True"),
        (["rbac", "--controller", "relaystatus"], "relaystatuses, which are cluster-scoped"),
        (["rbac", "--run-namespace", "No/Name"], "is not a namespace's name"),
        (["crds"], "goes only with"),
    ],
)
def test_a_role_that_could_not_work_is_refused(cli, flags, why):
    result = cli("manifests", *flags, "--namespaced")
    assert (result.code, result.out, why in result.err) == (2, "", True)


def test_controllers_of_one_kind_share_no_account(cli, operator):
    files = [operator("", name="a"), operator("", name="b"), operator("", "Site", "site")]
    files.append(files[-1].with_name("of_anothers_site.py"))
    files[-1].write_text(files[-2].read_text().replace("name='site',", "name='site', when=bool"))
    accounts = {
        next(yaml.safe_load_all(cli("manifests", "rbac", "--load", each).out))["metadata"]["name"]
        for each in files
    }
    assert len(accounts) == len(files)
