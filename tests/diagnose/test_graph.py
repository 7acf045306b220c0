import pytest

from swcctl.demo.sample import FOLDER
from tests.support import apps
from tests.support.bodies import relay, relay_status, save, thing


@pytest.fixture
def graph(cli, tmp_path):
    return lambda args, *bodies: cli(
        "graph", *args.split(), "-f", save(tmp_path / "a.yaml", *bodies), "--offline"
    )


def edges(result):
    names = {node["id"]: node["name"] for node in result.json["nodes"]}
    return sorted(f"{names[edge['from']]}>{names[edge['to']]}" for edge in result.json["edges"])


DIAMOND = [
    thing("a", left="b", right="c"),
    thing("b", next="d"),
    thing("c", next="d"),
    thing("d", next="gone"),
]


def test_a_shared_node_is_unfolded_once(graph):
    assert graph("thing/a", *DIAMOND).out.splitlines() == [
        "thing/a  ◐ progressing Pending",
        "├─ thing/b  ◐ progressing Pending  ◀ leads to the cause  (spec.leftRef)",
        "│  └─ thing/d  ◐ progressing Pending  ◀ leads to the cause  (spec.nextRef)",
        "│     └─ thing/gone  ∅ absent  ◀ at fault  (spec.nextRef)",
        "└─ thing/c  ◐ progressing Pending  ◀ leads to the cause  (spec.rightRef)",
        "   └─ thing/d  shown above  ◀ leads to the cause  (spec.nextRef)",
    ]
    assert graph("thing/a -o json", *DIAMOND).json["cycles"] == []


@pytest.mark.parametrize(
    ("form", "words"),
    [("tree", "cycle: thing/b → thing/c → thing/b"), ("dot", "spec.nextRef (cycle)"), ("mermaid", "cycle")],
)
def test_a_cycle_is_named_in_every_form(graph, form, words):
    bodies = [thing("a", next="b"), thing("b", next="c"), thing("c", next="b")]
    assert graph(f"thing/a -o {form}", *bodies).out.count(words) == 1


@pytest.mark.slow
def test_a_chain_longer_than_the_stack(graph):
    assert (
        len(edges(graph("thing/0 -o json", *(thing(str(n), next=str(n + 1)) for n in range(1500))))) == 1500
    )


def test_reverse_finds_dependents_in_other_workspaces_and_no_bystander(graph):
    far = relay_status("far", {"name": "main", "workspace": "root"}, workspace="root:team")
    result = graph("relay/main --reverse -o json", relay(), relay_status(), far, relay_status("other", "x"))
    assert edges(result) == ["far>main", "foo>main"]
    assert edges(graph("thing/d --reverse -o json", *DIAMOND)) == ["a>b", "a>c", "b>d", "c>d"]


def test_reverse_on_a_cluster_finds_a_list_that_holds_the_object(cli, cluster):
    cluster.apply(apps.child(), apps.network(), apps.child_workspace(), apps.component())
    on = ["--workspace", "root:shop:app", "--kubeconfig", cluster.kubeconfig]
    assert edges(cli("graph", "pds/a", "--reverse", *on, "-o", "json")) == ["shop>a"]


def test_rivals_are_no_cycle(cli):
    whole = cli("graph", "-f", FOLDER, "--offline", "-o", "json")
    assert (whole.json["cycles"], "web-next>web" in edges(whole)) == ([], True)
