"""A throwaway certificate authority."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

SERVER_NAME = "api.swcctl.test"


class Pair(NamedTuple):
    certificate: str
    key: str

    def save(self, folder, name):
        """Writes NAME.pem and NAME-key.pem, in place if they exist, and returns their paths."""
        paths = folder / f"{name}.pem", folder / f"{name}-key.pem"
        for path, text in zip(paths, self, strict=True):
            path.write_text(text)
        return paths


class Authority:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("swcctl test authority")
        self.certificate = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=0))

    def server(self):
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(SERVER_NAME)]
        return self._issue(_name("server"), x509.SubjectAlternativeName(names))

    def client(self, user, *groups, expired=False):
        constraints = x509.BasicConstraints(ca=False, path_length=None)
        return self._issue(_name(user, *groups), constraints, expired)

    def _issue(self, subject, extension, expired=False):
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return Pair(self._sign(subject, key, extension, expired), pem.decode())

    def _sign(self, subject, key, extension, expired=False):
        now = datetime.now(UTC) - timedelta(days=31 if expired else 0)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
            # From Python 3.13 a default context insists on these.
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False
            )
            .add_extension(_usage(signs_certificates=key is self._key), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _usage(signs_certificates):
    unused = ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement", "crl_sign")
    unused += ("encipher_only", "decipher_only")
    return x509.KeyUsage(
        digital_signature=True, key_cert_sign=signs_certificates, **dict.fromkeys(unused, False)
    )


def _name(common_name, *organizations):
    parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, each) for each in organizations]
    return x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
