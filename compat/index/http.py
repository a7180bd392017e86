"""HTTP with bounded retries. It obeys uv's settings for timeouts, retries, certificates and being offline."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from compat.index.access import Access
from compat.index.sources import without_credentials
from compat.system.errors import Unavailable
from compat.system.redact import mask_addresses

if TYPE_CHECKING:
    import requests

T = TypeVar("T")
CONNECTIONS = 8
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
_REFUSALS_OF_A_RANGE = (400, 403, 405, 416, 501)
_REMEDY = "Check the network, the index's address and its credentials, then run again."
_LONGEST_PAUSE = 10.0
_SLOWEST_BYTES_PER_SECOND = 10_000


class Garbled(Exception):
    """The reply was cut short or is not what was asked for. Worth another try."""


class Refused(Unavailable):
    """The server answered, and said no."""

    def __init__(self, url: str, status: int, problem: str) -> None:
        super().__init__("network", _cannot_read(url, problem), _REMEDY, problem)
        self.status = status


def _cannot_read(url: str, problem: str) -> str:
    shown = mask_addresses(without_credentials(url)).partition("?")[0]
    return f"cannot read {shown}: {problem}"


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdigit() else default


class Client:
    def __init__(self, access: Access) -> None:
        self.received = 0
        self.ignores_ranges = False
        self._access = access
        self._lock = threading.Lock()
        self._session: requests.Session | None = None
        self._timeout = _number("UV_HTTP_TIMEOUT", 30) or 30

    def _connect(self) -> "requests.Session":
        import requests
        from requests.adapters import HTTPAdapter

        from compat.index.adapter import Adapter

        with self._lock:
            if self._session is None:
                self._session = requests.Session()
                for scheme in ("http://", "https://"):
                    self._session.mount(scheme, HTTPAdapter(pool_maxsize=4 * CONNECTIONS))
                certificates = self._access.certificates()
                if certificates:
                    self._session.mount("https://", Adapter(certificates, pool_maxsize=4 * CONNECTIONS))
                self._session.cert = os.environ.get("SSL_CLIENT_CERT") or None
                warnings.filterwarnings("ignore", "Unverified HTTPS request")  # only for the hosts that uv exempts
            return self._session

    def _send(self, url: str, headers: Mapping[str, str], *, is_retry: bool = False) -> "requests.Response":
        login, verify = self._access.authorization(url), self._access.is_verified(url)

        def authorize(request: "requests.PreparedRequest") -> "requests.PreparedRequest":
            request.headers["Authorization"] = login or ""
            return request

        auth = authorize if login else None
        proxies = self._access.proxies(url)
        reply = self._connect().get(
            url, headers=headers, auth=auth, verify=verify, proxies=proxies, stream=True, timeout=self._timeout
        )
        is_refused = reply.status_code in (401, 403, 404) and not is_retry
        if is_refused and self._access.after_refusal(url) and self._access.authorization(url) != login:
            reply.close()
            return self._send(url, headers, is_retry=True)
        if "Range" in headers and reply.status_code in _REFUSALS_OF_A_RANGE:
            reply.close()
            return self._send(url, {name: value for name, value in headers.items() if name != "Range"}, is_retry=True)
        return reply

    def get(
        self,
        url: str,
        headers: Mapping[str, str],
        read: Callable[["requests.Response", Iterator[bytes]], T],
        *,
        patient: bool = True,
        absent: Collection[int] = (),
    ) -> T:
        """Returns `read` of a success, a 404 or a reply in `absent`, and tries again if the body breaks."""
        import requests

        problem, pause = "uv is set to be offline", 0.0
        attempts = 1 + (_number("UV_HTTP_RETRIES", 3) if patient else 0)
        offline = self._access.config.is_on("offline")
        for attempt in range(0 if offline else attempts):
            time.sleep(min(pause, _LONGEST_PAUSE))
            pause = 0.25 * 2**attempt
            try:
                with self._send(url, headers) as reply:
                    if reply.ok or reply.status_code in (404, *absent):
                        return read(reply, self._body(reply))
                    problem = f"HTTP {reply.status_code} {reply.reason}"
                    if reply.status_code not in _TRANSIENT:
                        if reply.status_code < 500:
                            raise Refused(url, reply.status_code, problem)
                        break
                    if (wait := reply.headers.get("Retry-After", "")).isdigit():
                        pause = float(wait)
            except requests.exceptions.InvalidURL:  # whose message may quote a part of the password
                problem = "the address is not valid (in a password, write / as %2F)"
                break
            except (requests.RequestException, Garbled) as error:
                problem = _root_cause(error)
        raise Unavailable("network", _cannot_read(url, problem), _REMEDY, problem)

    def size(self, url: str) -> int:
        """Returns a file's size, or 0 if the server does not say, without reading the file."""

        def read(reply: "requests.Response", _: Iterator[bytes]) -> int:
            self.ignores_ranges |= reply.status_code == 200
            header = "Content-Range" if reply.status_code == 206 else "Content-Length"
            given = reply.headers.get(header, "").rpartition("/")[2]
            return int(given) if reply.ok and given.isdigit() else 0

        return self.get(url, {"Range": "bytes=0-0", "Accept-Encoding": "identity"}, read)

    def _body(self, reply: "requests.Response") -> Iterator[bytes]:
        started, size = time.monotonic(), 0
        # The socket's timeout alone never ends a reply that drips.
        while chunk := _read_some(reply):
            size += len(chunk)
            if time.monotonic() - started > self._timeout + size / _SLOWEST_BYTES_PER_SECOND:
                raise Garbled("the reply is too slow")
            yield chunk
        with self._lock:
            self.received += reply.raw.tell() or size


def _read_some(reply: "requests.Response") -> bytes:
    import urllib3.exceptions

    try:
        return reply.raw.read1(2**18, decode_content=True)
    except urllib3.exceptions.HTTPError as error:
        raise Garbled(_root_cause(error)) from None


def _root_cause(error: BaseException) -> str:
    while not isinstance(error, Garbled) and (inner := error.__cause__ or error.__context__):
        error = inner
    return without_credentials(getattr(error, "strerror", None) or str(error) or type(error).__name__)


def gather(body: Iterator[bytes], limit: int) -> bytes:
    data = bytearray()
    for chunk in body:
        data += chunk
        if len(data) > limit:
            raise Garbled(f"the reply is longer than {limit} bytes")
    return bytes(data)
