"""Signers, signed files and loopback servers for the credentials tests."""

import io
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from registry.credentials.certificates import create_identity, pem, sign_detached
from registry.credentials.manifests import Declarations, Trust, new_binding
from registry.credentials.reading import media_type
from registry.credentials.signing import Signer
from tests.pictures import photo
from tests.registry.support import encode

PIXELS = photo(1, 160, 120)
JPEG = encode(PIXELS, "JPEG")
OURS, STRANGER = create_identity(), create_identity("Another registry")
TRUST = Trust((OURS.chain,))


def sign(data=JPEG, upload=JPEG, identity=OURS, declared=None, **options):
    signer = Signer(
        identity, Trust((identity.chain,)), upload, declared or Declarations(), **options
    )
    return signer.sign(data, media_type(data), new_binding())


def foreign(data=JPEG, assertions=(), remote_url=None, actions=None, sources=(), **definition):
    """Signed by another tool on the library's defaults, and so with a thumbnail."""
    created = {
        "action": "c2pa.created",
        "digitalSourceType": "http://c2pa.org/digitalsourcetype/empty",
    }
    actions = {"label": "c2pa.actions.v2", "data": actions or {"actions": [created]}}
    # Other tools write manifests that this library would decline to.
    lenient = c2pa.Context.from_dict({"verify": {"verify_after_sign": False}})
    builder = c2pa.Builder({"assertions": [actions, *assertions], **definition}, context=lenient)
    for ingredient, source in sources:
        builder.add_ingredient(ingredient, media_type(source), io.BytesIO(source))
    if "claim_generator_info" in definition:
        builder.add_resource("logo", io.BytesIO(encode(PIXELS[:8, :8])))
    if remote_url:
        builder.set_remote_url(remote_url)
        builder.set_no_embed()
    callback, output = partial(sign_detached, STRANGER), io.BytesIO()
    with c2pa.Signer.from_callback(callback, c2pa.C2paSigningAlg.ES256, STRANGER.chain) as signer:
        builder.sign(signer, media_type(data), io.BytesIO(data), output)
    return output.getvalue()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


class Authority:
    """An operator's certificate authority."""

    def __init__(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string("CN=Example CA,O=Example")
        usage = x509.KeyUsage(*[False] * 5, True, True, False, False)
        self.root = pem(
            self._certify(self.name, self.key, [x509.BasicConstraints(True, None), usage])
        )

    def issue(self, key=None, subject="CN=Desk,O=Example Press", purpose=None, **dates):
        """A chain and its private key, both as PEM."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        extensions = [
            x509.BasicConstraints(False, None),
            x509.KeyUsage(True, *[False] * 8),
            x509.ExtendedKeyUsage([purpose or ExtendedKeyUsageOID.EMAIL_PROTECTION]),
        ]
        leaf = self._certify(x509.Name.from_rfc4514_string(subject), key, extensions, **dates)
        layout = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return (pem(leaf) + self.root).encode(), key.private_bytes(
            serialization.Encoding.PEM, *layout
        )

    def _certify(self, subject, key, critical, lasts=timedelta(days=30)):
        now, public = datetime.now(UTC), key.public_key()
        draft = x509.CertificateBuilder(
            self.name, subject, public, x509.random_serial_number(), now - timedelta(9), now + lasts
        )
        for extension in critical:
            draft = draft.add_extension(extension, True)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)
        return draft.add_extension(issuer, False).sign(self.key, hashes.SHA256())


def time_stamper(authority, folder):
    """Answers an RFC 3161 request, by OpenSSL."""
    own_key = rsa.generate_private_key(65537, 2048)
    chain, key = authority.issue(own_key, purpose=ExtendedKeyUsageOID.TIME_STAMPING)
    (folder / "signer.pem").write_bytes(chain + key)
    (folder / "tsa.cnf").write_text(
        "[tsa]\ndefault_tsa = own\n[own]\nserial = serial\nsigner_digest = sha256\n"
        "default_policy = 1.2.3.4\ndigests = sha256\ness_cert_id_alg = sha256\n"
        "signer_cert = signer.pem\nsigner_key = signer.pem\n"
    )

    def answer(query):
        (folder / "query").write_bytes(query)
        command = ["openssl", "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query"]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout

    return answer


@contextmanager
def listening(answer=lambda body: b"", content_type="application/octet-stream"):
    """A loopback server's address, and the list of the paths that it has been asked for."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = answer(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
