"""Two tables of contacts and an integration between them, worked through the API."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tests.support.integrations import run

ONE = "/v1/integrations/contacts"
TABLE = """CREATE TABLE contacts (
    id INTEGER PRIMARY KEY, name TEXT, email TEXT, city TEXT CHECK (city <> 'Atlantis'), gone INTEGER, updated TEXT)"""


@dataclass
class Clock:
    now: datetime = datetime(2022, 3, 5, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **time):
        self.now += timedelta(**time)


class Table:
    """As its own application would edit it."""

    def __init__(self, database, clock):
        self.database = database
        self.clock = clock
        database.execute(TABLE)

    def settings(self, **more):
        return {
            "kind": "sql",
            "url": self.database.url,
            "table": "contacts",
            "updated": "updated",
            "timeZone": "UTC",
        } | more

    def add(self, name, **values):
        values = {"name": name, "updated": self._stamp(), **values}
        statement = f"INSERT INTO contacts ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self._run(statement, values.values())

    def fill(self, count, city="Bonn"):
        self.database.execute(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
            f" INSERT INTO contacts (name, email, city, updated)"
            f" SELECT 'n' || i, 'e' || i, '{city}', '{self._stamp()}' FROM n"
        )

    def edit(self, record_id, **values):
        values = {"updated": self._stamp(), **values}
        self._run(
            f"UPDATE contacts SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ?",
            [*values.values(), record_id],
        )

    def delete(self, where="1"):
        self.database.execute(f"DELETE FROM contacts WHERE {where}")

    def rows(self, columns="*"):
        return self.database.query(f"SELECT {columns} FROM contacts ORDER BY id")

    def values(self, column="name"):
        return [value for (value,) in self.rows(column)]

    def _stamp(self):
        self.clock.advance(seconds=10)
        return f"{self.clock():%Y-%m-%d %H:%M:%S}"

    def _run(self, statement, values):
        connection = self.database.connect()
        try:
            return connection.execute(statement, list(values)).lastrowid
        finally:
            connection.close()


@dataclass
class Contacts:
    api: object
    a: Table
    b: Table
    clock: Clock

    def settings(self, **more):
        fields = [{"a": name, "b": name} for name in ("name", "email", "city")]
        return {
            "kind": "records",
            "direction": "both",
            "a": self.a.settings(),
            "b": self.b.settings(),
            "fields": fields,
        } | more

    def put(self, **more):
        return self.api.call("PUT", ONE, body=self.settings(**more))

    def run(self, **body):
        self.clock.advance(seconds=10)
        return run(self.api, "contacts", **body)

    def sync(self, **body):
        """The message of a run that must succeed."""
        job = self.run(**body)
        assert job["result"] == "SUCCESS", job["message"]
        return job["message"]

    def john(self, **settings):
        """Starts with one record, linked."""
        self.put(**settings)
        self.a.add("John", email="john@example.com", city="Bonn")
        self.sync()

    def list(self, what, **query):
        return list(self.api.results(f"{ONE}/{what}", **query))

    def do(self, what, **body):
        return self.api.wait(self.api.post(f"{ONE}/{what}", body))

    def links(self, **query):
        return [(link["a"], link["b"]) for link in self.list("links", **query)]

    def conflicts(self):
        return [(each["a"]["value"], each["b"]["value"], each["winner"]) for each in self.list("conflicts")]

    def parked(self):
        return [(each["side"], each["id"], each["cause"]) for each in self.list("parked")]

    def changes(self, job):
        found = self.api.results(f"/v1/jobs/{job['id']}/changes")
        return [(change["kind"], change["name"], change["before"], change["after"]) for change in found]

    def undo(self, job, **body):
        return self.api.wait(self.api.post(f"/v1/jobs/{job['id']}/undo", body))
