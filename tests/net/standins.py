"""A private CA as older tools made them, and a stand-in for Hugging Face."""

import hashlib
import ipaddress
import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from starlette.responses import Response

from mcp_hub_mcp.search import Embedder

# The builder refuses this model by name as soon as it has the file, which shows cheaply that the file arrived.
MODEL_CONFIG = json.dumps({"model_type": "arrived"}).encode()
ARRIVED = "The architecture 'arrived' is not supported"


class OldAuthority:
    """Its certificates have no keyUsage and no key identifiers. `file` holds its own."""

    def __init__(self, file, parent=None):
        self.file, self.key = file, ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={file.stem}")
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        file.write_bytes((parent or self).sign(self.name, self.key, constraints, days=30))

    def issue(self, address="127.0.0.1", days=30):
        """A file with a server's key and certificate."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        file = self.file.with_name(f"{self.file.stem}-{address}-{days}.pem")
        file.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            + self.sign(x509.Name.from_rfc4514_string("CN=server"), key, names, days)
        )
        return file

    def sign(self, subject, key, extension, days):
        now = datetime.now(UTC)
        validity = (now - timedelta(days=30), now + timedelta(days=days))
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(), *validity
        )
        return (
            builder.add_extension(extension, False).sign(self.key, hashes.SHA256()).public_bytes(Encoding.PEM)
        )


async def hugging_face(scope, receive, send):
    if scope["path"].endswith("/main/config.json"):
        reply = Response(MODEL_CONFIG, headers={"etag": hashlib.sha256(MODEL_CONFIG).hexdigest()})
    else:
        reply = Response(status_code=404, headers={"x-error-code": "EntryNotFound"})
    reply.headers["x-repo-commit"] = "0" * 40
    await reply(scope, receive, send)


async def model_failure(folder, network):
    async with Embedder("sample/tiny", folder / "cache", network) as embedder:
        reason = (await embedder.until("ready", "failed")).reason
        return reason and str(reason)
