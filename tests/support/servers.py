"""Real servers for tests."""

import os

import pytest

from tests.support.kube import ApiServer
from tests.support.tools import ToolUnavailable, find_tool


def tool(name):
    """The path of a pinned program. Without it the test is skipped, or in CI fails."""
    try:
        return find_tool(name)
    except ToolUnavailable as error:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(str(error))


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """Shared by all tests, so each should `wipe` what it leaves."""
    with ApiServer(tmp_path_factory.mktemp("api-server"), tool) as server:
        yield server
