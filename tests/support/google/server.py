"""The HTTP side: signing in, latency, the quota, and faults on demand."""

import json
import re
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_hex
from urllib.parse import parse_qs, unquote, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.support.google.api import Api, ApiError
from tests.support.google.estate import Estate

AUDIENCE = "//iam.googleapis.com/projects/123/locations/global/workloadIdentityPools/aws/providers/stocktake"
_ENTRY_READ = re.compile(r"/v1/projects/([^/]+)/locations/([^/]+)/entryGroups/[^/]+/entries")


@cache
def key_pair(_owner="reader"):
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)


@dataclass
class Fault:
    pattern: str
    status: int
    times: float
    headers: dict = field(default_factory=dict)


class Google(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, latency, quota):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.estate = Estate()
        self.api = Api(self.estate)
        self.latency = latency
        # Entry reads a minute in one project and location; None for no limit.
        self.quota = quota
        self.clock = time.time
        self.tokens = set()
        # The signed AWS requests that were exchanged for tokens.
        self.federated = []
        self.requests = []
        self.faults = []
        self.throttled = 0
        self._reads = defaultdict(list)
        self._lock = threading.Lock()

    def key(self, **changes):
        """A service account's key file, which signs in here."""
        account = {"project_id": "acme", "client_email": "reader@acme.iam.gserviceaccount.com"}
        file = {"type": "service_account", "private_key": key_pair()[0], "token_uri": f"{self.url}/token"}
        return json.dumps(account | file | changes)

    def federation(self, **changes):
        """Its metadata addresses point here too, so that a call to one would be seen."""
        source = {"environment_id": "aws1", "region_url": f"{self.url}/metadata", "url": f"{self.url}/metadata"}
        file = {
            "type": "external_account",
            "audience": AUDIENCE,
            "subject_token_type": "urn:ietf:params:aws:token-type:aws4_request",
            "token_url": f"{self.url}/sts",
            "credential_source": source,
        }
        return json.dumps(file | changes)

    def settings(self, **more):
        return {"kind": "knowledgeCatalog", "secret": "gcp", "apiEndpoint": self.url, **more}

    def fail(self, pattern, status, times=float("inf"), **headers):
        """For requests whose path and query match. Unless told otherwise, it lets the client try again at once."""
        self.faults.append(Fault(pattern, status, times, headers or {"Retry-After": "0"}))

    def fetched(self):
        """The last part of the id of each entry that was asked for."""
        return sorted(target.partition("?")[0].rpartition("/")[2] for target in self.requests if "/entries/" in target)

    def busiest_minute(self):
        return max(bisect_right(times, at + 60) - n for times in self._reads.values() for n, at in enumerate(times))

    def get(self, target, authorization):
        parts = urlsplit(target)
        path = unquote(parts.path)
        with self._lock:
            self.requests.append(request := f"{path}?{unquote(parts.query)}")
            fault = next((f for f in self.faults if f.times and re.search(f.pattern, request)), None)
            if fault:
                fault.times -= 1
                return fault.status, ApiError(fault.status, "A fault that the test asked for.").body, fault.headers
            if authorization.removeprefix("Bearer ") not in self.tokens:
                raise ApiError(401, "The request has no valid token.")
            if place := _ENTRY_READ.match(path):
                self._count(self._reads[place.groups()])
        time.sleep(self.latency)
        return 200, self.api.answer(path, parse_qs(parts.query, keep_blank_values=True)), {}

    def sign_in(self, path, form):
        try:
            if path == "/token":
                jwt.decode(form["assertion"][0], certs=key_pair()[1], clock_skew_in_seconds=60)
            elif form["audience"] == [AUDIENCE]:
                self.federated.append(json.loads(unquote(form["subject_token"][0])))
            else:
                raise ValueError
        except ValueError:
            return 400, {"error": "invalid_grant", "error_description": "Invalid signature or audience."}, {}
        self.tokens.add(token := token_hex(8))
        return 200, {"access_token": token, "expires_in": 3600, "token_type": "Bearer"}, {}

    def _count(self, times):
        now = self.clock()
        if self.quota and len(times) - bisect_right(times, now - 60) >= self.quota:
            self.throttled += 1
            raise ApiError(429, "Quota exceeded for entry reads per minute per region.")
        times.append(now)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        try:
            self._send(*self.server.get(self.path, self.headers.get("Authorization", "")))
        except ApiError as error:
            self._send(error.code, error.body, {})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._send(*self.server.sign_in(self.path, form))

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _send(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


@contextmanager
def running_google(latency=0.0, quota=6000):
    with Google(latency, quota) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
