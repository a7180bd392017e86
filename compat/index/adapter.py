"""Connections that share their trusted certificates, which take longer to load than most requests to answer."""

import ssl
import threading
from functools import cache
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

_LOADING = threading.Lock()


class Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: PreparedRequest, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        # urllib3 loads a client's certificate into the context for each connection, which is unsafe in a shared one.
        is_shared = host["scheme"] == "https" and verify and not cert
        with _LOADING:
            return host, {**pool, "ssl_context": _context(verify)} if is_shared else pool


@cache
def _context(verify: bool | str) -> ssl.SSLContext:
    """Returns the one for this value of `verify`. urllib3 loads what that names, for every connection."""
    context = create_urllib3_context()
    load = cache(context.load_verify_locations)

    def load_once(*places: Any) -> None:
        with _LOADING:
            load(*places)

    context.load_verify_locations = load_once  # type: ignore[method-assign,assignment]
    return context
