"""Several contexts, ignored findings, Markdown and the watch."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml
from markdown_it import MarkdownIt

from swcctl.cli.commands import triage as command
from swcctl.diagnose.episodes import Episodes
from swcctl.diagnose.listing import Unread
from swcctl.diagnose.triage import Triage
from swcctl.model.times import format_time, utc_now
from swcctl.session.flags import Flags
from swcctl.session.judging import judged
from swcctl.session.session import open_session
from tests.support.bodies import save
from tests.support.clusters import CRASHING, RUNNING, UNREADY, deployment, names, ready, service, widget

TWO_BROKEN = [*deployment("web", CRASHING), *deployment("old", CRASHING), service("old")]


@pytest.fixture
def ignoring(cli, tmp_path):
    def triage(table, *more, bodies=TWO_BROKEN):
        (tmp_path / "a.toml").write_text(f"[[ignore]]\n{table}")
        return cli("triage", "-f", save(tmp_path / "a.yaml", *bodies), "--config", tmp_path / "a.toml", *more)

    return triage


def test_an_ignored_finding_is_counted_and_trips_no_gate(ignoring):
    table = 'kind = "deployments"\nname = "ol*"\nreason = "retired"'
    answer = ignoring(table, "-o", "json").json
    assert (names(answer["causes"]), answer["warnings"]) == (["Pod/web-1-0"], [])
    assert [(each["object"]["name"], each["ignoredFor"]) for each in answer["ignored"]] == [
        ("old-1-0", "retired")
    ]
    gate = ("--fail-on", "failed,blocked,progressing")
    assert ignoring(table, *gate).code == 1
    alone = ignoring(table, *gate, bodies=TWO_BROKEN[3:])
    assert (alone.code, "1 finding ignored" in alone.out) == (0, True)


@pytest.mark.parametrize(
    ("table", "left"),
    [
        ('code = "container/*"', 0),
        ('code = "container/*"\nuntil = 2999-01-01', 0),
        ('code = "container/*"\nuntil = "2020-01-01"', 2),
        ('code = "image/*"', 2),
        ('namespace = "far"', 2),
    ],
)
def test_which_findings_a_table_covers(ignoring, table, left):
    causes = ignoring(f'reason = "known"\n{table}', "-o", "json").json["causes"]
    assert sum(each["count"] for each in causes) == left


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('name = "a"', "reason"),
        ('reason = "a"', "silence everything"),
        ('reason = "a"\nnmae = "a"', "mean name"),
    ],
)
def test_a_bad_table_is_refused(ignoring, table, words):
    result = ignoring(table)
    assert (result.code, words in result.err, "a.toml:" in result.err) == (2, True, True)


@pytest.mark.parametrize("words", [["triage"], ["explain", "widget/w"]])
def test_in_markdown_others_text_stays_text(cli, tmp_path, words):
    hostile = "```\n# [a](https://example.com) ![b](c) <img src=x> @octocat `` ~~~ \x1b[31m"
    path = save(tmp_path / "a.yaml", widget(ready(False, "Error", hostile)))
    out = cli(*words, "-f", path, "-o", "markdown").out
    tokens = MarkdownIt().parse(out)
    prose = [each for token in tokens for each in token.children or () if each.type != "code_inline"]
    assert {each.type for each in prose} == {"text"} and not any("@" in each.content for each in prose)
    assert any("@octocat" in each.content for each in tokens if each.type == "fence") and "\x1b" not in out


def test_the_everyday_flags_come_first(cli):
    everyday = cli("triage", "--help").out.partition("\nOptions:")[2].partition("\n\n")[0]
    assert "--namespace" in everyday and "--context" in everyday and "--relay" not in everyday


@contextmanager
def watching(*words):
    quick = (
        "import swcctl.session.judging as j; j.SHORTEST_REST = 0.1; from swcctl.cli.main import main; main()"
    )
    argv = [sys.executable, "-c", quick, "triage", "--watch", "-o", "json", *map(str, words)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield lambda: json.loads(process.stdout.readline())
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stdout.read()) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [[], ["deployments", "widgets"]])
def test_a_crash_cycle_begins_once_and_ends_once(tmp_path, kinds):
    def put(container, marker):
        """The marker's finding shows that the watch has seen this state."""
        save(
            tmp_path / "a.yaml",
            *deployment("web", container),
            widget(ready(False, "Error"), "w") if marker else widget(ready()),
        )

    again = {"restartCount": 1, "lastState": CRASHING["lastState"]}
    running = {"state": {"running": {"startedAt": format_time(utc_now())}}}
    put(CRASHING, False)
    with watching(*kinds, "-f", tmp_path / "a.yaml") as line:
        assert line()["type"] == "began"
        for container, marker in (
            (UNREADY | again, True),
            (RUNNING | again | running, False),
            (CRASHING, True),
        ):
            put(container, marker)
            assert (turn := line())["object"]["name"] == "w" and turn["type"] == (
                "began" if marker else "ended"
            )
        put(RUNNING, True)
        assert ((turn := line())["type"], turn["code"]) == ("ended", "container/crash")


@pytest.mark.parametrize(("kind", "version", "turns"), [("Pod", "v1", []), ("Pump", "a.io/v1", ["ended"])])
async def test_only_a_kind_that_bears_on_a_finding_holds_back_its_end(tmp_path, kind, version, turns):
    episodes = Episodes()
    async with open_session(Flags(filename=[str(save(tmp_path / "a.yaml", *TWO_BROKEN[:3]))])) as session:
        assert len(list(episodes.turns(await judged(session), session.engine.cache.peek))) == 1
    later = Triage([], [Unread(kind, version, "error", "no answer")])
    assert [each.event for each in episodes.turns(later, {}.get)] == turns


async def test_what_one_triage_alone_sees_never_begins(tmp_path):
    episodes, sound = Episodes(), Triage([], [])
    async with open_session(Flags(filename=[str(save(tmp_path / "a.yaml", *TWO_BROKEN[:3]))])) as session:
        broken, peek = await judged(session), session.engine.cache.peek
    looks = (sound, broken, sound, broken, broken, broken, sound)
    turns = [[turn.event for turn in episodes.turns(each, peek)] for each in looks]
    assert turns == [[], [], [], [], ["began"], [], ["ended"]]


class TestOnSeveralContexts:
    @pytest.fixture
    def triage(self, cli, cluster, tmp_path, monkeypatch):
        """`one` and `two` are the same real server. `hung` takes a connection, and never answers."""
        monkeypatch.setattr(command, "_LONGEST_CONNECTING", 2)
        cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": "web", "namespace": "shop"},
                "spec": service("web")["spec"],
            }
        )
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        real = config["contexts"][0]["context"]
        with socket.create_server(("127.0.0.1", 0)) as hung:
            config["clusters"].append(
                {"name": "hung", "cluster": {"server": f"https://127.0.0.1:{hung.getsockname()[1]}"}}
            )
            config["contexts"] = [
                {"name": name, "context": real | ({"cluster": name} if name == "hung" else {})}
                for name in ("one", "two", "hung")
            ]
            (tmp_path / "config").write_text(yaml.safe_dump(config))
            yield lambda line: cli(
                "triage", "services", "-n", "shop", *line.split(), "--kubeconfig", tmp_path / "config"
            )

    def test_each_finding_has_its_context_and_one_that_is_down_is_unread(self, triage):
        answer = triage("--all-contexts -o json").json
        assert [(each["context"], each["next"][0].split()[-1]) for each in answer["warnings"]] == [
            ("one", "one"),
            ("two", "two"),
        ]
        assert [(each["context"], each["result"]) for each in answer["unread"]] == [("hung", "error")]

    def test_a_gate_does_not_pass_on_one_that_is_down(self, triage):
        assert [
            triage(f"--context one --context {each} --fail-on failed").code for each in ("two", "hung")
        ] == [0, 3]

    def test_a_mistyped_one(self, triage):
        result = triage("--context one --context tow")
        assert (result.code, "did you mean two" in result.err) == (2, True)
