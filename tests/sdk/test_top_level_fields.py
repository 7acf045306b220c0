"""A kind may have fields beside its spec, or in place of one."""

from typing import Annotated, ClassVar

import pytest

from swcctl import sdk
from swcctl.runtime.crds import definitions
from swcctl.testing import Cluster
from tests.support.bodies import save

API = "top.swcctl.test/v1"


class Notice(sdk.Resource, api=API):
    PREFIX: ClassVar[str] = "to "
    data: dict[str, str]
    """What it says."""
    match_names: list[str] = ["all"]
    copies: Annotated[int, sdk.limits(minimum=1)] = 1
    target_ip: str | None = sdk.field(name="targetIP", default=None)


@sdk.controller(Notice, owns=[sdk.ConfigMap])
def reconcile(ctx, notice):
    ctx.own(sdk.ConfigMap, notice.name, data=notice.data)
    return sdk.ready(f"{Notice.PREFIX}{notice.match_names} at {notice.target_ip}")


def notice(**fields):
    return {"apiVersion": API, "kind": "Notice", "metadata": {"name": "hi", "namespace": "default"}, **fields}


def test_they_are_in_the_crd():
    (crd,) = definitions([reconcile]).values()
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert list(schema["properties"]) == ["data", "matchNames", "copies", "targetIP", "status"]
    assert (schema["required"], schema["properties"]["data"]["description"]) == (["data"], "What it says.")


def test_the_function_reads_them():
    cluster = Cluster(reconcile)
    cluster.apply(Notice, "hi", data={"a": "b"}, targetIP="here")
    assert cluster.result(Notice, "hi").message == "to ['all'] at here"
    cluster.patch(Notice, "hi", data={"a": "c"})
    assert cluster.get(sdk.ConfigMap, "hi").data == {"a": "c"}
    with pytest.raises(ValueError, match="copies"):
        cluster.patch(Notice, "hi", copies=0)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"data": {}}, "Ready"), ({}, "Undecodable"), ({"data": {}, "matchName": []}, "Undecodable")],
)
def test_a_manifest_is_held_to_them(cli, tmp_path, fields, reason):
    file = save(tmp_path / "a.yaml", notice(**fields))
    assert cli("explain", "notice/hi", "--load", __file__, "-f", file, "-o", "json").json["reason"] == reason


@pytest.mark.parametrize("name", ["labels", "metadata"])
def test_a_name_that_every_kind_has_is_refused(name):
    with pytest.raises(TypeError, match=f"every kind has {name} already"):
        type("Other", (sdk.Resource,), {"__annotations__": {name: str}}, api=API)
