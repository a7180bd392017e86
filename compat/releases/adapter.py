"""Connections that share their trusted certificates, which take longer to load than most requests to answer."""

import ssl
from functools import cache
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context


class Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: PreparedRequest, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        # urllib3 loads a client's certificate into the context for each connection, which is unsafe in a shared one.
        is_shared = host["scheme"] == "https" and verify and not cert
        return host, {**pool, "ssl_context": _context(verify)} if is_shared else pool


@cache
def _context(verify: bool | str) -> ssl.SSLContext:
    """Returns the one for this value of `verify`. urllib3 loads what that names."""
    context = create_urllib3_context()
    context.load_verify_locations = cache(context.load_verify_locations)  # type: ignore[method-assign,assignment]
    return context
