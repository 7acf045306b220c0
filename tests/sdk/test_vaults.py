"""What people see of an operator that makes Secrets from what it reads in a vault."""

from typing import Literal

import pytest

from swcctl import sdk
from swcctl.testing import Cluster
from tests.sdk.accounts import account_for
from tests.support.bodies import save
from tests.support.clusters import obj
from tests.support.waiting import until

API = "vaults.swcctl.test/v1"


class LoginSpec(sdk.Fields):
    secret_scope: Literal["login", "fields"] = "login"
    keys: tuple[str, ...] = ("password",)
    homes: tuple[str, ...] = ()
    data: dict[str, str] | None = None
    item: str = "db"


class Login(sdk.Resource, api=API):
    spec: LoginSpec


class Item(sdk.Probe):
    id: str

    async def read(self, ctx):
        if self.id == "down":
            raise ConnectionError("the vault is down")
        return "from-the-vault"


@sdk.controller(Login, owns=[sdk.Secret], external=[Item], across_namespaces=True)
def reconcile(ctx, login):
    values = dict.fromkeys(login.spec.keys, ctx.observe(Item(id=login.spec.item))) | (login.spec.data or {})
    for home in login.spec.homes or [login.namespace]:
        ctx.own(sdk.Secret, login.name, metadata={"namespace": home}, stringData=values)
    return sdk.ready()


@pytest.fixture(scope="module")
def account(plane):
    return account_for(plane, __file__)


@pytest.fixture
def swcctl(on_a_cluster, account, cli):
    flags = ["--load", __file__, "--kubeconfig", account]
    return lambda *words: cli(*words, *flags, "-n", on_a_cluster.namespace)


@pytest.fixture
def settled(on_a_cluster, swcctl):
    def settle(**spec):
        on_a_cluster.put(Login, "db", spec=spec)
        until(lambda: "1 ready" in swcctl("reconcile-once").out)

    return settle


@pytest.mark.parametrize("value", [4711, b"raw"])
def test_string_data_takes_only_text(value):
    @sdk.controller(Login, owns=[sdk.Secret])
    def careless(ctx, login):
        ctx.own(sdk.Secret, "db", stringData={"pin": value})

    with pytest.raises(TypeError, match=r"stringData\.pin of secret/db must be text"):
        Cluster(careless).apply(Login, "db")


def test_an_outage_is_one_cause_and_no_fault_of_the_specs(on_a_cluster, swcctl):
    for name in ("one", "two"):
        on_a_cluster.put(Login, name, spec={"item": "down"})
    until(lambda: "2 blocked" in swcctl("reconcile-once").out)
    (cause,) = swcctl("triage", "logins", "-o", "json").json["causes"]
    assert "outside the cluster" in cause["next"][0]


def test_a_graph_has_the_children_that_lie_beyond_a_probe(settled, swcctl):
    settled()
    assert "secret/db" in swcctl("graph", "login/db").out


def test_a_dry_run_shows_the_keys_that_come_and_go(on_a_cluster, settled, swcctl):
    settled(keys=["old", "same"])
    on_a_cluster.patch(Login, "db", spec={"keys": ["new", "same"]})
    lines = swcctl("reconcile-once", "--dry-run", "-o", "diff").out.splitlines()
    shown = [each.strip() for each in lines if " data." in each]
    assert shown == ['+ data.new: "<redacted>"', '- data.old: "<redacted>"']


def test_a_recording_replays_as_it_was_without_the_values_in_the_spec(settled, swcctl, cli, tmp_path):
    settled(secretScope="fields", data={"inline": "hunter2"})
    recording = tmp_path / "recording.yaml"
    swcctl("explain", "login/db", "--record", recording)
    replayed = cli("explain", "login/db", "--load", __file__, "-f", recording, "-o", "json").json
    assert (replayed["reason"], replayed["children"]) == ("Ready", [])
    assert "hunter2" not in recording.read_text()


def test_children_are_listed_once_and_told_apart(on_a_cluster, settled, swcctl):
    settled(homes=["default", on_a_cluster.namespace, "kube-public"])
    reads = swcctl("explain", "login/db").out
    assert "secrets: default/db, kube-public/db  (owns)" in reads


def test_that_there_are_no_children_is_said_once(cli, tmp_path):
    file = save(tmp_path / "a.yaml", obj(API, "Login", "db", {}))
    assert cli("explain", "login/db", "--load", __file__, "-f", file).out.count("secrets  (owns)") == 1
