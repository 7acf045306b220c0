import httpx
import pytest
from libipld import decode_dag_cbor_multi
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from swcctl.demo.relay import SimulatedRelay
from tests.support.relay import relay_in_thread
from tests.support.waiting import until


def subscribe(relay, query=""):
    return connect(
        f"{relay.url.replace('http', 'ws')}/xrpc/com.atproto.sync.subscribeRepos{query}", proxy=None
    )


async def bodies(connection, count):
    return [decode_dag_cbor_multi(await connection.recv())[1] for _ in range(count)]


def test_health_and_rate_can_be_changed_while_it_runs():
    with relay_in_thread(events=3) as relay, httpx.Client(base_url=relay.url, trust_env=False) as client:
        assert client.get("/xrpc/_health").json() == {"status": "ok"}
        relay.healthy = False
        assert client.get("/xrpc/_health").status_code == 500
        assert client.get("/").status_code == 404
        assert relay.seq == 3
        relay.rate = 10
        until(lambda: relay.seq > 3)


@pytest.mark.parametrize(("query", "seqs"), [("", [4]), ("?cursor=0", [1, 2, 3, 4]), ("?cursor=2", [3, 4])])
async def test_events_come_after_the_cursor_and_then_live(query, seqs):
    async with SimulatedRelay() as relay:
        relay.emit(3)
        async with subscribe(relay, query) as connection:
            relay.emit()
            assert [body["seq"] for body in await bodies(connection, len(seqs))] == seqs


async def test_the_backlog_is_bounded():
    async with SimulatedRelay(backlog=2) as relay:
        relay.emit(10)
        async with subscribe(relay, "?cursor=1") as connection:
            info, *events = await bodies(connection, 3)
    assert info == {"name": "OutdatedCursor"}
    assert [event["seq"] for event in events] == [9, 10]


@pytest.mark.parametrize(("cursor", "error"), [("1", "FutureCursor"), ("soon", "InvalidRequest")])
async def test_a_bad_cursor_gets_an_error_frame_and_a_close(cursor, error):
    async with SimulatedRelay() as relay, subscribe(relay, f"?cursor={cursor}") as connection:
        assert decode_dag_cbor_multi(await connection.recv()) == [{"op": -1}, {"error": error}]
        with pytest.raises(ConnectionClosedError, match="1008"):
            await connection.recv()
