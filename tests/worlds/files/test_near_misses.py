"""What was meant as one of our objects is never passed over in silence. What is another vendor's is."""

import pytest

from swcctl.demo.sample import FOLDER
from swcctl.model.errors import InputError
from swcctl.registry import known_kinds
from swcctl.session.lint import check_file
from swcctl.worlds.files.manifests import Input, Manifests
from tests.controllers.exposurelocal.kit import exposure, service
from tests.controllers.guestidentitygrant.grants import grant
from tests.support.bodies import relay, save

GRANT = grant("web", "web")


@pytest.fixture
def complaints(tmp_path):
    def about(*bodies, beside=()):
        save(tmp_path / "a.yaml", *bodies)
        manifests = Manifests([Input(str(each)) for each in (tmp_path, *beside)], known_kinds(), check_file)
        try:
            manifests.read()
        except InputError as error:
            return [str(error)]
        return [str(each) for each in manifests.warnings if each.hides_object]

    return about


@pytest.mark.parametrize(
    ("body", "slip"),
    [
        (GRANT, {"apiVersion": "computevms.socialweb.computer/v1alpha1"}),
        (GRANT, {"apiVersion": "socialweb.io/v1alpha1"}),
        (GRANT, {"apiVersion": "example.com/v1"}),
        (GRANT, {"apiVersion": "v1"}),
        (GRANT, {"kind": "IdentityGrant"}),
        (GRANT, {"kind": "Permit"}),
        (GRANT, {"kind": "GuestIdentityGrants", "apiVersion": "socialweb.io/v1"}),
        (GRANT, {"kind": "GuestIdentityGrants", "metadata": {"name": "copied", "uid": "1"}}),
        (exposure(), {"apiVersion": "socialweb.computer/v1alpha1"}),
        (service(), {"apiVersion": "socialweb.computer/v1alpha1"}),
        (service(), {"apiVersion": "v1"}),
        (relay(), {"apiVersion": "v1"}),
    ],
    ids=lambda each: each["kind"] if "spec" in each else str(each),
)
def test_a_slip_in_the_group_or_kind(complaints, body, slip):
    (said,) = complaints(body | slip)
    assert f"did you mean {body['apiVersion']} {body['kind']}?" in said


@pytest.mark.parametrize(
    "document",
    [
        [GRANT],
        {"apiVersion": "v1", "kind": "List", "item": [GRANT]},
        {"apiVersion": "v1", "kind": "List", "metadata": {"name": "all"}, "item": [GRANT]},
        {"apiVersion": "v1", "kind": "List", "items": GRANT},
        {"items": [GRANT]},
        {"grants": {"web": GRANT | {"kind": "IdentityGrant"}}},
        {"apiVersion": GRANT["apiVersion"], "kind": "GuestIdentityGrants", "spec": GRANT["spec"]},
    ],
)
def test_an_object_where_none_is_read(complaints, document):
    (said,) = complaints(document)
    assert "a.yaml:1: " in said


def test_other_kinds_and_other_tools_files_are_no_mistake(complaints):
    kinds = {
        "v1 Service": {"ports": [], "selector": {}},
        "v1 ReplicationController": {"replicas": 1, "template": {}},
        "v1 Template": {},
        "apps/v1 Deployment": {"replicas": 1, "template": {}},
        "serving.knative.dev/v1 Service": {"template": {}},
        "tenancy.kcp.io/v1alpha1 Workspace": {"type": {}},
        "core.kcp.io/v1alpha1 LogicalCluster": {},
        "app.terraform.io/v1alpha2 Workspace": {"name": "a", "organization": "b"},
        "workspace.devfile.io/v1alpha2 DevWorkspace": {"started": True, "template": {}},
        "sql.example.com/v1 Instance": {},
        "mail.example.com/v1 Relay": {},
        "mysql.sql.crossplane.io/v1alpha1 Grant": {"forProvider": {}},
        "cosmo.cosmo-workspace.github.io/v1alpha1 ClusterInstance": {"template": {}, "vars": {}},
        "cosmo.cosmo-workspace.github.io/v1alpha1 ClusterTemplate": {},
        "cosmo.cosmo-workspace.github.io/v1alpha1 User": {},
        "socialweb.computer/v1alpha1 ComputeVM": {},
        "socialweb.computer/v1alpha1 OpenBaoPolicy": {},
    }
    objects = [
        dict(zip(("apiVersion", "kind"), name.split(), strict=True), metadata={"name": "other"}, spec=spec)
        for name, spec in kinds.items()
    ]
    reference = {"apiVersion": GRANT["apiVersion"], "kind": GRANT["kind"], "name": "web"}
    values = {"extraObjects": objects[:5], "watch": [reference]}
    assert complaints(*objects, values, beside=[FOLDER]) == []
