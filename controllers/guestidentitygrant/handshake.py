"""Finds out whether a connection failed because one side does not accept the other's certificate."""

import asyncio
import ssl

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.settings import Server, endpoint
from swcctl.controllers.guestidentitygrant.tls import TlsFiles

ALERT_SECONDS = 3.0
"""How long to listen for a refusal. A server that accepts the certificate says nothing."""


async def diagnose(server: Server, files: TlsFiles, cause: BaseException) -> BaoError | None:
    """The error to report in place of `cause`, if a certificate is at fault."""
    refusal = _refusal(server, cause) or _refusal(server, await _handshake(server, await files.context()))
    # If newer files could not be loaded, that is what has to be mended.
    return files.problem.again() if refusal and files.problem else refusal


async def _handshake(server: Server, context: ssl.SSLContext) -> Exception | None:
    """Connect and only listen.

    In TLS 1.3 a request is sent before the server has judged the client's certificate. A server that refuses
    then resets the connection, which usually loses the alert that says why.
    """
    host, port, _ = endpoint(server.address)
    try:
        async with asyncio.timeout(min(server.timeout, ALERT_SECONDS)):
            name = server.tls.tls_server_name or host
            reader, writer = await asyncio.open_connection(host, port, ssl=context, server_hostname=name)
            try:
                await reader.read(1)
            finally:
                writer.transport.abort()
    except (OSError, ValueError) as error:
        return error
    return None


def _refusal(server: Server, error: BaseException | None) -> BaoError | None:
    address, certificate = server.address, server.tls.client_cert
    if isinstance(error, ssl.SSLCertVerificationError):
        why = error.verify_message.rstrip(".")
        return BaoError("unverified", f"cannot verify {address}: certificate verify failed: {why}")
    reason = (getattr(error, "reason", None) or "") if isinstance(error, ssl.SSLError) else ""
    alert = reason.partition("_ALERT_")[2].replace("_", " ").lower()
    # Before TLS 1.3, a server has no alert of its own for a certificate that it misses.
    if not certificate and ("certificate" in alert or alert == "handshake failure"):
        return BaoError("certificate", f"{address} wants a client certificate")
    if "certificate" in alert or alert in ("unknown ca", "decrypt error"):
        return BaoError("certificate", f"{address} refuses the client certificate in {certificate}: {alert}")
    return None
