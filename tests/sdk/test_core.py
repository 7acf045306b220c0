"""The lower tier is exactly what docs/sdk-core.md promises."""

import inspect
import re
from pathlib import Path

import pytest

from swcctl import sdk
from swcctl.sdk import core
from swcctl.testing import Cluster

PAGE = (Path(__file__).parents[2] / "docs" / "sdk-core.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", PAGE, re.MULTILINE)


def test_the_page_lists_every_public_name_and_no_other():
    assert sorted(name for name, _ in ROWS) == sorted(core.__all__)
    assert {name for name in vars(core) if not name.startswith("_")} == set(core.__all__)


@pytest.mark.parametrize(("name", "members"), ROWS, ids=[name for name, _ in ROWS])
def test_each_listed_member_exists_and_takes_the_listed_arguments(name, members):
    cls = getattr(core, name)
    for member, arguments in re.findall(r"`(\w+)(\(.*?\))?`", members):
        if arguments:
            listed = re.findall(r"\w+", arguments)
            taken = inspect.signature(getattr(cls, member)).parameters
            assert [each for each in taken if each in listed] == listed, member
        else:
            declared = hasattr(cls, member) or member in inspect.get_annotations(cls)
            assert declared or re.search(rf"self\.{member}\b.* = ", inspect.getsource(cls)), member


def test_a_controller_of_this_tier_has_children():
    class Spec(core.Shape, frozen=True):
        names: tuple[str, ...] = ()

    class Shape(core.Shape, frozen=True):
        spec: Spec = Spec()
        status: core.Shape = core.Shape()

    class Shelf(sdk.Resource, api="example.com/v1", plural="shelves"): ...

    config_map = core.Kind("", "ConfigMap", "configmaps", "v1", namespaced=True)

    def reconcile(ctx, obj):
        children = core.Children(ctx, obj)
        for name in obj.read(Shape).spec.names:
            children.own(core.Key(config_map, name, namespace=obj.key.namespace), {"data": {"a": "b"}})
        verdict = core.Verdict(sdk.Health.READY, "Stocked", "")
        return core.Decision(verdict, children=children.changes(complete=True))

    controller = core.Controller(
        name="shelf",
        kind=core.Kind("example.com", "Shelf", "shelves", "v1", namespaced=True, shape=Shape),
        watches=(core.Selection(config_map),),
        owns=(config_map,),
        settings=core.SettingsGroup,
        reconcile=reconcile,
        stored_verdict=lambda *_: None,
        failed_status=lambda *_: None,
    )
    with Cluster(controller) as cluster:
        cluster.apply(Shelf, "s", spec={"names": ["a", "b"]})
        cluster.apply(Shelf, "s", spec={"names": ["b", "c"]})
        assert [each.name for each in cluster.list(sdk.ConfigMap)] == ["b", "c"]
