"""An Exposure whose upstream is broken stays Ready, and says what is wrong."""

import socket
from xml.etree import ElementTree

import pytest

from swcctl.controllers.exposurelocal import CONTROLLER, source
from swcctl.controllers.exposurelocal.settings import BaseUrl, ExposureSettings, HandlerEntry
from tests.controllers.exposurelocal.kit import PDS, exposure, reply, saying, service, serving, upstream
from tests.support.bodies import condition, observation, save
from tests.support.rig import decide
from tests.support.waiting import eventually

REFUSED = "its upstream cannot be reached: Connection refused"
FAILING = "its upstream is failing: it answered with status 502"


@pytest.fixture
def dead():
    """A socket that refuses connections until it listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def url_of(held):
    return f"http://127.0.0.1:{held.getsockname()[1]}"


def message(site):
    return condition(site.world.status(exposure()))["message"]


async def warnings(status, *others, url=None, **options):
    """What a one-shot command warns of."""
    settings = url and ExposureSettings(handlers=(HandlerEntry(**PDS, url=BaseUrl.parse(url)),))
    trace = await decide(
        CONTROLLER, exposure(status=status), service(), *others, settings=settings, **options
    )
    assert (trace.decision.verdict.health, trace.decision.verdict.reason) == ("ready", "Ready")
    return [each.message for each in trace.decision.verdict.warnings]


async def test_an_upstream_that_is_down_and_comes_up(dead, monkeypatch):
    monkeypatch.setattr(source, "ROUND", 0.02)
    async with serving(url=url_of(dead)) as site:
        await eventually(lambda: message(site).endswith(REFUSED))
        stored = site.world.status(exposure())
        assert (stored["phase"], await warnings(stored, function="stored_verdict")) == ("Ready", [REFUSED])
        assert await warnings(stored) == [REFUSED]
        assert (await site.http.get("/web")).status_code == 502
        dead.listen(1024)
        assert await warnings(stored, url=url_of(dead)) == []
        await eventually(lambda: "upstream" not in message(site))


async def test_an_upstream_that_answers_502_costs_one_write(monkeypatch):
    monkeypatch.setattr(source, "ROUND", 0.02)
    status = 502

    async def app(scope, receive, send):
        await reply(scope, send, status, b"", [])

    async with upstream(app) as url, serving(url=url) as site:
        writes = len(site.world.writes)
        await site.http.get("/web")
        await eventually(lambda: message(site).endswith(FAILING))
        for status in (502, 503, 504) * 10:
            assert (await site.http.get("/web")).status_code == status
        assert len(site.world.writes) == writes + 1
        # A connection does not show that requests work.
        assert await warnings(site.world.status(exposure()), url=url) == [FAILING]
        status = 404
        await site.http.get("/web")
        await eventually(lambda: "upstream" not in message(site))


async def test_an_upstream_that_comes_and_goes_is_reported_ever_more_steadily():
    changes = []
    async with upstream(saying("")) as url:
        watched = source.UpstreamMonitor(BaseUrl.parse(url), lambda: changes.append(watched.trouble))
        for status in (502, 200, 200, 200, 200, 200) * 50:
            watched.answered(status)
            await watched.check()
    assert [bool(each) for each in changes] == [True, False, True, False, True]


def test_explain_finds_it_by_itself_and_records_it(cli, dead, tmp_path):
    config, file = tmp_path / "swcctl.toml", save(tmp_path / "web.yaml", exposure(), service())
    config.write_text(f'handlers = [{{kind = "Pds", name = "main", url = "{url_of(dead)}"}}]')
    explain = ["explain", "exposure/web", "-f", file, "--config", config]
    found = cli(*explain, "-o", "json", "--record", tmp_path / "recording.yaml")
    assert (found.code, found.json["reason"], REFUSED in str(found.json["warnings"])) == (0, "Ready", True)
    assert REFUSED in cli("explain", "exposure/web", "-f", tmp_path / "recording.yaml").out

    dead.listen()
    dead.setblocking(False)
    assert "upstream" not in cli(*explain, "--offline").out
    with pytest.raises(BlockingIOError):
        dead.accept()


async def test_a_recording_that_says_nothing_of_the_upstream_still_opens():
    seen = observation("handler", "root/Pds/main/http", servedBy="proxy to http://pds.test")
    assert await warnings(None, seen) == []


@pytest.mark.parametrize("form", ["table", "diff", "github", "json"])
def test_every_report_of_reconcile_once_has_the_warning(cli, dead, tmp_path, form):
    config, report = tmp_path / "s.toml", tmp_path / "report.xml"
    config.write_text(f'[[handlers]]\nkind = "Pds"\nname = "main"\nurl = "{url_of(dead)}"\n')
    flags = ["-f", tmp_path / "a.yaml", "--config", config]
    save(tmp_path / "a.yaml", exposure(), service())
    # With its status stored, so that nothing changes.
    save(tmp_path / "a.yaml", *cli("reconcile-once", *flags, "-o", "json").json["items"], service())
    result = cli("reconcile-once", *flags, "-o", form, "--junit", report)
    assert (result.code, REFUSED in (result.err if form == "json" else result.out)) == (0, True)
    assert result.out.startswith("::warning file=") == (form == "github")
    assert form == "json" or result.out.endswith("; 1 with a warning\n")
    assert REFUSED in ElementTree.parse(report).findtext("*/testcase/system-err")
