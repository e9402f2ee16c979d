import pytest

from tests.support.integrations import missing, put, run


class Catalog:
    """One database integration, `db`. Names are given from the schema down, since a test's database has any name."""

    def __init__(self, api):
        self.api = api

    def register(self, url, **settings):
        return put(self.api, "db", kind="database", url=url, **settings)

    def run(self, **body):
        return run(self.api, "db", **body)

    def sync(self, url=None, **settings):
        """The changes of a run that must succeed."""
        if url:
            self.register(url, **settings)
        self.last_run = self.run()
        assert self.last_run["result"] == "SUCCESS", self.last_run["message"]
        return self.changes(self.last_run)

    def changes(self, job):
        changes = {}
        for kind, name in self.api.changes(job):
            changes.setdefault(kind, []).append(short(name))
        return changes

    def reasons(self):
        """Why assets went missing. The report lists a table without its columns and keys."""
        found = self.api.get(f"/v1/jobs/{self.last_run['id']}/drift")["findings"]
        return {short(each["name"]): each["detail"] for each in found if each["kind"] in ("gone", "excluded")}

    def warnings(self):
        scopes = self.api.results(f"/v1/jobs/{self.last_run['id']}/scopes")
        return [warning for scope in scopes for warning in scope["warnings"]]

    def assets(self):
        return {short(name): asset for name, asset in self.api.assets().items()}

    def facts(self, name):
        return self.api.attributes(self.assets()[name]["name"])

    def missing(self):
        return [short(name) for name in missing(self.api)]

    def domains(self):
        return {name: asset["domain"]["name"] for name, asset in self.assets().items()}

    def communities(self):
        used, domains = set(self.domains().values()), self.api.results("/rest/2.0/domains")
        return {domain["name"]: domain["community"]["name"] for domain in domains if domain["name"] in used}

    def links(self, name):
        """What the asset's relations lead to."""
        return [short(target) for _, target in self.api.relations(sourceId=self.assets()[name]["id"])]

    def edit(self, name, **fields):
        command = {"resourceType": "Asset", "identifier": {"id": self.assets()[name]["id"]}, **fields}
        assert self.api.load([command])["result"] == "SUCCESS"

    def ask(self, probe, **arguments):
        job = self.api.wait(self.api.post(f"/v1/integrations/db/probes/{probe}", {"arguments": arguments}))
        return self.api.get(f"/v1/jobs/{job['id']}/answer")["answer"]


def short(name):
    parts = name.split(">", 2)
    return ("(system)", "(database)", parts[-1])[len(parts) - 1]


@pytest.fixture
def catalog(embedded):
    return Catalog(embedded.api)


@pytest.fixture
def catalog_on_each_home(api):
    return Catalog(api)
