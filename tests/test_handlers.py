"""The public Python API."""

import asyncio
import re
from pathlib import Path

import httpx
import pytest

from swcctl import handlers
from swcctl.controllers.exposurelocal.handlers import REGISTERED
from tests.controllers.exposurelocal.kit import (
    PDS,
    exposure,
    free_port,
    mirror,
    saying,
    service,
    serving,
    upstream,
)
from tests.support import command
from tests.support.bodies import condition, save
from tests.support.waiting import eventually

MANUAL = Path(__file__).parents[1] / "docs/controllers/exposurelocal.md"


@pytest.fixture(autouse=True)
def no_handler_is_left_registered():
    yield
    REGISTERED.apps.clear()


async def test_a_registered_app_hides_a_configured_handler_until_it_is_removed():
    async with upstream(saying("configured")) as url, serving(url=url) as site:
        assert handlers.remove(**PDS) is False
        for text in ("first", "second"):
            handlers.register(saying(text), **PDS)
            assert (await site.http.get("/web")).text == text
        assert handlers.remove(**PDS) is True
        assert (await site.http.get("/web")).text == "configured"


async def test_changes_from_many_threads_all_land():
    names = [f"n{number}" for number in range(8)]
    exposures = [exposure(name, serviceRef=name, path=name) for name in names]

    def churn(name, ends_registered):
        for _ in range(50):
            handlers.remove(**PDS, handler=name)
            handlers.register(mirror, **PDS, handler=name)
        if not ends_registered:
            handlers.remove(**PDS, handler=name)

    async with serving(*exposures, *(service(name, handler=name) for name in names)) as site:
        await asyncio.gather(*(asyncio.to_thread(churn, name, n % 2) for n, name in enumerate(names)))
        expected = ["HandlerMissing", "Ready"] * 4
        await eventually(
            lambda: [condition(site.world.status(each))["reason"] for each in exposures] == expected
        )
        await site.rig.settle()
        assert [(await site.http.get(f"/{name}")).status_code for name in names] == [404, 200] * 4


def test_registering_outlives_a_controller_that_has_stopped():
    async def serve_briefly():
        async with serving():
            pass

    asyncio.run(serve_briefly())
    handlers.register(mirror, **PDS)
    assert handlers.remove(**PDS)


@pytest.mark.parametrize("bad", [{"kind": ""}, {"name": "a/b"}, {"handler": " a"}, {"workspace": "Root"}])
def test_a_malformed_name_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        handlers.register(mirror, **PDS | bad)


def test_what_is_not_an_app_is_refused():
    with pytest.raises(TypeError, match="not a str"):
        handlers.register("package.module:app", **PDS)


def test_the_program_in_the_manual(start, tmp_path, monkeypatch):
    program = tmp_path / "program.py"
    program.write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    python = command.argv()[0]
    monkeypatch.setattr(command, "argv", lambda *args: [python, program, *map(str, args)])
    origin = f"http://127.0.0.1:{free_port()}"
    run = start("run", "-f", save(tmp_path / "web.yaml", exposure(), service()), "--origin", origin)
    run.logs("exposure/web ready")
    assert httpx.get(f"{origin}/web", trust_env=False).text == "Hello from main\n"
    assert run.stop() == 0


def test_a_module_in_the_working_directory_can_register_more(start, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "from swcctl import handlers\n"
        "from swcctl.demo.site import app\n"
        "handlers.register(app, kind='Pds', name='main')\n"
    )
    (tmp_path / "swcctl.toml").write_text('[[handlers]]\nkind = "Pds"\nname = "other"\napp = "mine:app"')
    save(tmp_path / "web.yaml", exposure(), service())
    monkeypatch.chdir(tmp_path)
    # As with the installed command, Python itself does not look in the working directory.
    run = start(
        "run", "-f", "web.yaml", "--config", "swcctl.toml", "--listen", "0", env={"PYTHONSAFEPATH": "1"}
    )
    run.logs("exposure/web ready")
