"""`swcctl.handlers`, as a user's program uses it."""

import pytest

from swcctl import handlers
from tests.promises.kit import OFFLINE, fetch, still_holds, values
from tests.support import command
from tests.support.waiting import until


def test_a_program_serves_a_request_and_then_removes_its_handler(start, monkeypatch):
    python = command.argv()[0]
    monkeypatch.setattr(command, "argv", lambda *args: [python, "program.py", *args])
    service = start("run", *OFFLINE, "--log-format", "json")
    url = f"{service.address('serving Exposures')}/web/hello"

    until(lambda: fetch(url, host="localhost:8080").status_code == 200)
    answer = fetch(url, "DELETE", host="localhost:8080").json()
    assert answer.pop("removed") == [True, False]
    still_holds("handler", values(answer))
    until(lambda: fetch(url, host="localhost:8080").status_code == 404)
    assert service.stop() == 0


def test_register_raises_the_same_errors():
    with pytest.raises(TypeError):
        handlers.register("not an app", kind="Pds", name="main")
    with pytest.raises(ValueError, match="name"):
        handlers.register(print, kind="Pds", name="a/b")
