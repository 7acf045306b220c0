"""TLS as a kubeconfig describes it. What is wrong with it is a ValueError or an OSError."""

import base64
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from swcctl.model.hosts import ascii_name
from swcctl.model.objects import Json


def pem(section: Json, field: str) -> bytes:
    """PEM data from `FIELD-data`, or else from the file that `FIELD` names. Empty if there is neither."""
    if data := section.get(f"{field}-data"):
        try:
            return base64.b64decode(str(data))
        except ValueError:
            raise ValueError(f"{field}-data is malformed: it is not base64") from None
    try:
        return Path(str(section[field])).read_bytes() if section.get(field) else b""
    except FileNotFoundError:
        raise ValueError(f"the {field} file does not exist: {section[field]}") from None


class _ForOneName(ssl.SSLContext):
    """A context that sends and verifies one server name, whatever the address. httpx has no other way through
    a proxy.
    """

    server_name: str

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name, session)


def tls_context(
    authority: bytes,
    certificate: bytes = b"",
    key: bytes = b"",
    *,
    verify: bool = True,
    server_name: str = "",
) -> ssl.SSLContext:
    """A client's TLS context. With no `authority`, the system's certificate authorities are trusted."""
    # Not `create_default_context`: from Python 3.13 it refuses cluster authorities that kubectl accepts.
    context = (_ForOneName if server_name else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    if isinstance(context, _ForOneName):
        context.server_name = ascii_name(server_name).rstrip(".")
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif authority:
            # Only ASCII is taken, and a bundle's comments may hold more.
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore") + "\n")
        else:
            context.load_default_certs()
        if certificate:
            # `ssl` reads keys only from files. This one lasts no longer than it takes to load it.
            with TemporaryDirectory() as folder:
                Path(folder, "pair.pem").write_bytes(certificate + b"\n" + key)
                context.load_cert_chain(Path(folder, "pair.pem"), password="")
    except ssl.SSLError:
        raise ValueError("a certificate or key is not valid PEM, or the two do not match") from None
    return context
