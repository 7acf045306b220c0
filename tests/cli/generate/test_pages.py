import shlex
import subprocess
from pathlib import Path

import pytest

from swcctl.cli.generate.files import generated
from swcctl.cli.generate.tree import commands
from swcctl.cli.tree import COMMANDS, load_command
from tests.support.command import with_commands
from tests.support.servers import installed, tool

ROOT = Path(__file__).parents[3]


def test_the_generated_files_are_up_to_date():
    pages = [ROOT / "docs" / name for name in ("commands.md", "codes.md")]
    committed = [*(ROOT / "man").iterdir(), *(ROOT / "completions").iterdir(), *pages]
    assert {str(path.relative_to(ROOT)): path.read_text() for path in committed} == generated(), (
        "run `make generate`"
    )


def test_the_reference_names_each_commands_flags_and_describes_none_twice():
    page = generated()["docs/commands.md"]
    for command in commands():
        section = page.split(f"\n## {command.name}\n")[1].partition("\n## ")[0]
        assert [each for each in command.options[:-1] if each.flags[-1] not in section] == []
        assert all(each.help.replace("*", "\\*") in page for each in (*command.options[:-1], *command.shared))
    rows = [line for line in page.splitlines() if line.startswith("| `-")]
    assert len(rows) == len(set(rows))


def test_the_man_pages_pass_mandocs_lint():
    linted = subprocess.run(
        [installed("mandoc"), "-T", "lint", *(ROOT / "man").iterdir()], capture_output=True, text=True
    )
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_examples_that_parse(cli, name):
    (examples,) = (command.examples for command in commands() if command.name == name)
    assert examples and all(example in cli(name, "--help").out for example in examples)
    for example in examples:
        _, command, *args = shlex.split(example.partition("|")[0].partition(">")[0])
        load_command(command).make_context(command, args)


def test_it_is_a_kubectl_plugin(monkeypatch):
    monkeypatch.setenv("PATH", with_commands())
    kubectl = [tool("kubectl"), "swc"]
    assert "Usage: kubectl swc get" in subprocess.check_output([*kubectl, "get", "--help"], text=True)
    assert "relay/mian" in subprocess.check_output([*kubectl, "explain", "relaystatus/typo"], text=True)
