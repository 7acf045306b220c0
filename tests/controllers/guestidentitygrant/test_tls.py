"""Certificates and their files, on a double. `test_mutual_tls.py` has the same on a real server."""

import asyncio
import ssl

import pytest
from cryptography.hazmat.primitives import serialization

from swcctl.controllers.guestidentitygrant import tls
from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.troubleshooting import stored_remedy
from tests.controllers.guestidentitygrant.double import LOGIN, many_reads
from tests.support.certificates import SERVER_NAME, Authority

NO_FILES = {"ca_file": None, "client_cert": None, "client_key": None}


@pytest.fixture(autouse=True)
def no_wait_for_a_rewrite(monkeypatch):
    monkeypatch.setattr(tls, "REWRITE_SECONDS", 0)


async def test_each_step_of_a_rewrite_in_place_is_survived(double, connect, caplog):
    client, new = connect(), double.authority.client("second")
    await client.role_names()
    for path, text, presented in (
        (double.client_cert, "", "first"),
        (double.client_cert, new.certificate[:200], "first"),
        (double.client_cert, new.certificate, "first"),
        (double.client_key, new.key[:100], "first"),
        (double.ca_file, "", "first"),
        (double.client_key, new.key, "first"),
        (double.ca_file, double.authority.certificate, "second"),
    ):
        path.write_text(text)
        assert (await many_reads(client), double.last_client) == ([], presented)
    assert (
        caplog.text.count(f"{double.client_key} is not the key of {double.client_cert}; swcctl goes on") == 1
    )
    assert double.asked[LOGIN] == 1


async def test_a_rewrite_fails_no_request_that_is_on_its_way(double, connect):
    client = connect()
    for number in range(3):
        reads = asyncio.create_task(many_reads(client))
        await client.role_names()
        double.authority.client(f"client-{number}").save(double.folder, "client")
        assert (await many_reads(client), await reads) == ([], [])
    assert len(client._connection._pools) == 1


async def test_a_start_in_the_middle_of_a_rewrite_waits_for_its_end(double, connect, monkeypatch):
    monkeypatch.setattr(tls, "REWRITE_SECONDS", 40)
    new = double.authority.client("second")
    double.client_cert.write_text(new.certificate)
    asyncio.get_running_loop().call_soon(double.client_key.write_text, new.key)
    assert (await connect().role_names(), double.last_client) == ([], "second")


async def test_a_new_authority_is_trusted_once_the_ca_file_has_it(double, connect):
    client, other = connect(), Authority()
    double.present(other.server())
    with pytest.raises(BaoError, match=r"cannot verify .* unable to get local issuer"):
        await client.role_names()
    double.ca_file.write_text(other.certificate[:200])
    with pytest.raises(BaoError, match=r"ca\.pem: it is not valid PEM"):
        await client.role_names()
    double.ca_file.write_text(double.authority.certificate + other.certificate)
    assert await client.role_names() == []


@pytest.mark.parametrize("prefix", ["BAO", "VAULT"])
@pytest.mark.parametrize("ca", ["CACERT", "CAPATH"])
async def test_the_variables(double, connect, monkeypatch, prefix, ca):
    (folder := double.folder / "authorities").mkdir()
    authority = double.ca_file.rename(folder / "any-name.pem")
    values = {"CLIENT_CERT": double.client_cert, "CLIENT_KEY": double.client_key}
    values |= {ca: authority if ca == "CACERT" else folder, "TLS_SERVER_NAME": SERVER_NAME}
    for name, value in values.items():
        monkeypatch.setenv(f"VAULT_{name}", "loses")
        monkeypatch.setenv(f"{prefix}_{name}", str(value))
    assert await connect(**NO_FILES).role_names() == []
    with pytest.raises(BaoError, match=r"not valid for 'other\.test'"):
        await connect(**NO_FILES, tls_server_name="other.test").role_names()


def test_a_blank_variable_hides_vaults_and_plain_http_ignores_both(monkeypatch):
    monkeypatch.setenv("VAULT_CLIENT_CERT", "client.pem")
    assert [Server(f"{scheme}://bao.test").logs_in for scheme in ("https", "http")] == [True, False]
    monkeypatch.setenv("BAO_CLIENT_CERT", "")
    assert not Server("https://bao.test").logs_in


def _lock_the_key(double):
    key = serialization.load_pem_private_key(double.client_key.read_bytes(), None)
    how = serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"secret")
    double.client_key.write_bytes(key.private_bytes(serialization.Encoding.PEM, *how))


SPOILED = {
    "cannot read .*client-key.pem: No such file": lambda double: double.client_key.unlink(),
    "is not valid PEM": lambda double: double.client_cert.write_text("junk"),
    "is not the key of": lambda double: double.client_key.write_text(double.authority.client("x").key),
    "needs a password": _lock_the_key,
    "client.pem: certificate expired": lambda double: double.authority.client("x", expired=True).save(
        double.folder, "client"
    ),
    "client.pem: (unknown ca|decrypt error)": lambda double: (
        Authority().client("x").save(double.folder, "client")
    ),
}


@pytest.mark.parametrize("words", SPOILED)
async def test_an_unusable_certificate_is_named_in_the_same_words_each_time(double, connect, doctor, words):
    SPOILED[words](double)
    for _ in range(5):
        with pytest.raises(BaoError, match=words) as raised:
            await connect().role_names()
    assert "Set client_cert and client_key" in stored_remedy(str(raised.value), None).text
    assert (await doctor(double.server())).remedy.endswith(f"-dates -in {double.client_cert}")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_no_certificate(double, doctor, monkeypatch, version):
    monkeypatch.setenv("BAO_TOKEN", "any")
    double.context.maximum_version = version
    found = await doctor(double.server(client_cert=None, client_key=None))
    assert found.detail.startswith(f"{double.url} wants a client certificate. Set client_cert and")


@pytest.mark.parametrize("unset", ["client_cert", "client_key"])
async def test_one_file_without_the_other(double, doctor, unset):
    found = await doctor(double.server(**{unset: None}))
    assert f"neither {unset} nor BAO_{unset.upper()} is set" in found.detail
