"""A site's certificate authority, and a certificate that it has signed for 127.0.0.1."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@dataclass
class Certificates:
    authority: Path
    server: Path
    key: Path


def new_certificates(folder: Path) -> Certificates:
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, day = datetime.now(UTC), timedelta(days=1)

    def signed(name, owner, *critical_or_not):
        names = map(x509.Name.from_rfc4514_string, ("CN=authority", f"CN={name}"))
        draft = x509.CertificateBuilder(
            *names, owner.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in critical_or_not:
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    own_id = x509.SubjectKeyIdentifier.from_public_key(signer.public_key())
    signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    signers_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    files = Certificates(folder / "authority.pem", folder / "server.pem", folder / "key.pem")
    files.authority.write_bytes(
        signed("authority", signer, x509.BasicConstraints(True, None), own_id, signs_certificates)
    )
    files.server.write_bytes(signed("server", key, address, signers_id))
    files.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return files
