import pytest

from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.controllers.relaystatus import CONTROLLER
from swcctl.model.annotations import PAUSED
from swcctl.runtime.observations import OBSERVATION
from swcctl.runtime.options import ManagerOptions
from swcctl.worlds.overlay import OverlayWorld
from tests.support import apps
from tests.support.bodies import as_object, manifest, observation, relay, relay_status, save
from tests.support.rig import running
from tests.support.tap import tapped

APP = [apps.child(), apps.child("other"), apps.network(), apps.child_workspace(), apps.component()]


def test_the_diff_shows_dependents_and_nothing_else(cli, cluster, tmp_path):
    cluster.apply(*APP)
    on = ["--kubeconfig", cluster.kubeconfig]
    cli("reconcile-once", *on)
    change = save(tmp_path / "change.yaml", apps.network(stopped=True))
    result = cli("reconcile-once", *on, "--overlay", change, "-o", "diff")
    assert '~ status.conditions[Ready].reason: "Ready" → "Stopped"' in result.out
    assert ("childapplication/other" in result.out, "1 changed" in result.out) == (False, True)


def test_an_overlaid_object_keeps_its_status_and_gets_a_new_generation(cli, cluster, tmp_path):
    cluster.apply(relay_status(), relay())
    moved = relay()
    del moved["status"]
    change = save(
        tmp_path / "change.yaml",
        moved | {"spec": {"size": 2}},
        observation("relay", "http://relay.test", cursor=7),
    )
    on = ["--kubeconfig", cluster.kubeconfig, "--overlay", change, "-o", "json"]
    (shown,) = cli("get", "relay/main", *on).json["items"]
    assert (shown["status"], shown["metadata"]["generation"], shown["spec"]) == (
        relay()["status"],
        2,
        {"size": 2},
    )
    answer = cli("explain", "relaystatus/foo", *on).json
    assert (answer["health"], answer["status"]["cursor"], answer["notes"]) == ("ready", 7, [])


def test_a_new_object_and_new_labels(cli, cluster, tmp_path):
    cluster.apply(apps.cosmo_workspace(), apps.template(), apps.pod(of="elsewhere"))
    relabelled = apps.pod()
    del relabelled["status"]
    change = save(tmp_path / "change.yaml", relabelled, relay_status("new"))
    on = ["--kubeconfig", cluster.kubeconfig, "--overlay", change, "-o", "json"]
    assert cli("explain", "ws/dev", *on).json["health"] == "ready"
    assert cli("explain", "relaystatus/new", *on).json["health"] == "blocked"


async def test_a_dry_run_under_an_overlay_follows_the_cluster(cluster, cluster_world):
    cluster.apply(relay_status(ref="gone"))
    overlaid = as_object(relay_status(ref="main"))
    world = OverlayWorld(cluster_world, {overlaid.key: overlaid}, OBSERVATION, "change")
    async with running(
        world, {CONTROLLER: CONTROLLER.settings()}, ManagerOptions(dry_run=True), offline=True
    ) as rig:
        assert "relay/main" in (await rig.reaches(relay_status(), "SourceError")).verdict.message
        cluster.apply(relay())
        await rig.reaches(relay_status(), "SourceUnavailable")


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("explain childapplication/shop --record {tmp}/recording.yaml", False),
        ("explain relaystatus/foo --overlay {tmp}/change.yaml", False),
        ("reconcile-once --dry-run", False),
        ("reconcile-once --overlay {tmp}/change.yaml --take-over", False),
        ("get --overlay {tmp}/change.yaml", False),
        ("graph --overlay {tmp}/change.yaml", False),
        ("reconcile-once", True),
    ],
)
def test_only_a_real_run_sends_a_writing_request(cli, cluster, tmp_path, command, writes):
    cluster.apply(*APP, relay_status())
    save(tmp_path / "change.yaml", relay_status(ref="changed"))
    with tapped(cluster, tmp_path / "config") as seen:
        assert cli(*command.format(tmp=tmp_path).split(), "--kubeconfig", tmp_path / "config").code in (0, 1)
    assert {method for method, _ in seen} == ({"GET", "PUT", "PATCH"} if writes else {"GET"})


def test_exposures_are_included_and_a_pause_is_kept(cli, cluster, tmp_path):
    cluster.apply(relay_status(annotations={PAUSED: ""}))
    change = save(
        tmp_path / "change.yaml", relay_status(ref="other"), manifest(EXPOSURE, "web", {"mode": "local"})
    )
    printed = cli("reconcile-once", "--kubeconfig", cluster.kubeconfig, "--overlay", change, "-o", "diff").out
    assert "ServiceMissing" in printed and "relaystatus/foo" not in printed
