"""Commands, flags and console scripts."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from tests.promises.kit import CONTROLLERS, OFFLINE, RELEASED, still_holds

COMMANDS = json.loads((RELEASED / "flags.json").read_text())
OBJECT = {"explain", "wait", "reconcile", "suspend", "resume"}


def flags_with(trait, but=()):
    return [
        pytest.param(command, names.split()[-1], flag[trait], id=f"{command} {names.split()[-1]}")
        for command, flags in COMMANDS.items()
        for names, flag in flags.items()
        if trait in flag and command not in but and names not in but
    ]


def arguments(command):
    return ["exposure/web"] if command in OBJECT else ["kcp"] if command == "manifests" else []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_is_accepted_and_takes_a_value_or_none(cli, command):
    spellings = {name: flag for names, flag in COMMANDS[command].items() for name in names.split()}
    valued = [name for name, flag in spellings.items() if flag["takes_value"]]
    # A switch would refuse an attached value, and any other flag would refuse to come last.
    attached = [f"{name}=1" if name.startswith("--") else f"{name}1" for name in valued]
    for words in (attached, *([name] for name in spellings if name not in valued)):
        result = cli(command, "--help", *words)
        assert result.code == 0, result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_gives_the_same_spellings_defaults_and_variables(cli, command):
    entries = [" ".join(each.split()) for each in re.split(r"\n  (?=-)", cli(command, "--help").out)]
    for names, flag in COMMANDS[command].items():
        if not flag.get("hidden"):
            (entry,) = (each for each in entries if each.startswith(", ".join(names.split()) + " "))
            assert flag.get("variable", "") in entry
            if "default" in flag:
                said = rf"default: ?{re.escape(flag['default'])}(\]|;|\.( |$))"
                assert re.search(said, entry.replace("- ", "-"), re.IGNORECASE), entry


@pytest.mark.parametrize(("command", "flag", "choices"), flags_with("choices"))
def test_each_choice_gets_as_far_as_reading_the_settings(cli, command, flag, choices):
    for choice in choices:
        result = cli(command, *arguments(command), flag, choice, "--config", "absent.toml")
        assert "absent.toml" in result.out + result.err


@pytest.mark.parametrize(("command", "flag", "variable"), flags_with("variable", but={"tui"}))
def test_a_flag_has_its_variable(cli, monkeypatch, command, flag, variable):
    monkeypatch.setenv(variable, "absent-value")
    result = cli(command, *arguments(command))
    assert result.code == 2
    assert "absent-value" in result.err


@pytest.mark.parametrize(
    ("command", "flag", "_"),
    flags_with("repeats", but={"tui", "run", "reconcile", "suspend", "resume", "--relay-allow"}),
)
def test_a_repeated_flag_keeps_its_first_value(cli, command, flag, _):
    """For the commands that work on files and exit."""
    good = {"--controller": "exposurelocal", "--workspace": "root"}.get(flag, "world.yaml")
    words = ["rbac"] if command == "manifests" else [*arguments(command), *OFFLINE]
    result = cli(command, *words, flag, "bad!", flag, good)
    assert (result.code, "bad!" in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    "words",
    [
        *(f"manifests {what}" for what in ("crds", "rbac", "kcp")),
        *(f"completion {shell}" for shell in ("bash", "zsh", "fish")),
        *(f"get -f world.yaml --offline --relay-source {source}" for source in ("stream", "health", "none")),
        *(f"get -f world.yaml --offline --controller {name}" for name in CONTROLLERS),
        "reconcile-once -f world.yaml --offline exposure/web --fail-on progressing,suspended,unknown",
        "--version",
        "-h",
    ],
)
def test_other_fixed_words_are_accepted(cli, words):
    result = cli(*words.split())
    assert (result.code, bool(result.out)) == (0, True), result.err


def test_flags_select_the_same_objects(cli, folder):
    for name in ("one", "two"):
        (folder / f"{name}.yaml").write_text(
            f"{{apiVersion: socialweb.computer/v1alpha1, kind: RelayStatus, metadata: {{name: {name}}}}}"
        )

    def selected(words):
        items = cli("reconcile-once", *OFFLINE, *words.split(), "-o", "json").json["items"]
        return f"{words}: {' '.join(sorted(item['metadata']['name'] for item in items))}"

    selections = [
        "-f one.yaml --filename two.yaml",
        "-f root:team=one.yaml --workspace root:team --workspace root:blog",
        "--overlay one.yaml --overlay two.yaml",
        "--controller relaystatus --controller childapplication",
        "--workspace root",
        "--workspace root:*",
        "-l team=shop",
        "-n elsewhere",
        "-A",
        "exposure/web relaystatus/typo",
    ]
    still_holds("selections", map(selected, selections))


@pytest.mark.parametrize("hosts", [("127.0.0.1", "example.com"), ("example.com", "127.0.0.1")])
def test_relay_allow_repeats(cli, hosts):
    flags = ["--relay-source=health", *(f"--relay-allow={host}" for host in hosts)]
    assert cli("explain", "relaystatus/main", "-f", "world.yaml", *flags, "-ojson").json["health"] == "ready"


@pytest.mark.parametrize(
    ("script", "word", "answer"),
    [
        ("swcctl", "--help", "reconcile-once"),
        ("kubectl-swc", "--help", "kubectl swc"),
        ("kubectl_complete-swc", "expl", "explain\n:4\n"),
    ],
)
@pytest.mark.slow
def test_console_scripts(pytestconfig, folder, script, word, answer):
    target = tomllib.loads(pytestconfig.inipath.read_text())["project"]["scripts"][script]
    (folder / script).write_text(f"import pkgutil, sys\nsys.exit(pkgutil.resolve_name({target!r})())")
    assert answer in subprocess.check_output([sys.executable, script, word], text=True)
