import inspect
import json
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
from tests.support.bodies import relay_status, save

SOURCE = """\
from __future__ import annotations
from swcctl.model.kinds import Kind
from swcctl.model.objects import Shape
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime.controller import Controller, Decision
from swcctl.runtime.options import SettingsGroup

class Spec(Shape, frozen=True):
    size: int = 1

class Gadget(Shape, frozen=True):
    spec: Spec = Spec()
    status: Spec = Spec()

def decide(ctx, gadget):
    return Decision(Verdict(Health.READY, "Ready", f"{12 // gadget.read(Gadget).spec.size} fit"), {})

reconcile = Controller(name="gadget", kind=Kind("example.com", "Gadget", "gadgets", "v1", True, shape=Gadget),
    watches=(), settings=SettingsGroup, reconcile=decide,
    stored_verdict=lambda *_: None, failed_status=lambda *_: None)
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
