import base64
import hashlib
import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

_USED_PORTS = set()


class Index(ThreadingHTTPServer):
    """A package index on loopback. `faults` holds what goes wrong with the next requests, one each.

    `dates` gives a release, such as `base-2`, its day of upload. All others came on 2020-01-01. With `has_dates` off,
    the index gives no upload times.
    """

    daemon_threads = True

    def __init__(self, *folders, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders = list(folders)
        self.dates = {}
        self.has_dates = True
        self.yanked = set()
        self.faults = []
        self.ranges = self.json = True
        self.login = None
        self.requests = []
        self.closing = threading.Event()
        self.absent = 404
        self.whole = []
        self.seconds_per_download = 0
        self.hashes = False
        self.claimed_size = None
        self.refuses_ranges = False
        self.base = None
        """The `<base>` of its HTML pages, to which their links are then relative."""
        self.requires_python = None
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self.server_port}/simple"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        """Takes a port that no earlier index had. Tests share a cache, which knows pages and wheels by address."""
        super().server_bind()
        while self.server_port in _USED_PORTS:
            with self.socket:
                self.socket, self.server_address = socket.socket(), ("127.0.0.1", 0)
                super().server_bind()
        _USED_PORTS.add(self.server_port)

    def files(self):
        return {path.name: path for folder in self.folders for path in sorted(folder.glob("*-*.*"))}

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is no error here."""


def link_to(file):
    attributes = f"href='{file['url']}'"
    if file["yanked"]:
        attributes += " data-yanked"
    if "upload-time" in file:
        attributes += f" data-upload-time='{file['upload-time']}'"
    return f"<a {attributes}>{file['filename']}</a>"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        index = self.server
        index.requests.append((self.path, self.headers.get("Range")))
        self.fault = index.faults.pop(0) if index.faults else None
        if self.fault == "stall":
            index.closing.wait()
        elif isinstance(self.fault, int):
            self.reply(self.fault, b"", {"Retry-After": "0"})
        elif (
            index.login and self.headers["Authorization"] != "Basic " + base64.b64encode(index.login.encode()).decode()
        ):
            self.reply(401, b"", {"WWW-Authenticate": "Basic"})
        elif index.refuses_ranges and "Range" in self.headers:
            self.reply(403, b"", {})
        elif index.base and self.path.startswith("/simple") and not self.path.endswith("/"):
            self.reply(404, b"", {})
        elif self.path.endswith("/"):
            self.page(self.path.split("/")[2])
        else:
            self.file(index.files()[self.path.rpartition("/")[2]].read_bytes())

    do_HEAD = do_GET

    def page(self, name):
        index = self.server
        files = [
            {
                "filename": file,
                "url": f"/files/{file}",
                "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()} if index.hashes else {},
                "requires-python": index.requires_python,
                "size": path.stat().st_size,
                "yanked": (stem := "-".join(file.removesuffix(".tar.gz").split("-")[:2])) in index.yanked,
                **({"upload-time": f"{index.dates.get(stem, '2020-01-01')}T00:00:00Z"} if index.has_dates else {}),
            }
            for file, path in index.files().items()
            if canonicalize_name(file.partition("-")[0]) == name
        ]
        if not files:
            self.reply(index.absent, b"", {})
        elif index.json:
            body = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
            self.reply(200, body.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})
        else:
            page = "\n".join(map(link_to, files))
            if index.base:
                page = f"<head><base href='{index.base}'></head>" + page.replace("href='/files/", "href='")
            self.reply(200, page.encode(), {"Content-Type": "text/html"})

    def file(self, data):
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not (asked and self.server.ranges):
            self.server.whole += [self.path] if self.command == "GET" else []
            self.server.closing.wait(self.server.seconds_per_download if self.command == "GET" else 0)
            return self.reply(200, data, {})
        start = int(asked[1]) if asked[1] else max(len(data) - int(asked[2]), 0)
        end = min(int(asked[2]), len(data) - 1) if asked[1] and asked[2] else len(data) - 1
        size = self.server.claimed_size if end == 0 and self.server.claimed_size else len(data)
        return self.reply(206, data[start : end + 1], {"Content-Range": f"bytes {start}-{end}/{size}"})

    def reply(self, status, body, headers):
        self.send_response(status)
        freshness = "no-cache" if self.path.endswith("/") else "max-age=600"
        for name, value in {**headers, "Content-Length": len(body), "Cache-Control": freshness}.items():
            self.send_header(name, value)
        if self.server.ranges:
            self.send_header("Accept-Ranges", "bytes")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if self.fault == "cut" else body)
