"""Run with `pytest`. No cluster is needed."""

from pathlib import Path

from website import Website, reconcile

from swcctl import sdk
from swcctl.testing import Cluster


def test_a_website_is_ready_once_its_deployment_is() -> None:
    cluster = Cluster(reconcile)
    site = cluster.apply(Website, "blog", spec={"image": "nginx"})
    assert site.health is sdk.Health.PROGRESSING
    assert cluster.get(sdk.Deployment, "blog").spec["replicas"] == 1

    cluster.make_ready(sdk.Deployment, "blog")
    assert cluster.get(Website, "blog").is_ready


def test_a_new_image_is_rolled_out_before_it_is_ready_again() -> None:
    cluster = Cluster(reconcile)
    cluster.apply(Website, "blog", spec={"image": "nginx:1"})
    cluster.make_ready(sdk.Deployment, "blog")

    site = cluster.apply(Website, "blog", spec={"image": "nginx:2"})
    assert not site.is_ready
    pod = cluster.get(sdk.Deployment, "blog").spec["template"]
    assert pod["spec"]["containers"][0]["image"] == "nginx:2"


def test_it_has_a_service_only_while_it_is_exposed() -> None:
    cluster = Cluster(reconcile)
    cluster.apply(Website, "blog", spec={"image": "nginx", "expose": True})
    assert cluster.get(sdk.Service, "blog").spec["selector"] == {"example.com/website": "blog"}

    cluster.patch(Website, "blog", spec={"expose": False})
    assert cluster.list(sdk.Service) == []


def test_changes_to_its_children_are_undone() -> None:
    cluster = Cluster(reconcile)
    cluster.apply(Website, "blog", spec={"image": "nginx", "replicas": 2, "expose": True})

    cluster.patch(sdk.Deployment, "blog", spec={"replicas": 9})
    cluster.delete(sdk.Service, "blog")
    assert cluster.get(sdk.Deployment, "blog").spec["replicas"] == 2
    assert cluster.get(sdk.Service, "blog").exists


def test_its_children_go_with_it() -> None:
    cluster = Cluster(reconcile)
    cluster.apply(Website, "blog", spec={"image": "nginx"})
    cluster.delete(Website, "blog")
    assert cluster.list(sdk.Deployment) == []


def test_a_recorded_website_recovers_once_the_deployment_in_its_way_is_gone() -> None:
    # swcctl explain website/blog --load website.py --record stuck.yaml
    cluster = Cluster.replay(Path(__file__).with_name("stuck.yaml"), reconcile)
    assert cluster.get(Website, "blog").health is sdk.Health.BLOCKED

    cluster.delete(sdk.Deployment, "blog")
    cluster.make_ready(sdk.Deployment, "blog")
    assert cluster.get(Website, "blog").is_ready
