"""Reads and posts the console's pages through a home's gateway, as a browser without scripts would."""

from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urlsplit

from tests.support.environment import ADMIN_KEY

STAGE = "/api"


class _Reader(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.words, self.urls, self.forms = [], [], []
        self._select = self._textarea = self.next_page = None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self.urls += [given[name] for name in ("href", "src", "action", "data-live") if name in given]
        if given.get("rel") == "next":
            self.next_page = given["href"].removeprefix(STAGE)
        elif tag == "form":
            self.forms.append([])
        elif tag == "input" and "name" in given:
            if given.get("type") not in ("checkbox", "radio") or "checked" in given:
                self.forms[-1].append([given["name"], given.get("value", "on" if "checked" in given else "")])
        elif tag in ("select", "textarea"):
            self.forms[-1].append(field := [given["name"], None if tag == "select" else ""])
            self._select, self._textarea = (field, None) if tag == "select" else (None, field)
        elif tag == "option" and (self._select[1] is None or "selected" in given):
            self._select[1] = given["value"]

    def handle_endtag(self, tag):
        self._textarea = None

    def handle_data(self, data):
        self.words += data.split()
        if self._textarea:
            self._textarea[1] = data.removeprefix("\n")


@dataclass
class Shown:
    path: str
    status: int
    headers: dict
    html: str

    def __post_init__(self):
        read = _Reader(self.html)
        self.text, self.urls, self.forms = " ".join(read.words), read.urls, read.forms
        self.next_page = read.next_page

    def form(self, field):
        """The values of the form that has this field."""
        return next(form for form in self.forms if field in dict(form))


class Visitor:
    def __init__(self, home, key=ADMIN_KEY):
        self._client = home.client(None)
        self.cookie = self.csrf = ""
        if key:
            self.cookie = self.send("POST", "/sign-in", {"key": key}).headers["Set-Cookie"].partition(";")[0]
            self.csrf = dict(self.get("/holds").form("csrf"))["csrf"]

    def send(self, method, url, fields=(), headers=None):
        target = urlsplit(url)
        headers = {"Cookie": self.cookie, "Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
        body = urlencode(fields if isinstance(fields, dict) else [tuple(field) for field in fields]).encode()
        reply = self._client.request(method, target.path, body, parse_qs(target.query), headers, STAGE)
        return Shown(url, reply["statusCode"], reply["headers"], reply["body"])

    def get(self, url):
        return self._followed(self.send("GET", url))

    def post(self, url, form=(), /, **fields):
        """`fields` replace those of the form."""
        kept = [(name, value) for name, value in form if name not in fields and name != "csrf"]
        return self._followed(self.send("POST", url, [("csrf", self.csrf), *kept, *fields.items()]))

    def _followed(self, shown):
        return self.get(shown.headers["Location"].removeprefix(STAGE)) if shown.status == 303 else shown
