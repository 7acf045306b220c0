"""`reconcile-once` as a gate."""

import asyncio
import os
import pty
import random
import re
import socket
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.demo.sample import FOLDER
from tests.support.bodies import manifest, relay, relay_status, save
from tests.support.command import argv

BODIES = [relay(), relay_status("fine"), relay_status("typo", "mian"), manifest(GRANT, "bad", {})]


@pytest.fixture
def gate(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    return lambda *flags, bodies=BODIES: cli(
        "reconcile-once", "-f", save(tmp_path / "a,b.yaml", *bodies), "--offline", *flags
    )


def line_of(name, tmp_path):
    text = (tmp_path / "a,b.yaml").read_text()
    return text[: text.rindex("apiVersion", 0, text.index(f"  name: {name}\n"))].count("\n") + 1


def test_the_summary_leads_with_what_is_wrong_and_why(gate):
    lines = gate().out.splitlines()
    assert lines[0].startswith("✗ failed  guestidentitygrant/bad  InvalidGrant")
    assert any("Did you mean relay/main?" in line for line in lines)
    assert lines[-1] == "3 objects: 1 failed, 1 blocked, 1 unknown; 3 changed; 1 not observed from here"


def test_annotations_are_at_the_manifests_file_and_line(gate, tmp_path):
    result = gate("-o", "github", "--fail-on", "blocked")
    heads = [line.split(",title=")[0] for line in result.out.splitlines()[:-1]]
    assert heads == [
        f"::{level} file=a%2Cb.yaml,line={line_of(name, tmp_path)}"
        for level, name in (("warning", "bad"), ("error", "typo"))
    ]
    assert result.code == 1


def test_a_broken_file_is_annotated_too(cli, gate, tmp_path):
    (tmp_path / "bad.yaml").write_text("kind: Relay\n  name: [\n")
    result = cli("reconcile-once", "-f", "bad.yaml", "-o", "github")
    assert (result.code, result.out.startswith("::error file=bad.yaml,line=2,")) == (2, True)


@pytest.mark.parametrize(
    ("fail_on", "failed"), [("failed,blocked", {"bad", "typo"}), ("unknown", {"fine"}), ("never", set())]
)
def test_junit_fails_as_fail_on_says(gate, tmp_path, fail_on, failed):
    hostile = relay_status("x", "<\x00\x1b\ufffe&")
    result = gate("--junit", "report.xml", "--fail-on", fail_on, "-o", "json", bodies=[*BODIES, hostile])
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    failing = {case.get("name").partition("/")[2] for case in suite if case.find("failure") is not None}
    assert (failing - {"x"}, result.code) == (failed, int(bool(failed)))
    assert (suite.get("tests"), suite.get("failures"), len(result.json["items"])) == (
        "4",
        str(len(failing)),
        4,
    )


@pytest.mark.parametrize("form", ["table", "diff", "github"])
def test_the_order_of_the_output_is_not_that_of_the_input(gate, form):
    def names(seed):
        bodies = [relay_status(f"r{n}", f"gone{n}") for n in random.Random(seed).sample(range(20), 20)]
        return re.findall(r"relaystatus/r\d+", gate("-o", form, bodies=bodies).out)

    assert names(1) == names(2) != []


@pytest.mark.slow
async def test_a_long_run_shows_progress_and_a_time_out_names_what_is_left(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        file = save(tmp_path / "a.yaml", relay_status("slow", url), relay_status("quick", ""))
        ours, theirs = pty.openpty()
        command = argv(
            "reconcile-once", "-f", file, "--timeout", "2500ms", "--junit", tmp_path / "report.xml"
        )
        process = await asyncio.create_subprocess_exec(
            *command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}
        )
        os.close(theirs)
        drawn = await asyncio.to_thread(read_all, ours)
        assert await process.wait() == 3, drawn
    assert "reconciling" in drawn and "1/2" in drawn
    assert "not settled after 2500ms: relaystatus/slow" in drawn
    assert ElementTree.parse(tmp_path / "report.xml").getroot().get("errors") == "1"


def read_all(terminal):
    drawn = b""
    with suppress(OSError), os.fdopen(terminal, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            drawn += chunk
    return drawn.decode()


def test_the_summary_says_when_the_check_for_a_handler_was_skipped(cli):
    assert cli("reconcile-once", "-f", FOLDER, "--offline").out.endswith(
        "; 2 ready with no check of its handlers\n"
    )
