"""REST servers on loopback: the real Kinto, and a small one that can be as awkward as a test needs."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from uuid import uuid4

import requests

from tests.support.peers import peer_environment

PASSWORD = "kinto-password-of-the-tests"
_KINTO = """
[server:main]
use = egg:waitress#main
host = 127.0.0.1
port = {port}

[app:main]
use = egg:kinto
kinto.userid_hmac_secret = tests
kinto.includes =
multiauth.policies = basicauth
"""


@dataclass
class Collection:
    url: str
    http: requests.Session

    def settings(self, **more):
        return {
            "kind": "rest",
            "url": self.url.replace("://", f"://admin:{PASSWORD}@"),
            "updated": "last_modified",
            "stampFormat": "epochMillis",
            "deleted": "deleted",
            "results": "data",
            "envelope": "data",
            "since": "_since",
            "query": {"_sort": "last_modified", "_limit": 3},
            "paging": {"header": "Next-Page"},
            "createWith": "PUT",
        } | more

    def call(self, method, record_id="", **values):
        reply = self.http.request(
            method, f"{self.url}/{record_id}".rstrip("/"), json={"data": values} if values else None
        )
        reply.raise_for_status()
        return reply.json()["data"]


@contextmanager
def running_kinto(folder):
    """Gives a function that makes a new collection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (folder / "kinto.ini").write_text(_KINTO.format(port=port))
    command = [peer_environment("kinto", "kinto==26.5.0") / "kinto", "start", "--ini", folder / "kinto.ini", "-q"]
    bucket, http = f"http://127.0.0.1:{port}/v1/buckets/crm", requests.Session()
    http.auth = "admin", PASSWORD

    def collection():
        url = f"{bucket}/collections/{uuid4().hex}"
        http.put(url).raise_for_status()
        return Collection(f"{url}/records", http)

    with (folder / "kinto.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    http.put(bucket).raise_for_status()
                    break
                time.sleep(0.1)
            assert process.poll() is None, (folder / "kinto.log").read_text()
            yield collection
        finally:
            process.kill()


class Api:
    """It chooses its own ids, stamps to the second, sends no ETags, and answers a write with no more than the id."""

    PAGINGS = {
        "link": {},
        "token": {"by": "token", "field": "meta.next", "parameter": "after"},
        "page": {"by": "page", "parameter": "page"},
        "offset": {"by": "offset", "parameter": "offset"},
    }

    def __init__(self, clock):
        self.clock, self.url, self.page_size = clock, None, 3
        self.records, self.requests = {}, []
        # Takes the method and path. What it returns, if anything, is the reply: status, headers and body.
        self.intercept = lambda method, path: None
        self._ids = count(1)

    def settings(self, by="link", **more):
        paging = self.PAGINGS[by]
        return {
            "kind": "rest",
            "url": self.url,
            "updated": "at",
            "results": "items",
            "since": "from",
            "paging": paging,
        } | more

    def add(self, **values):
        record_id = next(self._ids)
        self.records[str(record_id)] = {"id": record_id}
        return self.edit(record_id, **values)

    def edit(self, record_id, **values):
        self.clock.advance(milliseconds=150)
        self.records[str(record_id)] |= {"at": f"{self.clock():%Y-%m-%dT%H:%M:%SZ}", **values}
        return record_id

    def values(self, name="name"):
        return [record.get(name) for record in self.records.values()]

    def answer(self, method, path, body):
        parts = urlsplit(path)
        record_id = unquote(parts.path.removeprefix("/people").removeprefix("/"))
        if not parts.path.startswith("/people") or (record_id and record_id not in self.records):
            return 404, {}, {}
        if body and body.get("city") == "Atlantis":
            return 422, {}, {"error": f"There is no {body['city']}"}
        if method == "GET":
            return (200, {}, self.records[record_id]) if record_id else self._listing(dict(parse_qsl(parts.query)))
        if method == "DELETE":
            return 200, {}, {"id": self.records.pop(record_id)["id"]}
        return 200, {}, {"id": self.add(**body) if method == "POST" else self.edit(record_id, **body)}

    def _listing(self, query):
        order = {f"{each['at']} {each['id']:06}": each for each in self.records.values()}
        wanted = [key for key in sorted(order) if key >= query.get("from", "") and key > query.get("after", "")]
        start = int(query.get("offset", 0)) + (int(query.get("page", 1)) - 1) * self.page_size
        keys = wanted[start : start + self.page_size]
        last = keys[-1] if len(wanted) > self.page_size and keys else None
        headers = {"Link": f'<?{urlencode(query | {"after": last})}>; rel="next"'} if last else {}
        return 200, headers, {"items": [order[key] for key in keys], "meta": {"next": last}}


@contextmanager
def running_api(clock):
    api = Api(clock)

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            api.requests.append((self.command, self.path, dict(self.headers)))
            reply = api.intercept(self.command, self.path) or api.answer(
                self.command, self.path, json.loads(sent or "null")
            )
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in {"Date": format_datetime(clock(), usegmt=True), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        api.url = f"http://127.0.0.1:{server.server_port}/people"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield api
        finally:
            server.shutdown()
