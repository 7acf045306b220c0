"""The dashboard's actions, on a real control plane. A thread stands in for the kubelet."""

import asyncio

import pytest
import yaml

from tests.support.waiting import eventually


@pytest.fixture
def on(opened, shop):
    def open_one(view, kubeconfig=shop.plane.kubeconfig, **more):
        return opened(view=view, kubeconfig=str(kubeconfig), namespace=shop.namespace, **more)

    shop.rolled_out()
    return open_one


def image(shop):
    return shop.get()["spec"]["template"]["spec"]["containers"][0]["image"]


async def test_an_incident_is_mended_from_the_triage(on, shop):
    shop.deploy("bad")
    await asyncio.to_thread(shop.shows, "image/not-found")
    async with on("triage") as screen:
        await screen.shows("image/not-found")
        await screen.press("f")
        await screen.shows("Do so on context")
        await screen.press("escape")
        assert image(shop) == "app:bad"
        await screen.press("f")
        await screen.shows("Do so on context")
        await screen.press("y")
        await screen.shows("has recovered")
        await screen.press("U")
        assert (image(shop), "app:bad" in screen.app.clipboard) == ("app:1", True)


async def test_a_pod_s_workload_is_rolled_back_restarted_and_scaled(on, shop):
    shop.rolled_out(tag="2")

    async def act(*keys, expecting):
        await asyncio.to_thread(shop.kubectl, "rollout", "status", "deployment/web")
        async with on("pods") as screen:
            await screen.shows(lambda text: "1  ✓ 1 ready" in text)
            for key, shown in zip(keys, expecting, strict=True):
                await screen.press(*key)
                await screen.shows(shown)
            await screen.press("y")
            await screen.shows("Done")

    await act("u", expecting=["back to revision 1"])
    assert image(shop) == "app:1"
    await act("R", expecting=["Restart deployment/web"])
    assert "kubectl.kubernetes.io/restartedAt" in shop.get()["spec"]["template"]["metadata"]["annotations"]
    await act("S", ["3", "enter"], expecting=["how many", "1 → 3"])
    assert shop.get()["spec"]["replicas"] == 3


async def test_a_long_change_scrolls_and_the_cluster_stays_in_sight(on, shop):
    shop.rolled_out(container={"env": [{"name": f"V{number}", "value": "x"} for number in range(25)]})
    async with on("deployments", size=(80, 24)) as screen:
        await screen.press("u")
        text = await screen.shows("back to revision 1")
        assert [each in text for each in ("Do so on context", "No (Esc)", "V24")] == [True, True, False]
        await screen.press(*["down"] * 20)
        await screen.shows("V24")


async def test_what_an_autoscaler_would_undo_is_not_scaled(on, shop):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    shop.apply(
        "autoscaling/v2", "HorizontalPodAutoscaler", "h", spec={"scaleTargetRef": target, "maxReplicas": 2}
    )
    async with on("deployments") as screen:
        await screen.press("S")
        await screen.shows("how many")
        await screen.press("3", "enter")
        await screen.shows("horizontalpodautoscaler/h")
        await screen.press("y")
    assert shop.get()["spec"]["replicas"] == 1


async def test_readonly_removes_them_all(on):
    async with on("deployments", readonly=True) as screen:
        await screen.press(*"fuRSrsX")
        assert (len(screen.app.screen_stack), list(screen.app.workers)) == (1, [])
        await screen.press("question_mark")
        text = await screen.shows("Keys")
        assert [
            word for word in ("Fix", "Roll", "Restart", "Scale", "Suspend", "Switch") if word in text
        ] == []
        assert "Relays" not in text and "WORKSPACE" not in text


async def test_it_leaves_only_for_a_context_that_can_be_opened(on, shop, tmp_path):
    config = yaml.safe_load(shop.plane.kubeconfig.read_text())
    present = next(each for each in config["contexts"] if each["name"] == config["current-context"])
    broken = {"name": "broken", "context": present["context"] | {"cluster": "absent"}}
    config["contexts"] = [present, broken, present | {"name": "other"}]
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    async with on("triage", tmp_path / "config") as screen:
        for keys, name in ((["enter"], "broken"), (["j", "enter"], "other")):
            await screen.press("X")
            await screen.shows("Switch to the context")
            await screen.press(*keys)
            await screen.shows(f"{name}?")
            await screen.press("y")
            if name == "broken":
                await screen.shows("cannot be opened")
        await eventually(lambda: screen.app.next_context == "other")


async def test_a_fault_of_the_selected_object_itself_is_mended(on, shop):
    shop.apply("v1", "Service", "web", spec={"selector": {"app": "webb"}, "ports": [{"port": 80}]})
    async with on("services") as screen:
        await screen.shows("web")
        await screen.press("f")
        await screen.shows("Do so on context")
        await screen.press("y")
        await screen.shows("has recovered")
    assert shop.get("Service")["spec"]["selector"] == {"app": "web"}
