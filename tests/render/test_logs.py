import json
import logging

import pytest

from swcctl.model.times import parse_duration
from swcctl.render.logs import log_as_service, log_as_tool


@pytest.fixture(autouse=True)
def own_handlers(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])


def log_a_mistake(value):
    try:
        parse_duration(value)
    except ValueError:
        logging.getLogger("swcctl.sdk").exception("the function raised")


def test_a_command_that_exits_shows_each_traceback_once(capsys):
    log_as_tool()
    for value in ("soon", "soon", "never"):
        log_a_mistake(value)
    err = capsys.readouterr().err
    assert err.count("error: the function raised\n    Traceback") == err.count("in log_a_mistake") == 2


def test_the_log_leaves_swcctls_frames_out_of_a_users_traceback(capsys):
    log_as_service("json")
    log_a_mistake("soon")
    traceback = json.loads(capsys.readouterr().err)["traceback"]
    assert ("test_logs.py" in traceback, "times.py" in traceback) == (True, False)
