"""A CRD from every sort of type, as the real API server takes it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

import pytest

from swcctl import sdk
from swcctl.runtime.crds import definitions
from tests.support.bodies import save


class Tier(StrEnum):
    GOLD = "gold"
    TIN = "tin"


class Port(sdk.Fields):
    number: Annotated[int, sdk.limits(minimum=1, maximum=65535)]
    protocol: Literal["TCP", "UDP"] = "TCP"


class Tuning(sdk.Fields):
    burst_ratio: float = 1.5


class Spec(sdk.Fields):
    tier: Tier = Tier.TIN
    host_name: Annotated[str, sdk.limits(pattern="^[a-z]+$", max_length=9)]
    """Where it is
    served."""
    ports: list[Port] = []
    tuning: Tuning = Tuning()
    weights: dict[str, float] = {"a": 1.0}
    surge: int | str = "25%"
    not_before: datetime | None = None
    values: dict[str, Any] = {}


class Status(sdk.Fields):
    echo: Spec | None = None


class Gizmo(
    sdk.Resource, api="sdk.swcctl.test/v1", short_names=["gz"], columns={"Ratio": "spec.tuning.burstRatio"}
):
    spec: Spec
    status: Status


class Certificate(sdk.Resource, api="cert-manager.io/v1"): ...


@sdk.controller(Gizmo, owns=[sdk.Deployment], reads=[Certificate])
def reconcile(ctx, gizmo):
    gizmo.status.echo = gizmo.spec
    return sdk.ready()


def gizmo(**spec):
    return {"apiVersion": "sdk.swcctl.test/v1", "kind": "Gizmo", "metadata": {"name": "a"}, "spec": spec}


@pytest.fixture
def served(cluster):
    (crd,) = definitions([reconcile]).values()
    cluster.install_crds([crd])
    return cluster


def test_the_server_applies_the_defaults_that_python_does_and_keeps_the_whole_status(cli, served):
    given = {
        "hostName": "a",
        "ports": [{"number": 80}],
        "notBefore": "2026-01-01T00:00:00Z",
        "values": {"a": [{"b": 1}]},
    }
    stored = served.apply(gizmo(**given))["spec"]
    assert stored["tuning"] == {"burstRatio": 1.5}
    assert cli("reconcile-once", "--load", __file__, "--kubeconfig", served.kubeconfig).code == 0
    assert served.get(Gizmo._kind, "a", "default")["status"]["echo"] == stored
    assert served.kubectl("get", "gz").split()[:9] == [
        "NAME",
        "RATIO",
        "READY",
        "REASON",
        "AGE",
        "a",
        "1.5",
        "True",
        "Ready",
    ]
    description = definitions([reconcile])[Gizmo._kind]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert description["properties"]["spec"]["properties"]["hostName"]["description"] == "Where it is served."


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"hostName": "A"},
        {"hostName": "a", "tier": "lead"},
        {"hostName": "a", "ports": [{"number": 0}]},
        {"hostName": "a", "surge": []},
    ],
)
def test_the_server_and_the_files_world_refuse_the_same(cli, served, tmp_path, spec):
    with pytest.raises(AssertionError, match=r"Invalid|Required|Unsupported|must be"):
        served.apply(gizmo(**spec))
    file = save(tmp_path / "a.yaml", gizmo(**spec))
    assert (
        cli("explain", "gizmo/a", "--load", __file__, "-f", file, "-o", "json").json["reason"]
        == "Undecodable"
    )


def test_a_default_is_not_shared():
    Spec(host_name="a").weights["b"] = 2
    Spec(host_name="a").tuning.burst_ratio = 9
    assert (Spec(host_name="a").weights, Spec(host_name="a").tuning) == ({"a": 1}, Tuning())
