"""`doctor` names the status fields that a served schema would prune."""

from pathlib import Path

import pytest
import yaml

from swcctl.controllers import exposurelocal
from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from swcctl.service.doctor_schemas import pruned_status_fields
from tests.controllers.exposurelocal.revisions import crd_with
from tests.support.kcp import INNER, TEAM, TENANT
from tests.support.kube_admin import kind_of_crd
from tests.support.waiting import until

LOAD = ("--load", str(Path(__file__).with_name("library.py")))
KEEP = {"x-kubernetes-preserve-unknown-fields": True}


def schema_in(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def status_in(crd):
    return schema_in(crd)["properties"]["status"]["properties"]


def test_our_own_schemas_prune_nothing():
    crds = definitions(all_controllers())
    assert {pruned_status_fields(each, schema_in(crds[each.kind])) for each in all_controllers()} == {()}


@pytest.mark.parametrize(
    ("names", "pruned"),
    [(["address"], ()), (["url"], ()), (["address", "url"], ()), ([], ("status.address",))],
)
def test_either_name_of_the_address_will_do(names, pruned):
    assert pruned_status_fields(exposurelocal.CONTROLLER, schema_in(crd_with(*names))) == pruned


@pytest.mark.parametrize(
    ("status", "pruned"),
    [
        (KEEP, ()),
        ({**KEEP, "properties": {"conditions": {**KEEP, "items": {}}}}, ()),
        ({**KEEP, "properties": {"conditions": {"items": {"additionalProperties": {}}}}}, ()),
        (
            {**KEEP, "properties": {"conditions": {"items": {"properties": {"type": {}, "status": {}}}}}},
            tuple(
                f"status.conditions.{name}"
                for name in ("reason", "message", "observedGeneration", "lastTransitionTime")
            ),
        ),
    ],
)
def test_unknown_fields_are_kept_only_where_the_schema_says_so(status, pruned):
    assert pruned_status_fields(exposurelocal.CONTROLLER, {"properties": {"status": status}}) == pruned


def test_a_schema_without_a_status():
    found = [pruned_status_fields(exposurelocal.CONTROLLER, schema) for schema in (KEEP, {"type": "object"})]
    assert found == [(), ("status",)]


def library_crd(cli, *, outdated):
    (crd,) = yaml.safe_load_all(cli("manifests", "crds", *LOAD).out)
    if outdated:
        del status_in(crd)["shelves"]["items"]["properties"]["books"]
        del status_in(crd)["byRoom"]["additionalProperties"]["properties"]["label"]
    return crd


def schema_checks(cli, kubeconfig):
    checks = cli("doctor", "--kubeconfig", kubeconfig, *LOAD, "-o", "json").json["checks"]
    return [each for each in checks if each["name"] == "library: schema"]


PRUNES = "prunes status.shelves.books, status.byRoom.*.label"


def test_a_loaded_controller_on_kubernetes(cli, cluster):
    crd = library_crd(cli, outdated=True)
    kind = kind_of_crd(crd)
    cluster.install_crds([crd])
    try:
        cluster.grant("alice", ["get", "list", "watch"], kind)
        kubeconfig = cluster.kubeconfig_for("alice")
        (check,) = until(lambda: schema_checks(cli, kubeconfig))
        assert (check["state"], check["detail"]) == ("warning", f"the schema of {kind.resource} {PRUNES}")
        assert f"edit crd/{kind.resource}  # " in check["remedy"]
        cluster.install_crds([library_crd(cli, outdated=False)])
        until(lambda: not schema_checks(cli, kubeconfig))
    finally:
        cluster.remove_crd(kind)


def test_a_loaded_controller_on_kcp_where_one_workspace_is_behind(cli, kcp):
    crds = {TEAM: library_crd(cli, outdated=False), INNER: library_crd(cli, outdated=True)}
    kind, kubeconfig = kind_of_crd(crds[TEAM]), kcp.kubeconfig(TENANT, TEAM)
    for path, crd in crds.items():
        kcp.at(path).install_crds([crd])
    try:
        (check,) = until(lambda: schema_checks(cli, kubeconfig))
        assert check["detail"] == f"the schema of {kind.resource} in {INNER} {PRUNES}"
        assert f"/clusters/{INNER} edit crd/{kind.resource}  # " in check["remedy"]
    finally:
        for path in crds:
            kcp.at(path).remove_crd(kind)
