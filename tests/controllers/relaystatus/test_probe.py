import asyncio
import socket
import ssl
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from swcctl.controllers.relaystatus import probe
from swcctl.controllers.relaystatus.observation import RelayError
from swcctl.controllers.relaystatus.probe import Probe
from swcctl.model.times import utc_now
from tests.support.relay import FaultyRelay, reading, refusing_url


async def failure(url, allowed=()):
    with pytest.raises(RelayError) as raised:
        await Probe(allowed).check(url)
    return str(raised.value)


@pytest.fixture
def names(monkeypatch):
    """The only names that resolve, and those that were looked up."""
    known, asked = {}, []

    def getaddrinfo(host, *_, **__):
        asked.append(host)
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in known[host]]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known, asked


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for relay.test, and a server context that presents it."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=relay.test")
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, utc_now() - day, utc_now() + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("relay.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "relay.pem"
    path.write_bytes(
        signed.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return path, context


async def test_the_check_keeps_the_path_and_sends_no_credentials():
    async with FaultyRelay() as relay:
        status, _ = await Probe(()).check(relay.url.replace("//", "//user:secret@") + "/under")
        assert status == 404
        assert relay.checks[0].path == "/under/xrpc/_health"
        assert "Authorization" not in relay.checks[0].headers


async def test_refused():
    with refusing_url() as url:
        assert await failure(url) == "connection refused"


async def test_unknown_host(names):
    assert await failure("http://relay.test") == "host not found"


async def test_a_hang_times_out(monkeypatch):
    monkeypatch.setattr(probe, "CHECK_TIMEOUT", 0.2)
    async with FaultyRelay() as relay:
        relay.health_reply = "hang"
        assert await failure(relay.url) == "timed out"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (b"SSH-2.0\r\n\r\n", "no valid HTTP reply"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n", 200),
    ],
)
async def test_only_the_head_of_a_reply_is_read(reply, outcome):
    async def answer(reader, writer):
        writer.write(reply)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, reading() as reader:
        seen = await reader.sees(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert (seen.error or seen.reply) == outcome


async def test_redirects_are_not_followed():
    async with FaultyRelay() as relay, FaultyRelay() as other, reading() as reader:
        relay.health_reply = relay.stream_reply = 302
        relay.location = other.url.replace("http", "ws")
        seen = await reader.sees(relay.url, lambda seen: seen.stream_error)
        assert (seen.reply, seen.stream_error) == (302, "the relay answered HTTP 302")
        assert other.checks == other.cursors == []


async def test_proxies_in_the_environment_are_ignored(monkeypatch):
    async with FaultyRelay(rate=50) as relay, reading(one_shot=True) as reader:
        with refusing_url() as proxy:
            for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
                monkeypatch.setenv(name, proxy)
            monkeypatch.setenv("no_proxy", "other.test")
            assert (await reader.sees(relay.url)).cursor > 0


async def test_a_host_that_is_not_allowed_is_not_even_looked_up(names):
    assert "--relay-allow" in await failure("http://relay.test", allowed=("*.example",))
    assert names[1] == []


async def test_an_address_that_fails_vetting_is_not_contacted(monkeypatch):
    def refuse(_):
        raise RelayError("refused by the guard")

    monkeypatch.setattr(probe, "vet", refuse)
    async with FaultyRelay() as relay:
        assert await failure(relay.url) == "refused by the guard"
        assert relay.checks == []


async def test_one_lookup_serves_check_and_stream_at_the_address_that_answers(names):
    known, asked = names
    known["relay.test"] = ["::1", "127.0.0.1"]
    async with FaultyRelay(rate=50) as relay, reading(one_shot=True) as reader:
        url = relay.url.replace("127.0.0.1", "relay.test")
        assert (await reader.sees(url)).cursor > 0
        assert relay.checks[0].headers["Host"] == url.removeprefix("http://")
        assert asked == ["relay.test"]


async def test_tls_is_verified_against_the_name(names, certificate, monkeypatch):
    names[0].update({"relay.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]})
    path, context = certificate
    async with FaultyRelay(rate=50, tls=context) as relay, reading(one_shot=True) as reader:
        url = relay.url.replace("http://127.0.0.1", "https://relay.test")
        assert (await failure(url)).startswith("TLS certificate rejected: self")
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        assert "Hostname mismatch" in await failure(url.replace("relay.test", "other.test"))
        assert (await reader.sees(url)).cursor > 0
