import asyncio
import threading
from http.client import HTTPConnection

import pytest

from swcctl.worlds.kubernetes.errors import Action
from tests.support.waiting import eventually


@pytest.fixture
def busy():
    return False


async def test_a_cancelled_request_keeps_its_descriptor_until_its_thread_is_done(scripted, monkeypatch):
    sockets, resumed = [], threading.Event()

    def stall(connection, *_):
        sockets.append(connection.sock)
        resumed.wait(60)

    monkeypatch.setattr(HTTPConnection, "request", stall)
    _, world = scripted()
    request = asyncio.create_task(world.client.request("GET", "/x", Action("get", "things")))
    await eventually(lambda: sockets)
    request.cancel()
    await asyncio.wait([request])
    assert sockets[0].fileno() != -1
    resumed.set()
    await eventually(lambda: sockets[0].fileno() == -1)
