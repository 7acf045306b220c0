"""What `fix --yes` leaves to a person, and what it does not call a recovery."""

import pytest

from swcctl.diagnose.explain import explain
from swcctl.drive import outcomes
from swcctl.drive.choosing import remedy_for
from swcctl.drive.remedies import Refusal
from swcctl.model.pods import POD
from swcctl.session.flags import Flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from tests.diagnose.checks import calls
from tests.diagnose.checks.case import all_cases, broken
from tests.drive.test_fix import wrote_nothing
from tests.support.clusters import CRASHING, UNREADY, app, waiting
from tests.support.waiting import until

CASES = all_cases()
ASKS = "confirmed at a terminal"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(outcomes, "PAUSE", 0.1)


def refuses(shop, code, words):
    shop.shows(code)
    wrote_nothing(shop, shop.get(), shop.swcctl("fix", "deployment/web", "--yes", "--timeout", "1s"), words)


def test_no_pod_of_a_paused_deployment_is_deleted(shop):
    shop.deploy("bad")
    shop.shows("image/not-found")
    shop.kubectl("rollout", "pause", "deployment/web")
    shop.kubectl("set", "image", "deployment/web", "app=app:1")
    pod = shop.kubectl("get", "pods", "-o", "name").strip()
    shop.shows("rollout/stuck-revision", pod)
    result = shop.swcctl("fix", pod, "--yes", "--timeout", "1s")
    assert (result.code, shop.kubectl("get", "pods", "-o", "name").strip()) == (1, pod)


def test_a_registry_s_outage_is_no_sure_reason_to_change_the_image(shop):
    shop.states["far"] = waiting("ErrImagePull", "dial tcp 192.0.2.1:443: i/o timeout")
    shop.rolled_out()
    shop.deploy("far")
    refuses(shop, "image/registry-unreachable", ASKS)


def test_an_image_that_must_not_be_pulled_is_not(shop):
    shop.states["local"] = waiting("ErrImageNeverPull", "not present with pull policy of Never")
    shop.deploy("local", container={"imagePullPolicy": "Never"})
    refuses(shop, "image/not-found", ASKS)


def test_a_request_is_not_cut_to_whatever_is_left(shop):
    shop.deploy(container={"resources": {"requests": {"memory": "900Gi"}}})
    refuses(shop, "scheduling/insufficient-resources", ASKS)


def test_but_goes_back_to_what_it_was(shop):
    shop.rolled_out(container={"resources": {"requests": {"memory": "9Mi"}}})
    shop.deploy(container={"resources": {"requests": {"memory": "900Gi"}}})
    shop.shows("scheduling/insufficient-resources")
    assert shop.swcctl("fix", "deployment/web", "--yes").code == 0


def test_another_s_secret_is_not_handed_over(shop):
    shop.apply("v1", "Secret", "users-database-login")
    shop.states["late"] = waiting("CreateContainerConfigError", 'secret "orders-database-login" not found')
    shop.deploy("late", container={"envFrom": [{"secretRef": {"name": "orders-database-login"}}]})
    refuses(shop, "reference/absent", ASKS)


@pytest.mark.parametrize("stricter", [{"automountServiceAccountToken": False}, {"hostUsers": False}])
def test_a_rollback_drops_no_protection_that_is_spelt_false(shop, stricter):
    shop.rolled_out()
    shop.deploy("crash", container={"args": ["--new"]}, **stricter)
    refuses(shop, "container/crash", "could loosen")


def test_a_password_is_hidden_under_a_misspelt_name_too(shop):
    shop.rolled_out(container={"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]})
    shop.deploy("crash", container={"env": [{"name": "DB_PASWORD", "value": "hunter2"}], "args": ["--new"]})
    shop.shows("container/crash")
    remedy = shop.swcctl("fix", "deployment/web", "--dry-run").out.partition("Remedy")[2]
    assert ("DB_PASWORD" in remedy, "hunter2" in remedy) == (True, False)
    patch = shop.swcctl("fix", "deployment/web", "-o", "patch")
    assert (patch.code, patch.out, "credential" in patch.err) == (1, "", True)


def test_a_service_has_not_recovered_until_the_workload_behind_it_has(shop):
    shop.deploy("slow")
    shop.kubectl("scale", "deployment/web", "--replicas=0")
    shop.apply("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    shop.shows("service/scaled-to-zero", "service/web")
    result = shop.swcctl("fix", "service/web", "--yes", "--timeout", "2s")
    assert (result.code, "has not recovered" in result.out) == (1, True)


def test_nor_has_a_container_that_is_ready_between_two_crashes(shop, monkeypatch):
    shop.rolled_out()
    shop.deploy("crash", container={"args": ["--new"]})
    shop.shows("container/crash")
    look = outcomes.explained

    async def crashing_once_it_is_seen_ready(session, key):
        latest = await look(session, key)
        if outcomes.has_recovered(latest):
            shop.states["1"] = shop.states["crash"]
            until(lambda: not shop.get()["status"].get("readyReplicas"))
        return latest

    monkeypatch.setattr(outcomes, "explained", crashing_once_it_is_seen_ready)
    assert shop.swcctl("fix", "deployment/web", "--yes", "--timeout", "5s").code == 1


def test_a_stateful_set_s_older_pod_shows_that_its_revision_works(shop):
    shop.rolled_out(kind="StatefulSet")
    shop.kubectl("scale", "statefulset/web", "--replicas=2")
    until(lambda: shop.get("StatefulSet")["status"].get("readyReplicas") == 2)
    changed = (
        '{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"app:crash","args":["-n"]}]}}}}'
    )
    shop.kubectl("patch", "statefulset/web", "-p", changed)
    shop.shows("container/crash", "statefulset/web")
    out = shop.swcctl("fix", "statefulset/web", "--dry-run").out
    assert ("back to revision 1" in out, "not sure" in out) == (True, False)


async def remedy_of(case, folder):
    case.dumped(folder)
    async with open_session(Flags(filename=[str(folder)], namespace="shop")) as session:
        found = await explain(session.engine, await Finder(session).one(["deployment/web"]))
        evidence = found.examiner.evidence
        return await evidence.settled(lambda: remedy_for(outcomes.faults_of(found)[0], evidence))


async def test_a_config_map_that_running_pods_have_read_is_not_changed_behind_them(tmp_path):
    with pytest.raises(Refusal, match="then a restart"):
        await remedy_of(CASES["calls: in a ConfigMap"], tmp_path / "dump")


async def test_a_restart_alone_is_no_sure_remedy_for_a_refused_login(tmp_path):
    remedy = await remedy_of(CASES["servers: a login from a Secret"], tmp_path / "dump")
    assert (remedy.text, "corrected first" in remedy.doubt) == ("Restart deployment/web", True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("other_pods: fewer domains than it wants", "spread less"),
        ("images: a pull secret that other Pods have", "made for other Pods"),
        ("mounts: two replicas", "fewer Pods"),
    ],
)
async def test_a_certain_finding_may_have_a_remedy_that_is_not_sure(tmp_path, name, words):
    assert words in (await remedy_of(CASES[name], tmp_path / "dump")).doubt


async def test_nor_is_one_in_another_namespace(tmp_path):
    killed = CRASHING | {"lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
    far = calls.moved(calls.server("api", killed, spec=app(resources={"limits": {"memory": "1Gi"}})), "far")
    logs = calls.with_log(calls.refused(f"{calls.IP}:80"))
    case = broken("", [*calls.web(UNREADY, API_URL="http://api.far"), *far], logs=logs)
    assert "deployment/api in namespace far" in (await remedy_of(case, tmp_path / "dump")).doubt


def test_nor_is_an_older_image_while_pods_run_the_present_one(shop):
    shop.rolled_out()
    shop.rolled_out(tag="2")
    shop.kubectl("scale", "deployment/web", "--replicas=2")
    until(lambda: shop.get()["status"].get("readyReplicas") == 2)
    pod = next(each for each in shop.plane.list(POD) if each["metadata"]["namespace"] == shop.namespace)
    shop.plane.run_pod(pod, phase="Pending", **shop.states["bad"])
    refuses(shop, "image/not-found", "run the present image")
