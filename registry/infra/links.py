"""TLS to the database and the broker. By themselves, their libraries check too little."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import certifi


def postgres_options(given: dict[str, Any]) -> dict[str, Any]:
    """psycopg's wheel has an OpenSSL of its own, whose idea of "system" is an empty folder."""
    if given.get("sslrootcert") != "system":
        return given
    authorities = ssl.get_default_verify_paths().cafile or certifi.where()
    # Anyone can get a public authority's certificate, so only its name proves anything.
    return given | {"sslrootcert": authorities, "sslmode": "verify-full"}


def broker_options(url: str) -> dict[str, Any]:
    """Celery's settings for this address, with the certificate and its name checked."""
    parts = urlsplit(url)
    if parts.scheme == "amqps":
        checks = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": parts.hostname}
        return {"broker_url": url, "broker_use_ssl": checks}
    if parts.scheme == "rediss":
        query = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
        if query["ssl_cert_reqs"] in ("required", "CERT_REQUIRED"):
            query.setdefault("ssl_check_hostname", "true")
        return {"broker_url": parts._replace(query=urlencode(query)).geturl()}
    return {"broker_url": url}
