"""An Exposure that another controller serves through an ingress stays that controller's."""

import pytest

from swcctl import handlers
from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.runtime.options import ManagerOptions
from tests.controllers.exposurelocal.kit import PDS, exposure, saying, service, serving
from tests.support.bodies import condition, held_by, save
from tests.support.kcp import PROVIDER, TEAM
from tests.support.kube_admin import path_of
from tests.support.waiting import until

THEM, PUBLIC = "ingress-controller", "https://web.ingress.test"
TAKE_OVER = ManagerOptions(take_over=True)


def theirs(reason="Ready", generation=1):
    ready = {"type": "Ready", "status": str(reason == "Ready"), "reason": reason, "message": "their words"}
    ready |= {"observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"}
    served = {"phase": "Ready", "ready": True, "url": PUBLIC} if reason == "Ready" else {"phase": "Pending"}
    return served | {"conditions": [ready]}


def ingress(status=None, meta=None, **spec):
    return exposure(mode="ingress", status=status, meta=meta, **spec)


@pytest.mark.parametrize(
    "body",
    [
        ingress(theirs(), held_by(THEM)),
        ingress(theirs(), held_by(THEM) | {"generation": 2}),
        ingress(theirs(), held_by(THEM), auth={"unknown": True}),
        ingress(theirs("IngressNotReady"), held_by(THEM)),
        ingress(theirs("Suspended"), held_by(THEM), suspend=True),
        ingress({"phase": "Ready"}, held_by(THEM, "phase")),
        ingress(theirs()),
    ],
    ids=["ready", "just edited", "unknown field", "pending", "suspended", "no conditions", "dumped"],
)
async def test_take_over_neither_writes_nor_routes(body):
    handlers.register(saying("ours"), **PDS)
    async with serving(body, service(), options=TAKE_OVER) as site:
        assert site.world.writes == []
        assert site.rig.passes(body)[-1].managed_by
        assert (await site.http.get("/web")).status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        ingress(),
        ingress(theirs("NoIngress"), held_by("exposurelocal")),
        ingress(theirs(), held_by("kubectl-edit")),
        ingress(theirs(), {"generation": 2}),
    ],
    ids=["new", "the Go exposurelocal's", "written by hand", "once local"],
)
async def test_one_that_nobody_serves_gets_no_ingress(body):
    async with serving(body, service(), options=TAKE_OVER) as site:
        assert "swcctl serves only local" in condition(site.world.status(body))["message"]


async def test_a_switch_to_local_is_taken_over_and_a_switch_back_withdraws_the_route():
    handlers.register(saying("ours"), **PDS)
    async with serving(ingress(theirs(), held_by(THEM)), service(), options=TAKE_OVER) as site:
        site.world.put(exposure())
        await site.rig.settle()
        assert (await site.http.get("/web")).text == "ours"
        assert PUBLIC not in str(site.world.status(exposure()))
        site.world.put(ingress())
        await site.rig.reaches(exposure(), "NoIngress")
        assert (await site.http.get("/web")).status_code == 404


def assert_reported_as_stored(cli, flags, writer):
    explained = cli("explain", "exposure/web", *flags, "-o", "json").json
    assert (explained["health"], explained["changed"], explained["managedBy"]) == ("ready", False, writer)
    for words in (["explain", "exposure/web"], ["get", "exposures"], ["reconcile-once", "--take-over"]):
        result = cli(*words, *flags, "--controller", "exposurelocal")
        present = result.out.partition("\nEvents\n")[0]
        assert (result.code, "NoIngress" in present, PUBLIC in present) == (0, False, True), result
        assert "url" not in result.err
    assert cli("wait", "exposure/web", *flags).code == 0
    assert "exposure/web" not in cli("triage", *flags).out
    checks = cli("doctor", *flags, "--controller", "exposurelocal", "--take-over", "-o", "json").json[
        "checks"
    ]
    assert [each["state"] for each in checks if writer in each["detail"]] == ["ok"]


@pytest.mark.parametrize(("meta", "writer"), [(held_by(THEM), THEM), (None, "another controller")])
def test_every_command_reports_the_stored_status_of_a_dump(cli, tmp_path, meta, writer):
    file = save(tmp_path / "dump.yaml", ingress(theirs(), meta), service())
    assert_reported_as_stored(cli, ["-f", file], writer)


def test_the_cause_of_its_fault_is_followed(cli, tmp_path):
    file = save(tmp_path / "dump.yaml", ingress(theirs("ServiceMissing"), held_by(THEM)))
    explained = cli("explain", "exposure/web", "-f", file, "-o", "json").json
    assert [(each["kind"], each["name"]) for each in explained["rootCauses"]] == [("Service", "web")]


@pytest.fixture(params=["cluster", "kcp"])
def server(request):
    """An admin's client, and swcctl's flags."""
    found = request.getfixturevalue(request.param)
    if request.param == "cluster":
        found.apply(service(protocol="tcp"), ingress())
        return found, ["--kubeconfig", found.kubeconfig]
    found.put(service(meta={"workspace": TEAM}, protocol="tcp"), ingress(meta={"workspace": TEAM}))
    return found.at(TEAM), ["--kubeconfig", found.kubeconfig(PROVIDER), "--workspace", TEAM]


def write_status(admin, status):
    patch = [{"op": "add", "path": "/status", "value": status}]
    answer = admin.http.patch(
        f"{path_of(EXPOSURE, 'web')}/status",
        params={"fieldManager": THEM},
        json=patch,
        headers={"Content-Type": "application/json-patch+json"},
    )
    return answer.raise_for_status().json()


def ready_of(admin):
    return condition(admin.get(EXPOSURE, "web").get("status"))


def start_taking_over(start, flags):
    return start("run", *flags, "--controller", "exposurelocal", "--take-over", "--log-format=json")


@pytest.mark.parametrize("sets_conditions", [True, False])
def test_a_controller_that_arrives_after_no_ingress_is_not_fought(server, start, cli, sets_conditions):
    admin, flags = server
    run = start_taking_over(start, flags)
    until(lambda: ready_of(admin).get("reason") == "NoIngress")
    served = write_status(admin, theirs() | ({} if sets_conditions else {"conditions": [ready_of(admin)]}))
    run.logs("leaving it alone")
    assert_reported_as_stored(cli, flags, THEM)
    assert (run.stop(), admin.get(EXPOSURE, "web")) == (0, served)


def test_modes_are_switched_back_and_forth_on_a_server(server, start):
    admin, flags = server
    run = start_taking_over(start, flags)
    until(lambda: ready_of(admin).get("reason") == "NoIngress")
    write_status(admin, theirs())
    run.logs("leaving it alone")
    admin.patch(EXPOSURE, "web", {"spec": {"mode": "local"}})
    until(lambda: "needs no handler" in ready_of(admin)["message"])
    admin.patch(EXPOSURE, "web", {"spec": {"mode": "ingress"}})
    until(lambda: ready_of(admin)["reason"] == "NoIngress")
    assert admin.get(EXPOSURE, "web")["status"].keys() == {"phase", "conditions"}

    write_status(admin, theirs(generation=3))
    until(lambda: len(run.records("leaving it alone")) == 2)
    clearing = {"content": '{"status":null}', "headers": {"Content-Type": "application/merge-patch+json"}}
    admin.http.patch(f"{path_of(EXPOSURE, 'web')}/status?fieldManager=kubectl", **clearing).raise_for_status()
    until(lambda: ready_of(admin).get("reason") == "NoIngress")
