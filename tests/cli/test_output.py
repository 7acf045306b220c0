"""Output that has nowhere to go, and files that are saved whole or not at all."""

import json
import os
import resource
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.bodies import relay_status, save
from tests.support.command import argv

pytestmark = pytest.mark.slow

FILES = "-f a.yaml --offline"
ENDINGS = {"pipe": 141, ">/dev/full": 2, ">&-": 2}


@pytest.fixture(autouse=True)
def blocked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    save(tmp_path / "a.yaml", relay_status(ref="gone"))


def redirected(command, ending):
    """The exit code and stderr. Without a redirection, stdout is a pipe that nobody reads."""
    reading, writing = os.pipe()
    os.close(reading)
    shell = ["sh", "-c", f'exec "$@" {ending.removeprefix("pipe")}', "sh", *argv(*command.split())]
    with os.fdopen(writing) as pipe:
        done = subprocess.run(shell, stdout=pipe, stderr=subprocess.PIPE, text=True, timeout=120)
    return done.returncode, done.stderr


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_report_is_written_though_the_output_is_lost(tmp_path, ending):
    code, err = redirected(f"reconcile-once {FILES} --junit j.xml", ending)
    assert (code, len(err.splitlines())) == (ENDINGS[ending], int(ending != "pipe")), err
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("--help", "pipe"),
        ("--version", ">&-"),
        ("completion bash", ">/dev/full"),
        ("manifests crds", "pipe"),
        (f"explain relaystatus/foo {FILES}", "pipe"),
        (f"graph {FILES} -o dot", ">/dev/full"),
        (f"get {FILES} -o json", ">&-"),
        (f"get {FILES} --watch", "pipe"),
        (f"reconcile-once {FILES} -o github", "pipe"),
    ],
)
def test_no_command_takes_lost_output_for_ill_health(command, ending):
    code, err = redirected(command, ending)
    assert (code, "Traceback" in err, "Exception" in err) == (ENDINGS[ending], False, False), err


@pytest.mark.parametrize("ending", ["2>&1", "2>/dev/full", "2>&- <&-"])
def test_an_error_keeps_its_exit_code_when_it_cannot_be_told(ending):
    assert redirected("get -f absent.yaml", ending) == (2, "")


@pytest.mark.parametrize("command", ["reconcile-once", "get", "graph", "explain relaystatus/foo"])
def test_json_is_valid_in_any_locale(tmp_path, command):
    save(tmp_path / "é.yaml", relay_status(ref="café🙂"))
    done = subprocess.run(
        argv(*command.split(), "-f", "é.yaml", "--offline", "-o", "json"),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"},
    )
    assert done.stdout, done.stderr
    assert "café🙂".encode() in json.dumps(json.loads(done.stdout), ensure_ascii=False).encode()


@pytest.mark.parametrize("command", ["reconcile-once --junit", "explain relaystatus/foo --record"])
def test_a_write_that_fails_leaves_what_was_there(cli, tmp_path, command):
    words = [*command.split(), "saved", *FILES.split()]

    def on_a_full_disk():
        done = subprocess.run(
            argv(*words),
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
        assert (done.returncode, "cannot write saved" in done.stderr) == (2, True), done.stderr
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    assert list(on_a_full_disk()) == ["a.yaml"]
    cli(*words)
    whole = (tmp_path / "saved").read_bytes()
    assert on_a_full_disk()["saved"] == whole


def test_a_saved_file_keeps_its_link_and_its_mode(cli, tmp_path):
    (tmp_path / "real.xml").touch(0o600)
    (tmp_path / "j.xml").symlink_to("real.xml")
    cli("reconcile-once", *FILES.split(), "--junit", "j.xml")
    real = (tmp_path / "real.xml").stat()
    assert ((tmp_path / "j.xml").is_symlink(), real.st_mode & 0o777, real.st_size > 0) == (True, 0o600, True)
