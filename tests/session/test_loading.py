import inspect
import json
import shlex
import sys
import typing
from pathlib import Path

import pytest
import yaml

from swcctl.cli.completion import offers
from swcctl.session import loading
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags
from swcctl.session.session import open_session
from tests.support.bodies import condition, relay_status, save
from tests.support.kcp import ADMIN
from tests.support.kube_admin import kind_of_crd
from tests.support.waiting import until

SOURCE = """\
from __future__ import annotations
from swcctl import sdk

class Spec(sdk.Fields):
    size: int

class Gadget(sdk.Resource, api="example.com/v1"):
    spec: Spec

@sdk.controller(Gadget, owns=[sdk.ConfigMap])
def reconcile(ctx: sdk.Context, gadget: Gadget) -> sdk.Result:
    ctx.own(sdk.ConfigMap, gadget.name, data={"fit": str(12 // gadget.spec.size)})
    return sdk.ready()
"""


def source(kind="Gadget"):
    return SOURCE.replace("Gadget", kind).replace("gadget", kind.lower())


def custom(kind="Gadget", name="a", **spec):
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": {"size": 3} | spec}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    write("gadget.py", source())
    save(tmp_path / "m.yaml", custom(), custom("Gizmo"), relay_status())
    yield
    for name, module in sys.modules.copy().items():
        if str(tmp_path) in str(getattr(module, "__file__", "")):
            del sys.modules[name]


@pytest.fixture
def ran(cli):
    """The kinds that were reconciled."""

    def run(*flags):
        result = cli("get", "-f", "m.yaml", "--offline", "-o", "name", *flags)
        assert result.code == 0, result.err
        return sorted(line.split("/")[0].split(".")[0] for line in result.out.split())

    return run


@pytest.fixture
def install(tmp_path):
    def add(package, **entries):
        info = f"site/{package}-1.dist-info"
        write(f"{info}/METADATA", f"Name: {package}\nVersion: 1\n")
        lines = "".join(f"{name} = {value}\n" for name, value in entries.items())
        write(f"{info}/entry_points.txt", f"[swcctl.controllers]\n{lines}")
        sys.path.append(str(tmp_path / "site"))

    return add


def test_only_what_is_loaded_runs_unless_others_are_named(ran):
    write("shop/gizmo.py", source("Gizmo"))
    both = ("--load", "gadget.py", "--load", "shop.gizmo")
    assert ran() == ["relaystatus"]
    assert ran(*both) == ["gadget", "gizmo"]
    assert ran(*both, "--controller", "gizmo") == ["gizmo"]
    assert ran(*both, "--controller", "relaystatus") == ["gadget", "gizmo", "relaystatus"]
    assert ran(*both, "--controller", "gizmo,relaystatus") == ["gizmo", "relaystatus"]


def test_the_setting_starts_at_its_file_and_the_variable_beats_it(ran, monkeypatch):
    write("etc/gizmo.py", source("Gizmo"))
    write("etc/s.toml", 'load = ["gizmo.py"]')
    assert ran("--config", "etc/s.toml") == ["gizmo"]
    monkeypatch.setenv("SWCCTL_LOAD", "gadget.py")
    assert ran("--config", "etc/s.toml") == ["gadget"]


def test_a_file_is_imported_once_however_it_is_reached(cli, tmp_path):
    write("gadget.py", source() + "print('imported')\n")
    write("sibling.py", "from gadget import reconcile")
    names = ["gadget.py", tmp_path / "gadget.py", "sibling.py", "gadget"]
    result = cli("manifests", "crds", *(word for name in names for word in ("--load", name)))
    assert result.err == "imported\n"
    assert [crd["metadata"]["name"] for crd in yaml.safe_load_all(result.out)] == ["gadgets.example.com"]
    assert "real CRDs" not in result.out


def test_a_file_that_a_sibling_has_imported_is_not_imported_again():
    write("sibling.py", "from gadget import reconcile")
    assert loading.load("sibling.py") == loading.load("gadget.py")


@pytest.mark.parametrize("importing", ["import helpers", "from . import helpers"])
def test_namesakes_in_two_folders_stay_apart_and_hide_nothing(importing):
    for kind in ("One", "Two"):
        write(f"{kind}/helpers.py", source(kind))
        write(f"{kind}/json.py", f"{importing}\ncontroller = helpers.reconcile\n")
    assert [loading.load(f"{kind}/json.py")[0].name for kind in ("One", "Two")] == ["one", "two"]
    assert sys.modules["json"] is json


def test_a_loaded_files_classes_can_be_inspected():
    loading.load("gadget.py")
    module = sys.modules["gadget"]
    assert typing.get_type_hints(module.Gadget)["spec"] is module.Spec
    assert inspect.getsource(module.Spec).startswith("class Spec")


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("\ndef (:\n", "SyntaxError: invalid syntax"),
        ("\nimport no_such_module\n", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("import sys\nsys.exit(0)\n", "SystemExit: 0"),
        ("\nraise ValueError('\\x1b[2J')\n", "ValueError: \\x1b[2J"),
    ],
)
@pytest.mark.parametrize("name", ["broken.py", "broken"])
def test_what_will_not_import_shows_the_users_traceback_alone(cli, tmp_path, name, text, last):
    write("broken.py", text)
    result = cli("manifests", "crds", "--load", name)
    first, *lines = result.err.splitlines()
    assert (result.code, result.out, first, lines[-1]) == (2, "", f"error: cannot import {name}", last)
    (frame,) = [line for line in lines if line.startswith("  File ")]
    assert frame.startswith(f'  File "{tmp_path}/broken.py", line 2')


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("absent.py", None, "cannot load absent.py: No such file"),
        ("absent.module", None, "no such module"),
        ("./", None, "Is a directory"),
        ("m.yaml", None, "no such module"),
        ("./m.yaml", None, "must end in .py"),
        ("", None, "name a FILE.py or a package.module"),
        ("b.py", "", "b.py has no controller"),
        ("b.py", source(), "two controllers reconcile gadgets.example.com"),
        ("b.py", source().replace("example.com", "example.org"), "called gadget: one in gadget.py"),
        ("b.py", source("RelayStatus"), "called relaystatus: one in b.py, and one in swcctl itself"),
    ],
)
def test_what_cannot_be_loaded_is_a_usage_error(cli, name, text, words):
    if text is not None:
        write(name, text)
    result = cli("get", "-f", "m.yaml", "--load", "gadget.py", "--load", name)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert words in result.err


def test_an_entry_point_is_imported_only_when_it_is_named(cli, ran, install):
    write("site/gizmos.py", source("Gizmo"))
    write("site/bomb.py", "1 / 0")
    install("things", gizmo="gizmos:reconcile", suite="gizmos", bomb="bomb", odd="gizmos:Spec.__name__")
    assert ran() == ["relaystatus"]
    assert ran("--controller", "gizmo") == ran("--controller", "suite") == ["gizmo"]
    assert ran("--load", "gadget.py", "--controller", "gizmo") == ["gadget", "gizmo"]
    assert "workspacestatus, bomb, gizmo, odd, suite" in cli("get", "--controller", "zzz").err
    assert "ZeroDivisionError" in cli("get", "--controller", "bomb").err
    assert "is a str, not a controller" in cli("get", "--controller", "odd").err
    install("rival", gizmo="rival")
    assert "gizmos:reconcile and rival are both called gizmo" in cli("get", "--controller", "gizmo").err


def test_neither_completion_nor_a_recording_imports_anything(cli, install, monkeypatch):
    write("site/trap.py", "open('sprung', 'w').close()")
    install("trap", trap="trap")
    assert cli("explain", "relaystatus/foo", "-f", "m.yaml", "--offline", "--record", "r.yaml").code == 0
    documents = list(yaml.safe_load_all(Path("r.yaml").read_text()))
    (recording,) = [each for each in documents if each["kind"] == "Recording"]
    recording["spec"]["settings"] = {"load": ["site/trap.py"]}
    write("r.yaml", yaml.safe_dump_all(documents))
    assert cli("explain", "relaystatus/foo", "-f", "r.yaml").code == 0
    monkeypatch.setenv("SWCCTL_LOAD", "site/trap.py")
    typed = ["-f", "m.yaml", "--load", "site/trap.py", "--controller", "trap"]
    assert offers("objects", "explain", typed, "gadget/") == ["gadget/a"]
    assert not Path("sprung").exists()


async def test_a_pasted_command_chooses_the_same_controllers():
    async with open_session(Flags(filename=["m.yaml"], load=["gadget.py"], controller=["gadget"])) as session:
        pasted = CommandLines(session).swcctl("doctor")
        assert pasted == "swcctl doctor -f m.yaml --load gadget.py --controller gadget"
        assert session.installing.startswith("swcctl manifests crds --load gadget.py --controller gadget |")


def test_loaded_controllers_never_fall_back_on_the_sample_world(cli):
    assert "no cluster is configured" in cli("get", "--load", "gadget.py").err


def test_a_slip_in_a_loaded_kind_is_noticed(cli, tmp_path):
    save(tmp_path / "m.yaml", custom(szie=1), custom("Gadgett"))
    warnings = cli("get", "-f", "m.yaml", "--load", "gadget.py").err
    assert "spec.szie is not a known field; did you mean size?" in warnings
    assert "did you mean example.com/v1 Gadget?" in warnings


def test_a_function_that_raises_shows_its_traceback_once(cli, tmp_path):
    write("gadget.py", "\n" * 100 + source())
    save(tmp_path / "m.yaml", custom(name="a", size=0), custom(name="b", size=0), custom(name="c"))
    result = cli("reconcile-once", "-f", "m.yaml", "--load", "gadget.py")
    assert [line.strip() for line in result.err.splitlines() if "File " in line] == [
        f'File "{tmp_path}/gadget.py", line 112, in reconcile'
    ]
    assert (result.code, "2 failed" in result.out, "1 ready" in result.out) == (1, True, True)


EVERY_TYPE = """\
    ratio: float = 0.5
    mode: Literal["a", "b"] | None = None
    tone: Tone = Tone.LOW
    ports: list[Port] = []
    named: dict[str, Port] = {}
    at: datetime | None = None
    surge: int | str = 1
    extra: dict[str, Any] = {}
    suspend: bool = False
"""
TYPES = """\
import enum
from datetime import datetime
from typing import Annotated, Any, Literal

class Tone(enum.Enum):
    LOW = "low"

class Port(sdk.Fields):
    number: Annotated[int, sdk.limits(minimum=1)]

"""


def test_fields_of_every_type_are_checked(cli, tmp_path):
    typed = source().replace("size: int\n", f"size: int\n{EVERY_TYPE}")
    write("gadget.py", typed.replace("class Spec", f"{TYPES}class Spec"))
    good = {"ratio": 1, "mode": "b", "tone": "low", "ports": [{"number": 1}], "named": {"a": {"number": 1}}}
    good |= {"at": "2030-01-01T00:00:00Z", "surge": "5%", "extra": {"any": [{"thing": None}]}}
    bad = {"ratio": "1", "mode": 1, "tone": [], "ports": [{"numbr": 1}], "named": {"a": {"number": "1"}}}
    bad |= {"at": 5, "surge": True, "extra": []}
    save(tmp_path / "m.yaml", custom(name="good", **good), custom(name="bad", **bad))
    result = cli("get", "-f", "m.yaml", "--load", "gadget.py")
    assert sorted(line.split("gadget/")[1] for line in result.err.splitlines()) == [
        "bad: spec.at must be text; quote it",
        "bad: spec.extra must be a mapping",
        "bad: spec.mode must be text; quote it",
        "bad: spec.named.a.number must be a whole number",
        "bad: spec.ports[0].numbr is not a known field; did you mean number?",
        "bad: spec.ratio must be a number",
        "bad: spec.surge must be a whole number or text; quote it",
        "bad: spec.tone must be text; quote it",
    ]


def test_a_type_that_cannot_be_a_schema_is_shown_at_its_line(cli):
    write("gadget.py", source().replace("size: int", "size: complex"))
    result = cli("manifests", "crds", "--load", "gadget.py")
    assert result.code == 2
    assert result.err.splitlines()[1].startswith("Traceback")
    assert "gadget.py:5: Spec.size" in result.err.splitlines()[-1]


def test_doctors_remedies_lead_to_a_cluster_that_can_be_steered(cli, cluster, start):
    write("gadget.py", source("Doohickey"))
    on = ["--kubeconfig", cluster.kubeconfig, "--load", "gadget.py"]
    as_alice = ["--kubeconfig", cluster.kubeconfig_for("alice"), *on[2:], "--leader-elect"]
    found = {each["name"]: each for each in cli("doctor", *as_alice, "-o", "json").json["checks"]}
    assert "configmaps" in found["doohickey: permissions"]["detail"]
    assert "rbac -n default --load gadget.py --lease-name" in found["doohickey: permissions"]["remedy"]
    assert found["Lease default/swcctl-doohickey.example.com"]["state"] == "failed"
    printing = shlex.split(found["doohickey: kinds"]["remedy"].partition("|")[0])[1:]
    (crd,) = yaml.safe_load_all(cli(*printing).out)
    cluster.install_crds([crd])
    try:
        cluster.apply(custom("Doohickey", "steered"))
        start("run", *as_alice).logs("not campaigning for the Lease")
        start("run", *on, "--leader-elect").logs("became the leader")
        assert cli("reconcile", "doohickey/steered", *on).code == 0
        assert "is paused" in cli("suspend", "doohickey/steered", *on).out
        assert "suspended" in cli("get", *on).out
    finally:
        cluster.remove_crd(kind_of_crd(crd))


def test_on_kcp_a_crd_in_a_workspace_is_enough(cli, kcp, start):
    on = ["--kubeconfig", kcp.kubeconfig(ADMIN), "--load", "gadget.py", "--leader-elect"]
    (crd,) = yaml.safe_load_all(cli("manifests", "crds", "--load", "gadget.py").out)
    assert "apply `manifests crds`" in cli("manifests", "kcp", "--load", "gadget.py").err
    kcp.make("root:gadgets", bound=False)
    try:
        workspace = kcp.at("root:gadgets")
        workspace.install_crds([crd])
        workspace.apply(custom())
        checked = cli("doctor", *on)
        assert (checked.code, "gadget: permissions" in checked.out) == (0, True), checked.out
        start("run", *on).logs("swcctl-gadget.example.com")
        until(lambda: condition(workspace.get(kind_of_crd(crd), "a").get("status")).get("status") == "True")
    finally:
        kcp.unmake("root:gadgets")
