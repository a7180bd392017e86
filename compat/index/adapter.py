"""Connections that trust the certificates that uv trusts."""

import contextlib
import ssl
from functools import cache
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context


class Adapter(HTTPAdapter):
    """Trusts the certificates in any number of files, where requests takes only one."""

    def __init__(self, certificates: tuple[str, ...], *, pool_maxsize: int) -> None:
        super().__init__(pool_maxsize=pool_maxsize)
        self._certificates = certificates

    def build_connection_pool_key_attributes(self, request: PreparedRequest, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify:
            return host, {"ssl_context": _context(self._certificates, cert)}
        return host, pool

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        # For a verified connection, requests would add its own certificates to ours.
        if not verify:
            super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]


@cache
def _context(certificates: tuple[str, ...], client_certificate: str | None) -> ssl.SSLContext:
    context = create_urllib3_context()
    for file in certificates:
        with contextlib.suppress(OSError):  # uv, too, passes over a file that holds no certificate
            context.load_verify_locations(file)
    if client_certificate:
        context.load_cert_chain(client_certificate)
    return context
