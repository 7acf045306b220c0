"""How requests reach OpenBao. The rate limit and TLS are a real server's. Slow answers are a double's."""

import asyncio
import shutil
from contextlib import aclosing, asynccontextmanager

import certifi
import pytest

from swcctl.controllers.guestidentitygrant.client import Client
from swcctl.controllers.guestidentitygrant.errors import BaoError, Withdrawn
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.troubleshooting import stored_remedy
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant
from tests.support.openbao import bao_or_vault
from tests.support.rig import Memory
from tests.support.vault import Vault

DONE = b"HTTP/1.1 204 No Content\r\n\r\n"
LIMITED = b'HTTP/1.1 429 Too Many\r\nRetry-After: %s\r\nContent-Length: 21\r\n\r\n{"errors": ["later"]}'


@pytest.fixture
def answering(tmp_path):
    """A client of a double that gives these answers in turn, and the heads of the requests that it got."""

    @asynccontextmanager
    async def serve(*answers, delay=0, timeout=40):
        heads, left = [], iter(answers)

        async def answer(reader, writer):
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            await asyncio.sleep(delay)
            writer.write(next(left).replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
            writer.close()

        (tmp_path / "any").write_text("any")
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as double:
            address = f"http://127.0.0.1:{double.sockets[0].getsockname()[1]}"
            async with aclosing(
                Client(Server(address, token_file=tmp_path / "any", timeout=timeout))
            ) as client:
                yield client, heads

    return serve


@pytest.mark.slow
async def test_a_request_that_outlasts_the_usual_timeout_is_sent_once(answering):
    async with answering(DONE, delay=5.5) as (client, heads):
        await client.delete_role("r", lambda: True)
    assert len(heads) == 1


@pytest.mark.parametrize(("delay", "words"), [(0.6, r"within 0\.3s"), (0, "disconnected")])
async def test_a_request_with_no_reply_is_not_sent_again(answering, delay, words):
    async with answering(b"", DONE, delay=delay, timeout=0.3 if delay else 40) as (client, heads):
        with pytest.raises(BaoError, match=words):
            await client.delete_role("r", lambda: True)
        await asyncio.sleep(0.5)
    assert len(heads) == 1


async def test_a_429_is_retried(answering):
    async with answering(LIMITED % b"0", LIMITED % b"soon", DONE) as (client, heads):
        await client.delete_role("r", lambda: True)
    assert len(heads) == 3


async def test_the_pause_is_the_one_that_the_server_asks_for(answering, monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    async with answering(LIMITED % b"7", DONE) as (client, _):
        await client.delete_role("r", lambda: True)
    assert list(filter(None, pauses)) == [7]


async def test_a_429_that_asks_for_longer_than_the_timeout_is_reported_at_once(answering):
    async with answering(LIMITED % b"3600", DONE) as (client, heads):
        with pytest.raises(BaoError, match="HTTP 429: later") as raised:
            await client.delete_role("r", lambda: True)
    assert stored_remedy(str(raised.value), None).command[-1] == "sys/quotas/rate-limit"
    assert len(heads) == 1


async def test_a_write_that_is_no_longer_allowed_is_not_retried(answering):
    async with answering(LIMITED % b"0", DONE) as (client, heads):
        with pytest.raises(Withdrawn):
            await client.delete_role("r", lambda: not heads)
    assert len(heads) == 1


async def test_proxy_variables_are_ignored(answering, monkeypatch):
    async with answering(DONE) as (proxy, proxied), answering(DONE) as (client, heads):
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.server.address)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        await client.delete_role("r", lambda: True)
    assert (len(heads), proxied) == (1, [])


async def test_a_real_rate_limit_fails_no_grant(vault, applying):
    grants = [grant(name, name) for name in ("web", "db", "mail")]
    vault.write("sys/quotas/rate-limit/few", path="identity/", rate=4, interval="1s")
    try:
        async with applying(Memory(*grants), resync=3600) as run:
            for each in grants:
                await run.reaches(each, "Applied")
            assert "SyncFailed" not in {report.verdict.reason for report in run.reports}
    finally:
        vault.delete("sys/quotas/rate-limit/few")


async def test_a_replaced_ca_file_takes_effect(token_file, tmp_path):
    with Vault(tmp_path / "tls", bao_or_vault, tls=True) as vault:
        token_file.write_text(vault.token(LEAST_POLICY))
        ca_file = shutil.copy(certifi.where(), tmp_path / "ca.pem")
        async with aclosing(Client(Server(vault.url, "root", token_file, ca_file, timeout=40))) as client:
            with pytest.raises(BaoError, match="certificate verify failed"):
                await client.role_names()
            shutil.copy(vault.ca_file, ca_file)
            assert await client.role_names() == []
